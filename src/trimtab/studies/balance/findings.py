"""What a balancer gains when it knows the loads in advance."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number
from trimtab.studies.balance.advice import KnownTotal, advise
from trimtab.studies.balance.summary import summary_of

KNOWN_LOADS = "Known loads: each phase is balanced from its recorded placement, with its loads known in advance."
BOUND = "The bound is the least that any balancer could reach; it may not be attainable."


def findings(result: Result) -> Section:
    unit = summary_of(result)["unit"]
    return Section(
        "Balancing with known loads",
        [known_sentence(advise(result), unit)],
        {"Phases": known_table(result.tables["summary"], unit)},
        [KNOWN_LOADS, BOUND],
    )


def known_sentence(total: KnownTotal, unit: str) -> str:
    return (
        f"With the loads known in advance, {total.strategy} takes the summed maximum load "
        f"from {number(total.max_load_before)} to {number(total.max_load)} {unit} (bound {number(total.load_bound)}) "
        f"with {count(total.migrations, 'migration')} (bound {total.migrations_bound:,})."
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
