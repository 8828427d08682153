"""trim's outer searches, over the target load and over the number of migrations.

Both ask one question again and again: is there a placement with no PE above this target, and at most so many moves?
`pack` gives a quick answer that may miss either limit. `repair` mends a near miss, and `exhaust` decides a small
problem for certain. The bounds say where to start asking, and when to stop.

The constants trade quality against time, and none is needed for a valid result. After changing one, run
tests/balancers/test_trim.py, which compares with exact optima, and `scripts/bench balancers vt`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy import lightest_first
from trimtab.balancers.strategies.trim.exhaust import MOST_OBJECTS, Outcome, exhaust
from trimtab.balancers.strategies.trim.instance import HOMELESS, Reduction
from trimtab.balancers.strategies.trim.pack import pack
from trimtab.balancers.strategies.trim.repair import repair
from trimtab.model.arrays import Ints

DEFAULT_TOLERANCE = 1.003 - ROUNDING
"""With no limit given, load is traded for fewer migrations up to this factor. It is GreedyRefine's 0.3%."""
TARGET_SLACK = 1 + ROUNDING / 2
"""Lets a load that equals the target pass despite rounding, and keeps what passes within ROUNDING of it."""

SMALL = 20_000
"""Up to this many objects, a local search reaches all of the problem and is worth repeating."""
PRECISION = 2e-5
"""Loads within this share of the bound are not worth more search. Measured loads are far less exact."""
LARGE_PRECISION = 25 * PRECISION
"""The same for the local search of a problem that is not small, where each attempt starts with a pass over it all."""

EFFORT = 400_000
"""Steps weighed in one local search: a few milliseconds. It is a count, never a time, so that results repeat."""
EFFORT_AT_LOWEST_LOAD = EFFORT // 8
"""For saving migrations at the lowest load. That has no slack, so a short search finds what there is to find."""
EFFORT_WITHIN_TOLERANCE = EFFORT // 2
"""For saving migrations within DEFAULT_TOLERANCE, which has a little slack."""

GALLOP = 4
"""After a target fails, the next lies this many times further up: 8 failures lead from PRECISION to twice the bound."""
HOPELESS_FACTOR = 1.5
HOPELESS_MARGIN = 8
"""A packing with more than FACTOR x budget + MARGIN moves ends a target's trials, since later ones move more."""
GREEDY_GAP = 1.001
"""Packing that ends this far above the bound is compared with placing everything anew, if half of it may move."""

STRIDE_DIVISORS = (2, 6, 10)
"""The local search aims a half of the way to the last target that failed; after failures, a sixth and a tenth."""
MOST_FAILURES = len(STRIDE_DIVISORS) + 2
"""Two more attempts take any gain at all. The last starts from a new packing, in case the best is a dead end."""

WASTEFUL_FACTOR = 1.5
"""With more moves than this times their bound, plus one, a second search comes at the target from below."""
MOVES_DIVISOR = 4
"""Migrations are cut by a quarter of their distance to the bound. A cut that fails is followed by a quarter of it."""


class _Placement(NamedTuple):
    place: Ints
    load: float
    moves: int


def trim(problem: Problem, budget: int | None = None, max_load: float | None = None) -> Ints:
    problem.require_solvable()
    reduction = Reduction(problem)
    count = len(reduction.objects)
    if not count:
        return problem.home.copy()
    bounds = Bounds(problem)
    allowed = count if budget is None else min(max(budget, bounds.forced), count)
    search = _Search(reduction, bounds, allowed)

    if max_load is not None:
        best = search.reaching(max_load)
    elif budget is not None:
        best = search.from_lowest_load()
    else:
        lowest = search.from_lowest_load()
        best = search.with_fewer_moves(lowest, lowest.load * DEFAULT_TOLERANCE, EFFORT_WITHIN_TOLERANCE)
    return reduction.mapping(best.place)


