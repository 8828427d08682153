from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from trimtab.report.words import number


@dataclass
class Section:
    """The first finding answers the study's question. `numbers` are the headline figures, for LaTeX."""

    heading: str
    findings: list[str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    method: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    numbers: dict[str, Any] = field(default_factory=dict)
    timers: list[dict[str, Any]] = field(default_factory=list)
    """host and shortest_interval_ns of the clocks that it recommends."""
    duration_percentiles_ms: list[float] = field(default_factory=list)
    """Of the durations that it rests on. The page warns if they are too short for those clocks."""


def columns(table: pd.DataFrame, **headings: str) -> pd.DataFrame:
    """The named columns that hold anything, under headings for readers."""
    present = [name for name in headings if name in table and (table.empty or table[name].map(number).ne("").any())]
    shown = table[present].rename(columns=headings)
    identifiers = [headings[name] for name in present if name in ("phase", "step", "pe", "time_s")]
    return shown.astype(dict.fromkeys(identifiers, "str"))
