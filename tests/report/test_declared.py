"""Plots, scripts, styles and tables, on results that can be checked by hand."""

import pandas as pd
import pytest
from support import write

from trimtab import api
from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.report.paper import files as paper
from trimtab.report.paper.data import NamedResult
from trimtab.report.paper.declared import DeclaredTable
from trimtab.report.paper.scripts import write_scripted
from trimtab.studies import study_named


def named(ranks, seed, balance):
    kinds = pd.DataFrame({"kind": ["$a$", "b"], "ms": [balance, 2.0], "gain_ms": [0.0, None]})
    result = Result("imbalance", {"kinds": kinds}, {"load_balance": balance, "synthetic": True})
    name = f"run-{ranks}-{seed}"
    labels = {"study": "run", "result": name, "ranks": ranks, "seed": seed}
    study = study_named("imbalance")
    return NamedResult(f"imbalance/{name}", result, labels, study.marks, study.settings)


def marks_of(result, rows, shown):
    study = study_named(result.study)
    return NamedResult("", result, {}, study.marks, study.settings).marks(rows, shown)


RESULTS = [named(16, 1, 0.5), named(16, 2, 0.7), named(4, 1, 0.8), named(4, 2, 1.0)]
BY_RANKS = {"x": "ranks", "y": "load_balance"}


@pytest.fixture
def finished(monkeypatch):
    """The figures that would have been saved."""
    figures = []
    monkeypatch.setattr(paper, "saved", lambda figure, suffix: figures.append(figure) or b"")
    return figures


@pytest.fixture
def plot(tmp_path, finished):
    def drawn(**keys):
        declared = Figure.checked({"kind": "plot", "data": "imbalance/run", "formats": "png", **keys}, "f")
        paper.write_plot(declared, RESULTS, "f", tmp_path / "f", {})
        return finished[-1]

    return drawn


@pytest.mark.parametrize(("interval", "margin"), [("sd", 0.14142), ("se", 0.1), ("range", 0.1), ("ci", 1.27062)])
def test_a_line_has_the_mean_and_interval_of_the_rows_that_share_an_x(plot, interval, margin):
    figure = plot(**BY_RANKS, interval=interval, scales={"x": "log2"}, limits={"y": [-1, 3]})
    [axes] = figure.axes
    assert axes.lines[0].get_ydata() == pytest.approx([0.9, 0.6])
    assert axes.collections[0].get_segments()[0][:, 1] == pytest.approx([0.9 - margin, 0.9 + margin], abs=1e-4)
    assert (axes.get_xscale(), axes.get_ylim()) == ("log", (-1, 3))
    assert figure.get_suptitle() == "Synthetic data"


def test_the_other_marks_show_the_right_values(plot):
    bars = plot(**BY_RANKS, mark="bar").axes[0].patches
    assert [bar.get_height() for bar in bars] == pytest.approx([0.9, 0.6])
    assert len(plot(**BY_RANKS, mark="dot").axes[0].collections[0].get_offsets()) == 4
    assert len(plot(**BY_RANKS, mark="box").axes[0].patches) == 2
    assert list(plot(x="load_balance", mark="ecdf", pool="ranks").axes[0].lines[0].get_xdata()[1:]) == [
        0.5,
        0.7,
        0.8,
        1.0,
    ]
    assert plot(x="load_balance", mark="histogram", bins=2, pool="ranks").axes[0].dataLim.y1 == 2
    cells = plot(x="ranks", y="seed", colour="load_balance", mark="heat-map").axes[0].collections[0]
    assert cells.get_array().tolist() == [[0.8, 0.5], [1.0, 0.7]]


def test_only_the_configs_words_are_mathematics(plot):
    figure = plot(table="kinds", x="ranks", y="ms", colour="kind", column="seed", labels={"names": {"b": "$b_1$"}})
    texts = figure.legends[0].get_texts()
    assert {text.get_text(): text.get_parse_math() for text in texts} == {"$a$": False, "$b_1$": True}
    assert [axes.get_title("left") for axes in figure.axes] == ["seed = 1", "seed = 2"]


