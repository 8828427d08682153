"""A figure shows all that was selected and can be read, or else the error says what to change."""

import re

import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas

from trimtab import api
from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.publish import chapter_of
from trimtab.report.figures import parts
from trimtab.report.figures.fit import is_crowded, require_fit, shown_ticks
from trimtab.report.figures.kind import FigureKind, first_few
from trimtab.report.figures.layout import lay_out
from trimtab.report.figures.short_names import short_names
from trimtab.report.figures.style import house_style
from trimtab.report.page.chapter import Chapter, write_chapter
from trimtab.report.paper.files import write_declared
from trimtab.studies import study_named

WORKLOADS = [f"ComputeTheEnergyOfKernel{number}ForAllTheElements" for number in range(8)]


@pytest.fixture(scope="module")
def sweep():
    """32 groups, whose names differ only in the middle."""
    runs = [
        (workload, threads, ghz, 2.0, 1000, 1000 + 100 * threads * ghz, 2000 / ghz + 200 * threads)
        for workload in WORKLOADS
        for threads in (1, 2, 4, 8)
        for ghz in (1.0, 2.0)
    ]
    columns = ["workload", "threads", "requested_ghz", "nominal_ghz", "instructions", "cycles", "ref_cycles"]
    return api.cpi(pd.DataFrame(runs, columns=columns))


def texts_of(result, folder, **declared):
    figure = Figure(data="a/b", formats="svg", **declared)
    write_declared(figure, study_named(result.study).figures(), result, folder / "f")
    return re.findall("<!-- (.*) -->", (folder / "f.svg").read_text())


def column_canvas():
    figure = Canvas(figsize=(3.4, 2))
    FigureCanvasAgg(figure)
    return figure


def test_every_selected_group_gets_a_panel_with_a_title_of_its_own(sweep, tmp_path):
    texts = texts_of(sweep, tmp_path, kind="cpi-vs-frequency", select={"threads": "2"})
    assert len({text for text in texts if text.startswith("Compute")}) == 8


def test_a_pick_of_the_groups_says_so(sweep, tmp_path):
    texts = texts_of(sweep, tmp_path, kind="cpi-vs-frequency")
    assert sum(text.startswith("Compute") for text in texts) == 6
    assert any("6 of 32 groups" in text for text in texts)


def test_many_groups_share_their_workloads_rows(sweep, tmp_path):
    texts = texts_of(sweep, tmp_path, kind="cpi-by-workload")
    labels = [text for text in texts if text.startswith("Compute")]
    assert len(labels) == len(set(labels)) == 8
    assert "32 groups, joined by workload" in texts


@pytest.mark.parametrize(
    ("declared", "key"),
    [
        ({"kind": "cpi-by-workload", "height": 1.5}, "`height`"),
        ({"kind": "cpi-by-workload", "width": 1.5}, "`width`"),
        ({"kind": "cpi-vs-frequency", "select": {"threads": ["1", "2"]}}, "`select`"),
    ],
)
def test_a_figure_that_does_not_fit_names_the_key(declared, key, sweep, tmp_path):
    with pytest.raises(InputError, match=key):
        texts_of(sweep, tmp_path, **declared)
    assert not (tmp_path / "f.svg").exists()


def test_a_legend_on_the_data_is_an_error(tmp_path):
    tasks = [(f"CPU{at}", 0, 10 - at, f"kind {at}") for at in range(7)]
    trace = api.imbalance(pd.DataFrame(tasks, columns=["resource", "start_ms", "end_ms", "kind"]), step_ms=1)
    with pytest.raises(InputError, match=r"legend lies on a panel; raise `height`"):
        texts_of(trace, tmp_path, kind="imbalance-stack", height=1.5)


def test_the_reports_own_figure_is_drawn_even_if_it_does_not_fit(sweep, tmp_path):
    def draw(figure, rows, result):
        parts.name_rows(parts.panel(figure, height=0.1), WORKLOADS, length=None)

    kinds = {"crowded": FigureKind(lambda result: result.tables["runs"], draw, order=1)}
    write_chapter(Chapter(sweep, chapter_of(sweep, "a").section, kinds, {"crowded": ""}), "a", "a", tmp_path)
    assert (tmp_path / "narrow/crowded.svg").stat().st_size


@pytest.mark.parametrize(
    "names",
    [
        WORKLOADS,
        ["a" * 30, "a" * 31, "a" * 32],
        ["a b", "a  b"],
        [f"{'x' * 20}{n}{'y' * 20}{m}{'z' * 9}" for n in "12" for m in "12"],
    ],
)
def test_names_that_differ_keep_different_labels(names):
    assert len(set(short_names(names, 20).values())) == len(names)


def test_a_cut_name_keeps_the_part_that_differs():
    label = short_names(WORKLOADS, 20)[WORKLOADS[3]]
    assert len(label) <= 20
    assert "3" in label


def test_ranks_labels_ticks_titles_and_the_legend_adapt_to_the_room():
    with house_style():
        figure = column_canvas()
        axes = parts.panel(figure, height=1.2)
        parts.name_some_rows(axes, [f"rank{rank}" for rank in range(64)])
        axes.set(xlim=(100_000, 900_000), title="A title that is a good deal wider than the panel under it")
        parts.legend(figure, [(f"WWWWWWWW{at}", parts.line_key("black")) for at in range(6)])
        lay_out(figure)
        require_fit(figure)
        assert 4 < len(shown_ticks(axes.yaxis)) < 16
        assert not is_crowded(axes.xaxis)
        assert "\n" in axes.get_title("left")


def test_numbers_that_overflow_their_cells_are_an_error(tmp_path):
    settings = [("trim", 1, f"{percent}%", 1.5, 1200, True) for percent in range(1, 7)]
    columns = ["strategy", "period", "budget", "speedup", "migrations", "within_budget"]
    replay = Result("replay", {"totals": pd.DataFrame(settings, columns=columns)}, {"phases": 8})
    with pytest.raises(InputError, match="cells overlap; raise `height`"):
        texts_of(replay, tmp_path, kind="replay-grid", height=1.5)


def test_the_first_few_are_counted_only_if_there_are_more():
    rows = pd.DataFrame({"scope": ["b", "a", "c", "a"]})
    pick = first_few(rows, "scope", ["a", "b", "c"], 2, "scopes")
    assert (pick.rows["scope"].to_list(), pick.note) == (["b", "a", "a"], "The first 2 of 3 scopes")
    assert first_few(rows, "scope", ["a", "b", "c"], 3, "scopes").note == ""
