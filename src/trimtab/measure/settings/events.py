"""Extra events: which of them fit beside the CPI group, which need a further run, and what perf counted of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.model.counts import MIN_RUNNING_PCT

_ROW = re.compile(
    r"\s*(?:\d+\.\d{9};)?(?P<value>[\d.]+|<not counted>|<not supported>);[^;]*;(?P<name>[^;]+);"
    r"\d+;(?P<running>[\d.]+)(?:;.*)?"
)


@dataclass(frozen=True)
class ExtraEvent:
    column: str
    event: str  # as perf is asked for it
    printed: str  # as perf names it, which may be with `:u`
    run: int  # 0 beside the CPI group; from 1, the further run that counts it


@dataclass(frozen=True)
class Row:
    name: str
    value: float | None
    running_pct: float
    is_supported: bool


def rows_of(perf_output: str) -> list[Row]:
    """Parse what perf prints for trimtab, with or without intervals."""
    rows = []
    for found in filter(None, map(_ROW.fullmatch, perf_output.splitlines())):
        value = None if found["value"].startswith("<") else float(found["value"])
        rows.append(Row(found["name"], value, float(found["running"]), found["value"] != "<not supported>"))
    return rows


def total(rows: Sequence[Row], printed: str) -> float | None:
    """Return an event's sum, or None unless it had a counter throughout.

    An interval in which nothing ran has no value, and adds none.
    """
    own = [row for row in rows if row.name == printed]
    values = [row.value for row in own if row.value is not None]
    if not values or any(row.running_pct < MIN_RUNNING_PCT for row in own):
        return None
    return sum(values)


def events_of_run(extras: Sequence[ExtraEvent], run: int) -> list[str]:
    return [extra.event for extra in extras if extra.run == run]


def further_runs(extras: Sequence[ExtraEvent]) -> range:
    return range(1, max((extra.run for extra in extras), default=0) + 1)
