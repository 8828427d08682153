"""From raw clock records to the tables of `trimtab clocks`."""

import math
from dataclasses import asdict

import pandas as pd

from trimtab.measure.settings.options import Clocks
from trimtab.model.clocks import ClockRecord, ClockRecords
from trimtab.model.result import Result
from trimtab.studies.clocks.rows import NS_PER_S, ClockRow, clock_row, recommended
from trimtab.studies.clocks.stored import ClocksSummary

ORIGINS_S = {"1 second": 1, "1 hour": 3600, "1 day": 86_400, "1 year": 31_557_600, "Unix epoch": 1.8e9}
_SOURCES_ON_THE_CPU_COUNTER = ("tsc", "arch_sys_counter", "kvm-clock")
_ONE_COUNTER = (
    "The kernel's clocks here all read the CPU's own counter. So this check shows that they agree with one another, "
    "and would not show that counter itself changing pace."
)


def run(options: Clocks, records: ClockRecords) -> Result:
    """Make the tables, in which each node type keeps rows of its own. With no record there are none."""
    clocks: list[ClockRow] = []
    rates = []
    ranks = []
    notes = []
    summary = ClocksSummary(recommended=[], hosts=[])
    for machine, record in records.by_node.items():
        rows = [clock_row(clock, record, machine) for clock in record.clocks]
        clocks += rows
        rates += _rate_rows(record, machine)
        ranks += [asdict(rank) | {"machine": machine} for rank in record.ranks]
        summary["recommended"].append(recommended(rows, record.host, machine))
        summary["hosts"].append(asdict(record.host))
        notes += record.notes
        if record.host.clocksource in _SOURCES_ON_THE_CPU_COUNTER:
            notes.append(_ONE_COUNTER)
    tables = {
        "clocks": pd.DataFrame(clocks),
        "rates": pd.DataFrame(rates),
        "ranks": pd.DataFrame(ranks),
        "doubles": _doubles(),
    }
    with_rows = {name: table for name, table in tables.items() if records.by_node and len(table)}
    return Result("clocks", with_rows, dict(summary), [*dict.fromkeys(notes), *records.notes])


def _rate_rows(record: ClockRecord, machine: str) -> list[dict[str, str | float]]:
    return [
        {
            "clock": clock,
            "level": str(level.level),
            "ticks_per_s": rate.rate,
            "basis": rate.basis,
            "host": record.host.name,
            "machine": machine,
        }
        for level in record.rates
        for clock, rate in level.clocks.items()
    ]


def _doubles() -> pd.DataFrame:
    """Return the smallest step of a double that holds the seconds since each origin."""
    return pd.DataFrame(
        {"origin": name, "origin_s": float(seconds), "resolution_ns": math.ulp(seconds) * NS_PER_S}
        for name, seconds in ORIGINS_S.items()
    )
