"""Finding a table's header, and the wanted columns in it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa

from trimtab.errors import InputError
from trimtab.readers.tables import csv_text
from trimtab.readers.tables.cells import Column
from trimtab.readers.tables.csv_text import CsvHeader
from trimtab.readers.tables.source import Frame, TableSource, is_text
from trimtab.storage.arrow_files import arrow_file
from trimtab.storage.files import reading, refuse_workbook


def comparable_header(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def column_positions(names: Sequence[str], column: Column) -> list[int]:
    """Return where the column stands, under the first of its names that the header uses."""
    keys = [comparable_header(name) for name in names]
    for key in map(comparable_header, (column.name, *column.aliases)):
        if key in keys:
            return [at for at, other in enumerate(keys) if other == key]
    return []


def _candidate_headers(path: TableSource) -> Iterator[CsvHeader]:
    if isinstance(path, Frame):
        yield CsvHeader([str(name) for name in path.rows.columns])
    elif is_text(path):
        yield from csv_text.candidate_headers(path)
    else:
        try:
            with reading(path):
                from pyarrow import parquet  # slow to load

                yield CsvHeader(parquet.read_schema(arrow_file(path)).names)
        except pa.ArrowException as error:
            refuse_workbook(path)
            raise InputError(f"{path}: not a readable Parquet file ({error})") from None


def missing_columns(header: CsvHeader, columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns if column.required and not column_positions(header.names, column)]


def closest_header(path: TableSource, columns: Sequence[Column]) -> CsvHeader:
    """Return the first line that lacks the fewest of the columns, split at the delimiter that gives most names."""
    headers = [header for header in _candidate_headers(path) if any(header.names)]
    if not headers:
        raise InputError(f"{path}: the file is empty")
    return min(headers, key=lambda header: (len(missing_columns(header, columns)), header.line, -len(header.names)))


def has_columns(path: TableSource, columns: Sequence[Column]) -> bool:
    return not missing_columns(closest_header(path, columns), columns)


def find_header(path: TableSource, columns: Sequence[Column]) -> CsvHeader:
    header = closest_header(path, columns)
    if missing := missing_columns(header, columns):
        refuse_workbook(path)
        found = ", ".join(header.names)[:200]
        place = _place_of_header(path, header)
        raise InputError(f"{place}: no column named {' or '.join(missing)}; the header has: {found}")
    return header


def _place_of_header(path: TableSource, header: CsvHeader) -> str:
    return f"{path}, line {header.line}" if header.line else str(path)


def refuse_repeats(path: TableSource, header: CsvHeader, wanted: dict[int, Column]) -> None:
    for name, count in Counter(column.name for column in wanted.values()).items():
        if count > 1:
            raise InputError(f"{_place_of_header(path, header)}: two columns are named {name}; rename or remove one")
