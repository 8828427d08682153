"""Depth-first search over all placements, which settles a small problem for certain."""

import numpy as np

from trimtab.balancers.strategies.trim.instance import Instance
from trimtab.jit import kernel
from trimtab.model.arrays import Ints

MOST_OBJECTS = 24
FOUND, IMPOSSIBLE, GAVE_UP = 0, 1, 2


@kernel
def exhaust(instance: Instance, target: float, budget: int, effort: int) -> tuple[Ints, int]:
    """A placement within both limits if the outcome is FOUND. Each object tries its home first."""
    work, stall, home, slowness = instance.work, instance.stall, instance.home, instance.slowness
    count, pes = len(work), len(slowness)
    place, tried = home.copy(), np.zeros(count + 1, np.int64)
    # A row for each depth: what is settled on each PE, and that plus the residents still to be placed.
    settled, expected = np.empty((count + 1, pes)), np.empty((count + 1, pes))
    settled[0], expected[0] = instance.base, instance.home_load
    moves = np.full(count + 1, np.count_nonzero(home < 0))
    item = 0
    while 0 <= item < count and effort > 0:
        if tried[item] == pes:
            item -= 1
            continue
        pe, own = (max(home[item], 0) + tried[item]) % pes, home[item]
        tried[item] += 1
        effort -= 1
        cost = work[item] * slowness[pe] + stall[item]
        moves[item + 1] = moves[item] + (0 <= own != pe)
        if settled[item, pe] + cost > target or moves[item + 1] > budget:
            continue
        overloaded = 0
        for other in range(pes):
            arrives = cost if other == pe else 0.0
            leaves = work[item] * slowness[own] + stall[item] if other == own else 0.0
            settled[item + 1, other] = settled[item, other] + arrives
            expected[item + 1, other] = expected[item, other] + (arrives - leaves)
            overloaded += expected[item + 1, other] > target + 1
        effort -= pes // 4
        if moves[item + 1] + overloaded <= budget:
            place[item], tried[item + 1] = pe, 0
            item += 1
    return place, FOUND if item == count else IMPOSSIBLE if item < 0 else GAVE_UP
