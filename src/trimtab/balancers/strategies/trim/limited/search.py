"""The outer search under memory limits, or with costs for messages and blocks.

Memory comes first, then time, then migrations. Efforts are counts of steps, never times, so that results repeat.
After changing a constant, run tests/balancers/test_limited.py and `scripts/bench placements`.

`enumeration` solves a tiny problem exactly. Otherwise `descent` relieves the worst PE until it meets a dead end, and
`annealing` goes on from there. If no placement fits yet, it first anneals for memory alone. The budget is kept even
where a memory limit then cannot be.
"""

from typing import NamedTuple

import numpy as np

from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy import rehome
from trimtab.balancers.strategies.trim.limited.annealing import STAGES, Schedule, anneal
from trimtab.balancers.strategies.trim.limited.descent import descend
from trimtab.balancers.strategies.trim.limited.enumeration import all_placements, is_tiny
from trimtab.balancers.strategies.trim.limited.state import state_of
from trimtab.model.arrays import Floats, Ints

TOLERANCE = 1.001
"""With no limit given, time is traded for fewer migrations up to this factor. No search goes nearer to the bound."""
SAMPLE_FOR_EACH_OBJECT = 16
"""A step of the descent is the best of this many for each object of a mean PE, within SAMPLES."""
SAMPLES = (200, 4_000)
SAMPLE_OF_CLUSTERS = 300
"""The most where there are blocks: a PE has few clusters to choose from, and each trial moves many objects."""
DESCENT_EFFORT = 6_000_000
MOST_STEPS_FOR_EACH_OBJECT = 0.1
"""A problem with many objects takes smaller samples, so that this many steps fit into its effort."""
DESCENT_FLOOR = 0.5
"""A share of the bound. Traffic that a step adds to a quick PE counts too, since that PE will fill up later."""
ANNEALING_EFFORT = 4_000_000
ANNEALING_FOR_EACH_OBJECT = 25_000
WITHOUT_FULL_PES = 10
"""Annealing gets this many times less effort where no memory limit makes dead ends."""
MOST_OBJECTS_TO_POLISH = 5_000
"""With more objects and no such limit, the descent has enough choice, and annealing would only add migrations."""
MIGRATIONS_FOR_EACH_PE = 16
"""Moving all objects of a mean PE weighs as much as this many times the final heat."""


class _Heat(NamedTuple):
    """How far above the floor a step may push a PE, as a share of the floor: at first, and at the end."""

    first: float
    last: float


_HEATS = (_Heat(0.003, 0.0003), _Heat(0.03, 0.002), _Heat(0.3, 0.003))
"""The coolest first, since it keeps most objects where they are."""
MOST_HEAT_FOR_A_GAP = 10
"""Times the distance to the bound."""
_PACKING_HEAT = _Heat(0.5, 0.005)
"""For getting under the limits at all, as a share of a mean object's memory."""


class _Scored(NamedTuple):
    mapping: Ints
    overflow: float
    time: float
    migrations: int


def trim_limited(problem: Problem, plain: Ints, budget: int | None, max_time: float | None) -> Ints:
    """Return the best placement found with memory and messages. `plain` is the best by load alone."""
    if not problem.migratable.any():
        return plain
    bounds = Bounds(problem)
    allowed = len(plain) if budget is None else max(budget, bounds.forced)
    tolerance = TOLERANCE if budget is None and max_time is None else 1 + ROUNDING
    if is_tiny(problem):
        placements, overflow, time = all_placements(problem)
        migrations = (placements != problem.home).sum(axis=1)
        overflow[migrations > allowed] = np.inf
        return placements[_index_of_best(overflow, time, migrations, max_time or 0, tolerance)]
    search = _Search(problem, allowed, bounds.load(allowed), max_time)
    search.run(plain)
    return search.best(tolerance).mapping.astype(plain.dtype)


def _index_of_best(overflow: Floats, time: Floats, migrations: Ints, enough: float, tolerance: float) -> int:
    fits = overflow <= overflow.min() * (1 + ROUNDING)
    is_quick = fits & (time <= max(enough, time[fits].min()) * tolerance)
    return int(np.lexsort((time, migrations, ~is_quick))[0])


