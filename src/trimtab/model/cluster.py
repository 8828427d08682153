"""A cluster's trace, which is too large to hold in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pandas as pd


class ClusterTable(Enum):
    MACHINE_LOG = auto()
    CONTAINER_LOG = auto()
    BATCH_REQUESTS = auto()
    BATCH_ATTEMPTS = auto()
    MACHINE_SAMPLES = auto()
    CONTAINER_SAMPLES = auto()


@dataclass(frozen=True)
class Cluster:
    """A converted cluster trace. `rows(table, start_s, end_s, columns)` reads what overlaps a time range."""

    machines: pd.DataFrame  # by name: cores, failure_domain, joined_s
    container_log: pd.DataFrame | None
    rows: Callable[[ClusterTable, int, int, list[str]], pd.DataFrame]
    tables: frozenset[ClusterTable]  # those that the trace has
    table_names: Mapping[ClusterTable, str]  # the format's own, for messages
    span_s: tuple[int, int]
    row_count: int
    machine_memory_bytes: float | None = None
    notes: Sequence[str] = ()
