"""The page, with names that are hard to print."""

import html
import json
import re

import pandas as pd
import pytest
from browser import in_a_browser
from support import needs, tasks, write

from trimtab.model.precision import Timer
from trimtab.model.result import Result
from trimtab.publish import chapter_of
from trimtab.report.latex_text import escaped
from trimtab.report.page.chapter import Chapter, write_chapter
from trimtab.report.page.entries import ChapterFile
from trimtab.report.page.html import write_page
from trimtab.report.section import Findings
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

NAMES = ["<script>document.title='run'</script>", '"it\'s" $a_b^$', "_größe & 日本語", r"\end{tabular}%"]
RESULT = of_workers(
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
    assert page.index("is the straggler") < page.index("<figure>") < page.index("Method") < page.rindex("Provenance")
    assert "durations are below 3.00 µs" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|srcset|href)="([^"]*)"', page))


@needs("chromium")
@pytest.mark.parametrize("width", [375, 1280])
def test_in_a_browser_names_stay_text_and_nothing_overflows(width, folder, tmp_path):
    seen = in_a_browser(folder / "index.html", width, tmp_path)
    assert (seen["title"], seen["scripts"], seen["overflow"]) == (NAMES[1], 0, 0)
    assert all(name in seen["text"] for name in NAMES)
    assert min(seen["images"]) > 0.95  # each figure loaded, and its type is not shrunk
    is_beside = seen["key"]["left"] >= seen["answer"]["right"] and seen["key"]["top"] < seen["answer"]["bottom"]
    assert is_beside == (width == 1280)


def test_the_contents_lead_to_every_section_and_only_the_key_figure_is_unfolded(folder):
    page = (folder / "index.html").read_text()
    contents = page[page.index("<nav") : page.index("</nav>")]
    assert re.findall('href="#(.*?)"', contents) == re.findall('<section id="(.*?)"', page)
    unfolded = re.sub("<details>.*?</details>", "", page, flags=re.DOTALL)
    assert (unfolded.count("<figure>"), page.count("<figure>")) == (1, 2)


def test_all_but_the_answer_and_its_figure_is_folded(tmp_path):
    section = Findings("Heading", ["Answer.", "Second."], {"Loads": pd.DataFrame({"n": [77]})}, ["How."], ["But."])
    write_chapter(Chapter(Result("any", section.tables), section, {}, {}), "name", "key", tmp_path)
    write_page("Title", [tmp_path], None, tmp_path)
    page = (tmp_path / "index.html").read_text()
    unfolded = re.sub("<details>.*?</details>", "", page, flags=re.DOTALL)
    texts = ["Answer.", "Second.", ">77<", "How.", "But."]
    assert [(text in page, text in unfolded) for text in texts] == [(True, True), *[(True, False)] * 4]


def test_a_configs_user_is_told_of_keys_and_a_name_stays_as_it_is(tmp_path):
    result = Result("any", {"kinds": pd.DataFrame({"kind": ["run --busy"]})})
    section = Findings("Heading", ["Set --step or --idle, not --other, for run --busy."])
    write_chapter(Chapter(result, section, {}, {}, config_options=ImbalanceOptions), "name", "key", tmp_path)
    assert ChapterFile.read(tmp_path).findings == ["Set `step_ms:` or `idle:`, not --other, for run --busy."]


def test_latex_escapes_names(folder):
    assert escaped("a_b & 5% $\\") == r"a\_b \& 5\% \$\textbackslash{}"
    assert (folder / "chapter/table-task-kinds.tex").read_text().count(r"\end{tabular}") == 1
    assert r"\csname trimtab:imbalance/odd/load-balance\endcsname{0.700}" in (folder / "numbers.tex").read_text()


def test_a_chapter_has_each_figure_in_every_form(folder):
    chapter = folder / "chapter"
    files = {str(path.relative_to(chapter)) for path in chapter.rglob("*.*") if path.suffix != ".tex"}
    forms = ["{}.csv", "{}.png", "{}.svg", "narrow/{}.svg"]
    figures = {form.format(name) for form in forms for name in ("imbalance-stack", "busy-by-resource")}
    assert files == {"chapter.json", *figures}


def test_synthetic_data_is_marked_in_findings_tables_and_numbers(tmp_path):
    section = Findings("Heading", ["First.", "Second."], {"Loads": pd.DataFrame({"load": [1.5]})}, numbers={"n": 2})
    write_chapter(Chapter(Result("any", {}, {"synthetic": True}), section, {}, {}), "name", "key", tmp_path)
    chapter = ChapterFile.read(tmp_path)
    assert chapter.findings == ["Synthetic data. First.", "Second."]
    assert chapter.numbers == {"key/n": "2 (synthetic)"}
    assert "Synthetic data." in (tmp_path / "table-loads.tex").read_text()


@pytest.mark.parametrize(
    ("shortest_ms", "warning"),
    [
        (1, None),
        (1.5, "Up to 1% of this trace's durations are below 1.50 ms, the shortest interval that coarse times"),
        (30.5, "About 30% of this trace's durations are below 30.5 ms"),
        (101, "About 100% of"),
        (102, "All of"),
    ],
)
def test_durations_are_judged_by_the_coarsest_clock_of_any_chapter(shortest_ms, warning, tmp_path):
    timers = [Timer("fine", 10), Timer("coarse", shortest_ms * 1e6), Timer("unknown", None)]
    sections = {
        "clocks": Findings("Clocks", ["-"], timers=timers),
        "trace": Findings("Trace", ["-"], duration_percentiles_ms=list(range(1, 102))),
    }
    for name, section in sections.items():
        (tmp_path / name).mkdir()
        write_chapter(Chapter(Result(name, {}), section, {}, {}), name, name, tmp_path / name)
    write_page("Title", [tmp_path / name for name in sections], None, tmp_path)
    page = html.unescape((tmp_path / "index.html").read_text())
    warnings = re.findall('class="warning">(.*)<', page)
    if warning is None:
        assert warnings == []
    else:
        assert [text[: len(warning)] for text in warnings] == [warning]
