"""One phase in detail: maximum load against migrations, and PE loads before and after."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.balancers.balancer import Balancer, built_in
from trimtab.balancers.bounds import Bounds
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import BOUND, RECORDED
from trimtab.model.loads import Phase
from trimtab.studies.balance.known_loads import problem_of

FRONTIER_POINTS = 16
"""Each costs a run of a balancer."""
BOUND_POINTS = 200


class Point(NamedTuple):
    """The columns of frontier.csv."""

    series: str
    migrations: int
    max_load: float


def frontier(phase: Phase, asked: Sequence[Balancer], limits: Limits) -> pd.DataFrame | None:
    """The points of trim and users' balancers at several budgets, of the bound, and of GreedyRefine's candidates.

    None for a phase that pins an object to an unavailable PE, which neither trim nor GreedyRefine takes.
    """
    problem = problem_of(phase)
    if (problem.stranded(problem.home) & ~problem.migratable).any():
        return None
    greedy_refine = built_in("greedy-refine")
    candidates = greedy_refine.place(problem, limits, phase.id).candidates
    assert candidates is not None
    trim = built_in("trim")
    users_balancers = [balancer for balancer in asked if not balancer.is_built_in]
    bounds = Bounds(problem)
    enough = problem.migrations(trim.place(problem, Limits("100%"), phase.id).mapping)
    points = []
    for balancer in [trim, *users_balancers]:
        for budget in _budgets(bounds.forced, enough, FRONTIER_POINTS):
            mapping = balancer.place(problem, Limits(budget), phase.id).mapping
            points.append(Point(balancer.name, problem.migrations(mapping), problem.max_load(mapping)))
    # The bound's line runs under every point.
    most = max(int(candidates["migrations"].max()), enough, *(point.migrations for point in points))
    for budget in [*_budgets(bounds.forced, enough, BOUND_POINTS), most]:
        points.append(Point(BOUND, budget, bounds.load(budget)))
    lines = pd.DataFrame(points).drop_duplicates()
    cloud = candidates.assign(series=greedy_refine.name)[lines.columns]
    return pd.concat([lines, cloud], ignore_index=True)


def _budgets(least: int, most: int, at_most: int) -> list[int]:
    """Evenly spread, and distinct."""
    return np.unique(np.linspace(least, most, at_most).astype(int)).tolist()


def pe_loads(phase: Phase, balancers: Sequence[Balancer], limits: Limits) -> pd.DataFrame:
    problem = problem_of(phase)
    mappings = {RECORDED: problem.home}
    for balancer in balancers:
        mappings[balancer.name] = balancer.place(problem, limits, phase.id).mapping
    frames = [
        pd.DataFrame({"strategy": name, "pe": phase.pes.ids, "load": problem.pe_loads(mapping)})
        for name, mapping in mappings.items()
    ]
    return pd.concat(frames, ignore_index=True)
