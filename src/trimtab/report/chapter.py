"""One result's part of the report: its figures with their data, its tables as LaTeX, and its text."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from trimtab.errors import InputError
from trimtab.formats.results import write_csv, write_json
from trimtab.report import latex
from trimtab.report.captions import CAPTIONS
from trimtab.report.figures.render import KINDS, render
from trimtab.report.figures.style import WIDTHS
from trimtab.report.sections import clocks, cluster, cpi, frequency, imbalance, replay
from trimtab.report.sections.section import Section
from trimtab.report.words import number
from trimtab.tables import Result

CHAPTER = "chapter.json"
ROWS_ON_THE_PAGE = 20
SECTIONS: dict[str, Callable[[Result], Section]] = {
    "cpi": cpi.cpi_section,
    "clocks": clocks.clocks_section,
    "replay": replay.replay_section,
    "balance": replay.balance_section,
    "frequency": frequency.frequency_section,
    "imbalance": imbalance.imbalance_section,
    "compare": imbalance.compare_section,
    "cluster": cluster.cluster_section,
}


def write_chapter(result: Result, name: str, key: str, folder: Path) -> None:
    """`key` starts the names of its LaTeX numbers."""
    if result.study not in SECTIONS:
        raise InputError(f"{name}: a {result.study} folder holds nothing to report")
    section = SECTIONS[result.study](result)
    mark = "Synthetic data." if result.summary.get("synthetic") else ""
    chapter = {
        "name": name,
        "heading": section.heading,
        "findings": [f"{mark} {section.findings[0]}".strip(), *section.findings[1:]],
        "figures": _figures(result, folder),
        "tables": [_table(title, table, folder, mark) for title, table in section.tables.items() if len(table)],
        "method": section.method,
        "caveats": [*result.notes, *section.caveats] if result.tables else [],
        "numbers": {
            f"{key}/{label}": number(value) + " (synthetic)" * bool(mark) for label, value in section.numbers.items()
        },
        "timers": [best for best in result.summary.get("recommended", []) if best["clock"]]
        if result.study == "clocks"
        else [],
        "duration_percentiles_ms": result.summary.get("duration_percentiles_ms", []),
    }
    write_json(chapter, folder / CHAPTER)


def _figures(result: Result, folder: Path) -> list[dict[str, str]]:
    figures = []
    (folder / "narrow").mkdir()
    for name, kind in KINDS.items():
        rows = kind.rows(result) if kind.study == result.study and result.tables else None
        if rows is None or rows.empty or not kind.in_report(rows):
            continue
        write_csv(rows, folder / f"{name}.csv")
        for suffix, image in render(kind, rows, result, WIDTHS["page"], ["svg", "png"]).items():
            (folder / f"{name}.{suffix}").write_bytes(image)
        (folder / "narrow" / f"{name}.svg").write_bytes(render(kind, rows, result, WIDTHS["column"], ["svg"])["svg"])
        figures.append({"name": name, "caption": CAPTIONS[name]})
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
