"""From raw clock records to the tables of `trimtab clocks`."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from trimtab.model.clocks import ClockRecord
from trimtab.model.host import Host
from trimtab.model.result import Result

STEADY_RATE = 1e-3
"""A tick rate holds if it varies less than this across frequencies."""
ORIGINS_S = {"1 second": 1, "1 hour": 3600, "1 day": 86_400, "1 year": 31_557_600, "Unix epoch": 1.8e9}
_COUNTERS = ("tsc", "cntvct")


def clock_tables(records: Mapping[str, ClockRecord]) -> Result:
    """`records` are by node type. Each keeps rows of its own."""
    rows: dict[str, list[dict[str, Any]]] = {"clocks": [], "rates": [], "ranks": []}
    chosen = []
    notes = []
    for node, record in records.items():
        where = {"host": record.host.name, "machine": node}
        clocks = [_clock_row(name, record) | where for name in record.clocks]
        rows["clocks"] += clocks
        rows["rates"] += [row | where for row in _rate_rows(record)]
        rows["ranks"] += [asdict(rank) | {"machine": node} for rank in record.ranks]
        chosen.append(_recommended(clocks, record.host) | where)
        notes += record.notes
        if record.host.clocksource in ("tsc", "arch_sys_counter", "kvm-clock"):
            notes.append(
                "The kernel's clocks here derive from the CPU's own counter, so rates and drift show that they agree "
                "with one another, and would not show the counter itself changing pace."
            )
    tables = {name: pd.DataFrame(table) for name, table in rows.items() if table}
    tables["doubles"] = pd.DataFrame(
        {"origin": name, "origin_s": float(seconds), "resolution_ns": math.ulp(seconds) * 1e9}
        for name, seconds in ORIGINS_S.items()
    )
    hosts = [asdict(record.host) for record in records.values()]
    return Result("clocks", tables, {"recommended": chosen, "hosts": hosts}, notes)


def _rate_rows(record: ClockRecord) -> list[dict[str, Any]]:
    return [
        {"clock": name, "level": str(level.level), "ticks_per_s": rate.rate, "basis": rate.basis}
        for level in record.rates
        for name, rate in level.clocks.items()
    ]


def _clock_row(name: str, record: ClockRecord) -> dict[str, Any]:
    raw = record.clocks[name]
    ticks_per_s = raw.rate if name in _COUNTERS else 1e9
    resolution_ns = (raw.step_ticks or np.nan) * 1e9 / ticks_per_s
    latest_rate = raw.later.rate if raw.later else raw.rate
    rate_error = raw.rate_error + (raw.later.rate_error if raw.later else 0)
    by_level = [level.clocks[name].rate for level in record.rates if name in level.clocks]
    return {
        "clock": name,
        "resolution_ns": resolution_ns,
        "cost_ns": raw.cost_ns,
        "backward_steps": int(raw.backward + raw.backward_across),
        "ticks_per_s": round(ticks_per_s),
        "domain": _domain(name, record),
        "stated_resolution_ns": raw.stated_resolution_ns or 1e9 / ticks_per_s,
        "readings": int(raw.readings),
        "backward_across_cpus": int(raw.backward_across),
        "migrations": int(raw.migrations),
        "drift_ppm": 1e6 * (latest_rate / ticks_per_s - 1),
        "drift_error_ppm": 1e6 * rate_error,
        "rate_spread": max(by_level) / min(by_level) - 1 if len(by_level) > 1 else np.nan,
        "shortest_interval_ns": 100 * np.maximum(resolution_ns, raw.cost_ns),
    }


def _domain(clock: str, record: ClockRecord) -> str:
    """Readings of different clocks never compare, and these two promise nothing beyond their own process."""
    shared = record.clock_domain.replace("monotonic", clock.removesuffix("_coarse"))
    return f"{shared}-{record.clock_ticks}" if clock in ("thread_cpu", "mpi_wtime") else shared


def _recommended(clocks: list[dict[str, Any]], host: Host) -> dict[str, Any]:
    """CLOCK_MONOTONIC, unless it misbehaves or another sound clock times intervals half as long."""
    trusts_tsc = {"constant_tsc", "nonstop_tsc"} <= set(host.flags) and host.clocksource == "tsc"
    eligible = {"monotonic", "monotonic_raw", "cntvct"}
    if trusts_tsc:
        eligible.add("tsc")
    sound = [
        row
        for row in clocks
        if row["clock"] in eligible and not row["backward_steps"] and not row["rate_spread"] > STEADY_RATE
    ]
    if not sound:
        return {"clock": None}
    best = min(sound, key=lambda row: row["shortest_interval_ns"] * (1 if row["clock"] == "monotonic" else 2))
    return {name: best[name] for name in ("clock", "shortest_interval_ns", "cost_ns", "resolution_ns")}
