"""The memory that a placement needs on each PE."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.loads import FOREIGN, NO_BLOCK, Phase

SLACK = 1 + 1e-12
"""So that rounding does not break a limit that is met exactly."""


@dataclass(frozen=True)
class Unfit:
    """An object that is too large even for the PE with most room."""

    position: int
    needed: float
    limit: float


@dataclass(frozen=True)
class Memory:
    """A PE needs its base, its objects' footprints, their largest working set, and a copy of each of their blocks."""

    footprint: Floats
    working: Floats
    block: Ints  # each object's, or NO_BLOCK
    block_size: Floats
    block_home: Ints
    base: Floats  # by PE
    limit: Floats  # by PE; infinite for none

    @classmethod
    def of(cls, phase: Phase) -> "Memory | None":
        """Return a phase's memory, or None if it says nothing of memory."""
        footprint = phase.memory if phase.footprint is None else phase.footprint
        blocks = phase.blocks
        if phase.footprint is not None and len(phase.footprint) and np.isnan(phase.footprint).all():
            footprint = None
        if footprint is None and phase.working_memory is None and blocks is None:
            return None
        objects = len(phase.load)
        pes = phase.pes
        return cls(
            footprint=_known(footprint, objects, 0) * _known(phase.presence, objects, 1),
            working=_known(phase.working_memory, objects, 0),
            block=blocks.of_object if blocks else np.full(objects, NO_BLOCK),
            block_size=blocks.size if blocks else np.empty(0),
            block_home=blocks.home if blocks else np.empty(0, int),
            base=_known(pes.working_memory, len(pes), 0),
            limit=_known(pes.memory, len(pes), np.inf),
        )

    @property
    def is_limited(self) -> bool:
        return bool(np.isfinite(self.limit).any())

    def only(self, kept: Flags) -> "Memory":
        return replace(self, footprint=self.footprint[kept], working=self.working[kept], block=self.block[kept])

    def alone(self) -> Floats:
        """Return what each object needs on a PE of its own, besides that PE's base."""
        return self.footprint + self.working + np.append(self.block_size, 0)[self.block]

    def fits_nowhere(self) -> Unfit | None:
        if not len(self.footprint):
            return None
        roomiest = np.argmax(self.limit - self.base)
        needed = self.base[roomiest] + self.alone()
        if needed.max() <= self.limit[roomiest] * SLACK:
            return None
        return Unfit(int(needed.argmax()), float(needed.max()), float(self.limit[roomiest]))

    def by_pe(self, mapping: Ints) -> Floats:
        count = len(self.base)
        pe, block = self._copies(mapping)
        largest_working = np.zeros(count + 1)  # the last is for objects on no PE
        np.maximum.at(largest_working, mapping, self.working)
        blocks = sum_by_pe(pe, self.block_size[block], count)
        return self.base + blocks + sum_by_pe(mapping, self.footprint, count) + largest_working[:-1]

    def excess(self, mapping: Ints) -> Floats:
        if not self.is_limited:
            return np.zeros(len(self.base))
        needed = self.by_pe(mapping)
        return np.where(needed > self.limit * SLACK, needed - self.limit, 0)

    def away_from_home(self, mapping: Ints) -> Floats:
        pe, block = self._copies(mapping)
        return sum_by_pe(pe, self.block_size[block] * (self.block_home[block] != pe), len(self.base))

    def _copies(self, mapping: Ints) -> tuple[Ints, Ints]:
        """Return the PE and the block of each copy."""
        uses_one = (self.block != NO_BLOCK) & (mapping != FOREIGN)
        pairs = np.unique(self.block[uses_one].astype(np.int64) * len(self.base) + mapping[uses_one])
        block, pe = np.divmod(pairs, len(self.base))
        return pe, block


def sum_by_pe(pe: Ints, values: Floats, count: int) -> Floats:
    """Sum values by PE, leaving out what is on no PE."""
    return np.bincount(pe - FOREIGN, values, count + 1)[1:].astype(float)


def _known(values: Floats | None, count: int, otherwise: float) -> Floats:
    if values is None:
        return np.full(count, float(otherwise))
    return np.where(np.isnan(values), otherwise, values)
