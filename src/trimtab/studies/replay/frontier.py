"""One phase in detail: maximum load against migrations, and PE loads before and after."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.balancers.balancer import Balancer, built_in
from trimtab.balancers.bounds import Bounds
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import BOUND, RECORDED
from trimtab.model.loads import Phase
from trimtab.studies.balance.known_loads import problem_of

FRONTIER_POINTS = 16
BOUND_POINTS = 200


def frontier(phase: Phase, asked: Sequence[Balancer], limits: Limits) -> pd.DataFrame | None:
    """series, migrations and max_load of GreedyRefine's candidates, of trim and users' balancers, and of the bound.

    None for a phase that pins an object to an unavailable PE, which neither trim nor GreedyRefine takes.
    """
    problem = problem_of(phase)
    if (problem.stranded(problem.home) & ~problem.migratable).any():
        return None
    candidates = built_in("greedy-refine").place(problem, limits, phase.id).candidates
    assert candidates is not None
    trim = built_in("trim")
    bounds = Bounds(problem)
    needed = problem.migrations(trim.place(problem, Limits("100%"), phase.id).mapping)
    budgets = np.unique(np.linspace(bounds.forced, needed, FRONTIER_POINTS).astype(int)).tolist()
    points = []
    for balancer in [trim, *(balancer for balancer in asked if not balancer.is_built_in)]:
        for budget in budgets:
            mapping = balancer.place(problem, Limits(budget), phase.id).mapping
            points.append((balancer.name, problem.migrations(mapping), problem.max_load(mapping)))
    most = max(int(candidates["migrations"].max()), needed, *(migrations for _, migrations, _ in points))
    for budget in np.unique([*np.linspace(bounds.forced, needed, BOUND_POINTS).astype(int), most]).tolist():
        points.append((BOUND, budget, bounds.load(budget)))
    ours = pd.DataFrame(points, columns=["series", "migrations", "max_load"]).drop_duplicates()
    return pd.concat([ours, candidates.assign(series="greedy-refine")[ours.columns]], ignore_index=True)


def pe_loads(phase: Phase, balancers: Sequence[Balancer], limits: Limits) -> pd.DataFrame:
    problem = problem_of(phase)
    mappings = {RECORDED: problem.home}
    mappings |= {balancer.name: balancer.place(problem, limits, phase.id).mapping for balancer in balancers}
    frames = [
        pd.DataFrame({"strategy": name, "pe": phase.pes.ids, "load": problem.pe_loads(mapping)})
        for name, mapping in mappings.items()
    ]
    return pd.concat(frames, ignore_index=True)
