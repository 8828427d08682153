"""A load-balancing trace: objects on processing elements (PEs), phase by phase."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints

if TYPE_CHECKING:  # a running program imports this, and should not pay for pandas
    import pandas as pd

FOREIGN = -1
"""The home of an object that arrives from outside the PEs."""
NO_BLOCK = -1


@dataclass(frozen=True)
class Pes:
    """The processing elements of one phase, in id order."""

    ids: Ints
    speed: Floats
    background: Floats  # load that belongs to no object
    available: Flags
    memory: Floats | None = None  # the limit; NaN for none
    names: Sequence[str] | None = None
    working_memory: Floats | None = None  # what it needs with no object on it

    @classmethod
    def plain(cls, ids: Ints) -> "Pes":
        """Return PEs that are equal, idle and available."""
        count = len(ids)
        return cls(ids, speed=np.ones(count), background=np.zeros(count), available=np.ones(count, bool))

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class ObjectMessages:
    """Traffic between objects of one phase, by their positions in it."""

    source: Ints
    target: Ints
    size_bytes: Floats
    count: Floats

    @classmethod
    def between(cls, objects: "pd.Index", records: "pd.DataFrame") -> "ObjectMessages":
        """Return the records whose two ends are both objects; `len` tells how many that leaves."""
        source = objects.get_indexer(records["src_object"])
        target = objects.get_indexer(records["dst_object"])
        known = (source >= 0) & (target >= 0)
        size_bytes = records["bytes"].to_numpy(float)
        count = records["messages"].to_numpy(float)
        return cls(source[known], target[known], size_bytes[known], count[known])

    def __len__(self) -> int:
        return len(self.source)


@dataclass(frozen=True)
class Blocks:
    """Data that objects share. A PE holds one copy of each block that its objects use."""

    of_object: Ints  # a position in `ids`, or NO_BLOCK
    ids: "pd.Index"
    size: Floats
    home: Ints  # a PE's position, or FOREIGN


@dataclass(frozen=True)
class Costs:
    """Seconds for each byte that passes between PEs, and for each byte of a block that is held away from its home."""

    byte: float = 0.0
    homing: float = 0.0


@dataclass(frozen=True)
class Phase:
    """What a balancer sees at one step. `home` holds positions in `pes`, or FOREIGN.

    `ended` marks objects known to have finished by the end of the phase, and `presence`
    is the share of the phase for which each held its memory.
    """

    id: int
    objects: "pd.Index"
    home: Ints
    load: Floats
    migratable: Flags
    pes: Pes
    memory: Floats | None = None
    stall_share: Floats | None = None
    messages: ObjectMessages | None = None
    ended: Flags | None = None
    presence: Floats | None = None
    coverage: float = 1.0  # the share of the phase's object-time whose load is known
    footprint: Floats | None = None  # what each object holds on its PE, where that is not its size, `memory`
    working_memory: Floats | None = None  # what each needs only while it runs, so a PE needs the largest
    blocks: Blocks | None = None
    costs: Costs = Costs()
    wall_s: float | None = None  # how long it really took, with the balancing before it


class VtWriter(Protocol):
    def __call__(
        self, mapping: "pd.DataFrame", phase_ids: Sequence[int], folder: Path, marks_homes: bool = ...
    ) -> None:
        """Writes a vt trace's files again, with a mapping of some phases, into a folder."""


@dataclass(frozen=True)
class Loads:
    """A load-balancing trace. Iterating yields its phases in order; a large one reads each on demand."""

    phase_ids: Sequence[int]
    phase: Callable[[int], Phase]
    unit: str = "s"
    notes: Sequence[str] = ()
    pe_capacity: float | None = None  # the most load that a PE can carry
    memory_unit: str = "bytes"
    may_be_charm: bool = True  # whether advice on Charm++'s options can apply
    may_lack_blocks: bool = False  # release 1 converted it, perhaps from vt, and kept no shared blocks
    has_block_without_size: bool = False  # its size is given as 0
    has_wall_times: bool = False
    is_cluster: bool = False  # PEs are machines, and loads are mean cores
    write_vt: VtWriter | None = None

    @classmethod
    def of(cls, phases: Sequence[Phase], unit: str = "s", notes: Sequence[str] = ()) -> "Loads":
        by_id = {phase.id: phase for phase in phases}
        return cls(sorted(by_id), by_id.__getitem__, unit, notes)

    def __iter__(self) -> Iterator[Phase]:
        return map(self.phase, self.phase_ids)