def test_a_plot_says_what_is_predicted_and_what_has_no_value(plot):
    heading = " ".join(plot(table="kinds", x="ranks", y="gain_ms").get_suptitle().split())
    assert heading == "Predicted by a model; Synthetic data; No value in 4 of 8 rows"


def test_estimates_keep_their_mark_in_a_table_that_does_not_state_them():
    result = Result("cpi", {"runs": pd.DataFrame({"basis": ["counted", "estimated"]})})
    assert marks_of(result, pd.DataFrame({"cpi": [1.0]}), ["cpi"]) == ["Estimated, not counted"]
    assert marks_of(result, result.tables["runs"][:1], ["cpi"]) == []


@pytest.mark.parametrize(
    ("study", "basis", "column", "marks"),
    [
        ("replay", None, "total_time", ["Replayed, not measured"]),
        ("balance", None, "max_load", ["Replayed, not measured"]),
        ("frequency", None, "slowdown", ["Model, not a measurement; stall shares assumed"]),
        ("clocks", "estimated", "ghz", ["Core cycles are estimated, not counted"]),
        ("cpi", "projected", "cpi", ["Projected by a model, not measured"]),
        ("compare", "estimated", "ratio", ["Instructions, CPI and clock are estimated, not counted"]),
        ("compare", "mixed", "ratio", []),
        ("compare", None, "transfer_efficiency_low", ["Serialisation and transfer come from a model"]),
    ],
)
def test_each_study_declares_its_marks(study, basis, column, marks):
    result = Result(study, {}, {"share_basis": "assumed"})
    assert marks_of(result, pd.DataFrame({"basis": [basis]}), [column]) == marks


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"y": "load_balanse"}, "y: .* did you mean 'load_balance'"),
        ({"table": "kind"}, "did you mean 'kinds'"),
        ({"labels": {"names": {"nobody": "x"}}}, "labels.names: 'nobody' matches nothing"),
        ({"labels": {"y": r"$\nosuch$"}}, "cannot be drawn"),
        ({"style": {"rc": {"axes.gird": "true"}}}, "did you mean 'axes.grid'"),
        ({"table": "kinds", "y": "gain_ms", "scales": {"y": "log"}}, "scales.y: a log axis cannot show 0"),
        ({"mark": "box", "interval": "sd"}, "interval does not apply to the mark box"),
        ({"mark": "bar", "scales": {"x": "log"}}, "shows names"),
    ],
)
def test_a_plot_that_cannot_be_drawn_names_the_key(plot, keys, message):
    with pytest.raises(InputError, match=message):
        plot(**BY_RANKS | keys)


def test_a_fixed_kind_takes_a_style(finished, tmp_path):
    tasks = pd.DataFrame({"resource": ["CPU0", "CPU1"], "start_ms": 0, "end_ms": [10, 8], "kind": "a"})
    style = {"font": "serif", "size": 10, "rc": {"axes.facecolor": "black"}}
    declared = Figure(kind="busy-by-resource", data="", style=style, labels={"x": "$t$"}, formats="png")
    paper.write_declared(declared, study_named("imbalance").figures(), api.imbalance(tasks), tmp_path / "f")
    axes = finished[0].axes[0]
    label = axes.xaxis.label
    assert (label.get_fontfamily()[0], label.get_fontsize(), label.get_parse_math()) == ("STIXGeneral", 10, True)
    assert axes.get_facecolor() == (0, 0, 0, 1)


def test_a_script_is_marked_by_what_it_reads_and_blamed_by_line(finished, tmp_path):
    code = "def draw(results, figure):\n    figure.subplots().plot(results['imbalance/run-4-1'].tables[{!r}]['seed'])\n"
    declared = Figure(kind="script", data="", script="mine.py:draw", formats="png")
    write_scripted(declared, write(tmp_path / "mine.py", code.format("kinds")), RESULTS, "f", tmp_path / "f")
    assert finished[0].get_suptitle() == "Synthetic data; Includes a model's predictions"
    with pytest.raises(InputError, match=r"it raised KeyError \(mine\.py, line 2\)"):
        write_scripted(declared, write(tmp_path / "mine.py", code.format("x")), RESULTS, "f", tmp_path / "f")


