"""The manual's commands run and give what its pages say, its configs are valid, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from support import FIXTURES, ROOT, needs, write

from trimtab import api
from trimtab.config.figures import KINDS
from trimtab.config.root import Config
from trimtab.config.yaml_text import read_yaml

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "resources/README.md"]
OTHER_PAGES = [ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("examples/*/README.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
QUOTE = re.compile(r"(?:^> .*\n)+", re.MULTILINE)
RESULT_TABLE = re.compile(r"`([^`\n]+)`\sholds:\n\n((?:\|.*\n)+)")
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


def name_of(page):
    return str(page.relative_to(ROOT))


def run_block(language, code, page):
    """In the working folder. Returns what a command printed."""
    if language == "yaml":
        name = "config/config.yaml" if code.startswith("# config/config.yaml") else "snippet.yaml"
        Config.checked(read_yaml(write(Path(name), code)), page.name)
        return ""
    if language == "python":
        exec(compile(code, page.name, "exec"), {})
        return ""
    done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
    assert done.returncode == 0, code + done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def rows_of_table(table):
    header, _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def rows_of_file(path):
    frame = pd.json_normalize(json.loads(path.read_text())) if path.suffix == ".json" else pd.read_csv(path)
    return frame.to_dict("records")


def shows(cell, value):
    """A number with a decimal point may be rounded at its last digit."""
    if pd.isna(value):
        return cell == ""
    if isinstance(value, bool | str):
        return cell.lower() == str(value).lower()
    if not cell:
        return False
    rounding = 10 ** Decimal(cell).as_tuple().exponent / 2 if "." in cell else 1e-9
    return value == pytest.approx(float(cell), abs=rounding)


def is_among(row, written):
    return any(all(shows(cell, other[column]) for column, cell in row.items()) for other in written)


# tests/workflow/test_anywhere.py follows the tutorial from a wheel.
WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text()) and page.name != "tutorial.md"]
RELEASE_2S = [pytest.param(page, marks=pytest.mark.slow) for page in sorted(FIXTURES.glob("releases/*-manual/*.md"))]


@needs("cc")
@pytest.mark.parametrize("page", [*WITH_EXAMPLES, *RELEASE_2S], ids=name_of)
def test_examples(page, tmp_path, monkeypatch):
    for folder in ("resources", "examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    text = page.read_text()

    printed = " ".join(run_block(language, code, page) for language, code in BLOCK.findall(text))

    for quote in QUOTE.findall(text):
        words = re.sub(r"^> ", "", quote, flags=re.MULTILINE).split()
        assert " ".join(words) in " ".join(printed.split())
    for file, table in RESULT_TABLE.findall(text):
        written = rows_of_file(Path(file))
        assert [row for row in rows_of_table(table) if not is_among(row, written)] == [], f"{file} holds {written}"


def test_the_readme_quotes_a_finding_and_gives_the_time_of_its_rerun():
    text = (ROOT / "README.md").read_text()
    rerun = api.imbalance(ROOT / "resources/chain/fixed.paje.gz")
    assert "rank-1" in QUOTE.search(text)[0]
    assert f"{rerun.summary['run_ms']:.1f} ms" in text


@pytest.mark.parametrize("page", MANUAL, ids=name_of)
def test_a_command_that_cannot_run_here_names_the_test_that_runs_it(page):
    for above in re.findall(r"^(.*)\n```console$", page.read_text(), re.MULTILINE):
        file, test = re.fullmatch(r"<!-- run by ([^ :]+)(?:::(\w+))? -->", above).groups()
        assert (f"def {test}(" if test else "scripts/test") in (ROOT / file).read_text()


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 20_000


@pytest.mark.parametrize("page", [*PAGES, *OTHER_PAGES], ids=name_of)
def test_links(page):
    for target, anchor in LINK.findall(page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_pages_that_the_source_names_exist():
    named = {name for file in ROOT.glob("src/**/*.py") for name in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert [name for name in sorted(named) if not (ROOT / name).exists()] == []


def test_the_manual_names_every_page_figure_public_name_and_folder():
    listed = {
        "README.md": [name_of(page) for page in PAGES[1:]],
        "docs/figures.md": KINDS,
        "docs/python-api.md": api.__all__,
        "CONTRIBUTING.md": [path.name for path in ROOT.glob("src/trimtab/[a-z]*") if path.suffix != ".typed"],
    }
    for page, names in listed.items():
        assert [name for name in names if name not in (ROOT / page).read_text()] == []
