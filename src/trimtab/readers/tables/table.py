"""Finding and reading users' tables: CSV as people and spreadsheets save it, or Parquet."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from trimtab.errors import InputError
from trimtab.model.long_trace import ALL, Shard
from trimtab.readers.tables import csv_text
from trimtab.readers.tables.cells import BadCell, CellParser, Column
from trimtab.readers.tables.csv_text import CsvHeader
from trimtab.storage.arrow_files import arrow_file
from trimtab.storage.files import WORKBOOK_SUFFIXES, head_of_text, reading, refuse_workbook
from trimtab.storage.folders import SUMMARY
from trimtab.storage.results import read_summary
from trimtab.support.names import snake_case

TABLE_SUFFIXES = (".csv", ".parquet", ".csv.gz", ".tsv", ".txt")
PARQUET_BATCH_ROWS = 1 << 20
MAX_PARQUET_ROWS_PER_BYTE = 10
"""A real row takes several bytes. One that is repeated takes next to none, and a small file would fill the memory."""
_ALWAYS_READ_ROWS = 1_000_000
_ROWS_AT_ONCE = 1_000_000
_AIMED_BATCHES = 100
"""Each becomes a file, and a stretch of time may have to be read from all of them."""
_UNPACKS_TO = 4
MAX_KEPT_COLUMNS = 2000
OR_RENAME = "if the column means something else, rename it"
SUMMARY_ATTRIBUTE = "trimtab"
"""The key of a data frame's `attrs` that holds what a converted trace keeps in its summary."""
_NEARLY_THE_SAME = 0.85
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?")


@dataclass(frozen=True)
class Frame:
    """A data frame in place of a file. `name` stands for it in messages."""

    name: str
    rows: pd.DataFrame

    def __str__(self) -> str:
        return self.name

    @property
    def summary(self) -> Mapping[str, Any]:
        return self.rows.attrs.get(SUMMARY_ATTRIBUTE, {})


TableSource = Path | Frame


@dataclass(frozen=True)
class InputTable:
    """Typed rows, with text as categories. A column that is absent or wholly empty is left out."""

    path: TableSource
    header: CsvHeader
    rows: pd.DataFrame
    ignored: list[str]  # the columns that were not asked for
    origin: int = 0  # what was subtracted from its times
    first_row: int = 0  # of the file, if this is a batch of it

    def refuse(self, bad: Any, cause: str | Callable[[Any], str]) -> None:
        """Raise at the first row where `bad` holds. `cause` may be a function of that row."""
        rows = np.flatnonzero(bad)
        if len(rows):
            row = int(rows[0])
            text = cause if isinstance(cause, str) else cause(self.rows.iloc[[row]].to_dict("records")[0])
            raise InputError(f"{_place_of_row(self.path, self.header, self.first_row + row)}: {text}")

    def refuse_negative(self, *names: str) -> None:
        for name in names:
            if name in self.rows:
                self.refuse(self.rows[name] < 0, f"{name} is negative")


def table_in(folder: Path, stem: str) -> Path | None:
    """Find the file of `folder` that holds the table called `stem`."""
    found = _files_named(folder, stem, TABLE_SUFFIXES)
    if len(found) > 1:
        raise InputError(
            f"{folder}: both {found[0].name} and {found[1].name} could be the {stem} table; rename or move one"
        )
    # A workbook is taken only so that reading it says to save it as CSV. Otherwise the table would pass for absent.
    found = found or _files_named(folder, stem, WORKBOOK_SUFFIXES)
    return found[0] if found else None


def _files_named(folder: Path, stem: str, suffixes: Sequence[str]) -> list[Path]:
    names = {stem + suffix for suffix in suffixes}
    with reading(folder):
        return sorted(path for path in folder.iterdir() if path.name.lower() in names)


