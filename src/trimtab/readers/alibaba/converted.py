"""The converted trace, read by time range."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.errors import InputError
from trimtab.model.cluster import Cluster, ClusterTable
from trimtab.readers.alibaba.source import COLUMNS
from trimtab.storage.arrow_files import arrow_file
from trimtab.storage.files import only_file, reading
from trimtab.storage.folders import SUMMARY
from trimtab.storage.results import read_result, read_summary

HOUR_S = 3600
DEFAULT_CORES = 96
LOGS = ("machine_meta", "container_meta")
"""These tables are small, and kept whole. The others are split by hour."""
_TABLE_NAMES = {
    ClusterTable.MACHINE_LOG: "machine_meta",
    ClusterTable.CONTAINER_LOG: "container_meta",
    ClusterTable.BATCH_REQUESTS: "batch_task",
    ClusterTable.BATCH_ATTEMPTS: "batch_instance",
    ClusterTable.MACHINE_SAMPLES: "machine_usage",
    ClusterTable.CONTAINER_SAMPLES: "container_usage",
}


class Tally(TypedDict):
    """The counts of a published table's rows: read, used and excluded."""

    rows: int
    used: int
    excluded: Counter[str]  # rows, by reason
    invalid_cells: Counter[str]  # by column


class ConversionSummary(TypedDict):
    table: str
    rows: int  # this and the next two are of batch_instance
    excluded: Mapping[str, int]
    core_seconds: float
    tables: Mapping[str, Tally]
    time_range_s: Sequence[float | None]
    machine_memory_bytes: float | None
    parquet_files: int


def parquet_files(folder: Path) -> list[Path]:
    patterns = [pattern for table in COLUMNS for pattern in (f"{table}.parquet", f"{table}/*/*.parquet")]
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def converted_files(folder: Path) -> list[Path]:
    return [*only_file(folder / SUMMARY), *only_file(folder / "machines.csv"), *parquet_files(folder)]


def is_converted(path: Path) -> bool:
    summary = read_summary(path) if path.is_dir() else None
    return summary is not None and summary.get("table") == "alibaba"


def open_converted(folder: Path, source: Path | None = None) -> Cluster:
    """Open a conversion. Errors in its content name the `source`, if the folder is only a temporary one."""
    result = read_result(folder)
    summary = cast(ConversionSummary, result.summary)
    if len(parquet_files(folder)) != summary["parquet_files"]:
        raise InputError(f"{folder}: Parquet files were added or removed since the conversion; convert again")
    start_s, end_s = summary["time_range_s"]
    if start_s is None or end_s is None:
        raise InputError(
            f"{source or folder}: no usable row of batch_instance, machine_usage or container_usage; "
            "add one of those tables, since only they tell what ran on which machine"
        )
    tallies = summary["tables"]
    logs = {name: _read_parquet(folder / f"{name}.parquet").to_pandas() for name in LOGS if name in tallies}
    machines = _machines(result.tables["machines"], logs.get("machine_meta"))
    notes = [f"The trace has no {name} table." for name in COLUMNS if name not in tallies]
    has_a_size = machines["cores"] > 0
    if unsized := int((~has_a_size).sum()):
        notes.append(f"{unsized:,} machines are not in machine_meta, and are taken to have {DEFAULT_CORES} cores.")
    machines["cores"] = machines["cores"].where(has_a_size, DEFAULT_CORES)
    return Cluster(
        machines=machines,
        container_log=logs.get("container_meta"),
        rows=partial(_rows_between, folder),
        tables=frozenset(table for table, name in _TABLE_NAMES.items() if name in tallies),
        table_names=_TABLE_NAMES,
        span_s=(int(start_s), int(end_s)),
        row_count=sum(tally["used"] for tally in tallies.values()),
        machine_memory_bytes=summary["machine_memory_bytes"],
        notes=notes,
    )


def _machines(seen: pd.DataFrame, log: pd.DataFrame | None) -> pd.DataFrame:
    machines = pd.DataFrame(index=pd.Index(seen["machine"]), columns=["cores", "failure_domain_1"])
    if log is not None:
        latest = log.sort_values("time_s", kind="stable").groupby("machine").last()
        machines = latest[machines.columns].reindex(machines.index)
    # Only machine_meta can show that a machine was not there yet; without it, a first row may just be its first task.
    machines["joined_s"] = np.where(machines["cores"].isna(), 0, seen["first_seen_s"])
    return machines.astype({"cores": float}).rename(columns={"failure_domain_1": "failure_domain"})


def _read_parquet(path: Path, **options: Any) -> pa.Table:
    from pyarrow import parquet  # slow to load

    try:
        with reading(path):
            return parquet.read_table(arrow_file(path), partitioning=None, use_threads=False, **options)
    except pa.ArrowException as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}); convert again") from None


def _rows_between(folder: Path, table: ClusterTable, start_s: int, end_s: int, columns: list[str]) -> pd.DataFrame:
    """Return the samples that lie in the range, or the attempts that overlap it."""
    if "time_s" in columns:
        wanted = (pc.field("time_s") < end_s) & (pc.field("time_s") >= start_s)
    else:
        wanted = (pc.field("start_s") < end_s) & (pc.field("end_s") > start_s)
    hours = range(max(0, start_s) // HOUR_S, (end_s - 1) // HOUR_S + 1)
    paths = [path for hour in hours for path in sorted(folder.glob(f"{_TABLE_NAMES[table]}/hour={hour}/*.parquet"))]
    parts = [_read_parquet(path, columns=columns, filters=wanted) for path in paths]
    return pa.concat_tables(parts).to_pandas() if parts else pd.DataFrame(columns=columns, dtype=int)
