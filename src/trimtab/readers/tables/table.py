"""Finding and reading users' tables: CSV as people and spreadsheets save it, or Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.errors import InputError
from trimtab.model.long_trace import ALL, Shard
from trimtab.readers.tables.cells import CellParser, Column
from trimtab.readers.tables.csv_text import CsvHeader
from trimtab.readers.tables.headers import (
    column_positions,
    comparable_header,
    find_header,
    refuse_repeats,
)
from trimtab.readers.tables.parsing import (
    gathered,
    parsed_batches,
    rows_before,
)
from trimtab.readers.tables.source import TableSource, place_of_row
from trimtab.storage.files import WORKBOOK_SUFFIXES, reading
from trimtab.storage.folders import SUMMARY
from trimtab.storage.results import read_summary
from trimtab.support.names import snake_case

TABLE_SUFFIXES = (".csv", ".parquet", ".csv.gz", ".tsv", ".txt")
_ROWS_AT_ONCE = 1_000_000
_MOST_THINNED = 10
"""So many thinned batches are joined at most, so that progress shows."""
MAX_KEPT_COLUMNS = 2000
_NEARLY_THE_SAME = 0.85
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?")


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
            raise InputError(f"{place_of_row(self.path, self.header, self.first_row + row)}: {text}")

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
    header = find_header(path, columns)
    wanted = {at: column for column in columns for at in column_positions(header.names, column)}
    others = {at: name for at, name in enumerate(header.names) if at not in wanted and name}
    if keep_others:
        if len(others) > MAX_KEPT_COLUMNS:
            raise InputError(f"{path}: more than {MAX_KEPT_COLUMNS:,} columns of labels, the limit; remove some")
        wanted |= {
            at: Column(snake_case(name), "text", required=False, may_be_empty=True) for at, name in others.items()
        }
    refuse_repeats(path, header, wanted)
    parser = CellParser(header.delimiter, origin)
    batches = list(parsed_batches(path, header, wanted, parser))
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
            f"{place_of_row(path, header, len(rows) - 1)}: this is a row of totals, to judge by its name and its "
            "sums; remove it or, if it is data, move it up so that it is not the last row"
        )
    ignored = [] if keep_others else list(others.values())
    return InputTable(path, header, rows, ignored, parser.origin or 0)


def table_batches(
    path: Path,
    columns: Sequence[Column],
    shard: Shard = ALL,
    origin: int | None = None,
    thinned: Callable[[pa.Table, int], pa.Table] | None = None,
) -> Iterator[InputTable]:
    """Yield a shard's part of a long table, about a million rows at a time.

    `thinned` is given the rows and their origin, and keeps some. An error then names a wrong row.
    """
    header = find_header(path, columns)
    wanted = {at: column for column in columns for at in column_positions(header.names, column)}
    refuse_repeats(path, header, wanted)
    parser = CellParser(header.delimiter, origin)
    # The file's first rows set the origin, and say which columns are in use.
    first = next(parsed_batches(path, header, wanted, parser), None) if shard.number else None
    first_row = rows_before(path, shard)
    pieces = gathered(parsed_batches(path, header, wanted, parser, shard), _ROWS_AT_ONCE, len)
    if thinned:
        fewer = (thinned(pa.concat_tables(batches), parser.origin or 0) for batches in pieces)
        pieces = gathered(fewer, _ROWS_AT_ONCE, lambda batch: max(len(batch), _ROWS_AT_ONCE // _MOST_THINNED))
    for batches in pieces:
        parsed = pa.concat_tables(batches)
        first = (parsed if first is None else first).take([0])
        parsed = _without_empty_columns(path, header, parsed, wanted.values(), first_row)
        for column in wanted.values():
            is_used = column.name in parsed.column_names
            if not column.may_be_empty and is_used == bool(first[column.name].null_count):
                raise _empty_cell_error(path, header, 0 if is_used else first_row, column)
        rows = parsed.combine_chunks().to_pandas(split_blocks=True, use_threads=False)  # in half the time
        yield InputTable(path, header, rows, [], parser.origin or 0, first_row)
        first_row += len(rows)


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
            raise _empty_cell_error(path, header, row, column)
    return parsed.drop_columns(unused)


def _empty_cell_error(path: TableSource, header: CsvHeader, row: int, column: Column) -> InputError:
    return InputError(f"{place_of_row(path, header, row)}: {column.name} is empty; fill it in, or remove the row")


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


def misspelt_column(table: InputTable, columns: Sequence[Column]) -> tuple[str, str] | None:
    """Find a column that was ignored, and whose name is nearly that of one that the table lacks."""
    absent = {comparable_header(one.name): one.name for one in columns if not column_positions(table.header.names, one)}
    for given in table.ignored:
        if close := get_close_matches(comparable_header(given), absent, 1, _NEARLY_THE_SAME):
            return given, absent[close[0]]
    return None
