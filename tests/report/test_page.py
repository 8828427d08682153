"""The page and the figures, with names that are hard to print."""

import html
import json
import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import RESOURCES, needs, tasks, write

from trimtab import api
from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.publish import chapter_of
from trimtab.report import latex
from trimtab.report.chapter import write_chapter
from trimtab.report.page import write_page
from trimtab.report.render import provenance_mark, render, write_declared
from trimtab.studies import study_named
from trimtab.studies.imbalance.analysis import imbalance
from trimtab.studies.imbalance.options import ImbalanceOptions

KINDS = study_named("imbalance").figures()
NAMES = ["<script>document.title='run'</script>", '"it\'s" $a_b^$', "_größe & 日本語", r"\end{tabular}%"]
RESULT = imbalance(
    tasks(*((name, 0, 10 - 2 * at, name) for at, name in enumerate(NAMES)), (NAMES[0], 10, 10.001, "brief")),
    ImbalanceOptions(step_ms=1),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "chapter").mkdir()
    write_chapter(chapter_of(RESULT, NAMES[0]), NAMES[0], "imbalance/odd", folder / "chapter")
    chapter = json.loads((folder / "chapter/chapter.json").read_text())
    write(
        folder / "chapter/chapter.json", json.dumps(chapter | {"timers": [{"host": "h", "shortest_interval_ns": 3000}]})
    )
    write_page(NAMES[1], [folder / "chapter"], None, folder)
    return folder


def test_findings_come_first_and_nothing_is_loaded_from_outside(folder):
    page = (folder / "index.html").read_text()
    assert (
        page.index("The straggler persists") < page.index("<figure>") < page.index("Method") < page.index("Provenance")
    )
    assert "durations are below 3.00 µs" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|srcset|href)="([^"]*)"', page))


@needs("chromium")
@pytest.mark.parametrize("width", [375, 1280])
def test_in_a_browser_names_stay_text_and_nothing_overflows(width, folder, tmp_path):
    probe = """<script>onload = () => { const page = frames[0].document; document.body.textContent = JSON.stringify({
      title: page.title, scripts: page.scripts.length, text: page.body.innerText,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      images: [...page.images].map(image => image.naturalWidth && image.clientWidth / image.naturalWidth),
    }) }</script>"""
    frame = write(
        tmp_path / "frame.html",
        f'<meta charset="utf-8"><iframe width="{width}" height="800" '
        f'src="{(folder / "index.html").as_uri()}"></iframe>{probe}',
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += [
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    dom = subprocess.run(
        ["chromium", *flags, "--dump-dom", frame.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (seen["title"], seen["scripts"], seen["overflow"]) == (NAMES[1], 0, 0)
    assert all(name in seen["text"] for name in NAMES)
    assert min(seen["images"]) > 0.95  # each figure loaded, and its type is not shrunk


def test_latex_escapes_names(folder):
    assert latex.escaped("a_b & 5% $\\") == r"a\_b \& 5\% \$\textbackslash{}"
    assert (folder / "chapter/table-task-kinds.tex").read_text().count(r"\end{tabular}") == 1
    assert r"\csname trimtab:imbalance/odd/load-balance\endcsname{0.700}" in (folder / "numbers.tex").read_text()


def test_a_declared_figure_has_its_size_fonts_selection_and_data(tmp_path):
    labels = {"title": "$5_x", "x": "When", "names": {"IT": "lost"}}
    figure = Figure(
        kind="imbalance-over-time",
        data="",
        select={"panel": "homogeneous"},
        labels=labels,
        formats=["pdf", "svg"],
        height=2,
    )
    write_declared(figure, KINDS, RESULT, tmp_path / "f")
    pdf, svg = (tmp_path / "f.pdf").read_bytes(), (tmp_path / "f.svg").read_text()
    assert b"/MediaBox [ 0 0 244.8 144 ]" in pdf
    assert b"/FontFile2" in pdf
    assert all(f"<!-- {text} -->" in svg for text in ("$5_x", "When", "lost"))
    assert set(pd.read_csv(tmp_path / "f.csv")["panel"]) == {"homogeneous"}


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"kind": "frontier"}, "it can give: imbalance-stack"),
        ({"kind": "task-timeline", "select": {"kind": "x"}}, "no row has kind 'x'"),
    ],
)
def test_a_figure_with_nothing_to_show_is_an_error(declared, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_declared(Figure(data="", **declared), KINDS, RESULT, tmp_path / "f")


def test_estimates_and_models_are_marked():
    rows = pd.DataFrame({"basis": ["counted", "estimated"]})
    for kind in study_named("cpi").figures().values():
        assert provenance_mark(kind, rows, Result("cpi", {})) == "Estimated, not counted"
    for kind in study_named("frequency").figures().values():
        assert "Model" in provenance_mark(kind, pd.DataFrame(), Result("frequency", {}, {"share_basis": "counted"}))


def test_what_is_drawn_does_not_grow_with_the_trace():
    rows = [(f"CPU{resource}", 10 * at, 10 * at + 8) for resource in range(4000) for at in range(6)]
    drawn = KINDS["imbalance-stack"].rows(imbalance(tasks(*rows), ImbalanceOptions(step_ms=0.1, models="homogeneous")))
    assert drawn.groupby("panel")["name"].nunique()[["heat map", "timeline"]].to_list() == [128, 128]
    assert np.mean(drawn.query("panel == 'heat map'")["value"]) == pytest.approx(48 / 58, abs=0.02)


def test_a_crowded_figure_is_the_same_every_time():
    result, kind = api.imbalance(RESOURCES / "cholesky/tasks.csv"), KINDS["imbalance-stack"]
    assert len({render(kind, kind.rows(result), result, 3.4, ["svg"])["svg"] for _ in range(8)}) == 1
