"""The numbers that the findings tell, from a replay's tables and its recommended setting."""

from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.placements.known_totals import KnownTotal, best_known
from trimtab.analysis.replay.choice import sound_and_in_budget
from trimtab.analysis.replay.summary import Evidence, ReplaySummary, Total, labels_of, summary_of
from trimtab.balancers.names import AUTO, GREEDY_REFINE, NONE, RECORDED
from trimtab.model.result import Result

WEAK_CORRELATION = 0.5


@dataclass(frozen=True)
class BreakEven:
    """The setting that takes the lead first as migrations get dearer."""

    migration_cost: float
    setting: Total


@dataclass(frozen=True)
class InCharm:
    """The best of Charm++'s own balancers, where it gains anything."""

    setting: Total
    is_the_recommended: bool
    has_fewer_candidates: bool  # in a live job than in the replay


@dataclass(frozen=True)
class Gain:
    """What the recommended setting gains over no balancing."""

    setting: Total
    mean_max_load: float  # of a phase
    mean_max_load_unbalanced: float
    break_even: BreakEven | None
    in_charm: InCharm | None


@dataclass(frozen=True)
class Predictability:
    median_correlation: float
    is_weak: bool


@dataclass(frozen=True)
class ReplayAdvice:
    gain: Gain | None  # None where it is best not to balance
    greatest_speedup: float | None  # that perfect balance would give
    known_loads: KnownTotal | None
    predictability: Predictability | None
    replayed_too_many_candidates: bool
    no_object_recurs: bool = False
    unproven: Evidence | None = None  # of a setting that is ahead on this trace, but may not be on the next
    needed_for_memory: Total | None = None  # the recommended setting, where it shows no gain in time
    nothing_fits: bool = False  # in memory: neither a usable balancer nor the first placement


def advise(result: Result) -> ReplayAdvice:
    summary = summary_of(result)
    totals = result.tables["totals"]
    known = result.tables.get("known_loads")
    best = summary["recommended"]
    evidence = summary["evidence"]
    balances = best is not None and best["strategy"] != NONE
    is_unproven = evidence is not None and not evidence["is_shown"]
    return ReplayAdvice(
        gain=None if is_unproven else _gain(totals, summary),
        greatest_speedup=_greatest_speedup(totals, summary),
        known_loads=None if known is None else best_known(known),
        predictability=_predictability(result.tables["persistence"]),
        replayed_too_many_candidates=any(_has_fewer_candidates(name, summary) for name in totals["strategy"]),
        no_object_recurs=summary["no_object_recurs"],
        unproven=evidence if is_unproven and not balances else None,
        needed_for_memory=best if is_unproven and balances else None,
        nothing_fits=best is not None and not best["within_memory"],
    )


def _gain(totals: pd.DataFrame, summary: ReplaySummary) -> Gain | None:
    best = summary["recommended"]
    if best is None or best["strategy"] == NONE or not _gains(best, summary):
        return None
    return Gain(
        setting=best,
        mean_max_load=best["total_load"] / summary["phases"],
        mean_max_load_unbalanced=summary["unbalanced_total"] / summary["phases"],
        break_even=None if best["strategy"] == AUTO else _break_even(totals, best),  # auto would adapt to the cost
        in_charm=_in_charm(summary, best),
    )


def _gains(setting: Total, summary: ReplaySummary) -> bool:
    return setting["total_time"] < summary["unbalanced_total"]


def _greatest_speedup(totals: pd.DataFrame, summary: ReplaySummary) -> float | None:
    if summary["byte_cost"] or summary["homing_cost"]:  # the bound counts loads only, and may be far out of reach
        return None
    bounds = totals["total_bound"][totals["strategy"] != RECORDED]  # a recording may use PEs that no balancer can
    if bounds.empty or not summary["unbalanced_total"]:
        return None
    return float(summary["unbalanced_total"] / bounds.min())


def _break_even(totals: pd.DataFrame, best: Total) -> BreakEven | None:
    """Return the cost of a migration at which another setting is as good.

    A setting with 6 s more load and 3 fewer migrations is as good once a migration costs 2 s.
    """
    rivals = sound_and_in_budget(totals)
    extra_load = _without_migration_cost(rivals) - _without_migration_cost(pd.DataFrame([best])).iloc[0]
    migrations_saved = best["migrations"] - rivals["migrations"]
    is_thriftier = (migrations_saved > 0) & (extra_load > 0)
    if not is_thriftier.any():
        return None
    costs = extra_load[is_thriftier] / migrations_saved[is_thriftier]
    return BreakEven(float(costs.min()), rivals.loc[costs.idxmin()].to_dict())


def _without_migration_cost(totals: pd.DataFrame) -> pd.Series:
    return totals["total_max_time"] + totals["transfer_time"]


def _in_charm(summary: ReplaySummary, best: Total) -> InCharm | None:
    charm = summary["recommended_charm"]
    if not summary["may_be_charm"] or charm is None or not _gains(charm, summary):
        return None
    return InCharm(
        setting=charm,
        is_the_recommended=labels_of(charm) == labels_of(best),
        has_fewer_candidates=_has_fewer_candidates(charm["strategy"], summary),
    )


def _has_fewer_candidates(strategy: str, summary: ReplaySummary) -> bool:
    return strategy == GREEDY_REFINE and summary["pes"] < summary["candidates"]


def _predictability(persistence: pd.DataFrame) -> Predictability | None:
    correlations = persistence["correlation"].dropna()
    if correlations.empty:
        return None
    median = float(correlations.median())
    return Predictability(median, is_weak=median < WEAK_CORRELATION)
