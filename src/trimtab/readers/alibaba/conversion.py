"""Converting the published tables to Parquet split by hour, in one streaming pass."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.progress import progress
from trimtab.readers.alibaba.converted import HOUR_S, LOGS, parquet_files
from trimtab.readers.alibaba.source import batches, table_files
from trimtab.readers.alibaba.units import Converter, Tally
from trimtab.readers.results import FORMAT_VERSION, write_into

BUFFERED_ROWS = 600_000
MAX_OPEN_FILES = 250
GROUPS_IN_A_FILE = 32
"""A Parquet writer keeps the description of each row group in memory until it closes."""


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


class _Extent:
    """When each machine is first seen, and the time that the usage and batch tables span."""

    def __init__(self) -> None:
        self.first_seen: dict[str, int] = {}
        self.start_s, self.end_s = np.inf, -np.inf

    def add(self, table: str, rows: pa.Table) -> None:
        if "machine" not in rows.column_names or not len(rows):
            return
        start, end = ("time_s", "time_s") if "time_s" in rows.column_names else ("start_s", "end_s")
        earliest = rows.group_by("machine", use_threads=False).aggregate([(start, "min")]).to_pydict()
        for machine, time in zip(earliest["machine"], earliest[f"{start}_min"], strict=True):
            self.first_seen[machine] = min(time, self.first_seen.get(machine, time))
        if table not in LOGS:
            self.start_s = min(self.start_s, pc.min(rows[start]).as_py())
            self.end_s = max(self.end_s, pc.max(rows[end]).as_py() + (start == end))


def convert_alibaba(source: Path, folder: Path, machine_memory_bytes: float | None = None) -> None:
    files, converter, extent = table_files(source), Converter(), _Extent()

    def converted(table: str, advance: Callable[[float], None]) -> Iterator[pa.Table]:
        for published in batches(table, files[table], advance):
            try:
                rows = converter.convert(table, published)
            except InputError as error:
                raise InputError(f"{files[table]}, {error}") from None
            extent.add(table, rows)
            yield _with_bytes(rows, machine_memory_bytes)
        if not converter.tallies[table].rows:
            raise InputError(f"{files[table]}: the table has no rows")

    with progress("Converting", sum(path.stat().st_size for path in files.values())) as advance:
        for table in files:
            _write_table(folder, table, converted(table, advance))
    instances = converter.tallies.get("batch_instance", Tally())
    summary = {
        "table": "alibaba",
        "rows": instances.rows,
        "excluded": dict(instances.excluded),
        "core_seconds": round(converter.core_seconds, 6),
        "tables": {table: vars(tally) for table, tally in converter.tallies.items()},
        "time_range_s": [extent.start_s, extent.end_s],
        "machine_memory_bytes": machine_memory_bytes,
        "parquet_files": parquet_files(folder),
    }
    machines = pd.DataFrame(sorted(extent.first_seen.items()), columns=["machine", "first_seen_s"])
    write_into(
        Result("convert", {"machines": machines.astype({"machine": "str", "first_seen_s": int})}, summary), folder
    )


def _write_table(folder: Path, table: str, parts: Iterator[pa.Table]) -> None:
    if table in LOGS:
        log = pa.concat_tables(list(parts))
        parquet.write_table(log.cast(_versioned(log.schema)), folder / f"{table}.parquet")
        return
    with closing(_HourlyWriter(folder / table)) as writer:
        for rows in parts:
            _write_by_hour(writer, rows)
        writer.flush()


def _with_bytes(rows: pa.Table, machine_memory_bytes: float | None) -> pa.Table:
    for name in rows.column_names if machine_memory_bytes else ():
        if name.endswith("memory_pct"):
            rows = rows.append_column(
                name.replace("_pct", "_bytes"), pc.multiply(rows[name], (machine_memory_bytes or 0) / 100)
            )
    return rows
