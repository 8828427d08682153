"""A declared figure or table keeps settings apart, and shows a broken budget and a cut interval."""

import pandas as pd
import pytest

from trimtab import api
from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.report.figures import render
from trimtab.report.paper import files as paper
from trimtab.report.paper.data import NamedResult
from trimtab.report.paper.declared import DeclaredTable
from trimtab.studies import study_named
from trimtab.studies.compare.programs.matching import METRICS

CUT = "Arrowheads: cut at the axis"
BY_STRATEGY = {"table": "totals", "x": "strategy", "y": "total_time"}


def named(result, name="a", **labels):
    study = study_named(result.study)
    return NamedResult(name, result, {"study": name, "result": name, **labels}, study.marks, study.settings)


def runs(*all_labels):
    """A result for each set of labels, with the values 1, 2 and so on."""
    results = [Result("imbalance", {}, {"size": 4, "value": at + 1.0}) for at in range(len(all_labels))]
    return [named(result, f"run-{at}", **all_labels[at]) for at, result in enumerate(results)]


@pytest.fixture(scope="module")
def replay():
    """Six equal objects on one of two PEs. greedy moves three, whatever its budget."""
    rows = [(phase, f"o{at}", 0, 1.0) for phase in range(2) for at in range(6)]
    loads = pd.DataFrame([*rows, (0, "x", 1, 0.0), (1, "x", 1, 0.0)], columns=["phase", "object", "pe", "load"])
    return api.replay(loads, strategies=["greedy", "trim"], budgets=[1, 2])


@pytest.fixture
def finished(monkeypatch):
    figures = []
    for module in (paper, render):
        monkeypatch.setattr(module, "saved", lambda figure, suffix: figures.append(figure) or b"")
    return figures


@pytest.fixture
def plot(tmp_path, finished):
    def drawn(results, **keys):
        declared = Figure.checked({"kind": "plot", "data": "", "formats": "png", **keys}, "f")
        paper.write_plot(declared, results, "f", tmp_path / "f", {})
        return finished[-1]

    return drawn


def heading(figure):
    return " ".join(figure.get_suptitle().split())


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def arrowheads(axes):
    lines = [line for line in axes.lines if not line.get_clip_on()]
    return sorted((line.get_marker(), *point) for line in lines for point in line.get_xydata().tolist())


@pytest.mark.parametrize(
    "keys",
    [
        {"mark": "bar"},
        {"mark": "line"},
        {"mark": "box"},
        {"mark": "dot", "interval": "sd"},
        {"mark": "bar", "x": "total_time", "y": "strategy"},
        {"mark": "bar", "y": ["total_time", "migrations"]},
        {"mark": "heat-map", "y": "period", "colour": "total_time"},
        {"mark": "ecdf", "x": "total_time", "y": [], "colour": "strategy"},
        {"table": "phases", "x": "phase", "y": "max_load", "colour": "strategy"},
    ],
)
def test_no_mark_pools_budgets(plot, replay, keys):
    with pytest.raises(InputError, match=r"differ in budget \(1 and 2\).*`pool: \[budget\]`"):
        plot([named(replay)], **BY_STRATEGY | keys)


def test_budgets_may_be_pooled_on_request_or_shown_as_dots(plot, replay):
    figure = plot([named(replay)], **BY_STRATEGY, mark="bar", pool="budget", select={"strategy": "trim"})
    assert [bar.get_height() for bar in figure.axes[0].patches] == [(11 + 10) / 2]
    assert heading(figure) == "Replayed, not measured; Before the cost of moves; Pooled over budget"
    assert "Pooled" not in heading(plot([named(replay)], **BY_STRATEGY, mark="dot"))


def test_a_table_keeps_budgets_apart_and_labels_a_broken_one_in_every_phase(replay, tmp_path):
    def table(**keys):
        declared = DeclaredTable(data="", table="phases", columns="max_load", **keys)
        paper.write_table(declared, [named(replay)], "t", tmp_path / "t")
        return (tmp_path / "t.tex").read_text()

    with pytest.raises(InputError, match="differ in budget"):
        table(rows="strategy")
    latex = table(rows=["strategy", "budget"], select={"budget": "2"})
    assert "greedy & 2, broken & 4.50 \\\\\ntrim & 2 & 5.00" in latex
    assert "Over budget: greedy" in latex


