"""The Counts table, read from a file or made from perf's readings."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.formats.cells import Column
from trimtab.formats.files import numbered_lines
from trimtab.formats.perf_stat import Reading, parse_perf_stat
from trimtab.formats.table import closest_header, missing_columns, read_table

EVENTS = ["cycles", "ref_cycles", "instructions"]
BASES = ("counted", "estimated", "projected")
_MEASURES = (
    *("ref_cycles", "elapsed_s", "cpu_s", "requested_ghz", "nominal_ghz", "running_pct"),
    *("latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "throughput_per_s"),
)
COUNTS = (
    Column("workload", "text"),
    Column("instructions", "number", may_be_empty=True),
    Column("cycles", "number", may_be_empty=True),
    *(Column(name, "number", False, True) for name in _MEASURES),
    Column("basis", "text", False),
    Column("valid", "flag", False),
)
MAX_GHZ = 20


def is_counts_table(path: Path) -> bool:
    return "workload" not in missing_columns(closest_header(path, COUNTS), COUNTS)


def read_counts(path: Path) -> pd.DataFrame:
    table = read_table(path, COUNTS, keep_others=True)
    rows = table.rows
    for name in rows.columns.intersection([*_MEASURES, *EVENTS]):
        table.refuse(rows[name] < 0, f"{name} is negative")
        if name.endswith("_ghz"):
            table.refuse((rows[name] == 0) | (rows[name] > MAX_GHZ), f"{name} is 0 or above {MAX_GHZ}; give it in GHz")
    texts = rows.select_dtypes("category").columns
    rows[texts] = rows[texts].astype("str").fillna("")
    if "basis" in rows:
        rows["basis"] = rows["basis"].str.lower()
        table.refuse(~rows["basis"].isin(BASES), f"basis must be one of {', '.join(BASES)}")
    return rows


def read_counters(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """The table of `trimtab counters`, plus cpu_s, and notes."""
    readings = parse_perf_stat(numbered_lines(path), str(path))
    quantities = {reading.quantity for reading in readings}
    if not quantities & {*EVENTS, "r008"}:
        raise InputError(f"{path}: no cycles, ref-cycles or instructions event here; is it the output of perf stat?")
    if "r008" in quantities and "instructions" not in quantities:
        note = f"{path.name}: raw event r008 was read as instructions, which holds on Arm only."
        return counter_rows(readings, {"r008": "instructions"}), [note]
    return counter_rows(readings), []


def counter_rows(readings: Sequence[Reading], stand_ins: dict[str, str] | None = None) -> pd.DataFrame:
    """A row for each interval and scope. Core types and privilege levels are never added or divided across."""
    named = [((stand_ins or {}).get(reading.quantity, reading.quantity), reading) for reading in readings]
    several_levels = len({reading.modifiers for quantity, reading in named if quantity in EVENTS}) > 1
    clocks = {_place(reading): reading.value for quantity, reading in named if quantity == "task_clock"}
    rows: dict[Any, dict[str, Any]] = {}
    seen: Counter[Any] = Counter()
    for quantity, reading in named:
        if quantity not in EVENTS:
            continue
        cgroup = reading.cgroup and f"cgroup={reading.cgroup}"
        level = f":{reading.modifiers}" if several_levels and reading.modifiers else ""
        scope = " ".join(filter(None, [reading.scope, reading.pmu, cgroup, level]))
        key = reading.block, reading.time_s, scope
        # An event that comes again belongs to another group or run, and starts another row.
        seen[key, quantity] += 1
        row = rows.setdefault((key, seen[key, quantity]), {"time_s": reading.time_s, "scope": scope})
        row[quantity], row["cpu_ns"] = reading.value, clocks.get(_place(reading))
        # An event that was not counted shows 100% if it never had to run, and less if it got no turn.
        if reading.running_pct is not None and (reading.value is not None or reading.running_pct < 100):
            row["running_pct"] = min(row.get("running_pct", 100.0), reading.running_pct)
    types = {"time_s": "float64", "scope": "str"} | dict.fromkeys(EVENTS, "Int64")
    types |= {"running_pct": "float64", "cpu_ns": "float64"}
    table = pd.DataFrame(
        {name: pd.array([row.get(name) for row in rows.values()], kind) for name, kind in types.items()}
    )
    counts = table[EVENTS].astype(float).replace(0, np.nan)
    table["cpi"], table["ref_cpi"] = (counts[name] / counts["instructions"] for name in EVENTS[:2])
    return table.assign(cpu_s=table.pop("cpu_ns") / 1e9)


def _place(reading: Reading) -> tuple[Any, ...]:
    return reading.block, reading.time_s, reading.scope, reading.cgroup


def run_totals(intervals: pd.DataFrame) -> dict[str, float]:
    """One scope's intervals as one run. An interval that lacks one of the run's events counts for none."""
    counts = intervals[EVENTS].astype(float)
    whole = counts.dropna(axis=1, how="all").notna().all(axis=1)
    totals = counts.assign(cpu_s=intervals["cpu_s"])[whole].sum(min_count=1).to_dict()
    return totals | {"running_pct": intervals["running_pct"].min()}


def interval_samples(intervals: pd.DataFrame) -> pd.DataFrame:
    """time_s, both CPIs and the CPU use of each interval in which something was counted."""
    length = intervals["time_s"].diff().fillna(intervals["time_s"])
    samples = intervals[["time_s", "cpi", "ref_cpi"]].assign(cpu_use=intervals["cpu_s"] / length)
    return samples.dropna(subset=["time_s"]).dropna(subset=["cpi", "ref_cpi"], how="all")


def perf_file_runs(path: Path, labels: dict[str, Any]) -> tuple[list[tuple[dict[str, Any], pd.DataFrame]], list[str]]:
    """Each run in a perf stat file, as a Counts row and its interval samples. Each scope is its own workload."""
    rows, notes = read_counters(path)
    runs = []
    for scope, scoped in rows.groupby("scope", sort=False):
        name = labels.get("workload") or path.stem
        named = labels | {"workload": f"{name} [{scope}]" if scope else name}
        timed = scoped[scoped["time_s"].notna()]
        # Counts with no time beside intervals are perf's summary of them.
        restarts = (timed["time_s"].diff() <= 0).cumsum()
        for _, run in timed.groupby(restarts) if len(timed) else scoped.groupby(scoped.index):
            runs.append((named | run_totals(run) | {"elapsed_s": run["time_s"].max()}, interval_samples(run)))
    return runs, notes
