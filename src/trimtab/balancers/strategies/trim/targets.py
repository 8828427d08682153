"""The searches at one budget: over the target load, and over the number of migrations.

Both ask one question again and again: is there a placement with no PE above this target, and at most so many moves?
`pack` gives a quick answer that may miss either limit. `repair` mends a near miss, and `exhaust` decides a small
problem for certain. The bounds say where to start asking, and when to stop.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

import numpy as np

from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.strategies.trim.exhaust import MOST_OBJECTS, SearchOutcome, exhaust
from trimtab.balancers.strategies.trim.greedy import placed_anew, relabelled, with_homes_kept
from trimtab.balancers.strategies.trim.instance import Instance, Reduction, Scored
from trimtab.balancers.strategies.trim.pack import pack
from trimtab.balancers.strategies.trim.repair import repair

TARGET_SLACK = 1 + ROUNDING / 2
"""Lets a load that equals the target pass despite rounding, and keeps what passes within ROUNDING of it."""

SMALL = 20_000
"""Up to this many objects, a local search reaches all of the problem and is worth repeating."""
PRECISION = 2e-5
"""Loads within this share of the bound are not worth more search. Measured loads are far less exact."""
LARGE_PRECISION = 25 * PRECISION
"""The same for the local search of a problem that is not small, where each attempt starts with a pass over it all."""

GALLOP = 4
"""After a target fails, the next lies this many times further up: 8 failures lead from PRECISION to twice the bound."""
HOPELESS_FACTOR = 1.5
HOPELESS_MARGIN = 8
"""A packing with more than FACTOR x budget + MARGIN moves ends a target's trials, since later ones move more."""
CLOSE = 1.001
"""A load within this factor of its bound is not worth a search of another kind."""
ANEW_DIVISOR = 4
"""Placing everything anew is tried only where one object in this many may move."""
FEW_ON_EACH_PE = 8
"""With more objects on each PE than this, relabelling the PEs brings too few of them home to pay."""
REMEMBERED_PLACES = 4_000_000
"""The searches at different budgets ask for the same packings, so the latest are kept, up to this many objects."""

STRIDE_DIVISORS = (2, 6, 10)
"""The local search aims a half of the way to the last target that failed; after failures, a sixth and a tenth."""
MOST_FAILURES = len(STRIDE_DIVISORS) + 2
"""Two more attempts take any gain at all. The last starts from a new packing, in case the best is a dead end."""

MOVES_DIVISOR = 4
"""Migrations are cut by a quarter of their distance to the bound. A cut that fails is followed by a quarter of it."""


