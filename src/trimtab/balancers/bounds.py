"""What no balancer can beat.

The bound on migrations sums, over the PEs, the fewest objects that each must shed to reach a load. It adds one for each
object that must move. The bound on the load is the least target whose bound on migrations fits the budget, and is never
below `load_floor`. It also serves as the bound on the time, which is therefore loose where messages cost much.
"""

import numpy as np

from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import kernel

ROUNDING = 1e-9
"""Loads within this share of each other count as equal."""


class Bounds:
    """A PE holds loads 5, 3 and 1. Removing the largest is the quickest way down, so its levels are 9, 4 and 1.

    Each level above a target costs one migration: a target of 4 needs one, and a target of 3 needs two.
    """

    def __init__(self, problem: Problem) -> None:
        pes = problem.pes
        must_move = problem.stranded(problem.home)
        self.forced = int(np.count_nonzero(must_move & problem.migratable))
        base = problem.pinned_load + pes.background
        free = np.flatnonzero(problem.migratable & ~must_move)
        smallest_first = free[np.argsort(problem.load[free])]
        self._levels = np.sort(_running_loads(problem.load[smallest_first], problem.home[smallest_first], base))
        self.floor = load_floor(problem)

    def migrations(self, max_load: float) -> int:
        """Return a lower bound on the migrations of any placement with this maximum load."""
        within = np.searchsorted(self._levels, max_load * (1 + ROUNDING), side="right")
        return self.forced + len(self._levels) - int(within)

    def load(self, budget: int | None = None) -> float:
        """Return a lower bound on the maximum load of any placement within this budget."""
        if budget is None:
            return self.floor
        spare = max(0, budget - self.forced)
        if spare >= len(self._levels):
            return self.floor
        highest_left = float(self._levels[-spare - 1])
        return max(self.floor, highest_left)


@kernel
def _running_loads(load: Floats, home: Ints, base: Floats) -> Floats:
    totals = base.copy()
    levels = np.empty(len(load))
    for index in range(len(load)):
        totals[home[index]] += load[index]
        levels[index] = totals[home[index]]
    return levels


def load_floor(problem: Problem) -> float:
    """Bound any budget's load by the heaviest fixed load, the largest object on its best PE, or an even spread."""
    pes = problem.pes
    base = (problem.pinned_load + pes.background)[pes.available]
    speed = pes.speed[pes.available]
    work = problem.work[problem.migratable]
    stall = problem.stall[problem.migratable]
    if not len(work):
        return float(base.max())
    largest = np.argmax(work / speed.max() + stall)
    on_best_pe = (base + work[largest] / speed + stall[largest]).min()
    even = (work.sum() + stall.sum() * speed.min() + (base * speed).sum()) / speed.sum()
    return float(max(base.max(), on_best_pe, even))
