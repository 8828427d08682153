"""What a balancer gains when it knows the loads in advance."""

import pandas as pd

from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import AUTO, TRIM
from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number
from trimtab.studies.balance.advice import AS_GOOD, KnownTotal, advise
from trimtab.studies.balance.memory_words import (
    byte_cost_words,
    multiplies,
    overflow_words,
    peak_sentence,
    traffic_sentence,
)
from trimtab.studies.balance.stored import with_times
from trimtab.studies.balance.summary import Summary, summary_of

TERMS = (
    "An object is a piece of work, and its load is the time that it takes in a phase, one time step of the run. "
    "A processor, or processing element (PE), is the core, rank or machine that it runs on. A migration moves one "
    "object to another processor, and a budget is the most migrations that one balancing may make."
)
KNOWN_LOADS = "Known loads: each phase is balanced from its recorded placement, with its loads known in advance."
BOUND = "The bound is a time that no balancer can go below; it may be out of reach."
SET_BYTE_COST = "Set byte-cost to your network's seconds per byte."
_KEEP_TO_LIMITS = (TRIM, AUTO)


def findings(result: Result) -> Section:
    summary = summary_of(result)
    unit = summary["unit"]
    total = advise(result)
    phases = with_times(result.tables["summary"])
    sentences = [
        f"{_answer(total, phases, summary)} "
        "This takes the loads as known in advance; `trimtab replay` tests a balancer that knows only the past.",
        bound_sentence(total, unit),
        *known_memory(total, summary["memory_unit"]),
    ]
    if not summary["byte_cost"]:
        sentences += known_traffic(total, summary["break_even_byte_cost"], unit)
    return Section(
        "Balancing with known loads",
        sentences,
        {"Phases": known_table(phases, unit, summary["memory_unit"])},
        [TERMS, KNOWN_LOADS, BOUND, *cost_model(summary["byte_cost"], summary["homing_cost"], unit)],
    )


def _answer(total: KnownTotal, phases: pd.DataFrame, summary: Summary) -> str:
    """That a placement cannot be used comes before what it gains."""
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
        return f"Keep the recorded placement, since {_no_balancer(total).lower()} could make it faster."
    if not total.migrations:
        return f"Keep the recorded placement, or try another balancer or budget, since {total.strategy} moves nothing."
    condition = "" if total.within_budget else ", but only if you can move more objects than you allowed"
    if total.gains_time:
        return f"Use {placement}{condition}: {effect}"
    if summary["needs_moves"] is None:  # release 1 did not store it
        return f"Use {placement} only if some objects have to move: {effect}"
    if summary["needs_moves"]:
        reason = "The recorded one breaks a memory limit, or has objects with no available processor."
        return f"Use {placement}{condition}, though it is no faster: {effect} {reason}"
    return f"Keep the recorded placement, since {total.strategy}'s is no faster: {effect}"


def _remedy(total: KnownTotal) -> str:
    if total.strategy in _KEEP_TO_LIMITS:
        return "It found no placement that fits; allow more memory or more moves."
    return "Try trim, which keeps to a limit where it can."


def known_effect(total: KnownTotal, unit: str, phases: str = "phases") -> str:
    """What follows "takes"."""
    measure = "the slowest processor's time" if total.costs_more_than_load else "the busiest processor's load"
    if total.phases > 1:
        measure += f", summed over {total.phases:,} {phases},"
    return (
        f"{measure} from {number(total.max_time_before)} to {number(total.max_time)} {unit}, "
        f"by moving {count(total.migrations, 'object')}"
    )


def _no_balancer(total: KnownTotal) -> str:
    return "No balancer" if total.budget == UNLIMITED else "With the moves allowed, no balancer"


def bound_sentence(total: KnownTotal, unit: str) -> str:
    sentence = f"{_no_balancer(total)} could go below {number(total.load_bound)} {unit}"
    if total.migrations_bound and not total.costs_more_than_load:  # that bound is on the migrations for a load
        sentence += f", and none could match this result with fewer than {count(total.migrations_bound, 'move')}"
    return f"{sentence}."


def known_memory(total: KnownTotal, memory_unit: str) -> list[str]:
    """For a placement that fits."""
    if total.overflow or total.max_memory is None or total.max_memory_before is None:
        return []
    return [peak_sentence(total.max_memory_before, total.max_memory, total.has_memory_limit, memory_unit)]


def known_traffic(total: KnownTotal, break_even: float | None, unit: str) -> list[str]:
    """For a placement that was made with free messages."""
    if not multiplies(total.crossing_bytes_before, total.crossing_bytes):
        return []
    sentence = traffic_sentence(total.crossing_bytes_before or 0, total.crossing_bytes or 0)
    if break_even is not None:
        sentence += f" Once a byte costs over {byte_cost_words(break_even, unit)}, the recorded placement is faster."
    return [f"{sentence} {SET_BYTE_COST}"]


def cost_model(byte_cost: float, homing_cost: float, unit: str) -> list[str]:
    if not byte_cost and not homing_cost:
        return []
    return [
        f"A processor's time is a model: its load, plus {byte_cost:g} {unit} for each byte that it sends to other "
        f"processors or receives from them, whichever is more, plus {homing_cost:g} {unit} for each byte of a block of "
        "shared data that it holds away from the block's home processor. The bound counts loads only."
    ]


def known_table(rows: pd.DataFrame, unit: str, memory_unit: str) -> pd.DataFrame:
    return columns(
        rows,
        strategy="Strategy",
        budget="Budget",
        phase="Phase",
        max_time_before=f"Before ({unit})",
        max_time=f"After ({unit})",
        load_bound=f"Bound ({unit})",
        migrations="Migrations",
        migrations_bound="Bound on migrations",
        within_budget="In budget",
        memory_moved="Memory moved",
        over_capacity="Most PEs that moves push past capacity",
        max_memory=f"Peak memory ({memory_unit})",
        memory_excess="Over the limit by",
    )
