"""The in-memory tables that readers produce and analyses take. docs/tables.md defines their columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

FOREIGN = -1
"""The home of an object that arrives from outside the PEs."""


@dataclass(frozen=True)
class Pes:
    """The processing elements of one phase, in id order."""

    ids: Ints
    speed: Floats
    background: Floats
    available: Flags
    memory: Floats | None = None
    names: Sequence[str] | None = None

    @classmethod
    def plain(cls, ids: Ints) -> "Pes":
        return cls(ids, np.ones(len(ids)), np.zeros(len(ids)), np.ones(len(ids), bool))

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Messages:
    """Traffic between objects of one phase, by their positions in it."""

    source: Ints
    target: Ints
    size_bytes: Floats
    count: Floats

    @classmethod
    def between(cls, objects: pd.Index, records: pd.DataFrame) -> "Messages":
        """The records whose two ends are both objects; `len` tells how many that leaves."""
        source = objects.get_indexer(records["src_object"])
        target = objects.get_indexer(records["dst_object"])
        known = (source >= 0) & (target >= 0)
        size, count = (records[name].to_numpy(float)[known] for name in ("bytes", "messages"))
        return cls(source[known], target[known], size, count)

    def __len__(self) -> int:
        return len(self.source)


@dataclass(frozen=True)
class Phase:
    """What a balancer sees at one step. `home` holds positions in `pes`, or FOREIGN.

    `ended` marks objects known to have finished by the end of the phase, and `presence`
    is the share of the phase for which each held its memory.
    """

    id: int
    objects: pd.Index
    home: Ints
    load: Floats
    migratable: Flags
    pes: Pes
    memory: Floats | None = None
    stall_share: Floats | None = None
    messages: Messages | None = None
    ended: Flags | None = None
    presence: Floats | None = None
    coverage: float = 1.0  # the share of the phase's object-time whose load is known


@dataclass(frozen=True)
class Loads:
    """A load-balancing trace. Iterating yields its phases in order; a large one reads each on demand."""

    phase_ids: Sequence[int]
    phase: Callable[[int], Phase]
    unit: str = "s"
    notes: Sequence[str] = ()
    pe_capacity: float | None = None
    memory_unit: str = "bytes"
    may_be_charm: bool = True

    @classmethod
    def of(cls, phases: Sequence[Phase], unit: str = "s", notes: Sequence[str] = ()) -> "Loads":
        by_id = {phase.id: phase for phase in phases}
        return cls(sorted(by_id), by_id.__getitem__, unit, notes)

    def __iter__(self) -> Iterator[Phase]:
        return map(self.phase, self.phase_ids)


class Role(IntEnum):
    """What a task means for busy time."""

    BUSY = 0
    IDLE = 1  # takes its time away from any task that encloses it
    ANNOTATION = 2  # ignored: whatever encloses it keeps the time


@dataclass(frozen=True)
class Tasks:
    """A task trace.

    `rows` has resource and kind (categorical), start_ms, end_ms, role and perhaps duration_ms.
    `resources` is indexed by name, with resource_type and node. Times count from `origin_ms`,
    so that a trace with an epoch origin keeps its precision.
    """

    rows: pd.DataFrame
    resources: pd.DataFrame
    origin_ms: int = 0
    notes: Sequence[str] = ()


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


@dataclass
class Result:
    """What a command writes: a CSV file for each table, and `summary.json`."""

    study: str
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
