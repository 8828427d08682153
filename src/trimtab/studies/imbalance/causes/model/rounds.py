"""Rounds, in which the ranks' work is compared. They are the run's, so one may lie in several windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.support.grouping import sums

MIN_ROUNDS = 3
"""Fewer say nothing about noise."""


class Cells(NamedTuple):
    """Where a window's calls lie in the run's rounds."""

    first_round: int
    rounds: int
    begun_before: int
    """The number of the run's rounds that earlier windows have begun."""
    cell: Ints
    """By call: (round - first_round) x ranks + rank, for the work before it."""


@dataclass(frozen=True)
class RunRounds:
    ranks: int
    cells: Sequence[Callable[[], Cells]]
    """By window."""
    is_whole: Flags
    """By round: whether it is whole on every rank."""
    parted: Ints
    """The rounds that lie in several windows."""
    seen_ranks: Ints
    """Those whose work is known."""
    are_out_of_step: bool
    """The trace begins with the ranks so far apart that they have next to no rounds in common."""
    are_steps: bool = False


class Rounds:
    """Those that a window touches. Arrays of rounds x ranks begin with the first of them."""

    def __init__(self, of_the_run: RunRounds, window: int) -> None:
        self.of_the_run = of_the_run
        self._cells = cells = of_the_run.cells[window]()
        self.cell = cells.cell
        self.in_the_run = slice(cells.first_round, cells.first_round + cells.rounds)
        self._shape = (cells.rounds, of_the_run.ranks)
        self.in_parted = slice(*np.searchsorted(of_the_run.parted, [self.in_the_run.start, self.in_the_run.stop]))
        self.parted = of_the_run.parted[self.in_parted] - cells.first_round

    @cached_property
    def _whole(self) -> Ints:
        return np.flatnonzero(self.of_the_run.is_whole[self.in_the_run])

    @cached_property
    def own(self) -> Ints:
        """The whole rounds that begin here. Over all windows, that counts each once."""
        return self._whole[self._whole >= self._cells.begun_before - self._cells.first_round]

    def _of_seen_ranks(self, rounds: Ints) -> Ints | tuple[Ints, ...]:
        seen = self.of_the_run.seen_ranks
        return rounds if len(seen) == self.of_the_run.ranks else np.ix_(rounds, seen)

    @property
    def compared(self) -> Ints | tuple[Ints, ...]:
        """An index into an array of rounds x ranks."""
        return self._of_seen_ranks(self._whole)

    @property
    def own_compared(self) -> Ints | tuple[Ints, ...]:
        return self._of_seen_ranks(self.own)

    def is_compared(self) -> Flags:
        """Return, by call, whether the work before it is."""
        cells = np.zeros(self._shape, bool)
        cells[self.compared] = True
        return cells.take(self.cell)

    def sums(self, values: Floats) -> Floats:
        """Return a rounds x ranks array of the sums of this window's values, which are by call."""
        return sums(self.cell, values, self._shape[0] * self._shape[1]).reshape(self._shape)

    def totals(self, values: Floats, of_parted: Floats) -> Floats:
        """Return the same with all windows' values. `of_parted` is what the run's `in_parted_rounds` gives."""
        totals = self.sums(values)
        totals[self.parted] = of_parted[self.in_parted]
        return totals