def table(folder, **keys):
    declared = DeclaredTable(data="imbalance/run", **keys)
    paper.write_table(declared, RESULTS, "t", folder / "t")
    return (folder / "t.tex").read_text()


def test_a_table_averages_rounds_and_keeps_its_mark(tmp_path):
    headings = {"load_balance": r"$\bar{L}$ in %"}
    latex = table(tmp_path, rows="ranks", columns="load_balance", rounding=2, interval="sd", headings=headings)
    assert r"ranks & $\bar{L}$ in \% \\" in latex
    assert "4 & 0.90 $\\pm$ 0.14 \\\\\n16 & 0.60 $\\pm$ 0.14" in latex
    assert "Synthetic data" in latex
    assert r"\$a\$ & " in table(tmp_path, table="kinds", columns=["kind", "ms"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": ["result", "load_balance"], "rounding": 15, "width": 1.5}, "width: the table needs"),
        ({"columns": "result", "rows": "ranks"}, "result is text"),
        ({"columns": "ranks", "headings": {"rank": "R"}}, "did you mean 'ranks'"),
    ],
)
def test_a_table_that_cannot_be_set_names_the_key(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, **keys)


def values_of(figure):
    return [line.get_ydata().tolist() for line in figure.axes[0].lines if line.get_gid() is None]


def test_a_baseline_divides_the_estimates_and_their_ends(plot, tmp_path):
    [axes] = plot(**BY_RANKS, baseline={"ranks": 4}, invert=True, errorbar="range").axes
    assert axes.lines[0].get_ydata() == pytest.approx([1, 0.9 / 0.6])
    assert axes.collections[0].get_segments()[1][:, 1] == pytest.approx([0.9 / 0.7, 0.9 / 0.5])
    written = pd.read_csv(tmp_path / "f.csv")
    assert written["drawn"].to_list() == pytest.approx([1.5, 1.5, 1, 1])
    assert written.loc[0, ["drawn_low", "drawn_high"]].to_list() == pytest.approx([0.9 / 0.7, 0.9 / 0.5])


def test_a_hatch_and_an_error_bar_show_on_a_black_bar(plot):
    [axes] = plot(**BY_RANKS, mark="bar", hue="ranks", palette={"4": "black"}, hatches={"4": "xxx"}, errorbar="sd").axes
    [black] = [bar for bar in axes.patches if bar.get_hatch() == "xxx" and bar.get_height()]
    assert black.get_edgecolor() == (1, 1, 1, 1)
    assert all(line.get_path_effects() for line in axes.lines)


def test_each_series_has_its_own_baseline(plot):
    figure = plot(**BY_RANKS, hue="seed", baseline={"ranks": 4})
    assert values_of(figure) == [pytest.approx([1, 0.5 / 0.8]), pytest.approx([1, 0.7])]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["seed = 1", "seed = 2"]


def test_a_derived_column_its_median_and_error_bars_from_columns(plot):
    derive = {"loss": "(1 - load_balance) * ranks", "half": "loss / 2"}
    [axes] = plot(x="ranks", y="loss", derive=derive, select={"seed": 1}, errors="half").axes
    assert axes.lines[0].get_ydata() == pytest.approx([0.8, 8])
    assert axes.collections[0].get_segments()[1][:, 1] == pytest.approx([4, 12])
    bars = plot(mark="bar", x="study", y="loss", derive=derive, estimator="median", pool="ranks").axes[0].patches
    assert bars[0].get_height() == pytest.approx((0.8 + 4.8) / 2)


def test_a_derived_column_keeps_the_mark_of_a_model(plot):
    figure = plot(table="kinds", x="ranks", y="half", derive={"gain": "gain_ms", "half": "gain / 2"})
    assert figure.get_suptitle().startswith("Predicted by a model")


def test_bars_take_an_order_and_looks_by_name(plot):
    looks = {"palette": {"1": "black", "2": "black"}, "hatches": {"1": "xx"}}
    [axes] = plot(**BY_RANKS, mark="bar", hue="seed", order=[16], hue_order=[2], **looks).axes
    bars = sorted(axes.patches, key=lambda bar: bar.get_x())
    assert [(bar.get_height(), bar.get_hatch()) for bar in bars] == [(0.7, ""), (0.5, "xx"), (1, ""), (0.8, "xx")]
    assert {bar.get_facecolor() for bar in bars} == {(0, 0, 0, 1)}


