"""One phase as a placement problem, and the score of a placement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.loads import FOREIGN, Pes, Phase


@dataclass(frozen=True)
class Problem:
    """An object costs `work / speed + stall` on a PE, which on its home is `load`."""

    load: Floats
    work: Floats
    stall: Floats
    home: Ints
    migratable: Flags
    pes: Pes

    @classmethod
    def of(cls, phase: Phase) -> "Problem":
        work = phase.load * home_speed(phase.home, phase.pes)
        return cls(phase.load, work, np.zeros(len(work)), phase.home, phase.migratable, phase.pes)

    def moved_to(self, mapping: Ints) -> "Problem":
        """The same objects, with `mapping` as their homes."""
        return Problem(self.costs(mapping), self.work, self.stall, mapping, self.migratable, self.pes)

    def only(self, kept: Flags) -> "Problem":
        return Problem(
            self.load[kept], self.work[kept], self.stall[kept], self.home[kept], self.migratable[kept], self.pes
        )

    def costs(self, mapping: Ints) -> Floats:
        return np.where(mapping == self.home, self.load, self.work / home_speed(mapping, self.pes) + self.stall)

    def pe_loads(self, mapping: Ints) -> Floats:
        """Each PE's load. An unavailable PE counts only while it holds an object; otherwise it is NaN."""
        placed = mapping != FOREIGN
        count = len(self.pes)
        loads = np.bincount(mapping[placed], self.costs(mapping)[placed], count) + self.pes.background
        holds_objects = np.bincount(mapping[placed], minlength=count) > 0
        return np.where(self.pes.available | holds_objects, loads, np.nan)

    def max_load(self, mapping: Ints) -> float:
        return float(np.nanmax(self.pe_loads(mapping)))

    def migrations(self, mapping: Ints) -> int:
        return int(np.count_nonzero(mapping != self.home))

    def stranded(self, mapping: Ints) -> Flags:
        """The objects that `mapping` leaves on no PE, or on an unavailable one."""
        return (mapping == FOREIGN) | ~self.pes.available[mapping]

    @property
    def usable_home(self) -> Ints:
        """Each object's home, or FOREIGN if it cannot stay there."""
        return np.where(self.stranded(self.home), FOREIGN, self.home).astype(np.int32)

    @cached_property
    def pinned_load(self) -> Floats:
        pinned = ~self.migratable
        return np.bincount(self.home[pinned], self.load[pinned], len(self.pes)).astype(float)

    @cached_property
    def by_decreasing_work(self) -> Ints:
        """The migratable objects; equal works keep their input order."""
        movable = np.flatnonzero(self.migratable)
        return movable[descending(self.work[movable])]

    def require_solvable(self) -> None:
        if not self.pes.available.any():
            raise InputError("no PE is available")
        stuck = self.stranded(self.home) & ~self.migratable
        if stuck.any():
            pe = self.pes.ids[self.home[np.argmax(stuck)]]
            raise InputError(f"PE {pe} is unavailable but holds an object that is not migratable")


def home_speed(home: Ints, pes: Pes) -> Floats:
    return np.where(home == FOREIGN, 1.0, pes.speed[home])


def descending(values: Floats) -> Ints:
    """A stable order, through the much faster unstable sort wherever that gives the same."""
    order = np.argsort(-values)
    ordered = values[order]
    ties = ordered[1:] == ordered[:-1]
    if not ties.any():
        return order
    # Number the runs of equal values, and sort one key that holds both the run and the position.
    run = np.concatenate([[0], np.cumsum(~ties)])
    return np.sort(run * len(values) + order) % len(values)
