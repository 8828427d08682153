"""One result's part of the report: its figures with their data, its tables as LaTeX, and its text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from trimtab.model.result import Result
from trimtab.readers.results import write_csv, write_json
from trimtab.report import latex
from trimtab.report.figure import FigureKind
from trimtab.report.render import render
from trimtab.report.section import Section
from trimtab.report.style import WIDTHS
from trimtab.report.words import number

CHAPTER = "chapter.json"
ROWS_ON_THE_PAGE = 20


@dataclass(frozen=True)
class Chapter:
    result: Result
    section: Section
    figures: Mapping[str, FigureKind]
    captions: Mapping[str, str]


def write_chapter(content: Chapter, name: str, key: str, folder: Path) -> None:
    """`key` starts the names of its LaTeX numbers."""
    result = content.result
    section = content.section
    mark = "Synthetic data." if result.summary.get("synthetic") else ""
    chapter = {
        "name": name,
        "heading": section.heading,
        "findings": [f"{mark} {section.findings[0]}".strip(), *section.findings[1:]],
        "figures": _figures(content, folder),
        "tables": [_table(title, table, folder, mark) for title, table in section.tables.items() if len(table)],
        "method": section.method,
        "caveats": [*result.notes, *section.caveats] if result.tables else [],
        "numbers": {
            f"{key}/{label}": number(value) + " (synthetic)" * bool(mark) for label, value in section.numbers.items()
        },
        "timers": section.timers,
        "duration_percentiles_ms": section.duration_percentiles_ms,
    }
    write_json(chapter, folder / CHAPTER)


def _figures(content: Chapter, folder: Path) -> list[dict[str, str]]:
    result = content.result
    figures = []
    (folder / "narrow").mkdir()
    for name, kind in content.figures.items():
        rows = kind.rows(result) if result.tables else None
        if rows is None or rows.empty or not kind.in_report(rows):
            continue
        write_csv(rows, folder / f"{name}.csv")
        for suffix, image in render(kind, rows, result, WIDTHS["page"], ["svg", "png"]).items():
            (folder / f"{name}.{suffix}").write_bytes(image)
        (folder / "narrow" / f"{name}.svg").write_bytes(render(kind, rows, result, WIDTHS["column"], ["svg"])["svg"])
        figures.append({"name": name, "caption": content.captions[name]})
    return figures


def _table(title: str, table: pd.DataFrame, folder: Path, remark: str) -> dict[str, Any]:
    headings, rows = list(table.columns), [list(map(number, row)) for row in table.itertuples(index=False)]
    numeric = [dtype.kind in "fiu" for dtype in table.dtypes]
    stem = re.sub(r"\W+", "-", title.lower())
    (folder / f"table-{stem}.tex").write_text(latex.tabular(headings, rows, numeric, remark), encoding="utf-8")
    return {
        "title": title,
        "headings": headings,
        "numeric": numeric,
        "rows": rows[:ROWS_ON_THE_PAGE],
        "total": len(rows),
    }
