"""A scan is measured in shuffled order, and shown in its own."""

import random

import pandas as pd
import pytest

from trimtab.analysis.counts.groups import named_tables
from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.model.runs import Runs
from trimtab.report.figures import render
from trimtab.report.paper import files as paper
from trimtab.report.paper.data import NamedResult
from trimtab.report.paper.declared import DeclaredTable
from trimtab.storage.results import write_result
from trimtab.stored import open_result
from trimtab.studies import study_named
from trimtab.studies.cpi.options import Cpi
from trimtab.studies.cpi.page_tables import page_tables
from trimtab.studies.cpi.run import run

SIZES = [0.25, 0.5, 2, 16]
NAMES = ["none", "cyclic", "block"]
POINTS = [(n, lb) for n in SIZES for lb in NAMES][1:]


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    scan = {"n": [16, 0.5, 2, 0.25], "lb": NAMES}
    options = Cpi(commands={"p": {"run": ["p", "{n}", "{lb}"], "scan": scan, "exclude": {"n": 0.25, "lb": "none"}}})
    rows = [
        {"workload": "p", **dict(point), "instructions": 1e9, "cycles": 2e9, "elapsed_s": float(point[0][1]) + 1}
        for point in options.commands["p"].points()
    ]
    random.Random(0).shuffle(rows)
    folder = tmp_path_factory.mktemp("scan") / "result"
    write_result(run(options, Runs(pd.DataFrame(rows), labels=list(scan))), folder)
    study = study_named("cpi")
    return NamedResult("s", open_result(folder), {"study": "s", "result": "s"}, study.marks, study.settings)


@pytest.fixture
def plot(scanned, tmp_path, monkeypatch):
    figures = []
    for module in (paper, render):
        monkeypatch.setattr(module, "saved", lambda figure, suffix: figures.append(figure) or b"")

    def drawn(**keys):
        declared = Figure.checked({"kind": "plot", "data": "", "table": "runs", "formats": "png", **keys}, "f")
        paper.write_plot(declared, [scanned], "f", tmp_path / "f", {})
        return figures[-1]

    return drawn


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_a_line_goes_over_numbers_and_its_legend_keeps_the_scans_order(plot):
    figure = plot(x="n", y="elapsed_s", hue="lb", labels={"hue": "Balancer"}, scales={"x": "log2"})
    assert [line.get_xdata().tolist() for line in figure.axes[0].lines] == [SIZES[1:], SIZES, SIZES]
    assert texts(figure.legends[0].get_texts()) == NAMES
    assert figure.legends[0].get_title().get_text() == "Balancer"
    with pytest.raises(InputError, match="two names of one key"):
        plot(x="n", y="elapsed_s", hue="lb", colour="lb")


def test_bars_go_by_size_and_still_lie_flat(plot):
    figure = plot(mark="bar", x="elapsed_s", y="n", select={"lb": "block"})
    assert texts(figure.axes[0].get_yticklabels()) == list(map(str, SIZES))
    assert [bar.get_width() for bar in figure.axes[0].patches] == [n + 1 for n in SIZES]


def test_tables_keep_the_order(scanned, tmp_path):
    declared = DeclaredTable(data="", table="runs", rows=["lb", "n"], columns=["elapsed_s"])
    paper.write_table(declared, [scanned], "t", tmp_path / "t")
    rows = pd.read_csv(tmp_path / "t.csv")
    assert list(zip(rows["n"], rows["lb"], strict=True)) == sorted(POINTS, key=lambda point: NAMES.index(point[1]))


def test_the_studys_own_tables_and_figures_keep_the_order(scanned):
    result = scanned.result
    groups = [f"p, n {n}, {lb}" for n, lb in POINTS]
    tables = named_tables(result)
    assert tables["runs"]["group"].to_list() == groups
    assert page_tables(tables, result)["Means at each level"]["Group"].to_list() == groups
    assert list(study_named("cpi").figures()["cpi-by-workload"].rows(result)["group"].unique()) == groups
