"""trim's outer searches, over the target load and over the number of migrations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy import lightest_first
from trimtab.balancers.strategies.trim.exhaust import FOUND, GAVE_UP, MOST_OBJECTS, exhaust
from trimtab.balancers.strategies.trim.instance import Reduction
from trimtab.balancers.strategies.trim.pack import pack
from trimtab.balancers.strategies.trim.repair import repair
from trimtab.model.arrays import Ints

DEFAULT_TOLERANCE = 1.003 - ROUNDING
PRECISION = 2e-5
"""Loads this close to the bound, or to a target that failed, are not worth more search."""
SMALL = 20_000
"""Up to this many objects, a local search reaches all of the problem and is worth repeating."""
EFFORT = 400_000
"""Steps weighed in one local search. It is a count, never a time, so that results repeat."""


class _Placement(NamedTuple):
    place: Ints
    load: float
    moves: int


def trim(problem: Problem, bounds: Bounds, budget: int | None = None, max_load: float | None = None) -> Ints:
    problem.require_solvable()
    reduction = Reduction(problem)
    if not len(reduction.objects):
        return problem.home.copy()
    search = _Search(reduction, bounds)
    allowed = search.count if budget is None else min(max(budget, bounds.forced), search.count)
    target = None if max_load is None else max_load / reduction.unit * (1 + ROUNDING / 2)
    best = None if target is None else search.fewest_moves(target, allowed)
    # Working down from the lowest load finds what working up from the recorded placement can miss.
    if best is None or (search.count <= SMALL and best.moves > 1.5 * bounds.migrations(max_load or 0) + 1):
        lowest = search.lowest_load(allowed)
        # At the lowest load itself there is no slack, and a short search finds what there is to find.
        effort = EFFORT if target else EFFORT // 8
        other = search.fewest_moves(max(target or 0, lowest.load * (1 + ROUNDING / 2)), allowed, lowest, effort)
        best = other if best is None or (other and other.load <= (target or 0) and other.moves < best.moves) else best
    if best and budget is None and target is None:
        best = search.fewest_moves(best.load * DEFAULT_TOLERANCE, allowed, best, EFFORT // 2)
    assert best is not None
    return reduction.mapping(best.place)


class _Search:
    def __init__(self, reduction: Reduction, bounds: Bounds) -> None:
        self.instance, self.bounds, self.unit = reduction.instance, bounds, reduction.unit
        self.count = len(self.instance.home)

    def _scored(self, place: Ints) -> _Placement:
        work, stall, home, slowness, base = self.instance[:5]
        load = base + np.bincount(place, work * slowness[place] + stall, len(base))
        return _Placement(place, float(load.max()), int(np.count_nonzero(place != home)))

    def _packings(self, target: float) -> Iterator[_Placement]:
        """Shedding the largest objects takes fewest moves, unless no gap can take them."""
        instance = self.instance
        gaps = np.sort((target - instance.home_load) / instance.slowness)
        gaps = gaps[gaps > 0]
        largest = instance.work[0] + instance.stall[0]
        yield _Placement(*pack(instance, target, np.inf))
        for limit in gaps[[-1, len(gaps) // 2]] if len(gaps) else ():
            if limit < largest:
                yield _Placement(*pack(instance, target, limit + 1))

    def _repaired(self, start: _Placement, target: float, budget: int, effort: int = EFFORT) -> _Placement | None:
        if self.count <= MOST_OBJECTS:
            place, outcome = exhaust(self.instance, target, budget, EFFORT)
            if outcome != GAVE_UP:
                return self._scored(place) if outcome == FOUND else None
        place, mended = repair(self.instance, start.place, target, budget, effort)
        return self._scored(place) if mended else None

    def _greedy(self, keep_homes: bool) -> _Placement:
        work, stall, home, slowness, base, home_load = self.instance[:6]
        place, moving = home.copy(), np.flatnonzero(home < 0) if keep_homes else np.arange(self.count)
        start = home_load if keep_homes else base
        place[moving] = lightest_first((work + stall)[moving], start, 1 / slowness, np.arange(len(base)))[0]
        return self._scored(place)

    def lowest_load(self, budget: int) -> _Placement:
        best = self._greedy(keep_homes=True)
        bound = float(np.rint(self.bounds.load(budget) / self.unit))
        failed, step = bound, PRECISION
        while best.load > failed * (1 + 2 * PRECISION):
            # Gallop up from the bound, which is usually close, then bisect.
            target = min(failed * (1 + step), (failed + best.load) / 2)
            for packing in self._packings(target):
                if packing.moves <= budget and packing.load < best.load:
                    best = packing
                if best.load <= target or packing.moves > 1.5 * budget + 8:
                    break
            if best.load > target:
                failed, step = target, step * 4
        if best.load > bound * 1.001 and budget >= self.count // 2:
            greedy = self._greedy(keep_homes=False)
            best = greedy if greedy.moves <= budget and greedy.load < best.load else best
        return self._lowered(best, bound, budget)

    def _lowered(self, best: _Placement, bound: float, budget: int) -> _Placement:
        precision = PRECISION if self.count <= SMALL else 25 * PRECISION
        failed, failures = bound, 0
        while best.load > bound * (1 + precision) and failures < 5:
            failed = failed if failed < best.load else bound
            # Each failure shortens the stride, and the last attempts take any gain at all.
            stride = (best.load - failed) / (2 + 4 * failures) if failures < 3 else 0
            target = best.load - max(stride, best.load * precision / 2, 1)
            # The last attempt starts afresh, in case the best placement is a dead end.
            lower = self._repaired(best if failures < 4 else next(self._packings(target)), target, budget)
            best, failed, failures = (best, target, failures + 1) if lower is None else (lower, failed, failures)
        return best

    def fewest_moves(
        self, target: float, budget: int, known: _Placement | None = None, effort: int = EFFORT
    ) -> _Placement | None:
        """None if no placement within both limits was found."""
        if target * self.unit < self.bounds.load(budget) * (1 - ROUNDING):
            return known
        bound = self.bounds.migrations(target * self.unit)
        if known is not None and known.moves <= bound:
            return known
        best = known
        packings = sorted(self._packings(target), key=lambda packing: (packing.load > target, packing.moves))
        for packing in packings:
            if best is None or packing.moves < best.moves:
                allowed = budget if best is None else best.moves - 1
                fits = packing.load <= target and packing.moves <= allowed
                best = packing if fits else self._repaired(packing, target, allowed, effort) or best
        step = max(1, (best.moves - bound) // 4) if best else 0
        while best and best.moves > bound and step:
            fewer = self._repaired(best, target, max(bound, best.moves - step), effort)
            best, step = (best, step // 4 if step > 3 else int(step > 1)) if fewer is None else (fewer, step)
        return best
