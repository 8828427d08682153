"""What no balancer can beat. docs/balancers.md derives both bounds."""

import numpy as np

from trimtab.balancers.problem import Problem
from trimtab.jit import kernel
from trimtab.model.arrays import Floats, Ints

ROUNDING = 1e-9
"""Loads within this share of each other count as equal."""


class Bounds:
    def __init__(self, problem: Problem) -> None:
        pes = problem.pes
        must_move = problem.stranded(problem.home)
        self.forced = int(np.count_nonzero(must_move & problem.migratable))
        base = problem.pinned_load + pes.background
        free = np.flatnonzero(problem.migratable & ~must_move)
        smallest_first = free[np.argsort(problem.load[free])]
        # Each value is a PE's load before it sheds one more object, largest first.
        self._levels = np.sort(_running_loads(problem.load[smallest_first], problem.home[smallest_first], base))
        self.floor = load_floor(problem)

    def migrations(self, max_load: float) -> int:
        """No placement with this maximum load has fewer migrations."""
        within = np.searchsorted(self._levels, max_load * (1 + ROUNDING), side="right")
        return self.forced + len(self._levels) - int(within)

    def load(self, budget: int | None = None) -> float:
        """No placement within this budget has a lower maximum load."""
        spare = len(self._levels) if budget is None else max(0, budget - self.forced)
        return max(self.floor, float(self._levels[-spare - 1])) if spare < len(self._levels) else self.floor


@kernel
def _running_loads(load: Floats, home: Ints, base: Floats) -> Floats:
    totals, levels = base.copy(), np.empty(len(load))
    for index in range(len(load)):
        totals[home[index]] += load[index]
        levels[index] = totals[home[index]]
    return levels


def load_floor(problem: Problem) -> float:
    """The bound with no limit on migrations."""
    pes = problem.pes
    base, speed = (problem.pinned_load + pes.background)[pes.available], pes.speed[pes.available]
    work, stall = problem.work[problem.migratable], problem.stall[problem.migratable]
    if not len(work):
        return float(base.max())
    largest = np.argmax(work / speed.max() + stall)
    on_best_pe = (base + work[largest] / speed + stall[largest]).min()
    even = (work.sum() + stall.sum() * speed.min() + (base * speed).sum()) / speed.sum()
    return float(max(base.max(), on_best_pe, even))
