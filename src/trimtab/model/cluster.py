"""A cluster's trace, which is too large to hold in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Cluster:
    """A converted cluster trace. `rows(table, start_s, end_s, columns)` reads what overlaps a time range."""

    machines: pd.DataFrame  # by name: cores, failure_domain_1, joined_s
    container_log: pd.DataFrame | None
    rows: Callable[[str, int, int, list[str]], pd.DataFrame]
    tables: frozenset[str]
    span_s: tuple[int, int]
    row_count: int
    machine_memory_bytes: float | None = None
    notes: Sequence[str] = ()
