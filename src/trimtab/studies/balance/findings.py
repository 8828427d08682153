"""What a balancer gains when it knows the loads in advance."""

from collections.abc import Collection

import pandas as pd

from trimtab.analysis.placements.known_totals import AS_GOOD, BalanceSummary, KnownTotal, advise, summary_of
from trimtab.analysis.placements.memory_words import overflow_words
from trimtab.analysis.placements.words import (
    BOUND,
    KNOWN_LOADS,
    TERMS,
    bound_sentence,
    cost_model,
    known_effect,
    known_memory,
    known_table,
    known_traffic,
    no_balancer,
)
from trimtab.balancers.names import AUTO, TRIM
from trimtab.model.result import Result
from trimtab.report.marks import REPLAYED
from trimtab.report.section import Findings

_KEEP_TO_LIMITS = (TRIM, AUTO)


def findings(result: Result) -> Findings:
    summary = summary_of(result)
    unit = summary["unit"]
    total = advise(result)
    phases = result.tables["summary"]
    sentences = [
        f"{_answer(total, phases, summary)} "
        "This takes the loads as known in advance; `trimtab replay` tests a balancer that knows only the past.",
        bound_sentence(total, unit),
        *known_memory(total, summary["memory_unit"]),
    ]
    if not summary["byte_cost"]:
        sentences += known_traffic(total, summary["break_even_byte_cost"], unit)
    return Findings(
        "Balancing with known loads",
        sentences,
        {"Phases": known_table(phases, unit, summary["memory_unit"])},
        [TERMS, KNOWN_LOADS, BOUND, *cost_model(summary["byte_cost"], summary["homing_cost"], unit)],
    )


def _answer(total: KnownTotal, phases: pd.DataFrame, summary: BalanceSummary) -> str:
    """Say whether to use the placement. That it cannot be used comes before what it gains."""
    placement = f"this placement by {total.strategy}"
    effect = f"a model predicts that it takes {known_effect(total, summary['unit'], 'phases (time steps)')}."
    if total.overflow:
        where = overflow_words(total.overflow, summary["memory_unit"])
        return f"Do not use {placement}, which does not fit in memory: {where}. {_remedy(total)} Memory aside, {effect}"
    if phases["stranded"].any():
        return f"Do not use {placement}, which leaves objects with no available processor, though {effect}"
    if phases["pinned_moved"].any():
        return f"Do not use {placement}, which moves objects that may not move, though {effect}"
    if not total.migrations and total.max_time <= AS_GOOD * total.load_bound:
        return f"Keep the recorded placement, since {no_balancer(total).lower()} could make it faster."
    if not total.migrations:
        return f"Keep the recorded placement, or try another balancer or budget, since {total.strategy} moves nothing."
    condition = "" if total.within_budget else ", but only if you can move more objects than you allowed"
    if total.gains_time:
        return f"Use {placement}{condition}: {effect}"
    if summary["needs_moves"] is None:
        return f"Use {placement} only if some objects have to move: {effect}"
    if summary["needs_moves"]:
        reason = "The recorded one breaks a memory limit, or has objects with no available processor."
        return f"Use {placement}{condition}, though it is no faster: {effect} {reason}"
    return f"Keep the recorded placement, since {total.strategy}'s is no faster: {effect}"


def _remedy(total: KnownTotal) -> str:
    if total.strategy in _KEEP_TO_LIMITS:
        return "It found no placement that fits; allow more memory or more moves."
    return "Try trim, which keeps to a limit where it can."


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    phases = rows if "within_budget" in rows else result.tables.get("summary", rows)
    if "within_budget" in phases and phases["within_budget"].eq(False).any():
        return [REPLAYED, f"Over budget: {result.summary['strategy']}"]
    return [REPLAYED]


def settings(result: Result, table: str) -> list[str]:
    return ["strategy"]
