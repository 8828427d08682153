"""The first figure of a trace of ranks shows what the first finding says."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from spoiled_runs import simulated, without_messages

from trimtab import api
from trimtab.config.figures import Figure
from trimtab.report.figures.fit import require_fit
from trimtab.report.figures.layout import lay_out
from trimtab.report.figures.render import empty_figure, provenance_mark
from trimtab.report.figures.style import WIDTHS, house_style
from trimtab.report.paper.files import write_declared
from trimtab.report.words import duration
from trimtab.studies import study_named

KINDS = study_named("imbalance").figures()
KIND = KINDS["who-waits"]


def work(ranks, slow=(), times=2):
    ms = np.random.default_rng(0).normal(10, 0.05, (12, ranks))
    ms[:, list(slow)] *= times
    return ms


def changed(run, **columns):
    return replace(run, tasks=run.tasks.assign(**columns))


def on_two_nodes(run):
    return changed(run, node=np.where(run.tasks["rank"].str[1:].astype(int) < 9, "a", "b"))


RUNS = {
    "rank": lambda: simulated("ring", work(4, [2])),
    "many": lambda: simulated("line", work(20, [7])),
    "guessed": lambda: without_messages(simulated("ring", work(4, [2], 3)), None),
    "node": lambda: on_two_nodes(simulated("lockstep", work(12, [9, 10, 11]))),
    "several": lambda: simulated("lockstep", work(12, [2, 7])),
    "rotating": lambda: simulated("lockstep", work(12) * (1 + np.eye(12))),
    "light": lambda: simulated("lockstep", work(10, [2], 0.1)),
    "none": lambda: simulated("ring", work(4)),
    "on demand": lambda: simulated("farm", work(10, [2], 3)),
}


@cache
def result_of(name):
    if name == "serialisation":
        return api.imbalance(Path(__file__).parents[1] / "fixtures/causes/simgrid/serial.paje", models="homogeneous")
    return RUNS[name]().analysed()


def drawn(result, kind=KIND):
    with house_style():
        figure = empty_figure(WIDTHS["column"])
        kind.draw(figure, kind.rows(result), result)
    return figure


def words(figure):
    [axes] = figure.axes
    labels = [label.get_text() for label in axes.get_yticklabels()]
    return dict(zip(labels, (text.get_text() for text in axes.texts), strict=True))


@pytest.mark.parametrize("name", [*RUNS, "serialisation"])
def test_the_predictions_are_those_of_the_first_finding_and_the_bars_fill_the_run(name):
    result = result_of(name)
    rows = KIND.rows(result)
    predicted = rows["ms"][rows["part"] == "predicted_run"]
    quoted = re.findall(r"(?:would take|predicts) ([\d.,]+ m?s)", api.findings(result)[0])
    assert [duration(ms) for ms in predicted] == quoted
    assert provenance_mark(KIND, rows, result) == ("Includes a model's predictions" if quoted else "")
    bars = rows.dropna(subset="ranks").groupby("bar")
    assert bars["ranks"].first().sum() == result.summary["ranks"]
    assert bars["ms"].sum().to_numpy() == pytest.approx(result.summary["run_ms"])


def test_it_comes_first_and_follows_the_waits_from_the_culprit():
    figure = drawn(result_of("rank"))
    assert next(iter(KINDS)) == "who-waits"
    assert figure.get_suptitle() == "r2 holds up the run, in solve"
    assert list(words(figure)) == ["r2", "r1", "r3", "r0", "The run", "If sped up", "If shared out"]
    assert words(figure)["r2"] == "120 ms longer in solve"
    assert words(figure)["r1"] == "waits for r2 in MPI_Recv"
    assert not figure.axes[0].lines


@pytest.mark.parametrize(
    ("name", "title", "bars"),
    [
        ("many", "r7 holds up the run, in solve", ["r7", "2 ranks", "17 other ranks"]),
        ("node", "Node b holds up the run, in solve", ["node b", "9 ranks"]),
        ("several", "r7 and r2 hold up the run, in solve", ["r7 and r2", "10 ranks"]),
        ("rotating", "Uneven work holds up the run, in solve", ["3 busiest", "6 ranks", "3 least busy"]),
        ("light", "Uneven work holds up the run: r2 has less", ["r2", "9 other ranks"]),
    ],
)
def test_many_ranks_are_grouped(name, title, bars):
    figure = drawn(result_of(name))
    assert figure.get_suptitle() == title
    assert list(words(figure))[: len(bars) + 1] == [*bars, "The run"]


def test_a_guess_looks_like_one_and_its_gain_has_a_range():
    result = result_of("guessed")
    figure = drawn(result)
    [axes] = figure.axes
    assert words(figure)["r1"] == "may wait for r2 in MPI_Recv"
    assert any(bar.get_hatch() and bar.get_width() > 200 for bar in axes.patches)
    ends = [result.summary["cause"][end] for end in ("gain_high_ms", "gain_low_ms")]
    assert result.summary["run_ms"] - axes.lines[0].get_xdata() == pytest.approx(ends)
    ranges = [sorted(line.get_xdata()) for line in drawn(result, KINDS["predicted-gains"]).axes[0].lines]
    assert pytest.approx(ends[::-1]) in ranges


@pytest.mark.parametrize("name", ["none", "on demand"])
def test_without_a_cause_nobody_is_accused(name):
    figure = drawn(result_of(name))
    assert not re.search(r"r\d|\ds\b| ms", " ".join([figure.get_suptitle(), *words(figure).values()]))
    assert not {"cause", "wait_for_cause"} & set(KIND.rows(result_of(name))["part"])


def test_the_other_figures_point_at_a_slow_node():
    result = result_of("node")
    for name in ("rank-timeline", "work-and-waiting"):
        [marks] = drawn(result, KINDS[name]).axes[0].lines
        assert marks.get_ydata().tolist() == [9, 10, 11]
    assert drawn(result, KINDS["predicted-gains"]).axes[0].get_yticklabels()[0].get_text() == "node b, solve"


def test_a_result_without_the_table_of_waits_still_draws():
    result = result_of("many")
    old = replace(result, tables={name: table for name, table in result.tables.items() if name != "waits"})
    assert list(words(drawn(old)))[:2] == ["r7", "19 other ranks"]


def test_long_names_stay_text_and_fit_a_column(tmp_path):
    run = without_messages(simulated("ring", work(4, [2], 3)), None)
    long = "$a_b$ rank with a long name " + run.tasks["rank"]
    kinds = run.tasks["kind"].replace("solve", r"$\solve$ " + "and more " * 20)
    result = changed(run, rank=long, resource=long, kind=kinds).analysed()
    figure = drawn(result)
    with house_style():
        lay_out(figure)
        require_fit(figure)
        assert all(text.get_window_extent().x1 < figure.bbox.width for text in figure.axes[0].texts)
    declared = Figure(data="", kind="who-waits", labels={"names": {long.iloc[2]: "slow"}}, formats="svg")
    write_declared(declared, KINDS, result, tmp_path / "f")
    assert "<!-- may wait for slow in MPI_Recv -->" in (tmp_path / "f.svg").read_text()
