"""The text of a CSV file as people and spreadsheets save it: where its header may be, and its cells."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from trimtab.errors import InputError
from trimtab.storage.files import numbered_lines, open_bytes

DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 50
MAX_HEADER_CHARS = 100_000  # below the csv module's limit on one cell
BLOCK_BYTES = 1 << 21


@dataclass(frozen=True)
class CsvHeader:
    names: list[str]
    line: int = 0  # 0 for a table that has no lines
    delimiter: str = ","


def candidate_headers(path: Path) -> Iterator[CsvHeader]:
    """Yield each of the first lines, split at each delimiter."""
    for number, line in islice(numbered_lines(path), MAX_TITLE_LINES):
        for delimiter in DELIMITERS:
            names = next(csv.reader([line[:MAX_HEADER_CHARS]], delimiter=delimiter, skipinitialspace=True), [])
            yield CsvHeader([name.strip() for name in names], number, delimiter)


def text_batches(path: Path, header: CsvHeader) -> Iterator[list[pa.Array]]:
    """Yield the columns below the header as trimmed text, without the empty rows."""
    if not any(line.strip() for line in _lines_below(path, header)):
        return
    names = [str(at) for at in range(len(header.names))]
    with open_bytes(path) as stream:
        for batch in arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(column_names=names, skip_rows=header.line, block_size=BLOCK_BYTES, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "skip" if _is_blank_row(row.text, header) else "error",
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            columns = _without_empty_rows([_unpadded(column) for column in batch.columns])
            _refuse_open_quote(path, header, columns[-1])
            yield columns


def _lines_below(path: Path, header: CsvHeader) -> Iterator[str]:
    return (line for _, line in islice(numbered_lines(path), header.line, None))


def _is_blank_row(text: str, header: CsvHeader) -> bool:
    return not text.replace(header.delimiter, "").replace('""', "").strip()


def _without_empty_rows(columns: list[pa.Array]) -> list[pa.Array]:
    if not pc.any(pc.equal(columns[0], "")).as_py():
        return columns
    filled = reduce(pc.or_, [pc.not_equal(column, "") for column in columns])
    return [column.filter(filled) for column in columns]


def _unpadded(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(trimmed, '"')).as_py():  # a quote after a space is no quote to the CSV parser
        return pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, r'^\s+"(.*)"\s*$', r"\1"))
    return trimmed


def _refuse_open_quote(path: Path, header: CsvHeader, last_column: pa.Array) -> None:
    """Refuse an unclosed quote in the last column, which swallows the rows below it and breaks nothing else."""
    if len(last_column) and "\n" in last_column[-1].as_py():
        refuse_ragged(path, header, strict=True)


def refuse_ragged(path: Path, header: CsvHeader, strict: bool = False) -> None:
    for line, cells in _numbered_rows(path, header, strict):
        if len(cells) != len(header.names):
            count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
            raise InputError(f"{path}, line {line}: {count}, but the header has {len(header.names)}")


def line_of_row(path: Path, header: CsvHeader, row: int) -> int | None:
    lines = (line for line, _ in _numbered_rows(path, header))
    return next(islice(lines, row, None), None)


def _numbered_rows(path: Path, header: CsvHeader, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its line number. This is slow, and so only used to place an error."""
    reader = csv.reader(_lines_below(path, header), delimiter=header.delimiter, strict=strict)
    line = header.line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is not closed properly ({error})") from None
