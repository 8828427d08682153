"""Names in any script, and with control characters, in LaTeX, SVG and the page."""

import ast
import re
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from support import needs, write

from trimtab.model.result import Result
from trimtab.report import latex
from trimtab.report.figures.render import empty_figure, saved
from trimtab.report.figures.style import house_style
from trimtab.report.latex_text import escaped
from trimtab.report.page.chapter import Chapter, write_chapter
from trimtab.report.page.code import code_in
from trimtab.report.page.html import write_page
from trimtab.report.paper.table import Words
from trimtab.report.section import Findings
from trimtab.report.words import shortened
from trimtab.workflow.bundle import PACKAGE


def printed(folder, body):
    write(folder / "doc.tex", rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "doc"], cwd=folder, capture_output=True)
    log = (folder / "doc.log").read_text(errors="replace")
    assert done.returncode == 0, re.findall("^!.*", log, re.MULTILINE)
    assert "Missing character" not in log
    return subprocess.check_output(["pdftotext", "doc.pdf", "-"], cwd=folder, text=True)


@needs("pdflatex", "pdftotext")
def test_pdflatex_prints_tables_and_numbers_with_any_names(tmp_path):
    table = pd.DataFrame({"求": ["αβ", "ctl\x1b", "--flag"]})
    findings = Findings("Heading", ["-"], {"Names": table}, numbers={"rank": "解"})
    write_chapter(Chapter(Result("any", {}), findings, {}, {}), "name", "any/名", tmp_path)
    write(tmp_path / "numbers.tex", latex.macros({"any/名/rank": "解", "any/字/rank": "second"}))
    alphabets = [*range(0x500), *range(0x1F00, 0x2300)]
    everything = "\n\n".join(escaped(f"x{chr(number)}") for number in alphabets)
    formula = Words("$α_解$", is_from_config=True).latex()  # noqa: RUF001
    quoted = r"\input{numbers}\trimtab{any/名/rank}=\trimtab{any/字/rank}=\trimtab{any/-/rank}"
    text = printed(tmp_path, rf"\input{{table-names}}\par{quoted}\par{formula}\par {everything}")
    for expected in ("[U+6C42]", "αβ", "x1b", "--flag", "[U+89E3]=second=[U+89E3]"):
        assert expected in text


def test_a_tables_width_allows_for_what_stands_in_for_a_letter():
    with house_style():
        assert Words("求").width_pt(8) == Words("[U+6C42]").width_pt(8)


def test_a_control_character_is_spelled_out_and_leaves_svg_well_formed():
    assert shortened("a\x1b[31m\x01", 40) == r"a\x1b[31m\x01"
    with house_style():
        figure = empty_figure(3)
        figure.text(0, 0, "a\x1b\x01\ufffe -- b")
        assert ElementTree.fromstring(saved(figure, "svg")).tag.endswith("svg")


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("50% `a`", "50% `a` is slow; see <code>trimtab doctor</code>."),
        ("one ` <b>", "one ` &lt;b&gt; is slow; see <code>trimtab doctor</code>."),
        ("`perf stat`\x1b", r"`perf stat`\x1b is slow; see <code>trimtab doctor</code>."),
    ],
)
def test_the_page_shows_our_commands_as_code_and_names_as_they_are(name, shown, tmp_path):
    sentence = f"{name} is slow; see `trimtab doctor`."
    result = Result("any", {"ranks": pd.DataFrame({"rank": [name]})})
    findings = Findings("Heading", [sentence, sentence], method=[sentence], caveats=[sentence])
    write_chapter(Chapter(result, findings, {}, {}), "name", "key", tmp_path)
    write_page("`x`", [tmp_path], None, tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert page.count(shown) == 4
    assert "<h1>`x`</h1>" in page


def test_the_page_knows_all_code_in_the_studies_sentences():
    pieces = set()
    for file in [*PACKAGE.glob("studies/**/*.py"), *PACKAGE.glob("analysis/**/*.py")]:
        nodes = list(ast.walk(ast.parse(file.read_text())))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        errors = [part for node in nodes if isinstance(node, ast.Raise) for part in ast.walk(node)]
        texts = {node for node in nodes if isinstance(node, ast.Constant)} - {*docstrings, *errors}
        if file.name != "study.py":  # its description goes into the config's reference
            pieces.update(piece for text in texts for piece in re.findall("`.+?`", str(text.value)))
    assert "`trimtab doctor`" in pieces
    assert code_in(pieces, Result("any", {})) == sorted(pieces)