class _Search:
    def __init__(self, problem: Problem, budget: int, bound: float, max_time: float | None) -> None:
        self.problem = problem
        self.budget = budget
        self.bound = bound
        self.max_time = max_time or 0.0
        self.enough = bound * TOLERANCE if max_time is None or max_time < bound else max_time
        self.objects = len(problem.load)
        self.objects_on_a_pe = self.objects / int(problem.pes.available.sum())
        self.has_blocks = problem.memory is not None and len(problem.memory.block_size) > 0
        self.found: list[_Scored] = []

    def best(self, tolerance: float = 1 + ROUNDING) -> _Scored:
        _, overflow, time, migrations = zip(*self.found, strict=True)
        return self.found[
            _index_of_best(np.array(overflow), np.array(time), np.array(migrations), self.max_time, tolerance)
        ]

    def _is_done(self) -> bool:
        best = self.best()
        return not best.overflow and best.time <= self.enough * (1 + ROUNDING)

    def _add(self, mapping: Ints) -> None:
        problem = self.problem
        overflow = float(problem.memory_excess(mapping).sum())
        self.found.append(_Scored(mapping, overflow, problem.max_time(mapping), problem.migrations(mapping)))

    def run(self, plain: Ints) -> None:
        problem = self.problem
        recorded = rehome(problem, problem.home)
        has_full_pes = bool(problem.memory_excess(plain).any())
        is_nearly_plain = not problem.costs_more_than_load and not self.has_blocks
        self._add(recorded)
        self._add(plain)
        # Balancing by load alone scatters blocks and neighbours, and is a good start only without them.
        self._descend(plain if is_nearly_plain else recorded)
        if not self._is_done() and (is_nearly_plain or self.objects <= MOST_OBJECTS_TO_POLISH):
            self._descend(recorded if is_nearly_plain else plain)
        if self.best().overflow:
            self._pack()
        if has_full_pes or self.objects <= MOST_OBJECTS_TO_POLISH:
            for heat in _HEATS:
                if not self._is_done():
                    self._anneal(self._heat_for_the_gap(heat), has_full_pes)

    def _heat_for_the_gap(self, heat: _Heat) -> _Heat:
        """Return the heat to search at.

        Near the bound, more heat would throw away more than it can find, so a cooler search is repeated.
        """
        best = self.best()
        if best.overflow or self.bound == 0:
            return heat
        gap = best.time / self.bound - 1
        return heat if heat.first <= MOST_HEAT_FOR_A_GAP * gap else _HEATS[0]

    def _descend(self, start: Ints) -> None:
        effort = max(DESCENT_EFFORT, int(SAMPLES[0] * self.objects))
        affordable = effort / (MOST_STEPS_FOR_EACH_OBJECT * self.objects)
        sample = int(np.clip(min(SAMPLE_FOR_EACH_OBJECT * self.objects_on_a_pe, affordable), *SAMPLES))
        if self.has_blocks:
            sample = min(sample, SAMPLE_OF_CLUSTERS)
        state = state_of(self.problem, start)
        descend(state, DESCENT_FLOOR * self.bound, float(self.enough), self.budget, sample, effort)
        self._add(state.place)

    def _effort(self) -> int:
        return min(ANNEALING_EFFORT, ANNEALING_FOR_EACH_OBJECT * self.objects)

    def _pack(self) -> None:
        """Pack by memory alone, and then descend from there."""
        assert self.problem.memory is not None
        size = float(self.problem.memory.alone().mean())
        first, last = (size * share for share in _PACKING_HEAT)
        schedule = Schedule(np.inf, first, (last / first) ** (1 / STAGES), last, 1.0, self._effort())
        self._descend(anneal(state_of(self.problem, self.best().mapping), schedule, self.budget))

    def _anneal(self, heat: _Heat, has_full_pes: bool) -> None:
        best = self.best()
        first, last = ((share * best.time) ** 2 for share in heat)
        memory = self.problem.memory
        schedule = Schedule(
            floor=float(max(self.bound, self.max_time)),
            heat=first,
            cooling=(heat.last / heat.first) ** (2 / STAGES),
            migration_weight=last * min(1.0, MIGRATIONS_FOR_EACH_PE / self.objects_on_a_pe),
            overflow_weight=best.time**2 / float(memory.alone().mean()) if memory and best.overflow else 0.0,
            effort=self._effort() // (1 if has_full_pes else WITHOUT_FULL_PES),
        )
        self._add(anneal(state_of(self.problem, best.mapping, seed=len(self.found)), schedule, self.budget))