class Targets:
    """Loads and targets are in the instance's unit. No answer depends on what was asked before."""

    def __init__(self, reduction: Reduction, bounds: Bounds, exhaust_effort: int) -> None:
        self.instance = reduction.instance
        self.unit = reduction.unit
        self.bounds = bounds
        self.exhaust_effort = exhaust_effort
        self.count = len(self.instance.home)
        self._pack = _remembering_pack(self.instance)

    @cached_property
    def start(self) -> Scored:
        """Return a placement that moves only what must move, and so keeps every budget."""
        return self.instance.scored(with_homes_kept(self.instance))

    def bound(self, budget: int) -> float:
        return float(np.rint(self.bounds.load(budget) / self.unit))

    def may_beat(self, known: Scored, budget: int) -> bool:
        """Return False only if no placement within the budget has a lower load."""
        return self.bound(budget) * TARGET_SLACK < known.load

    def packed_at_bound(self, budget: int) -> Scored:
        """Pack with the bound as the target.

        That is the optimum if it meets both limits, as is usual with a small budget and many objects on each PE.
        """
        return self._pack(self.bound(budget) * TARGET_SLACK, np.inf)

    def lowest_load(self, budget: int, effort: int, not_below: float = 0.0) -> Scored:
        """Return the lowest load found within the budget. Placements with a load under `not_below` are passed over."""
        bound = max(self.bound(budget), not_below)
        return self._lowered(self._best_packing(budget, bound, not_below), budget, effort, bound, not_below)

    def _best_packing(self, budget: int, bound: float, not_below: float) -> Scored:
        """Gallop up from the bound, which is usually close, and bisect once a target has been met."""
        best = self.start
        failed = bound
        step = PRECISION
        while best.load > failed * (1 + 2 * PRECISION):  # so that the midpoint is PRECISION from both
            target = min(failed * (1 + step), (failed + best.load) / 2)
            for packing in self._packings(target):
                if packing.load >= not_below:
                    best = best.or_better(packing, budget)
                if best.load <= target or packing.moves > HOPELESS_FACTOR * budget + HOPELESS_MARGIN:
                    break
            if best.load > target:
                failed = target
                step *= GALLOP
        may_place_anew = best.load > bound * CLOSE and budget >= self.count // ANEW_DIVISOR
        if may_place_anew and not_below <= self._anew.load < best.load:
            best = best.or_better(self._anew_near_home, budget)
        return best

    @cached_property
    def _anew(self) -> Scored:
        return self.instance.scored(placed_anew(self.instance))

    @cached_property
    def _anew_near_home(self) -> Scored:
        if self.count > min(SMALL, FEW_ON_EACH_PE * len(self.instance.base)):
            return self._anew
        return self.instance.scored(relabelled(self.instance, self._anew.place))

    def _lowered(self, best: Scored, budget: int, effort: int, bound: float, not_below: float) -> Scored:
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
            lower = self._repaired(start, target, budget, effort)
            if lower is None or lower.load < not_below:
                failed = target
                failures += 1
            else:
                best = lower
        return best

    def fewest_moves(self, target: float, known: Scored | None, budget: int, effort: int) -> Scored | None:
        """Return the thriftiest placement found within the target; `known` if there is none better."""
        if target * self.unit < self.bounds.load(budget) * (1 - ROUNDING):
            return known
        bound = self.bounds.migrations(target * self.unit)
        if known is not None and known.moves <= bound:
            return known
        best = known
        for packing in sorted(self._packings(target), key=lambda packing: (packing.load > target, packing.moves)):
            if best is not None and packing.moves >= best.moves:
                continue
            allowed = budget if best is None else best.moves - 1
            if packing.load <= target and packing.moves <= allowed:
                best = packing
            else:
                best = self._repaired(packing, target, allowed, effort) or best
        return None if best is None else self._with_moves_cut(best, target, bound, effort)

    def _with_moves_cut(self, best: Scored, target: float, bound: int, effort: int) -> Scored:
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

    def _packings(self, target: float) -> Iterator[Scored]:
        """Yield packings for the target.

        Shedding the largest objects takes fewest moves, but no gap may be able to take them.
        So two more packings shed only objects that fit the widest gap, and the median gap.
        """
        instance = self.instance
        yield self._pack(target, np.inf)
        gaps = (target - instance.home_load) / instance.slowness
        gaps = np.sort(gaps[gaps > 0])
        if not len(gaps):
            return
        largest_size = instance.work[0] + instance.stall[0]
        for gap in (gaps[-1], gaps[len(gaps) // 2]):
            if gap < largest_size:
                yield self._pack(target, gap + 1)  # one unit more, to admit an exact fit

    def _repaired(self, start: Scored, target: float, budget: int, effort: int) -> Scored | None:
        """Return a placement within both limits, if one is found."""
        if self.count <= MOST_OBJECTS:
            place, outcome = exhaust(self.instance, target, budget, self.exhaust_effort)
            if outcome is SearchOutcome.FOUND:
                return self.instance.scored(place)
            if outcome is SearchOutcome.IMPOSSIBLE:
                return None
        place, is_mended = repair(self.instance, start.place, target, budget, effort)
        return self.instance.scored(place) if is_mended else None


def _remembering_pack(instance: Instance) -> Callable[[float, float], Scored]:
    @lru_cache(REMEMBERED_PLACES // len(instance.home))
    def packed(target: float, size_limit: float) -> Scored:
        return Scored(*pack(instance, target, size_limit))

    return packed