def table_files(path: Path, *stems: str) -> list[Path]:
    """List the file itself; or the folder's tables of these names, and the summary that `convert` wrote."""
    if not path.is_dir():
        return [path]
    found = [*(table_in(path, stem) for stem in stems), path / SUMMARY]
    return [file for file in found if file and file.is_file()]


def summary_beside(path: Path, table: str) -> Mapping[str, Any]:
    """Return the summary that `convert` wrote with this file. Any other may be another program's."""
    summary = None
    with suppress(InputError):
        summary = read_summary(path.parent)
    return summary if summary and summary.get("table") == table else {}


def read_table(
    path: TableSource,
    columns: Sequence[Column],
    keep_others: bool = False,
    may_have_no_rows: bool = False,
    origin: int | None = None,
) -> InputTable:
    """Read `columns`, and with `keep_others` every other named column as text.

    Times count from `origin`, or else from one that suits them.
    """
    header = _find_header(path, columns)
    wanted = {at: column for column in columns for at in _column_positions(header.names, column)}
    others = {at: name for at, name in enumerate(header.names) if at not in wanted and name}
    if keep_others:
        if len(others) > MAX_KEPT_COLUMNS:
            raise InputError(f"{path}: more than {MAX_KEPT_COLUMNS:,} columns of labels, the limit; remove some")
        wanted |= {
            at: Column(snake_case(name), "text", required=False, may_be_empty=True) for at, name in others.items()
        }
    _refuse_repeats(path, header, wanted)
    parser = CellParser(header.delimiter, origin)
    batches = list(_parsed_batches(path, header, wanted, parser))
    parsed = pa.concat_tables(batches) if batches else pa.table({})
    del batches  # so that each column is freed once it is converted
    if not parsed.num_rows:
        if may_have_no_rows:
            return InputTable(path, header, pd.DataFrame(), [])
        raise InputError(f"{path}: the table has a header but no rows")
    parsed = _without_empty_columns(path, header, parsed, wanted.values())
    rows = parsed.to_pandas(self_destruct=True, split_blocks=True)
    if _ends_with_totals(rows, columns):
        raise InputError(
            f"{_place_of_row(path, header, len(rows) - 1)}: this is a row of totals, to judge by its name and its "
            "sums; remove it or, if it is data, move it up so that it is not the last row"
        )
    ignored = [] if keep_others else list(others.values())
    return InputTable(path, header, rows, ignored, parser.origin or 0)


