"""The converted trace: Parquet split by hour, written in one streaming pass and read by time range."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from trimtab.errors import InputError
from trimtab.formats.alibaba.source import COLUMNS, batches, table_files
from trimtab.formats.alibaba.units import Converter
from trimtab.formats.files import reading
from trimtab.formats.results import FORMAT_VERSION, read_result, read_summary, write_into
from trimtab.progress import progress
from trimtab.tables import Cluster, Result

HOUR_S = 3600
DEFAULT_CORES = 96
BUFFERED_ROWS = 600_000
MAX_OPEN_FILES = 250
GROUPS_IN_A_FILE = 32
"""A Parquet writer keeps the description of each row group in memory until it closes."""
_LOGS = ("machine_meta", "container_meta")


class _HourlyWriter:
    def __init__(self, folder: Path) -> None:
        self.folder, self.numbers = folder, count()
        self.buffer: list[pa.Table] = []
        self.open: dict[int, parquet.ParquetWriter] = {}
        self.flushes = 0

    def add(self, rows: pa.Table) -> None:
        self.buffer.append(rows)
        if sum(map(len, self.buffer)) >= BUFFERED_ROWS:
            self.flush()

    def flush(self) -> None:
        if not self.buffer:
            return
        rows, self.buffer = pa.concat_tables(self.buffer).combine_chunks(), []
        hours = rows["time_s" if "time_s" in rows.column_names else "start_s"].to_numpy() // HOUR_S
        order = np.argsort(hours.astype(np.int16), kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(hours[order])) + 1) if len(rows) else ():
            self._writer(int(hours[chosen[0]]), rows.schema).write_table(rows.take(chosen))
        self.flushes += 1
        if self.flushes % GROUPS_IN_A_FILE == 0:
            self.close()

    def _writer(self, hour: int, schema: pa.Schema) -> parquet.ParquetWriter:
        if hour not in self.open:
            if len(self.open) >= MAX_OPEN_FILES:
                self.close()
            path = self.folder / f"hour={hour}" / f"part-{next(self.numbers):06d}.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            repetitive = [name for name in schema.names if name != "instance"]
            self.open[hour] = parquet.ParquetWriter(path, _versioned(schema), use_dictionary=repetitive)
        return self.open[hour]

    def close(self) -> None:
        while self.open:
            self.open.popitem()[1].close()


def _versioned(schema: pa.Schema) -> pa.Schema:
    return schema.with_metadata({"trimtab_format_version": str(FORMAT_VERSION)})


def _write_by_hour(writer: _HourlyWriter, rows: pa.Table) -> None:
    """An attempt that runs past the hour is cut there, so each hour is complete and no time counts twice."""
    while "finished_s" in rows.column_names and len(rows):
        start, end = rows["start_s"].to_numpy(), rows["finished_s"].to_numpy()
        cut = np.minimum(end, (start // HOUR_S + 1) * HOUR_S)
        writer.add(rows.set_column(rows.schema.get_field_index("end_s"), "end_s", [cut]))
        rows = rows.set_column(rows.schema.get_field_index("start_s"), "start_s", [cut]).filter(cut < end)
    writer.add(rows)


def convert_alibaba(source: Path, folder: Path, machine_memory_bytes: float | None = None) -> None:
    files, converter = table_files(source), Converter()
    machines: set[str] = set()
    first, last = np.inf, -np.inf
    with progress("Converting", sum(path.stat().st_size for path in files.values())) as advance:
        for table, path in files.items():
            writer, log = _HourlyWriter(folder / table), []
            for published in batches(table, path, advance):
                try:
                    rows = _with_bytes(converter.convert(table, published), machine_memory_bytes)
                except InputError as error:
                    raise InputError(f"{path}, {error}") from None
                if "machine" in rows.column_names:
                    machines.update(pc.unique(rows["machine"]).to_pylist())
                    times = [
                        rows[name].to_numpy() for name in ("time_s", "start_s", "end_s") if name in rows.column_names
                    ]
                    if len(rows) and table not in _LOGS:
                        first, last = min(first, times[0].min()), max(last, times[-1].max() + (len(times) == 1))
                log.append(rows) if table in _LOGS else _write_by_hour(writer, rows)
            if not converter.tallies[table].rows:
                raise InputError(f"{path}: the table has no rows")
            if log:
                parquet.write_table(pa.concat_tables(log).cast(_versioned(log[0].schema)), folder / f"{table}.parquet")
            else:
                writer.flush()
                writer.close()
    instances = converter.tallies.get("batch_instance")
    summary = {
        "table": "alibaba",
        "rows": instances.rows if instances else 0,
        "excluded": dict(instances.excluded) if instances else {},
        "core_seconds": round(converter.core_seconds, 6),
        "tables": {table: vars(tally) for table, tally in converter.tallies.items()},
        "time_range_s": [first, last],
        "machine_memory_bytes": machine_memory_bytes,
        "parquet_files": sum(1 for _ in folder.rglob("*.parquet")),
    }
    write_into(
        Result("convert", {"machines": pd.DataFrame({"machine": sorted(machines)}, dtype="str")}, summary), folder
    )


def _with_bytes(rows: pa.Table, machine_memory_bytes: float | None) -> pa.Table:
    for name in rows.column_names if machine_memory_bytes else ():
        if name.endswith("memory_pct"):
            rows = rows.append_column(
                name.replace("_pct", "_bytes"), pc.multiply(rows[name], (machine_memory_bytes or 0) / 100)
            )
    return rows


def is_converted(path: Path) -> bool:
    return path.is_dir() and (read_summary(path) or {}).get("table") == "alibaba"


def open_converted(folder: Path) -> Cluster:
    result = read_result(folder)
    summary = result.summary
    if sum(1 for _ in folder.rglob("*.parquet")) != summary["parquet_files"]:
        raise InputError(f"{folder}: Parquet files were added or removed since the conversion; convert again")
    if summary["time_range_s"][0] is None:
        raise InputError(f"{folder}: no usable row of batch_instance, machine_usage or container_usage")
    logs = {name: _read(folder / f"{name}.parquet").to_pandas() for name in _LOGS if name in summary["tables"]}
    machines = pd.DataFrame(index=pd.Index(result.tables["machines"]["machine"]), columns=["cores", "failure_domain_1"])
    if "machine_meta" in logs:
        latest = logs["machine_meta"].sort_values("time_s", kind="stable").groupby("machine").last()
        machines = latest[machines.columns].reindex(machines.index)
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