class _Search:
    """Loads and targets are in the instance's unit. Every placement that it returns keeps the budget."""

    def __init__(self, reduction: Reduction, bounds: Bounds, budget: int) -> None:
        self.instance = reduction.instance
        self.unit = reduction.unit
        self.bounds = bounds
        self.budget = budget
        self.count = len(self.instance.home)

    def reaching(self, max_load: float) -> _Placement:
        """The fewest moves for a load in the trace's unit; if that is out of reach, the lowest load."""
        target = max_load / self.unit * TARGET_SLACK
        direct = self._fewest_moves(target, None, EFFORT)
        if direct is None:
            return self.from_lowest_load(target)
        is_wasteful = direct.moves > WASTEFUL_FACTOR * self.bounds.migrations(max_load) + 1
        if is_wasteful and self.count <= SMALL:
            other = self.from_lowest_load(target)
            if other.load <= target and other.moves < direct.moves:
                return other
        return direct

    def from_lowest_load(self, target: float = 0.0) -> _Placement:
        """Find the lowest load, and then save migrations without passing it or `target`, whichever is higher."""
        bound = float(np.rint(self.bounds.load(self.budget) / self.unit))
        lowest = self._lowered(self._best_packing(bound), bound)
        effort = EFFORT if target > 0 else EFFORT_AT_LOWEST_LOAD
        return self.with_fewer_moves(lowest, max(target, lowest.load * TARGET_SLACK), effort)

    def with_fewer_moves(self, known: _Placement, target: float, effort: int) -> _Placement:
        return self._fewest_moves(target, known, effort) or known

    def _best_packing(self, bound: float) -> _Placement:
        """Gallop up from the bound, which is usually close, and bisect once a target has been met."""
        best = self._greedy(keep_homes=True)
        failed = bound
        step = PRECISION
        while best.load > failed * (1 + 2 * PRECISION):  # so that the midpoint is PRECISION from both
            target = min(failed * (1 + step), (failed + best.load) / 2)
            for packing in self._packings(target):
                best = self._lower_of(best, packing)
                if best.load <= target or packing.moves > HOPELESS_FACTOR * self.budget + HOPELESS_MARGIN:
                    break
            if best.load > target:
                failed = target
                step *= GALLOP
        if best.load > bound * GREEDY_GAP and self.budget >= self.count // 2:
            best = self._lower_of(best, self._greedy(keep_homes=False))
        return best

    def _lower_of(self, best: _Placement, other: _Placement) -> _Placement:
        return other if other.moves <= self.budget and other.load < best.load else best

    def _lowered(self, best: _Placement, bound: float) -> _Placement:
        """Ask the local search for ever lower targets, until it has failed too often."""
        precision = PRECISION if self.count <= SMALL else LARGE_PRECISION
        failed = bound
        failures = 0
        while best.load > bound * (1 + precision) and failures < MOST_FAILURES:
            if failed >= best.load:  # that target could be met after all
                failed = bound
            stride = max(best.load * precision / 2, 1)
            if failures < len(STRIDE_DIVISORS):
                stride = max(stride, (best.load - failed) / STRIDE_DIVISORS[failures])
            target = best.load - stride
            is_last_attempt = failures == MOST_FAILURES - 1
            start = next(self._packings(target)) if is_last_attempt else best
            lower = self._repaired(start, target, self.budget, EFFORT)
            if lower is None:
                failed = target
                failures += 1
            else:
                best = lower
        return best

    def _fewest_moves(self, target: float, known: _Placement | None, effort: int) -> _Placement | None:
        """The thriftiest placement found within the target; `known` if there is none better."""
        if target * self.unit < self.bounds.load(self.budget) * (1 - ROUNDING):
            return known
        bound = self.bounds.migrations(target * self.unit)
        if known is not None and known.moves <= bound:
            return known
        best = known
        for packing in sorted(self._packings(target), key=lambda packing: (packing.load > target, packing.moves)):
            if best is not None and packing.moves >= best.moves:
                continue
            allowed = self.budget if best is None else best.moves - 1
            if packing.load <= target and packing.moves <= allowed:
                best = packing
            else:
                best = self._repaired(packing, target, allowed, effort) or best
        return None if best is None else self._with_moves_cut(best, target, bound, effort)

    def _with_moves_cut(self, best: _Placement, target: float, bound: int, effort: int) -> _Placement:
        """Ask the local search for ever smaller budgets, until it cannot save even one move."""
        cut = max(1, (best.moves - bound) // MOVES_DIVISOR)
        while best.moves > bound:
            fewer = self._repaired(best, target, max(bound, best.moves - cut), effort)
            if fewer is not None:
                best = fewer
            elif cut > 1:
                cut = max(1, cut // MOVES_DIVISOR)
            else:
                break
        return best

    def _packings(self, target: float) -> Iterator[_Placement]:
        """Shedding the largest objects takes fewest moves, but no gap may be able to take them.

        So two more packings shed only objects that fit the widest gap, and the median gap.
        """
        instance = self.instance
        yield _Placement(*pack(instance, target, np.inf))
        gaps = (target - instance.home_load) / instance.slowness
        gaps = np.sort(gaps[gaps > 0])
        if not len(gaps):
            return
        largest_size = instance.work[0] + instance.stall[0]
        for gap in (gaps[-1], gaps[len(gaps) // 2]):
            if gap < largest_size:
                yield _Placement(*pack(instance, target, gap + 1))  # one unit more, to admit an exact fit

    def _repaired(self, start: _Placement, target: float, budget: int, effort: int) -> _Placement | None:
        """A placement within both limits, if one is found."""
        if self.count <= MOST_OBJECTS:
            place, outcome = exhaust(self.instance, target, budget, EFFORT)
            if outcome is Outcome.FOUND:
                return self._scored(place)
            if outcome is Outcome.IMPOSSIBLE:
                return None
        place, is_mended = repair(self.instance, start.place, target, budget, effort)
        return self._scored(place) if is_mended else None

    def _greedy(self, keep_homes: bool) -> _Placement:
        """Each object, largest first, to the lightest PE: all of them, or only the homeless."""
        instance = self.instance
        moving = np.flatnonzero(instance.home == HOMELESS) if keep_homes else np.arange(self.count)
        start = instance.home_load if keep_homes else instance.base
        sizes = (instance.work + instance.stall)[moving]
        place = instance.home.copy()
        place[moving], _ = lightest_first(sizes, start, 1 / instance.slowness, np.arange(len(start)))
        return self._scored(place)

    def _scored(self, place: Ints) -> _Placement:
        instance = self.instance
        costs = instance.work * instance.slowness[place] + instance.stall
        load = instance.base + np.bincount(place, costs, len(instance.base))
        return _Placement(place, float(load.max()), int(np.count_nonzero(place != instance.home)))
