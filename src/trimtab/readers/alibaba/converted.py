"""The converted trace, read by time range."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.readers.alibaba.source import COLUMNS
from trimtab.readers.files import reading
from trimtab.readers.results import read_result, read_summary

HOUR_S = 3600
DEFAULT_CORES = 96
LOGS = ("machine_meta", "container_meta")


def parquet_files(folder: Path) -> int:
    return sum(1 for table in COLUMNS for pattern in (".parquet", "/*/*.parquet") for _ in folder.glob(table + pattern))


def is_converted(path: Path) -> bool:
    return path.is_dir() and (read_summary(path) or {}).get("table") == "alibaba"


def open_converted(folder: Path) -> Cluster:
    result = read_result(folder)
    summary = result.summary
    if parquet_files(folder) != summary["parquet_files"]:
        raise InputError(f"{folder}: Parquet files were added or removed since the conversion; convert again")
    if summary["time_range_s"][0] is None:
        raise InputError(f"{folder}: no usable row of batch_instance, machine_usage or container_usage")
    logs = {name: _read(folder / f"{name}.parquet").to_pandas() for name in LOGS if name in summary["tables"]}
    machines = pd.DataFrame(index=pd.Index(result.tables["machines"]["machine"]), columns=["cores", "failure_domain_1"])
    if "machine_meta" in logs:
        latest = logs["machine_meta"].sort_values("time_s", kind="stable").groupby("machine").last()
        machines = latest[machines.columns].reindex(machines.index)
    # Only machine_meta can show that a machine was not there yet; without it, a first row may just be its first task.
    machines["joined_s"] = np.where(machines["cores"].isna(), 0, result.tables["machines"]["first_seen_s"])
    notes = [f"The trace has no {name} table." for name in COLUMNS if name not in summary["tables"]]
    if unsized := int((~(machines["cores"].astype(float) > 0)).sum()):
        notes.append(f"{unsized:,} machines are not in machine_meta, and are taken to have {DEFAULT_CORES} cores.")
    machines["cores"] = machines["cores"].astype(float).where(lambda cores: cores > 0, DEFAULT_CORES)

    def rows(table: str, start_s: int, end_s: int, columns: list[str]) -> pd.DataFrame:
        return _rows_between(folder / table, start_s, end_s, columns)

    start_s, end_s = summary["time_range_s"]
    extent = (
        frozenset(summary["tables"]),
        (int(start_s), int(end_s)),
        sum(tally["used"] for tally in summary["tables"].values()),
    )
    return Cluster(machines, logs.get("container_meta"), rows, *extent, summary["machine_memory_bytes"], notes)


def _read(path: Path, **options: Any) -> pa.Table:
    try:
        with reading(path):
            return parquet.read_table(path, partitioning=None, use_threads=False, **options)
    except pa.ArrowException as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}); convert again") from None


def _rows_between(folder: Path, start_s: int, end_s: int, columns: list[str]) -> pd.DataFrame:
    first, last = ("time_s", "time_s") if "time_s" in columns else ("start_s", "end_s")
    wanted = (pc.field(first) < end_s) & (pc.field(last) >= start_s + (first != last))
    hours = range(max(0, start_s) // HOUR_S, (end_s - 1) // HOUR_S + 1)
    paths = [path for hour in hours for path in sorted(folder.glob(f"hour={hour}/*.parquet"))]
    parts = [_read(path, columns=columns, filters=wanted) for path in paths]
    return pa.concat_tables(parts).to_pandas() if parts else pd.DataFrame(columns=columns, dtype=int)