def test_no_figure_labels_a_balancer_with_a_budget_that_it_broke(plot, finished, replay):
    figure = plot([named(replay)], **BY_STRATEGY, mark="bar", colour="budget")
    assert legend(figure) == ["2, broken", "1", "2"]
    assert "Over budget: greedy" in heading(figure)
    kind = study_named("replay").figures()["max-load-by-phase"]
    render.render(kind, kind.rows(replay), replay, 7, ["png"])
    assert {"greedy, period 1, 2, broken", "trim, period 1, 2"} <= set(legend(finished[-1]))


@pytest.mark.parametrize(
    ("labels", "differing"),
    [
        (({}, {}), "study"),
        (({"study": "s"}, {"study": "s"}), "result"),
        (({"study": "s", "method": "a", "seed": 1}, {"study": "s", "method": "b", "seed": 2}), "method"),
    ],
)
def test_results_are_repeats_only_if_a_part_says_so(plot, labels, differing):
    with pytest.raises(InputError, match=rf"`pool: \[{differing}\]`"):
        plot(runs(*labels), x="size", y="value")


def test_a_users_label_of_runs_is_a_setting_and_a_repeat_is_not(plot):
    counts = pd.DataFrame({"workload": "w", "flags": ["O2", "O2", "O3", "O3"], "repeat": [0, 1, 0, 1]})
    results = [named(api.cpi(counts.assign(instructions=1e9, cycles=[1e9, 2e9, 3e9, 4e9])))]
    with pytest.raises(InputError, match=r"`pool: \[flags\]`"):
        plot(results, table="runs", mark="bar", x="workload", y="cpi")
    bars = plot(results, table="runs", mark="bar", x="flags", y="cpi").axes[0].patches
    assert [bar.get_height() for bar in bars] == [1.5, 3.5]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, []),
        ({"limits": {"y": [0, 3]}}, [("^", 4, 3), ("v", 4, 0)]),
        ({"limits": {"y": [0, 3], "x": [5, 6]}}, []),
        ({"mark": "bar", "limits": {"y": [-9, 3]}}, [("^", 0, 3)]),
        ({"mark": "bar", "interval": None, "limits": {"y": [0, 1]}}, [("^", 0, 1)]),
        ({"scales": {"y": "log"}, "limits": {"y": [1, 9]}}, [("v", 4, 1)]),
    ],
)
def test_what_an_axis_cuts_gets_an_arrowhead(plot, keys, expected):
    repeats = runs({"study": "s", "seed": 1}, {"study": "s", "seed": 2})  # 1.5, give or take 6.35
    figure = plot(repeats, **{"x": "size", "y": "value", "interval": "ci"} | keys)
    assert arrowheads(figure.axes[0]) == expected
    assert (CUT in heading(figure)) == bool(expected)


def test_a_band_that_is_cut_gets_an_arrowhead_too(plot):
    steps = pd.DataFrame({"step": [*range(50)] * 2, "ms": [1.0] * 99 + [9.0]})
    results = [named(Result("imbalance", {"steps": steps}))]
    figure = plot(results, table="steps", x="step", y="ms", interval="range", limits={"y": [0, 6]})
    assert arrowheads(figure.axes[0]) == [("^", 49, 6)]


def test_the_reports_own_figures_mark_their_cuts(finished):
    rows = pd.DataFrame(
        {"result": ["b"], "workload": "w", "rank": 0, "metric": next(iter(METRICS)), "basis": "counted"}
    )
    rows = rows.assign(ratio=1.5, low=1.2, high=40.0, significant=True, stands_out=True)
    render.render(study_named("compare").figures()["cpi-changes"], rows, Result("compare", {}), 7, ["png"])
    [axes] = finished[0].axes
    assert arrowheads(axes) == [(">", axes.get_xlim()[1], 0)]
    assert CUT in heading(finished[0])
