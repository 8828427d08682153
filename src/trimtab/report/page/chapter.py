"""One result's part of the report: its figures with their data, its tables as LaTeX, and its text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter

from trimtab.model.precision import Timer
from trimtab.model.result import Result
from trimtab.report import latex
from trimtab.report.figures.kind import FigureKind, never
from trimtab.report.figures.render import render
from trimtab.report.figures.style import WIDTHS
from trimtab.report.latex_text import escaped
from trimtab.report.marks import synthetic_mark
from trimtab.report.page.code import code_in, names_in
from trimtab.report.page.entries import NARROW, ROWS_ON_THE_PAGE, CaptionedFigure, ChapterFile, ChapterTable
from trimtab.report.section import Findings
from trimtab.report.words import number
from trimtab.storage.results import write_csv
from trimtab.support.option_keys import with_keys_for_flags
from trimtab.support.options import Section

_TIMERS = TypeAdapter(list[Timer])


@dataclass(frozen=True)
class Chapter:
    result: Result
    section: Findings
    figures: Mapping[str, FigureKind]
    captions: Mapping[str, str]
    pattern: str = ""
    config_options: type[Section] | None = None
    """The study's options, if its reader wrote a config, and so has keys in place of flags."""


def write_chapter(content: Chapter, name: str, key: str, folder: Path) -> None:
    """Write a chapter's files into `folder`. `key` starts the names of its LaTeX numbers."""
    result = content.result
    section = content.section
    findings = list(section.findings)
    numbers = {f"{key}/{label}": _quoted(value) for label, value in section.numbers.items()}
    table_remark = ""
    if mark := synthetic_mark(result):
        findings[0] = f"{mark}. {findings[0]}"
        numbers = {label: f"{text} (synthetic)" for label, text in numbers.items()}
        table_remark = f"{mark}."
    tables = [
        _write_chapter_table(title, rows, table_remark, folder) for title, rows in section.tables.items() if len(rows)
    ]
    # The notes of a study that was skipped, and so has no tables, are its findings already.
    caveats = [*result.notes, *section.caveats] if result.tables else []
    method = section.method
    if content.config_options:
        reworded = with_keys_for_flags(content.config_options, " ".join(names_in(result, "--")))
        findings, method, caveats = (list(map(reworded, sentences)) for sentences in (findings, method, caveats))
    chapter = ChapterFile(
        name=name,
        pattern=content.pattern,
        heading=section.heading,
        findings=findings,
        figures=_write_figures(content, folder),
        tables=tables,
        method=method,
        caveats=caveats,
        code=code_in([*findings, *method, *caveats], result),
        numbers=numbers,
        timers=_TIMERS.validate_python(section.timers),
        duration_percentiles_ms=section.duration_percentiles_ms,
    )
    chapter.write(folder)


def _quoted(value: object) -> str:
    """A hyphen in a text stays one, as in -O3."""
    return value if isinstance(value, str) else number(value).replace("-", "\N{MINUS SIGN}")


def _write_figures(content: Chapter, folder: Path) -> list[CaptionedFigure]:
    (folder / NARROW).mkdir()
    written = []
    for name, kind in content.figures.items():
        rows = None if kind.in_report is never else kind.rows_of(content.result)
        if rows is None or rows.empty or not kind.in_report(rows, content.result):
            continue
        wide = render(kind, rows, content.result, WIDTHS["page"], ["svg", "png"])
        narrow = render(kind, rows, content.result, WIDTHS["column"], ["svg"])
        write_csv(rows, folder / f"{name}.csv")
        (folder / f"{name}.svg").write_bytes(wide["svg"])
        (folder / f"{name}.png").write_bytes(wide["png"])
        (folder / NARROW / f"{name}.svg").write_bytes(narrow["svg"])
        written.append(CaptionedFigure(name=name, caption=content.captions[name]))
    return written


def _write_chapter_table(title: str, table: pd.DataFrame, remark: str, folder: Path) -> ChapterTable:
    headings = list(table.columns)
    numeric = [dtype.kind in "fiu" for dtype in table.dtypes]
    rows = [[number(cell) for cell in row] for row in table.itertuples(index=False)]
    escaped_rows = [list(map(escaped, row)) for row in rows]
    source = latex.tabular([[escaped(heading)] for heading in headings], escaped_rows, numeric, remark)
    stem = re.sub(r"\W+", "-", title.lower())
    (folder / f"table-{stem}.tex").write_text(source, encoding="utf-8")
    return ChapterTable(title=title, headings=headings, numeric=numeric, rows=rows[:ROWS_ON_THE_PAGE], total=len(rows))
