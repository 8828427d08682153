"""The Counts table, read from a file or made from perf's readings."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.runs import Runs
from trimtab.readers.cells import Column
from trimtab.readers.files import numbered_lines
from trimtab.readers.perf_intervals import EVENTS, Interval, gather_intervals, last_time_s, run_totals
from trimtab.readers.perf_stat import parse_perf_stat
from trimtab.readers.table import Frame, TableSource, closest_header, missing_columns, read_table

BASES = ("counted", "estimated", "projected", "timed")
_MEASURES = (
    "ref_cycles",
    "elapsed_s",
    "cpu_s",
    "requested_ghz",
    "nominal_ghz",
    "running_pct",
    "latency_p50_ms",
    "latency_p95_ms",
    "latency_p99_ms",
    "throughput_per_s",
    "energy_j",
)
_FREQUENCIES = ("requested_ghz", "nominal_ghz")
COUNTS = (
    Column("workload", "text"),
    Column("instructions", "number", may_be_empty=True),
    Column("cycles", "number", may_be_empty=True),
    *(Column(name, "number", required=False, may_be_empty=True) for name in _MEASURES),
    Column("basis", "text", required=False),
    Column("valid", "flag", required=False),
)
MAX_GHZ = 20


def is_counts_table(path: Path) -> bool:
    """Also one that lacks a required column, so that the error names it. perf prints one event on a line."""
    missing = missing_columns(closest_header(path, COUNTS), COUNTS)
    return "workload" not in missing or missing == ["workload"]


def read_counts(path: TableSource) -> pd.DataFrame:
    table = read_table(path, COUNTS, keep_others=True)
    rows = table.rows
    for name in rows.columns.intersection([*_MEASURES, *EVENTS]):
        table.refuse(rows[name] < 0, f"{name} is negative")
        if name in _FREQUENCIES:
            table.refuse((rows[name] == 0) | (rows[name] > MAX_GHZ), f"{name} is 0 or above {MAX_GHZ}; give it in GHz")
    texts = rows.select_dtypes("category").columns
    rows[texts] = rows[texts].astype("str").fillna("")
    if "basis" in rows:
        rows["basis"] = rows["basis"].str.lower()
        table.refuse(~rows["basis"].isin(BASES), f"basis must be one of {', '.join(BASES)}")
    return rows


def read_intervals(path: Path) -> tuple[list[Interval], list[str]]:
    """The intervals in a perf stat file, and notes."""
    readings = parse_perf_stat(numbered_lines(path), str(path))
    quantities = {reading.quantity for reading in readings}
    if not quantities & {*EVENTS, "r008"}:
        raise InputError(f"{path}: no cycles, ref-cycles or instructions event here; is it the output of perf stat?")
    if "r008" in quantities and "instructions" not in quantities:
        note = f"{path.name}: raw event r008 was read as instructions, which holds on Arm only."
        return gather_intervals(readings, {"r008": "instructions"}), [note]
    return gather_intervals(readings), []


def read_counters(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """The table of `trimtab counters`, plus cpu_s, and notes."""
    intervals, notes = read_intervals(path)
    return interval_table(intervals, "Int64"), notes


def interval_table(intervals: Sequence[Interval], count_type: str) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "time_s": pd.array([interval.time_s for interval in intervals], "float64"),
            "scope": pd.array([interval.scope for interval in intervals], "str"),
            **{name: pd.array([interval.counts.get(name) for interval in intervals], count_type) for name in EVENTS},
            "running_pct": pd.array([interval.running_pct for interval in intervals], "float64"),
        }
    )
    counts = table[EVENTS].astype(float).replace(0, np.nan)
    return table.assign(
        cpi=counts["cycles"] / counts["instructions"],
        ref_cpi=counts["ref_cycles"] / counts["instructions"],
        cpu_s=pd.array([interval.cpu_s for interval in intervals], "float64"),
    )


def interval_samples(intervals: Sequence[Interval]) -> pd.DataFrame:
    """time_s, both CPIs and the CPU use of each interval in which something was counted."""
    table = interval_table(intervals, "float64")
    length = table["time_s"].diff().fillna(table["time_s"])
    samples = table[["time_s", "cpi", "ref_cpi"]].assign(cpu_use=table["cpu_s"] / length)
    return samples.dropna(subset=["time_s"]).dropna(subset=["cpi", "ref_cpi"], how="all")


def perf_file_runs(path: Path, labels: dict[str, Any]) -> tuple[list[tuple[dict[str, Any], pd.DataFrame]], list[str]]:
    """Each run in a perf stat file, as a Counts row and its interval samples. Each scope is its own workload."""
    intervals, notes = read_intervals(path)
    by_scope: dict[str, list[Interval]] = {}
    for interval in intervals:
        by_scope.setdefault(interval.scope, []).append(interval)
    name = labels.get("workload") or path.stem
    runs = []
    for scope, scoped in by_scope.items():
        for run in _split_into_runs(scoped):
            totals = run_totals(run)
            row = labels | {"workload": f"{name} [{scope}]" if scope else name}
            row |= {column: getattr(totals, column) for column in (*EVENTS, "cpu_s", "running_pct")}
            row["elapsed_s"] = last_time_s(run)
            runs.append((row, interval_samples(run)))
    return runs, notes


def _split_into_runs(intervals: Sequence[Interval]) -> list[list[Interval]]:
    """A run begins wherever the time starts again. Counts with no time beside intervals are perf's summary of them."""
    runs: list[list[Interval]] = []
    previous_s = math.inf
    for interval in intervals:
        if interval.time_s is None:
            continue
        if interval.time_s <= previous_s:
            runs.append([])
        runs[-1].append(interval)
        previous_s = interval.time_s
    return runs or [[interval] for interval in intervals]


def joined_samples(by_record: Mapping[str, pd.DataFrame]) -> pd.DataFrame | None:
    frames = [samples.assign(record=record) for record, samples in by_record.items() if len(samples)]
    return pd.concat(frames, ignore_index=True) if frames else None


def read_runs(files: Sequence[tuple[TableSource, Mapping[str, Any]]]) -> Runs:
    """Counts tables and perf stat's files together, each with the columns to add to its runs."""
    tables = []
    rows: list[dict[str, Any]] = []
    samples = {}
    notes = []
    for source, labels in files:
        if isinstance(source, Frame) or is_counts_table(source):
            tables.append(read_counts(source).assign(**labels))
            continue
        runs, remarks = perf_file_runs(source, dict(labels))
        notes += remarks
        for row, intervals in runs:
            record = f"{source.name}#{len(rows) + 1}"
            rows.append(row | {"record": record})
            samples[record] = intervals
    counts = pd.concat([*tables, pd.DataFrame(rows)] if rows else tables, ignore_index=True)
    if "valid" in counts:
        counts["valid"] = counts["valid"].fillna(True).astype(bool)
    texts = [name for name in counts if not pd.api.types.is_numeric_dtype(counts[name])]
    counts[texts] = counts[texts].astype("str").fillna({"basis": "counted"}).fillna("")
    return Runs(counts, joined_samples(samples), notes=notes)
