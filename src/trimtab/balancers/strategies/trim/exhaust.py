"""Depth-first search over all placements, which settles a small problem for certain."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from trimtab.balancers.strategies.trim.instance import HOMELESS, Instance
from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import hot_loop

MOST_OBJECTS = 24
"""With more objects than this, the effort nearly always runs out before the search ends."""
PES_PER_EFFORT = 4
"""Updating this many PEs' loads counts as much as trying one object on one PE."""
EFFORT_PER_CALL = 5_000
"""The search returns to Python this often, so that a long one can change to compiled code. Results are the same."""


class SearchOutcome(Enum):
    FOUND = auto()
    IMPOSSIBLE = auto()
    GAVE_UP = auto()


class _Path(NamedTuple):
    """The search's stack. Objects are placed largest first, so row i holds the state before object i is placed."""

    place: Ints
    tried: Ints  # how many PEs the object has been tried on
    moves: Ints
    settled: Floats  # each PE's load from the objects placed so far
    expected: Floats  # the same, plus its residents that are still to be placed


def exhaust(instance: Instance, target: float, budget: int, effort: int) -> tuple[Ints, SearchOutcome]:
    """Search exhaustively. The placement that is returned keeps both limits if the outcome is FOUND."""
    count = len(instance.home)
    path = _Path(
        place=instance.home.copy(),
        tried=np.zeros(count + 1, np.int64),
        moves=np.full(count + 1, np.count_nonzero(instance.home == HOMELESS)),
        settled=np.tile(instance.base, (count + 1, 1)),
        expected=np.tile(instance.home_load, (count + 1, 1)),
    )
    item = 0
    while effort > 0:
        item, spent = _walk(instance, path, item, target, budget, min(effort, EFFORT_PER_CALL))
        effort -= spent
        if item == count:
            return path.place, SearchOutcome.FOUND
        if item < 0:
            return path.place, SearchOutcome.IMPOSSIBLE
    return path.place, SearchOutcome.GAVE_UP


@hot_loop
def _walk(instance: Instance, path: _Path, item: int, target: float, budget: int, effort: int) -> tuple[int, int]:
    """Go on from `item`. Return the object that it stopped at, and the effort spent."""
    place, tried, moves, settled, expected = path
    slowness = instance.slowness
    pes = len(slowness)
    spent = 0
    while 0 <= item < len(place) and spent < effort:
        if tried[item] == pes:
            item -= 1
            continue
        home = instance.home[item]
        pe = (max(home, 0) + tried[item]) % pes  # its home first
        tried[item] += 1
        spent += 1

        cost = instance.work[item] * slowness[pe] + instance.stall[item]
        migrates = home != HOMELESS and home != pe  # the homeless are counted from the start
        moves[item + 1] = moves[item] + int(migrates)
        if settled[item, pe] + cost > target or moves[item + 1] > budget:
            continue

        cost_at_home = instance.work[item] * slowness[home] + instance.stall[item]
        overloaded = 0
        for other in range(pes):
            arrives = cost if other == pe else 0.0
            leaves = cost_at_home if other == home else 0.0
            settled[item + 1, other] = settled[item, other] + arrives
            expected[item + 1, other] = expected[item, other] + (arrives - leaves)
            overloaded += int(expected[item + 1, other] > target + 1)  # one unit allows for rounding
        spent += pes // PES_PER_EFFORT

        # Each PE that is headed for overload will need at least one more migration.
        if moves[item + 1] + overloaded <= budget:
            place[item] = pe
            item += 1
            tried[item] = 0
    return item, spent
