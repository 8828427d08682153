"""A problem cut down to what trim can change, in a unit of its own."""

from typing import NamedTuple

import numpy as np

from trimtab.balancers.problem import Problem, descending
from trimtab.model.arrays import Floats, Ints

LARGEST_SIZE = 2.0**38
"""The largest object in trim's unit. Sizes are rounded to whole units, so the trace's own unit cannot matter.

A double holds whole numbers up to 2**53, so sums of 2**15 of the largest objects are exact.
"""
HOMELESS = -1
"""The home of an object that must move: it comes from outside, or its PE is unavailable."""


class Scored(NamedTuple):
    place: Ints
    load: float
    moves: int

    def or_better(self, other: "Scored", budget: int) -> "Scored":
        """Return `other` if it keeps the budget, and has a lower load or the same with fewer moves."""
        is_better = (other.load, other.moves) < (self.load, self.moves)
        return other if is_better and other.moves <= budget else self


class Instance(NamedTuple):
    """Movable objects, largest first, on the available PEs.

    An object's size is `work + stall`, and on a PE it costs `work * slowness + stall`.
    """

    work: Floats
    stall: Floats
    home: Ints
    slowness: Floats  # of each PE; 1 for the fastest
    base: Floats  # each PE's load that cannot move
    home_load: Floats  # each PE's load with all of its residents on it
    residents: Ints  # the objects by home and then largest first, starting with the homeless
    first_resident: Ints  # where each PE's objects start in `residents`, and where the last PE's end

    def scored(self, place: Ints) -> Scored:
        costs = self.work * self.slowness[place] + self.stall
        load = self.base + np.bincount(place, costs, len(self.base))
        return Scored(place, float(load.max()), int(np.count_nonzero(place != self.home)))


class Reduction:
    """The instance for a problem, and the way back."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.pes = np.flatnonzero(problem.pes.available)
        work, stall, slowness = _on_the_fastest_pe(problem, self.pes)
        size = work + stall
        must_move = problem.stranded(problem.home)
        movable = np.flatnonzero(problem.migratable & ((size > 0) | must_move))

        self.unit = float(size[movable].max(initial=0) or 1) / LARGEST_SIZE
        work = np.rint(work / self.unit)
        stall = np.rint(stall / self.unit)
        base = np.rint((problem.pinned_load + problem.pes.background)[self.pes] / self.unit)

        self.objects = movable[descending((work + stall)[movable])]
        among_available = np.cumsum(problem.pes.available) - 1
        home = np.where(must_move, HOMELESS, among_available[problem.home]).astype(np.int32)
        self.instance = _instance(work[self.objects], stall[self.objects], home[self.objects], slowness, base)

    def mapping(self, place: Ints) -> Ints:
        mapping = self.problem.home.copy()
        mapping[self.objects] = self.pes[place]
        return mapping

    def place(self, mapping: Ints) -> Ints:
        """Convert a mapping that uses only available PEs into a placement of the instance."""
        return np.searchsorted(self.pes, mapping[self.objects]).astype(np.int32)


def _on_the_fastest_pe(problem: Problem, pes: Ints) -> tuple[Floats, Floats, Floats]:
    """Return work, stall and slowness. Where speeds make no difference, all of a size counts as work."""
    speed = problem.pes.speed[pes]
    work = problem.work / speed.max()
    slowness = speed.max() / speed
    if (slowness == 1).all() or not work.any():
        return work + problem.stall, np.zeros(len(work)), np.ones(len(pes))
    return work, problem.stall, slowness


def _instance(work: Floats, stall: Floats, home: Ints, slowness: Floats, base: Floats) -> Instance:
    count = len(home)
    group = home + 1  # the homeless are group 0
    groups = len(base) + 1
    group_load = np.bincount(group, work * slowness[home] + stall, groups).astype(float)
    # A stable order by group: sorting one combined key is several times faster than a stable argsort.
    residents = np.sort(group.astype(np.int64) * count + np.arange(count)) % max(count, 1)
    first_resident = np.cumsum(np.bincount(group, minlength=groups))
    return Instance(work, stall, home, slowness, base, base + group_load[1:], residents, first_resident)
