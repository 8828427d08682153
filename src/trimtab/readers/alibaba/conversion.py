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
from trimtab.model.arrays import Ints
from trimtab.model.result import Result
from trimtab.readers.alibaba.batch import empty_tally
from trimtab.readers.alibaba.converted import HOUR_S, LOGS, ConversionSummary, parquet_files
from trimtab.readers.alibaba.source import published_batches, published_files
from trimtab.readers.alibaba.units import Converter
from trimtab.storage.arrow_files import arrow_file
from trimtab.storage.formats import FORMAT_VERSION
from trimtab.storage.results import write_into
from trimtab.support.progress import progress

BUFFERED_ROWS = 600_000
MAX_OPEN_FILES = 250
GROUPS_IN_A_FILE = 32
"""A Parquet writer keeps the description of each row group in memory until it closes."""
_IN_BYTES = {"memory_pct": "memory_bytes", "peak_memory_pct": "peak_memory_bytes"}


class _HourlyWriter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.numbers = count()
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
        rows = pa.concat_tables(self.buffer).combine_chunks()
        self.buffer = []
        for hour, positions in _by_hour(rows):
            self._writer(hour, rows.schema).write_table(rows.take(positions))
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
            self.open[hour] = parquet.ParquetWriter(
                arrow_file(path, "wb"), _versioned(schema), use_dictionary=repetitive
            )
        return self.open[hour]

    def close(self) -> None:
        while self.open:
            _, writer = self.open.popitem()
            writer.close()


def _start_column(rows: pa.Table) -> str:
    """Name the column of a row's first time. A sample has one time; an attempt or a task has a start and an end."""
    return "time_s" if "time_s" in rows.column_names else "start_s"


def _by_hour(rows: pa.Table) -> Iterator[tuple[int, Ints]]:
    if not len(rows):
        return
    hours = rows[_start_column(rows)].to_numpy() // HOUR_S
    order = np.argsort(hours.astype(np.int16), kind="stable")  # numpy sorts 16 bits in linear time
    changes = np.flatnonzero(np.diff(hours[order])) + 1
    for positions in np.split(order, changes):
        yield int(hours[positions[0]]), positions


def _versioned(schema: pa.Schema) -> pa.Schema:
    return schema.with_metadata({"trimtab_format_version": str(FORMAT_VERSION)})


def _write_by_hour(writer: _HourlyWriter, rows: pa.Table) -> None:
    """Write the rows, cutting attempts at each hour, so that each hour is complete and no time counts twice."""
    while "finished_s" in rows.column_names and len(rows):
        start = rows["start_s"].to_numpy()
        end = rows["finished_s"].to_numpy()
        cut = np.minimum(end, (start // HOUR_S + 1) * HOUR_S)
        writer.add(rows.set_column(rows.schema.get_field_index("end_s"), "end_s", [cut]))
        rows = rows.set_column(rows.schema.get_field_index("start_s"), "start_s", [cut]).filter(cut < end)
    writer.add(rows)


class _Extent:
    """Tracks when each machine is first seen, and the time that the usage and batch tables span."""

    def __init__(self) -> None:
        self.first_seen: dict[str, int] = {}
        self.start_s = np.inf
        self.end_s = -np.inf

    def add(self, table: str, rows: pa.Table) -> None:
        if "machine" not in rows.column_names or not len(rows):
            return
        start = _start_column(rows)
        earliest = rows.group_by("machine", use_threads=False).aggregate([(start, "min")]).to_pydict()
        for machine, time in zip(earliest["machine"], earliest[f"{start}_min"], strict=True):
            self.first_seen[machine] = min(time, self.first_seen.get(machine, time))
        if table in LOGS:
            return
        self.start_s = min(self.start_s, pc.min(rows[start]).as_py())
        if "end_s" in rows.column_names:
            self.end_s = max(self.end_s, pc.max(rows["end_s"]).as_py())
        else:
            self.end_s = max(self.end_s, pc.max(rows["time_s"]).as_py() + 1)  # a sample lasts for its second


def convert_alibaba(source: Path, folder: Path, machine_memory_bytes: float | None = None) -> None:
    files = published_files(source)
    converter = Converter()
    extent = _Extent()

    def converted(table: str, advance: Callable[[float], None]) -> Iterator[pa.Table]:
        for published in published_batches(table, files[table], advance):
            try:
                rows = converter.convert(table, published)
            except InputError as error:
                raise InputError(f"{files[table]}, {error}") from None
            extent.add(table, rows)
            yield _with_bytes(rows, machine_memory_bytes)
        if not converter.tallies[table]["rows"]:
            raise InputError(f"{files[table]}: the table has no rows")

    with progress("Converting", sum(path.stat().st_size for path in files.values())) as advance:
        for table in files:
            _write_parquet(folder, table, converted(table, advance))
    instances = converter.tallies.get("batch_instance", empty_tally())
    summary = ConversionSummary(
        table="alibaba",
        rows=instances["rows"],
        excluded=instances["excluded"],
        core_seconds=round(converter.core_seconds, 6),
        tables=converter.tallies,
        time_range_s=[extent.start_s, extent.end_s],
        machine_memory_bytes=machine_memory_bytes,
        parquet_files=len(parquet_files(folder)),
    )
    machines = pd.DataFrame(sorted(extent.first_seen.items()), columns=["machine", "first_seen_s"])
    machines = machines.astype({"machine": "str", "first_seen_s": int})
    write_into(Result("convert", {"machines": machines}, dict(summary)), folder)


def _write_parquet(folder: Path, table: str, parts: Iterator[pa.Table]) -> None:
    if table in LOGS:
        log = pa.concat_tables(list(parts))
        parquet.write_table(log.cast(_versioned(log.schema)), arrow_file(folder / f"{table}.parquet", "wb"))
        return
    with closing(_HourlyWriter(folder / table)) as writer:
        for rows in parts:
            _write_by_hour(writer, rows)
        writer.flush()


def _with_bytes(rows: pa.Table, machine_memory_bytes: float | None) -> pa.Table:
    if not machine_memory_bytes:
        return rows
    for in_percent, in_bytes in _IN_BYTES.items():
        if in_percent in rows.column_names:
            rows = rows.append_column(in_bytes, pc.multiply(rows[in_percent], machine_memory_bytes / 100))
    return rows
