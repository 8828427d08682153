"""One phase in detail: maximum load against migrations, and PE loads before and after."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.balance.bounds import Bounds
from trimtab.balance.causal import RECORDED, Setting
from trimtab.balance.known_loads import problem_of
from trimtab.balance.replay import known_loads, replay
from trimtab.balance.strategies import Limits, place
from trimtab.tables import Loads, Phase, Result

FRONTIER_POINTS = 16


def replay_study(loads: Loads, settings: Sequence[Setting], migration_cost: float, threads: int = 1) -> Result:
    """The causal replay, the known-loads results, and a close look at the phase with most to gain."""
    result = replay(loads, settings, migration_cost)
    known = known_loads(loads, settings)
    phase = loads.phase(int(known["phase"][(known["max_load_before"] - known["load_bound"]).idxmax()]))
    strategies = dict.fromkeys(setting.strategy for setting in settings if setting.strategy not in ("none", RECORDED))
    result.tables |= {"known_loads": known, "pe_loads": _pe_loads(phase, list(strategies), threads)}
    if strategies:
        result.tables["frontier"] = frontier(phase, threads)
    result.summary["detail_phase"] = phase.id
    return result


def frontier(phase: Phase, threads: int = 1) -> pd.DataFrame:
    """series, migrations and max_load of GreedyRefine's candidates, of trim by budget, and of the bound."""
    problem = problem_of(phase)
    candidates = place("greedy-refine", problem, Limits(threads=threads), phase.id).candidates
    assert candidates is not None
    bounds, most = Bounds(problem), int(candidates["migrations"].max())
    needed = problem.migrations(place("trim", problem, Limits("100%"), phase.id).mapping)
    points = []
    for budget in np.unique(np.linspace(bounds.forced, needed, FRONTIER_POINTS).astype(int)):
        mapping = place("trim", problem, Limits(int(budget)), phase.id).mapping
        points.append(("trim", problem.migrations(mapping), problem.max_load(mapping)))
    budgets = np.unique([*np.linspace(bounds.forced, needed, 200).astype(int), max(most, needed)])
    points += [("bound", int(budget), bounds.load(int(budget))) for budget in budgets]
    ours = pd.DataFrame(points, columns=["series", "migrations", "max_load"]).drop_duplicates()
    return pd.concat([ours, candidates.assign(series="greedy-refine")[ours.columns]], ignore_index=True)


def _pe_loads(phase: Phase, strategies: Sequence[str], threads: int) -> pd.DataFrame:
    problem = problem_of(phase)
    mappings = {RECORDED: problem.home}
    mappings |= {name: place(name, problem, Limits(threads=threads), phase.id).mapping for name in strategies}
    frames = [
        pd.DataFrame({"strategy": name, "pe": phase.pes.ids, "load": problem.pe_loads(mapping)})
        for name, mapping in mappings.items()
    ]
    return pd.concat(frames, ignore_index=True)
