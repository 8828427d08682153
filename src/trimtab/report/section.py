"""What a study has to say about a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from trimtab.model.precision import Timer
from trimtab.report.words import number

_IDENTIFIERS = ("phase", "step", "pe", "time_s")
"""Columns of numbers that name something. They are printed as they are, and not rounded."""


@dataclass
class Findings:
    heading: str
    findings: list[str]
    """The first answers the study's question."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """By title."""
    method: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    numbers: Mapping[str, object] = field(default_factory=dict)
    """The headline numbers, for LaTeX."""
    timers: Sequence[Timer | Mapping[str, object]] = ()
    """The clocks that it recommends. An entry of a summary will do, if it has a timer's fields."""
    duration_percentiles_ms: list[float] = field(default_factory=list)
    """Of the durations that it rests on. The page warns if they are too short for those clocks."""


def columns(table: pd.DataFrame, **headings: str) -> pd.DataFrame:
    """Return the named columns that hold anything, under headings for readers."""
    present = [name for name in headings if name in table and not _is_blank(table[name])]
    as_text = {name: "str" for name in present if name in _IDENTIFIERS}
    return table[present].astype(as_text).rename(columns=headings)


def _is_blank(column: pd.Series) -> bool:
    """Return whether a column has rows, and nothing in them. A table with no rows keeps its headings."""
    return not column.empty and not any(number(cell) for cell in column)