@pytest.mark.parametrize("mark", ["line", "dot", "bar", "box", "histogram", "ecdf"])
def test_series_differ_by_more_than_colour(plot, mark):
    columns = {"x": "load_balance"} if mark in ("histogram", "ecdf") else BY_RANKS
    one, other = plot(**columns, mark=mark, hue="seed", pool="ranks").legends[0].legend_handles
    if mark in ("bar", "box", "histogram"):
        assert one.get_hatch() != other.get_hatch()
    else:
        assert (one.get_linestyle(), one.get_marker()) != (other.get_linestyle(), other.get_marker())


def test_panels_say_what_their_values_are(plot):
    figure = plot(x="seed", y="load_balance", col="ranks", col_order=[16], width="page")
    assert [axes.get_title("left") for axes in figure.axes] == ["ranks = 16", "ranks = 4"]


def test_in_a_paper_the_mark_moves_to_the_caption(plot, finished, tmp_path):
    plot(**BY_RANKS, formats="pdf", caption="5% of $x$.")
    assert [figure.get_suptitle() for figure in finished] == ["Synthetic data", "Synthetic data", ""]
    latex = (tmp_path / "f.tex").read_text()
    assert r"\caption{5\% of $x$. \emph{Synthetic data.}}" in latex
    assert "paper/f/captioned/f.pdf" in latex


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"derive": {"a": "__import__('os')"}}, "derive.a: .* is not allowed"),
        ({"derive": {"a": "rnks * 2"}}, "did you mean 'ranks'"),
        ({"derive": {"a": "1 +"}}, "is no formula"),
        ({"derive": {"ranks": "1"}}, "has a column of this name"),
        ({"baseline": {"ranks": 5}}, "baseline: no row has ranks '5'"),
        ({"baseline": {"ranks": 4}, "invert": True, "interval": "ci"}, "reaches 0"),
        ({"errors": "load_balance"}, "several rows share a place"),
        ({"order": [16]}, "on a scale of numbers"),
        ({"hue": "seed", "hue_order": [3]}, "hue_order: no row has"),
        ({"hue": "seed", "palette": {"1": "blurple"}}, "is no colour"),
        ({"estimator": "median", "interval": "ci"}, "an interval of the mean"),
    ],
)
def test_a_wrong_key_of_a_plot_is_named(plot, keys, message):
    with pytest.raises(InputError, match=message):
        plot(**BY_RANKS, **keys)


def test_a_tables_digits_follow_the_uncertainty(tmp_path):
    derive = {"large": "load_balance * 5000", "small": "load_balance / 100"}
    latex = table(tmp_path, rows="ranks", columns=["large", "small"], derive=derive, interval="sd")
    assert r"4 & 4,500 $\pm$ 700 & 0.0090 $\pm$ 0.0014 \\" in latex


def test_a_table_of_medians_has_their_quartiles(tmp_path):
    latex = table(tmp_path, rows="ranks", columns="load_balance", estimator="median", interval="iqr")
    assert "4 & 0.90 {[}0.85, 0.95]" in latex
    assert pd.read_csv(tmp_path / "t.csv")["load_balance_iqr_high"].to_list() == pytest.approx([0.95, 0.65])


def test_a_table_pivots_with_booktabs(tmp_path):
    latex = table(tmp_path, rows="ranks", columns="load_balance", pivot="seed", order={"seed": [2]}, booktabs=True)
    lines = latex[latex.index(r"\toprule") :].splitlines()[1:8]
    assert lines == [
        r" & \multicolumn{2}{c}{load balance} \\",
        r"\cmidrule(l){2-3}",
        r"ranks & seed = 2 & seed = 1 \\",
        r"\midrule",
        r"4 & 1.00 & 0.800 \\",
        r"16 & 0.700 & 0.500 \\",
        r"\bottomrule",
    ]
