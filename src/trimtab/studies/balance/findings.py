"""What a balancer gains when it knows the loads in advance."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number
from trimtab.studies.balance.advice import KnownTotal, advise
from trimtab.studies.balance.memory_words import (
    byte_cost_words,
    multiplies,
    overflow_words,
    peak_sentence,
    traffic_sentence,
)
from trimtab.studies.balance.stored import with_times
from trimtab.studies.balance.summary import summary_of

KNOWN_LOADS = "Known loads: each phase is balanced from its recorded placement, with its loads known in advance."
BOUND = "The bound is the least that any balancer could reach; it may not be attainable."
SET_BYTE_COST = "Set byte-cost to your network's seconds per byte."
_KEEP_TO_LIMITS = ("trim", "auto")


def findings(result: Result) -> Section:
    summary = summary_of(result)
    unit = summary["unit"]
    total = advise(result)
    sentences = known_sentences(total, unit, summary["memory_unit"])
    if not summary["byte_cost"]:
        sentences += known_traffic(total, summary["break_even_byte_cost"], unit)
    return Section(
        "Balancing with known loads",
        sentences,
        {"Phases": known_table(with_times(result.tables["summary"]), unit)},
        [KNOWN_LOADS, BOUND, *cost_model(summary["byte_cost"], summary["homing_cost"], unit)],
    )


def known_sentences(total: KnownTotal, unit: str, memory_unit: str) -> list[str]:
    """That a placement does not fit comes before what it gains."""
    gain = known_sentence(total, unit)
    if total.overflow:
        if total.strategy in _KEEP_TO_LIMITS:
            remedy = "It found no placement that fits; allow more memory or more migrations."
        else:
            remedy = "Try trim, which keeps to a limit where it can."
        where = overflow_words(total.overflow, memory_unit)
        return [f"Do not use this placement by {total.strategy}, which does not fit in memory: {where}. {remedy}", gain]
    if total.max_memory is None or total.max_memory_before is None:
        return [gain]
    return [gain, peak_sentence(total.max_memory_before, total.max_memory, total.has_memory_limit, memory_unit)]


def known_sentence(total: KnownTotal, unit: str) -> str:
    measure = "modelled time" if total.costs_more_than_load else "load"
    migrations = count(total.migrations, "migration")
    if not total.costs_more_than_load:  # the bound is on the migrations for a load
        migrations += f" (bound {total.migrations_bound:,})"
    return (
        f"With the loads known in advance, {total.strategy} takes the summed maximum {measure} "
        f"from {number(total.max_time_before)} to {number(total.max_time)} {unit} (bound {number(total.load_bound)}) "
        f"with {migrations}."
    )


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
        f"A PE's time is a model: its load, plus {byte_cost:g} {unit} for each byte that it sends to other PEs or "
        f"receives from them, whichever is more, plus {homing_cost:g} {unit} for each byte of a shared block that it "
        "holds away from the block's home. The bound counts loads only."
    ]


def known_table(rows: pd.DataFrame, unit: str) -> pd.DataFrame:
    return columns(
        rows,
        strategy="Strategy",
        budget="Budget",
        phase="Phase",
        max_time_before=f"Before ({unit})",
        max_time=f"After ({unit})",
        load_bound=f"Bound ({unit})",
        migrations="Migrations",
        migrations_bound="Fewest possible",
        within_budget="In budget",
        memory_moved="Memory moved",
        over_capacity="Most PEs past capacity",
        max_memory="Peak memory",
        memory_excess="Over the limit by",
    )
