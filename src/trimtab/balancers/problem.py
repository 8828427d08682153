"""One phase as a placement problem, and the score of a placement."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from trimtab.balancers.memory import Memory, sum_by_pe
from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.loads import FOREIGN, Costs, ObjectMessages, Pes, Phase


@dataclass(frozen=True)
class Problem:
    """An object costs `work / speed + stall` on a PE, which on its home is `load`."""

    load: Floats
    work: Floats
    stall: Floats
    home: Ints
    migratable: Flags
    pes: Pes
    memory: Memory | None = None
    messages: ObjectMessages | None = None
    costs_per_byte: Costs = field(default_factory=Costs)

    @classmethod
    def of(cls, phase: Phase) -> "Problem":
        work = phase.load * home_speed(phase.home, phase.pes)
        stall = np.zeros(len(work))
        return cls(
            phase.load,
            work,
            stall,
            phase.home,
            phase.migratable,
            phase.pes,
            Memory.of(phase),
            phase.messages,
            phase.costs,
        )

    def moved_to(self, mapping: Ints) -> "Problem":
        """Return the same objects, with `mapping` as their homes."""
        return replace(self, load=self.costs(mapping), home=mapping)

    def only(self, kept: Flags) -> "Problem":
        if kept.all():
            return self
        by_object = {name: getattr(self, name)[kept] for name in ("load", "work", "stall", "home", "migratable")}
        memory = self.memory.only(kept) if self.memory else None
        return replace(self, **by_object, memory=memory, messages=_among(self.messages, kept))

    def costs(self, mapping: Ints) -> Floats:
        return np.where(mapping == self.home, self.load, self.work / home_speed(mapping, self.pes) + self.stall)

    def pe_loads(self, mapping: Ints) -> Floats:
        """Return each PE's load. An unavailable PE counts only while it holds an object; otherwise it is NaN."""
        placed = mapping != FOREIGN
        count = len(self.pes)
        loads = np.bincount(mapping[placed], self.costs(mapping)[placed], count) + self.pes.background
        holds_objects = np.bincount(mapping[placed], minlength=count) > 0
        return np.where(self.pes.available | holds_objects, loads, np.nan)

    def max_load(self, mapping: Ints) -> float:
        return float(np.nanmax(self.pe_loads(mapping)))

    def pe_times(self, mapping: Ints) -> Floats:
        """Return each PE's load, plus what its messages and its blocks away from home cost."""
        times = self.pe_loads(mapping)
        if self.messages is not None and self.costs_per_byte.byte:
            times += self.costs_per_byte.byte * np.maximum(*self.sent_and_received(mapping))
        if self.memory and self.costs_per_byte.homing:
            times += self.costs_per_byte.homing * self.memory.away_from_home(mapping)
        return times

    def sent_and_received(self, mapping: Ints) -> tuple[Floats, Floats]:
        """Return each PE's bytes to and from other PEs."""
        count = len(self.pes)
        if self.messages is None:
            return np.zeros(count), np.zeros(count)
        source = mapping[self.messages.source]
        target = mapping[self.messages.target]
        crossing = self.messages.size_bytes * (source != target)
        return sum_by_pe(source, crossing, count), sum_by_pe(target, crossing, count)

    def max_time(self, mapping: Ints) -> float:
        return float(np.nanmax(self.pe_times(mapping)))

    @property
    def costs_more_than_load(self) -> bool:
        has_messages = self.messages is not None and len(self.messages) > 0
        has_blocks = self.memory is not None and len(self.memory.block_size) > 0
        return (has_messages and self.costs_per_byte.byte > 0) or (has_blocks and self.costs_per_byte.homing > 0)

    @property
    def has_memory_limit(self) -> bool:
        return self.memory is not None and self.memory.is_limited

    def memory_excess(self, mapping: Ints) -> Floats:
        """Return by how much each PE is over its limit; 0 where it is not."""
        return self.memory.excess(mapping) if self.memory else np.zeros(len(self.pes))

    def migrations(self, mapping: Ints) -> int:
        return int(np.count_nonzero(mapping != self.home))

    def stranded(self, mapping: Ints) -> Flags:
        """Return the objects that `mapping` leaves on no PE, or on an unavailable one."""
        return (mapping == FOREIGN) | ~self.pes.available[mapping]

    @property
    def needs_moves(self) -> bool:
        """Return whether some object cannot stay at home: its PE is unavailable, or over its memory limit."""
        return bool(self.stranded(self.home).any() or self.memory_excess(self.home).any())

    @property
    def usable_home(self) -> Ints:
        """Return each object's home, or FOREIGN if it cannot stay there."""
        return np.where(self.stranded(self.home), FOREIGN, self.home).astype(np.int32)

    @cached_property
    def pinned_load(self) -> Floats:
        pinned = ~self.migratable
        return np.bincount(self.home[pinned], self.load[pinned], len(self.pes)).astype(float)

    @cached_property
    def by_decreasing_work(self) -> Ints:
        """Return the migratable objects; equal works keep their input order."""
        movable = np.flatnonzero(self.migratable)
        return movable[descending(self.work[movable])]

    def require_solvable(self) -> None:
        if not self.pes.available.any():
            raise InputError("no processor (PE) is available")
        stuck = self.stranded(self.home) & ~self.migratable
        if stuck.any():
            pe = self.pes.ids[self.home[np.argmax(stuck)]]
            raise InputError(f"the processor PE {pe} is unavailable but holds an object that is not migratable")


def _among(messages: ObjectMessages | None, kept: Flags) -> ObjectMessages | None:
    if messages is None:
        return None
    position = np.cumsum(kept) - 1
    stays = kept[messages.source] & kept[messages.target]
    source = position[messages.source[stays]]
    target = position[messages.target[stays]]
    return ObjectMessages(source, target, messages.size_bytes[stays], messages.count[stays])


def home_speed(home: Ints, pes: Pes) -> Floats:
    return np.where(home == FOREIGN, 1.0, pes.speed[home])


def descending(values: Floats) -> Ints:
    """Return a stable order, through the much faster unstable sort wherever that gives the same."""
    order = np.argsort(-values)
    ordered = values[order]
    ties = ordered[1:] == ordered[:-1]
    if not ties.any():
        return order
    # Number the runs of equal values, and sort one key that holds both the run and the position.
    run = np.concatenate([[0], np.cumsum(~ties)])
    return np.sort(run * len(values) + order) % len(values)
