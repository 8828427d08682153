"""What a balancer gains with known loads, in words."""

import pandas as pd

from trimtab.analysis.placements.known_totals import KnownTotal
from trimtab.analysis.placements.memory_words import byte_cost_words, multiplies, peak_sentence, traffic_sentence
from trimtab.balancers.limits import UNLIMITED
from trimtab.report.section import columns
from trimtab.report.words import count, number

TERMS = (
    "An object is a piece of work, and its load is the time that it takes in a phase, one time step of the run. "
    "A processor, or processing element (PE), is the core, rank or machine that it runs on. A migration moves one "
    "object to another processor, and a budget is the most migrations that one balancing may make."
)
KNOWN_LOADS = "Known loads: each phase is balanced from its recorded placement, with its loads known in advance."
BOUND = "The bound is a time that no balancer can go below; it may be out of reach."
SET_BYTE_COST = "Set byte-cost to your network's seconds per byte."


def known_effect(total: KnownTotal, unit: str, phases: str = "phases") -> str:
    """Say what the placement changes, in the words that follow "takes"."""
    measure = "the slowest processor's time" if total.costs_more_than_load else "the busiest processor's load"
    if total.phases > 1:
        measure += f", summed over {total.phases:,} {phases},"
    return (
        f"{measure} from {number(total.max_time_before)} to {number(total.max_time)} {unit}, "
        f"by moving {count(total.migrations, 'object')}"
    )


def no_balancer(total: KnownTotal) -> str:
    return "No balancer" if total.budget == UNLIMITED else "With the moves allowed, no balancer"


def bound_sentence(total: KnownTotal, unit: str) -> str:
    sentence = f"{no_balancer(total)} could go below {number(total.load_bound)} {unit}"
    if total.migrations_bound and not total.costs_more_than_load:  # that bound is on the migrations for a load
        sentence += f", and none could match this result with fewer than {count(total.migrations_bound, 'move')}"
    return f"{sentence}."


def known_memory(total: KnownTotal, memory_unit: str) -> list[str]:
    """Say how much memory a placement takes, if it fits."""
    if total.overflow or total.max_memory is None or total.max_memory_before is None:
        return []
    return [peak_sentence(total.max_memory_before, total.max_memory, total.has_memory_limit, memory_unit)]


def known_traffic(total: KnownTotal, break_even: float | None, unit: str) -> list[str]:
    """Say how a placement that was made with free messages multiplies the traffic, if it does."""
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
