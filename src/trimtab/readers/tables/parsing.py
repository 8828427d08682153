"""A table's typed cells, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.errors import InputError
from trimtab.model.long_trace import ALL, Shard
from trimtab.readers.tables import csv_text
from trimtab.readers.tables.cells import BadCell, CellParser, Column
from trimtab.readers.tables.csv_text import CsvHeader
from trimtab.readers.tables.source import OR_RENAME, Frame, TableSource, is_text, place_of_row
from trimtab.storage.arrow_files import arrow_file
from trimtab.storage.files import head_of_text, reading

PARQUET_BATCH_ROWS = 1 << 20
MAX_PARQUET_ROWS_PER_BYTE = 10
"""A real row takes several bytes. One that is repeated takes next to none, and a small file would fill the memory."""
_ALWAYS_READ_ROWS = 1_000_000
_UNPACKS_TO = 4

Part = TypeVar("Part")


def expected_rows(path: Path, shard: Shard = ALL) -> int:
    """Return a shard's rows; of a text, an estimate."""
    with reading(path), suppress(pa.ArrowException):  # reading the table says what is wrong with it
        if is_text(path):
            lines = head_of_text(path)
            size = path.stat().st_size * (_UNPACKS_TO if path.suffix.lower() == ".gz" else 1)
            return 0 if shard.number else size * lines.count(b"\n") // max(1, len(lines))
        return rows_before(path, Shard(shard.number + 1, shard.of)) - rows_before(path, shard)
    return 0


def rows_before(path: TableSource, shard: Shard) -> int:
    if isinstance(path, Frame) or not shard.number or is_text(path):
        return 0
    from pyarrow import parquet

    facts = parquet.read_metadata(arrow_file(path))
    return sum(facts.row_group(group).num_rows for group in range(shard.share(facts.num_row_groups).start))


def parsed_batches(
    path: TableSource, header: CsvHeader, wanted: dict[int, Column], parser: CellParser, shard: Shard = ALL
) -> Iterator[pa.Table]:
    done = rows_before(path, shard)
    try:
        with reading(path):
            for cells in _cell_batches(path, header, shard):
                yield pa.table({column.name: parser.parse(cells[at], column) for at, column in sorted(wanted.items())})
                done += len(cells[0])
    except BadCell as bad:
        row = done + bad.row
        may_mean_something_else = row == 0 and not bad.column.required
        cause = f"{bad.cause}; {OR_RENAME}" if may_mean_something_else else bad.cause
        raise InputError(f"{place_of_row(path, header, row)}: {cause}") from None
    except pa.ArrowException as error:
        if is_text(path):
            csv_text.refuse_ragged(path, header)
        raise InputError(f"{path}: cannot be read as a table ({str(error)[:200]})") from None


def _cell_batches(path: TableSource, header: CsvHeader, shard: Shard) -> Iterator[list[pa.Array]]:
    if isinstance(path, Frame):
        if len(path.rows):
            yield [_unusual_types_as_text(_arrow_cells(cells)) for _, cells in path.rows.items()]
    elif is_text(path):
        yield from () if shard.number else csv_text.text_batches(path, header)
    else:
        yield from _parquet_batches(path, shard)


def _parquet_batches(path: Path, shard: Shard) -> Iterator[list[pa.Array]]:
    from pyarrow import parquet  # slow to load

    fields = parquet.read_schema(arrow_file(path))
    words = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
    file = parquet.ParquetFile(arrow_file(path), read_dictionary=words, buffer_size=1 << 20, pre_buffer=False)
    row_count = file.metadata.num_rows
    if row_count > max(_ALWAYS_READ_ROWS, MAX_PARQUET_ROWS_PER_BYTE * path.stat().st_size):
        raise InputError(
            f"{path}: its {row_count:,} rows are more than {MAX_PARQUET_ROWS_PER_BYTE} for each of its bytes, "
            "the limit for Parquet; if that is right, save it as CSV"
        )
    groups = shard.share(file.num_row_groups)
    for some in gathered(groups, PARQUET_BATCH_ROWS, lambda group: file.metadata.row_group(group).num_rows):
        tables: Iterable[pa.Table]
        if file.metadata.row_group(some[-1]).num_rows > PARQUET_BATCH_ROWS:
            tables = (pa.table(batch) for batch in file.iter_batches(PARQUET_BATCH_ROWS, some, use_threads=False))
        else:  # their numbers then need no joining
            tables = [file.read_row_groups(some, use_threads=False)]
        for table in filter(len, tables):
            yield [_unusual_types_as_text(as_one(cells)) for cells in table.columns]


def as_one(cells: pa.ChunkedArray) -> pa.Array:
    if cells.num_chunks == 1:
        return cells.chunk(0)
    if pa.types.is_dictionary(cells.type):  # all groups' words may be too many for the type of one's codes
        cells = cells.cast(pa.dictionary(pa.int32(), cells.type.value_type))
    return cells.combine_chunks()


def gathered(parts: Iterable[Part], rows: int, rows_of: Callable[[Part], int]) -> Iterator[list[Part]]:
    """Yield lists of parts with at least so many rows, and then the rest."""
    some: list[Part] = []
    count = 0
    for part in parts:
        some.append(part)
        count += rows_of(part)
        if count >= rows:
            yield some
            some, count = [], 0
    if count:
        yield some


def _arrow_cells(cells: pd.Series) -> pa.Array:
    """Convert a frame's column. Python objects may mix types, and are read as the text that a file would hold."""
    return pa.table({"cells": cells.astype("str") if cells.dtype == object else cells})[0].combine_chunks()


def _unusual_types_as_text(cells: pa.Array) -> pa.Array:
    textual = (pa.types.is_large_string, pa.types.is_decimal, pa.types.is_temporal)
    return pc.cast(cells, pa.string()) if any(test(cells.type) for test in textual) else cells
