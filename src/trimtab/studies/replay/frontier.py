"""One phase in detail: time against migrations, and each PE before and after."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.analysis.placements.capacity import pe_table
from trimtab.analysis.placements.known_loads import problem_of
from trimtab.balancers.balancer import Balancer, built_in
from trimtab.balancers.bounds import Bounds
from trimtab.balancers.limits import ALL_CANDIDATES, Limits
from trimtab.balancers.names import BOUND, GREEDY_REFINE, RECORDED, TRIM
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy_refine import Candidates
from trimtab.model.arrays import Ints
from trimtab.model.loads import Phase

FRONTIER_POINTS = 16
"""Each costs a run of a balancer."""
POINTS_WITH_COSTS = 8
"""A search under a memory limit or byte costs takes much longer. The points crowd where the curve is steep."""
BOUND_POINTS = 200
CANDIDATES = GREEDY_REFINE
"""This series is all the placements that GreedyRefine chooses from."""


class Point(NamedTuple):
    """The columns of frontier.csv."""

    series: str
    migrations: int
    max_load: float
    max_time: float
    within_memory: bool = True

    @classmethod
    def of(cls, series: str, problem: Problem, mapping: Ints) -> "Point":
        fits = not problem.memory_excess(mapping).any()
        return cls(series, problem.migrations(mapping), problem.max_load(mapping), problem.max_time(mapping), fits)


def frontier(phase: Phase, asked: Sequence[Balancer], limits: Limits) -> pd.DataFrame | None:
    """Return the points of trim and the other balancers at several budgets, of the bound, and of GreedyRefine's
    candidates.

    None for a phase that pins an object to an unavailable PE, which neither trim nor GreedyRefine takes.
    """
    problem = problem_of(phase)
    if (problem.stranded(problem.home) & ~problem.migratable).any():
        return None
    trim = built_in(TRIM)
    bounds = Bounds(problem)
    enough = problem.migrations(trim.place(problem, Limits("100%"), phase.id).mapping)
    budgets = _budgets_to_try(problem, bounds.forced, enough)
    others = [balancer for balancer in asked if balancer.name not in (trim.name, CANDIDATES)]
    points = []
    for balancer in [trim, *others]:
        tried = [replace(limits, max_moves=budget) for budget in budgets] if balancer.takes_budget else [limits]
        points += [Point.of(balancer.name, problem, balancer.place(problem, one, phase.id).mapping) for one in tried]
    cloud = _candidates(problem, limits)
    # The bound's line runs under every point.
    most = max(enough, *(point.migrations for point in [*points, *cloud]))
    for budget in [*_budgets(bounds.forced, enough, BOUND_POINTS), most]:
        bound = bounds.load(budget)
        points.append(Point(BOUND, budget, bound, bound))
    return pd.DataFrame([*dict.fromkeys(points), *cloud])


def _is_load_alone(problem: Problem) -> bool:
    return not problem.has_memory_limit and not problem.costs_more_than_load


def _candidates(problem: Problem, limits: Limits) -> list[Point]:
    candidates = Candidates(problem)
    table = candidates.table(limits.candidates or ALL_CANDIDATES, limits.threads)
    if _is_load_alone(problem):
        return [Point(CANDIDATES, row.migrations, row.max_load, row.max_load) for row in table.itertuples()]
    return [Point.of(CANDIDATES, problem, candidates.mapping(rank)) for rank in table["rank"]]


def _budgets_to_try(problem: Problem, least: int, most: int) -> list[int]:
    if _is_load_alone(problem):
        return _budgets(least, most, FRONTIER_POINTS)
    shares = np.linspace(0, 1, POINTS_WITH_COSTS) ** 2
    return np.unique(np.ceil(least + shares * (most - least)).astype(int)).tolist()


def _budgets(least: int, most: int, at_most: int) -> list[int]:
    """Return distinct budgets, evenly spread."""
    return np.unique(np.linspace(least, most, at_most).astype(int)).tolist()


def pe_loads(phase: Phase, balancers: Sequence[Balancer], limits: Limits) -> pd.DataFrame:
    problem = problem_of(phase)
    mappings = {RECORDED: problem.home}
    for balancer in balancers:
        mappings[balancer.name] = balancer.place(problem, limits, phase.id).mapping
    return pe_table(problem, mappings)
