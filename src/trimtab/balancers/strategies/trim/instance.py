"""A problem cut down to what trim can change, in a unit of its own."""

from typing import NamedTuple

import numpy as np

from trimtab.balancers.problem import Problem, descending
from trimtab.model.arrays import Floats, Ints

GRID = 2.0**38
"""The largest object in trim's unit. Rounding to whole units hides the trace's unit and makes sums exact."""


class Instance(NamedTuple):
    """Movable objects, largest first, on the available PEs. An object costs `work * slowness + stall`."""

    work: Floats
    stall: Floats
    home: Ints  # -1 where the object must move
    slowness: Floats
    base: Floats
    home_load: Floats  # with every object that has a home on it
    residents: Ints  # objects by home, largest first
    first_resident: Ints


class Reduction:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.pes = np.flatnonzero(problem.pes.available)
        speed, must_move = problem.pes.speed[self.pes], problem.stranded(problem.home)
        work, stall = problem.work / speed.max(), problem.stall
        slowness = speed.max() / speed
        if (slowness == 1).all() or not work.any():
            work, stall, slowness = work + stall, np.zeros(len(work)), np.ones(len(speed))
        size = work + stall
        movable = np.flatnonzero(problem.migratable & ((size > 0) | must_move))
        self.unit = float(size[movable].max(initial=0) or 1) / GRID
        work, stall = np.rint(work / self.unit), np.rint(stall / self.unit)
        self.objects = movable[descending((work + stall)[movable])]
        work, stall = work[self.objects], stall[self.objects]
        position = np.cumsum(problem.pes.available) - 1
        home = np.where(must_move, -1, position[problem.home])[self.objects].astype(np.int32)
        base = np.rint((problem.pinned_load + problem.pes.background)[self.pes] / self.unit)
        count, bins = len(home), len(speed) + 1
        home_load = base + np.bincount(home + 1, work * slowness[home] + stall, bins)[1:].astype(float)
        residents = np.sort((home + 1).astype(np.int64) * count + np.arange(count)) % max(count, 1)
        first_resident = np.cumsum(np.bincount(home + 1, None, bins))
        self.instance = Instance(work, stall, home, slowness, base, home_load, residents, first_resident)

    def mapping(self, place: Ints) -> Ints:
        mapping = self.problem.home.copy()
        mapping[self.objects] = self.pes[place]
        return mapping