def table_batches(
    path: Path, columns: Sequence[Column], shard: Shard = ALL, origin: int | None = None
) -> Iterator[InputTable]:
    """Yield a shard's part of a long table, a million rows or a few at a time."""
    header = _find_header(path, columns)
    wanted = {at: column for column in columns for at in _column_positions(header.names, column)}
    _refuse_repeats(path, header, wanted)
    parser = CellParser(header.delimiter, origin)
    if shard.number and origin is None:  # the first rows set it
        next(_parsed_batches(path, header, wanted, parser), None)
    first_row = _rows_before(path, shard)
    at_once = np.clip(expected_rows(path) // _AIMED_BATCHES, _ROWS_AT_ONCE, 3 * _ROWS_AT_ONCE)
    batches = _parsed_batches(path, header, wanted, parser, shard)
    while True:
        gathered: list[pa.Table] = []
        while sum(map(len, gathered)) < at_once and (batch := next(batches, None)) is not None:
            gathered.append(batch)
        if not sum(map(len, gathered)):
            return
        parsed = _without_empty_columns(path, header, pa.concat_tables(gathered), wanted.values(), first_row)
        rows = parsed.to_pandas(split_blocks=True, use_threads=False)
        yield InputTable(path, header, rows, [], parser.origin or 0, first_row)
        first_row += len(rows)


def expected_rows(path: Path, shard: Shard = ALL) -> int:
    """Return a shard's rows; of a text, an estimate."""
    with reading(path), suppress(pa.ArrowException):  # reading the table says what is wrong with it
        if _is_text(path):
            lines = head_of_text(path)
            size = path.stat().st_size * (_UNPACKS_TO if path.suffix.lower() == ".gz" else 1)
            return 0 if shard.number else size * lines.count(b"\n") // max(1, len(lines))
        return _rows_before(path, Shard(shard.number + 1, shard.of)) - _rows_before(path, shard)
    return 0


def _rows_before(path: TableSource, shard: Shard) -> int:
    if isinstance(path, Frame) or not shard.number or _is_text(path):
        return 0
    facts = parquet.read_metadata(arrow_file(path))
    return sum(facts.row_group(group).num_rows for group in range(shard.share(facts.num_row_groups).start))


def _without_empty_columns(
    path: TableSource, header: CsvHeader, parsed: pa.Table, columns: Iterable[Column], first_row: int = 0
) -> pa.Table:
    """Drop the optional columns that are wholly empty, and refuse an empty cell where its column allows none."""
    unused = []
    for column in columns:
        empty_cells = parsed[column.name].null_count
        if empty_cells == parsed.num_rows and not column.required:
            unused.append(column.name)
        elif empty_cells and not column.may_be_empty:
            row = first_row + pc.index(pc.is_null(parsed[column.name]), True).as_py()
            raise InputError(
                f"{_place_of_row(path, header, row)}: {column.name} is empty; fill it in, or remove the row"
            )
    return parsed.drop_columns(unused)


def _ends_with_totals(rows: pd.DataFrame, columns: Sequence[Column]) -> bool:
    """Tell whether the last row is a spreadsheet's totals, which would pass for one more resource or workload."""
    names = [rows[column.name] for column in columns if column.required and column.kind == "text"]
    labels = [cells for cells in names if _TOTAL.fullmatch(str(cells.iloc[-1]).lower())]
    if len(rows) <= 2 or not any((cells == cells.iloc[-1]).sum() == 1 for cells in labels):
        return False
    amounts = rows.select_dtypes("float")
    last = amounts.iloc[-1].to_numpy()
    is_the_sum = np.isclose(amounts[:-1].sum(), last, rtol=1e-6)
    # One task's start is often the sum of the others' by chance.
    is_time = amounts.columns.isin([column.name for column in columns if column.kind == "time"])
    is_evidence = ~is_time | is_the_sum[is_time].all()
    return bool((is_the_sum & is_evidence & (last != 0)).any())


def _comparable_header(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _column_positions(names: Sequence[str], column: Column) -> list[int]:
    """Return where the column stands, under the first of its names that the header uses."""
    keys = [_comparable_header(name) for name in names]
    for key in map(_comparable_header, (column.name, *column.aliases)):
        if key in keys:
            return [at for at, other in enumerate(keys) if other == key]
    return []


def misspelt_column(table: InputTable, columns: Sequence[Column]) -> tuple[str, str] | None:
    """Find a column that was ignored, and whose name is nearly that of one that the table lacks."""
    absent = {
        _comparable_header(one.name): one.name for one in columns if not _column_positions(table.header.names, one)
    }
    for given in table.ignored:
        if close := get_close_matches(_comparable_header(given), absent, 1, _NEARLY_THE_SAME):
            return given, absent[close[0]]
    return None


def _is_text(path: TableSource) -> TypeGuard[Path]:
    return isinstance(path, Path) and path.suffix.lower() != ".parquet"


def _candidate_headers(path: TableSource) -> Iterator[CsvHeader]:
    if isinstance(path, Frame):
        yield CsvHeader([str(name) for name in path.rows.columns])
    elif _is_text(path):
        yield from csv_text.candidate_headers(path)
    else:
        try:
            with reading(path):
                yield CsvHeader(parquet.read_schema(arrow_file(path)).names)
        except pa.ArrowException as error:
            refuse_workbook(path)
            raise InputError(f"{path}: not a readable Parquet file ({error})") from None


def missing_columns(header: CsvHeader, columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns if column.required and not _column_positions(header.names, column)]


def closest_header(path: TableSource, columns: Sequence[Column]) -> CsvHeader:
    """Return the first line that lacks the fewest of the columns, split at the delimiter that gives most names."""
    headers = [header for header in _candidate_headers(path) if any(header.names)]
    if not headers:
        raise InputError(f"{path}: the file is empty")
    return min(headers, key=lambda header: (len(missing_columns(header, columns)), header.line, -len(header.names)))


def has_columns(path: TableSource, columns: Sequence[Column]) -> bool:
    return not missing_columns(closest_header(path, columns), columns)


def _find_header(path: TableSource, columns: Sequence[Column]) -> CsvHeader:
    header = closest_header(path, columns)
    if missing := missing_columns(header, columns):
        refuse_workbook(path)
        found = ", ".join(header.names)[:200]
        place = _place_of_header(path, header)
        raise InputError(f"{place}: no column named {' or '.join(missing)}; the header has: {found}")
    return header


def _place_of_header(path: TableSource, header: CsvHeader) -> str:
    return f"{path}, line {header.line}" if header.line else str(path)


def _refuse_repeats(path: TableSource, header: CsvHeader, wanted: dict[int, Column]) -> None:
    for name, count in Counter(column.name for column in wanted.values()).items():
        if count > 1:
            raise InputError(f"{_place_of_header(path, header)}: two columns are named {name}; rename or remove one")


def _parsed_batches(
    path: TableSource, header: CsvHeader, wanted: dict[int, Column], parser: CellParser, shard: Shard = ALL
) -> Iterator[pa.Table]:
    done = _rows_before(path, shard)
    try:
        with reading(path):
            for cells in _cell_batches(path, header, shard):
                yield pa.table({column.name: parser.parse(cells[at], column) for at, column in sorted(wanted.items())})
                done += len(cells[0])
    except BadCell as bad:
        row = done + bad.row
        may_mean_something_else = row == 0 and not bad.column.required
        cause = f"{bad.cause}; {OR_RENAME}" if may_mean_something_else else bad.cause
        raise InputError(f"{_place_of_row(path, header, row)}: {cause}") from None
    except pa.ArrowException as error:
        if _is_text(path):
            csv_text.refuse_ragged(path, header)
        raise InputError(f"{path}: cannot be read as a table ({str(error)[:200]})") from None


def _cell_batches(path: TableSource, header: CsvHeader, shard: Shard) -> Iterator[list[pa.Array]]:
    if isinstance(path, Frame):
        if len(path.rows):
            yield [_unusual_types_as_text(_arrow_cells(cells)) for _, cells in path.rows.items()]
    elif _is_text(path):
        yield from () if shard.number else csv_text.text_batches(path, header)
    else:
        yield from _parquet_batches(path, shard)


def _parquet_batches(path: Path, shard: Shard) -> Iterator[list[pa.Array]]:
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
    for batch in file.iter_batches(PARQUET_BATCH_ROWS, groups, use_threads=False) if groups else ():
        yield [_unusual_types_as_text(cells) for cells in batch.columns]


def _arrow_cells(cells: pd.Series) -> pa.Array:
    """Convert a frame's column. Python objects may mix types, and are read as the text that a file would hold."""
    return pa.table({"cells": cells.astype("str") if cells.dtype == object else cells})[0].combine_chunks()


def _unusual_types_as_text(cells: pa.Array) -> pa.Array:
    textual = (pa.types.is_large_string, pa.types.is_decimal, pa.types.is_temporal)
    return pc.cast(cells, pa.string()) if any(test(cells.type) for test in textual) else cells


def _place_of_row(path: TableSource, header: CsvHeader, row: int) -> str:
    line = csv_text.line_of_row(path, header, row) if _is_text(path) else None
    return f"{path}, line {line}" if line else f"{path}, row {row + 1}"
