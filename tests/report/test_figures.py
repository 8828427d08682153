"""Figures: what the config can change, what they must show, and that their bytes repeat."""

import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure as Canvas
from support import RESOURCES, TRIMTAB, contents

from trimtab import api
from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.layout import lay_out
from trimtab.report.figures.render import provenance_mark, render
from trimtab.report.figures.style import house_style
from trimtab.report.paper.files import write_declared
from trimtab.storage.results import read_result, write_result
from trimtab.studies import study_named

KINDS = study_named("imbalance").figures()
TASK_COLUMNS = ["resource", "start_ms", "end_ms", "kind"]


@pytest.fixture(scope="module")
def trace():
    rows = [("CPU0", 0, 10, "a"), ("CPU1", 0, 8, "b"), ("CPU2", 1, 5, "a")]
    return api.imbalance(pd.DataFrame(rows, columns=TASK_COLUMNS), step_ms=1)


@pytest.fixture(scope="module")
def sweep():
    """One workload at three frequencies. The last run asks for 3 GHz and gets 2.5."""
    counts = pd.DataFrame(
        {
            "workload": "a workload whose name is too long for a panel",
            "requested_ghz": [1.0, 2.0, 3.0, 3.0],
            "nominal_ghz": 2.0,
            "instructions": 1000,
            "cycles": [1000, 1500, 2100, 1750],
            "ref_cycles": [2000, 1500, 1400, 1400],
        }
    )
    return api.cpi(counts)


def drawn(result, kind_name):
    kind = study_named(result.study).figures()[kind_name]
    figure = Canvas(figsize=(7, 3))
    kind.draw(figure, kind.rows(result), result)
    return figure


def declare(result, stem, **declared):
    write_declared(Figure(data="", **declared), study_named(result.study).figures(), result, stem)


def test_a_declared_figure_has_its_size_fonts_selection_and_data(trace, tmp_path):
    declare(
        trace,
        tmp_path / "f",
        kind="imbalance-over-time",
        select={"panel": "homogeneous"},
        labels={"title": "$5_x", "x": "When", "y": "How much", "names": {"IT": "lost"}},
        formats=["pdf", "svg"],
        height=2,
    )
    pdf = (tmp_path / "f.pdf").read_bytes()
    svg = (tmp_path / "f.svg").read_text()
    assert b"/MediaBox [ 0 0 244.8 144 ]" in pdf
    assert b"/FontFile2" in pdf
    assert all(f"<!-- {text} -->" in svg for text in ("$5_x", "When", "How much", "lost"))
    assert set(pd.read_csv(tmp_path / "f.csv")["panel"]) == {"homogeneous"}


def test_a_name_is_replaced_before_it_is_shortened(sweep, tmp_path):
    names = {sweep.tables["runs"]["workload"][0]: "Brief"}
    declare(sweep, tmp_path / "f", kind="cpi-vs-frequency", labels={"names": names}, formats="svg")
    assert "<!-- Brief -->" in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"kind": "frontier"}, "it can give: imbalance-stack"),
        ({"kind": "task-timeline", "select": {"kind": "x"}}, "no row has kind 'x'"),
        ({"kind": "task-timeline", "select": {"x": "a"}}, "has no column 'x'"),
    ],
)
def test_a_figure_with_nothing_to_show_is_an_error(declared, message, trace, tmp_path):
    with pytest.raises(InputError, match=message):
        declare(trace, tmp_path / "f", **declared)


def test_estimates_and_models_are_marked():
    rows = pd.DataFrame({"basis": ["counted", "estimated"]})
    kinds = study_named("cpi").figures()
    del kinds["cpi-energy"]  # joules come from a meter, whatever the CPI's basis
    for kind in kinds.values():
        assert provenance_mark(kind, rows, Result("cpi", {})) == "Estimated, not counted"
    for kind in study_named("frequency").figures().values():
        assert "Model" in provenance_mark(kind, pd.DataFrame(), Result("frequency", {}, {"share_basis": "counted"}))


def marks_by_kind(result, rows):
    return {name: provenance_mark(kind, rows, result) for name, kind in study_named(result.study).figures().items()}


def test_plain_measurements_are_not_marked_beside_estimates():
    estimated = pd.DataFrame({"basis": ["counted", "estimated"]})
    assert marks_by_kind(Result("cpi", {}), estimated)["cpi-energy"] == ""
    clocks = Result("clocks", {"rates": estimated})
    assert marks_by_kind(clocks, estimated)["clock-rates"] == "Core cycles are estimated, not counted"
    assert marks_by_kind(clocks, pd.DataFrame({"cost_ns": [20]}))["clock-costs"] == ""


def test_a_figure_has_only_those_of_its_studys_marks_that_it_shows():
    marks = marks_by_kind(Result("imbalance", {}, {"compat": "starvz"}), pd.DataFrame())
    assert marks.pop("predicted-gains") == "Predicted by a model"
    assert [marks.pop(name) for name in ("rank-timeline", "work-and-waiting", "step-breakdown")] == [""] * 3
    assert marks.pop("gpu-time") == ""
    assert marks.pop("pipeline-map").startswith("Includes a model's predictions")
    assert set(marks.values()) == {"StarVZ's formulas, quirks included"}
    for metric, mark in (("speedup", ""), ("transfer_efficiency", "Serialisation and transfer come from a model")):
        assert marks_by_kind(Result("compare", {}), pd.DataFrame({"metric": [metric]}))["scaling"] == mark


