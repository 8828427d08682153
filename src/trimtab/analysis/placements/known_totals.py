"""The numbers that the findings tell, from the rows of phases that were balanced with known loads."""

from dataclasses import dataclass
from typing import NotRequired, cast

import pandas as pd
from typing_extensions import TypedDict

from trimtab.analysis.placements.memory_words import Overflow
from trimtab.model.result import Result


class BalanceSummary(TypedDict):
    strategy: str
    budget: str
    unit: str
    memory_unit: str
    byte_cost: float
    homing_cost: float
    detail_phase: NotRequired[int]  # the phase of pe_loads.csv
    break_even_byte_cost: float | None  # above it, placements made with free messages are slower than the recorded
    needs_moves: bool | None  # the recorded placement breaks a memory limit, or has objects on no available PE


def summary_of(result: Result) -> BalanceSummary:
    return cast(BalanceSummary, result.summary)


AS_GOOD = 1.001
"""A total within 0.1% of the least is as good as it, and then fewer migrations decide."""
_SUMMED = ["max_load_before", "max_load", "load_bound", "migrations", "migrations_bound", "max_time_before", "max_time"]


@dataclass(frozen=True)
class KnownTotal:
    """What one strategy does with known loads, summed over the phases. Memory is the most in any phase."""

    strategy: str
    max_load_before: float
    max_load: float
    load_bound: float
    migrations: int
    migrations_bound: int
    max_time_before: float
    max_time: float
    phases: int
    budget: str
    within_budget: bool
    max_memory_before: float | None = None
    max_memory: float | None = None
    has_memory_limit: bool = False
    overflow: Overflow | None = None
    crossing_bytes_before: float | None = None
    crossing_bytes: float | None = None

    @property
    def costs_more_than_load(self) -> bool:
        return self.max_time != self.max_load or self.max_time_before != self.max_load_before

    @property
    def gains_time(self) -> bool:
        return self.max_time * AS_GOOD < self.max_time_before


def advise(result: Result) -> KnownTotal:
    summary = summary_of(result)
    return best_known(result.tables["summary"].assign(strategy=summary["strategy"], budget=summary["budget"]))


def known_totals(phases: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each strategy and budget."""
    groups = phases.groupby(["strategy", "budget"], sort=False)
    totals = groups[_SUMMED].sum()
    totals["within_budget"] = groups["within_budget"].all()
    amounts = groups[["memory_moved", "crossing_bytes_before", "crossing_bytes"]].sum(min_count=1)
    peaks = groups[["over_capacity", "max_memory_before", "max_memory", "memory_excess"]].max()
    return totals.join([amounts, peaks]).reset_index()


def best_known(phases: pd.DataFrame) -> KnownTotal:
    """Return the total with the least excess of memory, then time, then migrations.

    A broken budget counts only if nothing kept its own.
    """
    totals = known_totals(phases)
    if totals["within_budget"].any():
        totals = totals[totals["within_budget"]]
    best = totals.sort_values(["memory_excess", "max_time", "migrations"]).iloc[0]
    own_phases = phases[(phases["strategy"] == best["strategy"]) & (phases["budget"] == best["budget"])]
    return KnownTotal(
        **best[["strategy", "budget", "within_budget", *_SUMMED]].to_dict(),
        phases=len(own_phases),
        max_memory_before=if_known(best["max_memory_before"]),
        max_memory=if_known(best["max_memory"]),
        has_memory_limit=bool(pd.notna(best["memory_excess"])),
        overflow=Overflow.worst(own_phases),
        crossing_bytes_before=if_known(best["crossing_bytes_before"]),
        crossing_bytes=if_known(best["crossing_bytes"]),
    )


def if_known(value: float | None) -> float | None:
    """Return None for a table's NaN, as for JSON's null."""
    return None if value is None or pd.isna(value) else float(value)
