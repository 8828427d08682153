"""The numbers that the findings tell, from the rows of phases that were balanced with known loads."""

from dataclasses import dataclass

import pandas as pd

from trimtab.model.result import Result
from trimtab.studies.balance.summary import summary_of


@dataclass(frozen=True)
class KnownTotal:
    """What one strategy does with known loads, summed over the phases."""

    strategy: str
    max_load_before: float
    max_load: float
    load_bound: float
    migrations: int
    migrations_bound: int


def advise(result: Result) -> KnownTotal:
    summary = summary_of(result)
    return best_known(result.tables["summary"].assign(strategy=summary["strategy"], budget=summary["budget"]))


def known_totals(phases: pd.DataFrame) -> pd.DataFrame:
    """A row for each strategy and budget."""
    groups = phases.groupby(["strategy", "budget"], sort=False)
    totals = groups[["max_load_before", "max_load", "load_bound", "migrations", "migrations_bound"]].sum()
    totals["within_budget"] = groups["within_budget"].all()
    totals["memory_moved"] = groups["memory_moved"].sum(min_count=1)
    totals["over_capacity"] = groups["over_capacity"].max()
    return totals.reset_index()


def best_known(phases: pd.DataFrame) -> KnownTotal:
    """The least load, then the fewest migrations. A broken budget counts only if nothing kept its own."""
    totals = known_totals(phases)
    if totals["within_budget"].any():
        totals = totals[totals["within_budget"]]
    best = totals.sort_values(["max_load", "migrations"]).iloc[0]
    return KnownTotal(
        strategy=best["strategy"],
        max_load_before=float(best["max_load_before"]),
        max_load=float(best["max_load"]),
        load_bound=float(best["load_bound"]),
        migrations=int(best["migrations"]),
        migrations_bound=int(best["migrations_bound"]),
    )
