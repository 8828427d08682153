"""The numbers that the findings tell, from a replay's tables and its recommended setting."""

from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.replay.choice import most_tolerant, sound_and_in_budget
from trimtab.analysis.replay.summary import CostBasis, Evidence, ReplaySummary, Total
from trimtab.balancers.names import AUTO, GREEDY_REFINE, NONE, RECORDED

WEAK_CORRELATION = 0.5


@dataclass(frozen=True)
class BreakEven:
    """The setting that takes the lead first as migrations get dearer."""

    migration_cost: float
    setting: Total


def gaining_setting(summary: ReplaySummary) -> Total | None:
    """Return the recommended setting if it gains time, or None where no gain is shown."""
    best = summary["recommended"]
    if best is None or best["strategy"] == NONE or unproven(summary) or not _gains(best, summary):
        return None
    return best


def needed_for_memory(summary: ReplaySummary) -> Total | None:
    """Return the balancer that is recommended although it shows no gain in time."""
    best = summary["recommended"]
    return best if best and best["strategy"] != NONE and unproven(summary) else None


def unproven(summary: ReplaySummary) -> Evidence | None:
    """Return the evidence of a setting that is ahead on this trace, but may not be on the next."""
    evidence = summary["evidence"]
    return evidence if evidence and not evidence["is_shown"] else None


def _gains(setting: Total, summary: ReplaySummary) -> bool:
    return setting["total_time"] < summary["unbalanced_total"]


def greatest_speedup(totals: pd.DataFrame, summary: ReplaySummary) -> float | None:
    """Return the speed-up that perfect balance would give."""
    if summary["byte_cost"] or summary["homing_cost"]:  # the bound counts loads only, and may be far out of reach
        return None
    bounds = totals["total_bound"][totals["strategy"] != RECORDED]  # a recording may use PEs that no balancer can
    if bounds.empty or not summary["unbalanced_total"]:
        return None
    return float(summary["unbalanced_total"] / (bounds.min() + summary["phases"] * summary["phase_overhead"]))


def too_risky(totals: pd.DataFrame, summary: ReplaySummary) -> Total | None:
    """Return the balancer that pays up to the highest cost, of those that gain only if moves are cheap."""
    if summary["cost_basis"] == CostBasis.GIVEN:
        return None
    return most_tolerant(sound_and_in_budget(totals), summary["unbalanced_total"])


def break_even(totals: pd.DataFrame, best: Total, step_cost: float = 0) -> BreakEven | None:
    """Return the cost of a migration at which another setting is as good.

    A setting with 6 s more load and 3 fewer migrations is as good once a migration costs 2 s.
    """
    if best["strategy"] == AUTO or best["total_time_high"] > best["total_time"]:  # both allow for other costs already
        return None
    rivals = sound_and_in_budget(totals)
    [own] = _without_migration_cost(pd.DataFrame([best]), step_cost)
    extra_load = _without_migration_cost(rivals, step_cost) - own
    migrations_saved = best["migrations"] - rivals["migrations"]
    moves_fewer = (migrations_saved > 0) & (extra_load > 0)
    if not moves_fewer.any():
        return None
    costs = extra_load[moves_fewer] / migrations_saved[moves_fewer]
    return BreakEven(float(costs.min()), rivals.loc[costs.idxmin()].to_dict())


def _without_migration_cost(totals: pd.DataFrame, step_cost: float) -> pd.Series:
    balancings = totals["balancings"].astype(float).fillna(0)  # format 1 has neither these nor a step cost
    return totals["total_max_time"] + totals["transfer_time"] + step_cost * balancings


def gaining_in_charm(summary: ReplaySummary) -> Total | None:
    """Return the best of Charm++'s own balancers, where it gains anything."""
    charm = summary["recommended_charm"]
    return charm if summary["may_be_charm"] and charm and _gains(charm, summary) else None


def has_fewer_candidates(strategy: str, summary: ReplaySummary) -> bool:
    """Return whether a live job tries fewer placements than the replay did."""
    return strategy == GREEDY_REFINE and summary["pes"] < summary["candidates"]
