"""What a balancer gains when it knows the loads in advance."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number

KNOWN_LOADS = "Known loads: each phase is balanced from its recorded placement, with its loads known in advance."
BOUND = "The bound is the least that any balancer could reach; it may not be attainable."


def known_totals(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    sums = dict.fromkeys(["max_load_before", "max_load", "load_bound", "migrations", "migrations_bound"], "sum")
    groups = rows.groupby(keys, sort=False)
    extras = {"memory_moved": groups["memory_moved"].sum(min_count=1), "over_capacity": groups["over_capacity"].max()}
    return groups.agg(sums | {"within_budget": "all"}).assign(**extras).reset_index()


def known_sentence(strategy: str, row: pd.Series, unit: str) -> str:
    return (
        f"With the loads known in advance, {strategy} takes the summed maximum load from "
        f"{number(row['max_load_before'])} to "
        f"{number(row['max_load'])} {unit} (bound {number(row['load_bound'])}) with "
        f"{count(row['migrations'], 'migration')} (bound {row['migrations_bound']:,})."
    )


def known_table(rows: pd.DataFrame, unit: str) -> pd.DataFrame:
    return columns(
        rows,
        strategy="Strategy",
        budget="Budget",
        phase="Phase",
        max_load_before=f"Before ({unit})",
        max_load=f"After ({unit})",
        load_bound=f"Bound ({unit})",
        migrations="Migrations",
        migrations_bound="Fewest possible",
        within_budget="In budget",
        memory_moved="Memory moved",
        over_capacity="Most PEs past capacity",
    )


def findings(result: Result) -> Section:
    strategy, unit, rows = result.summary["strategy"], result.summary["unit"], result.tables["summary"]
    total = known_totals(rows.assign(strategy=strategy), ["strategy"]).iloc[0]
    return Section(
        "Balancing with known loads",
        [known_sentence(strategy, total, unit)],
        {"Phases": known_table(rows, unit)},
        [KNOWN_LOADS, BOUND],
    )