@pytest.mark.parametrize("study", ["balance", "replay"])
def test_every_figure_of_a_placement_is_marked_as_replayed(study):
    marks = marks_by_kind(Result(study, {}, {"synthetic": True}), pd.DataFrame())
    assert set(marks.values()) == {"Replayed, not measured; Synthetic data"}


def test_a_run_that_missed_its_frequency_is_crossed_where_it_ran(sweep, tmp_path):
    write_result(sweep, tmp_path / "result")
    for result in (sweep, read_result(tmp_path / "result")):
        [axes] = drawn(result, "cpi-vs-frequency").axes
        crosses = [line.get_xydata().tolist() for line in axes.lines if line.get_marker() == "x"]
        assert crosses == [[[2.5, 1.75]], [[2.5, 1.4]]]


def test_the_detector_has_a_bar_for_each_error_and_cpi():
    detector = pd.DataFrame(
        {
            "metric": ["cpi", "ref_cpi"],
            "basis": "counted",
            "false_alarms": [1, 4],
            "clock_changes": 4,
            "missed": [1, 0],
            "interfered": 10,
            "clock_samples": None,
        }
    )
    [axes] = drawn(Result("cpi", {"detector": detector}), "cpi-detector").axes
    from_the_top = sorted(axes.patches, key=lambda bar: bar.get_y())
    assert [bar.get_width() for bar in from_the_top] == [25, 100, 10, 0]
    assert [label.get_text()[:6] for label in axes.get_yticklabels()] == ["False ", "Missed"]


def test_the_replay_grid_writes_each_setting_in_its_cell():
    totals = pd.DataFrame(
        [
            ("none", 1, "unlimited", 1.0, 0, True),
            ("trim", 1, "5%", 1.5, 1200, True),
            ("trim", 4, "5%", 1.1, 30, False),
            ("greedy", 4, "unlimited", 0.9, 7, True),
        ],
        columns=["strategy", "period", "budget", "speedup", "migrations", "within_budget"],
    )
    [axes] = drawn(Result("replay", {"totals": totals}, {"phases": 8}), "replay-grid").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1", "4"]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["trim, 5%", "greedy"]
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (0.5, 0.5): "1.50\n(1,200)",
        (1.5, 0.5): "1.10*\n(30)",
        (1.5, 1.5): "0.90\n(7)",
    }


def test_a_title_stays_clear_of_the_multiplier_of_large_numbers():
    with house_style():
        figure = Canvas()
        axes = parts.panel(figure)
        axes.plot([1e8, 3e8])
        title = axes.set_title("Title")
        lay_out(figure)
        figure.draw_without_rendering()
        multiplier = axes.yaxis.get_offset_text()
        assert multiplier.get_text() == "1e8"
        assert not title.get_window_extent().overlaps(multiplier.get_window_extent())


def test_what_is_drawn_does_not_grow_with_the_trace():
    rows = [(f"CPU{resource}", 10 * at, 10 * at + 8, "k") for resource in range(4000) for at in range(6)]
    result = api.imbalance(pd.DataFrame(rows, columns=TASK_COLUMNS), step_ms=0.1, models="homogeneous")
    shown = KINDS["imbalance-stack"].rows(result)
    assert shown.groupby("panel")["name"].nunique()[["heat map", "timeline"]].to_list() == [128, 128]
    assert np.mean(shown.query("panel == 'heat map'")["value"]) == pytest.approx(48 / 58, abs=0.02)


def test_a_file_costs_one_drawing(trace, monkeypatch):
    drawings = []
    draw = Canvas.draw
    monkeypatch.setattr(Canvas, "draw", lambda figure, renderer: drawings.append(draw(figure, renderer)))
    kind = KINDS["busy-by-resource"]
    render(kind, kind.rows(trace), trace, 7, ["svg", "png"])
    assert len(drawings) == 2


def test_a_crowded_figure_is_the_same_every_time():
    result = api.imbalance(RESOURCES / "cholesky/tasks.csv")
    kind = KINDS["imbalance-stack"]
    rows = kind.rows(result)
    assert len({render(kind, rows, result, 3.4, ["svg"])["svg"] for _ in range(8)}) == 1


def test_a_format_is_the_same_whichever_others_are_declared(trace, tmp_path):
    formats = ["png", "pdf", "svg"]
    declare(trace, tmp_path / "all", kind="utilization-heat-map", formats=formats)
    for suffix in formats:
        declare(trace, tmp_path / "one", kind="utilization-heat-map", formats=suffix)
        assert (tmp_path / f"one.{suffix}").read_bytes() == (tmp_path / f"all.{suffix}").read_bytes()


def test_a_new_process_with_its_own_settings_draws_what_a_used_one_does(trace, sweep, tmp_path):
    write_result(trace, tmp_path / "trace")
    api.report({"sweep": sweep, "trace": read_result(tmp_path / "trace")}, tmp_path / "used")
    (tmp_path / "matplotlibrc").write_text("figure.autolayout: True\nfigure.dpi: 50\nfont.size: 20\n")
    command = [*TRIMTAB, "report", tmp_path / "trace", "--out", tmp_path / "new"]
    subprocess.run(command, check=True, env=os.environ | {"MATPLOTLIBRC": str(tmp_path)})
    assert contents(tmp_path / "new/figures/trace") == contents(tmp_path / "used/figures/trace")
