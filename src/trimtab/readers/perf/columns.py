"""A perf stat file's readings as columns, without a Python object for each line.

The lines of `perf stat -I` repeat: only the time, the count and the running share change. A pattern cuts those out
of many lines at once. What the rest of a line means is left to lines.py, which reads one line of each sort. It also
reads every line that the pattern does not fit, or where the two disagree.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.readers.perf.intervals import PlainReading
from trimtab.readers.perf.lines import (
    NOT_COUNTED,
    UNCOUNTED,
    Reading,
    Sort,
    is_continuation,
    looks_like_a_count,
    reading_of,
)
from trimtab.readers.perf.parser import PerfParser
from trimtab.storage.files import MAX_LINE_CHARS, open_text, reading, too_long_error

_CHUNK_CHARS = 1 << 22
_BATCH_READINGS = 1 << 16
_LINES_TRIED = 50
_SHARE_DECIMALS = 4  # which single precision keeps
_SEPARATOR = re.compile(r"\s*\d+\.\d{9}( *[,;|\t] *| )")
_TIME = r"(?P<time>\d{1,10}\.\d{9})"
_TEXT = (
    rf"^ *{_TIME} +(?P<place>(?:\S.*? )??) *(?:(?P<whole>\d{{1,3}}(?:[,.]\d{{3}}){{1,5}}|\d{{1,18}})"
    rf"(?:[.,](?P<fraction>\d\d))?|{UNCOUNTED}) +(?P<event>[A-Za-z][^#(\[]*)(?:#[^(\[]*)?"
    r"(?:\((?P<running>\d+[.,]\d\d)%\))?\s*$"
)
_JSON = (
    rf'^\{{"interval" : {_TIME}, (?P<place>.*?)"counter-value" : '
    rf'"(?:(?P<whole>\d{{1,18}})\.(?P<fraction>\d{{6}})|{UNCOUNTED})", (?P<event>.*?)'
    r'"event-runtime" : \d+, "pcnt-running" : (?P<running>\d+\.\d\d)(?:, .*)?\}\s*$'
)


@dataclass
class ReadingColumns:
    line: Ints
    sort: Ints  # a position in the list of sorts
    time_s: Floats
    value: Ints  # or NOT_COUNTED
    running_pct: NDArray[np.float32]

    def take(self, rows: Ints | Flags | slice) -> "ReadingColumns":
        return ReadingColumns(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass
class Readings:
    columns: ReadingColumns
    sorts: list[Sort]
    block_starts: list[int]
    notes: list[str]

    def plain(self) -> Iterator[PlainReading]:
        """Yield the readings as Python's own values, which are made a batch at a time."""
        for start in range(0, len(self.columns.line), _BATCH_READINGS):
            batch = self.columns.take(slice(start, start + _BATCH_READINGS))
            yield from zip(
                np.searchsorted(self.block_starts, batch.line).tolist(),
                [None if math.isnan(time_s) else time_s for time_s in batch.time_s.tolist()],
                [self.sorts[number] for number in batch.sort.tolist()],
                batch.value.tolist(),
                batch.running_pct.astype(np.float64).round(_SHARE_DECIMALS).tolist(),
                strict=True,
            )


def read_readings(path: Path) -> Readings:
    """Read a file's readings in order, without the events that trimtab has no use for."""
    parser = PerfParser(str(path))
    sorts: dict[Sort, int] = {}
    parts = [_one_by_one([], parser, sorts)]
    parts += [_read_chunk(first, lines, parser, sorts) for first, lines in _line_chunks(path)]
    parser.finish()
    columns = _concatenate_columns(parts)
    if parser.late_shares:
        late = np.isin(columns.line, list(parser.late_shares))
        columns.running_pct[late] = [parser.late_shares[line] for line in columns.line[late].tolist()]
    if parser.passed_over:
        columns = columns.take(~np.isin(columns.line, list(parser.passed_over)))
    return Readings(columns, list(sorts), parser.block_starts, parser.notes(path.name))


def _line_chunks(path: Path) -> Iterator[tuple[int, pa.Array]]:
    """Yield chunks of whole lines, each after the number of its first."""
    first = 1
    with reading(path), open_text(path) as stream:
        while text := stream.read(_CHUNK_CHARS):
            text += stream.readline(MAX_LINE_CHARS)
            lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
            too_long = np.flatnonzero(pc.utf8_length(lines).to_numpy() >= MAX_LINE_CHARS)
            if len(too_long):
                raise too_long_error(path, first + int(too_long[0]))
            yield first, lines
            first += len(lines)


def _concatenate_columns(parts: list[ReadingColumns]) -> ReadingColumns:
    """Join the parts and empty them, a column at a time, so that memory never holds all of them twice."""
    joined: list[NDArray[Any]] = []
    for column in fields(ReadingColumns):
        joined.append(np.concatenate([getattr(part, column.name) for part in parts]))
        for part in parts:
            setattr(part, column.name, None)
    return ReadingColumns(*joined)


def _read_chunk(first: int, lines: pa.Array, parser: PerfParser, sorts: dict[Sort, int]) -> ReadingColumns:
    in_bulk, is_settled = _in_bulk(lines, sorts)
    rest = np.flatnonzero(~is_settled)
    numbered = list(zip((first + rest).tolist(), lines.take(rest).to_pylist(), strict=True))
    both = _concatenate_columns([replace(in_bulk, line=in_bulk.line + first), _one_by_one(numbered, parser, sorts)])
    return both.take(np.argsort(both.line, kind="stable"))


def _one_by_one(lines: Sequence[tuple[int, str]], parser: PerfParser, sorts: dict[Sort, int]) -> ReadingColumns:
    readings = {number: found for number, line in lines if (found := parser.read(number, line)) and found.quantity}
    return ReadingColumns(
        line=np.array(list(readings), np.int32),
        sort=np.array([sorts.setdefault(found.sort, len(sorts)) for found in readings.values()], np.int32),
        time_s=np.array([found.time_s for found in readings.values()], float),
        value=np.array([found.count for found in readings.values()], np.int64),
        running_pct=np.array([found.running_pct for found in readings.values()], np.float32),
    )


def _in_bulk(lines: pa.Array, sorts: dict[Sort, int]) -> tuple[ReadingColumns, Flags]:
    """Return the readings that the pattern gives, with lines numbered from 0, and which lines need no further look."""
    cut = pc.extract_regex(lines, _best_pattern(lines))
    fitting = np.flatnonzero(cut.is_valid().to_numpy(zero_copy_only=False)).astype(np.int32)
    cut = cut.drop_null()
    rest_of_line = pc.binary_join_element_wise(cut.field("place"), pc.utf8_rtrim(cut.field("event"), " "), "\n")
    shape = pc.dictionary_encode(rest_of_line).indices.to_numpy()
    _, firsts = np.unique(shape, return_index=True)
    texts = lines.take(fitting[firsts]).to_pylist()
    examples = [_example(text) for text in texts]
    in_ms = np.array([bool(found and found.in_ms) for found in examples], bool)
    columns = ReadingColumns(
        line=fitting,
        sort=shape,
        time_s=pc.cast(cut.field("time"), pa.float64()).to_numpy(),
        value=_parse_counts(cut, in_ms[shape]),
        running_pct=_parse_floats(pc.replace_substring(cut.field("running"), ",", "."), "100").astype(np.float32),
    )
    is_trusted = np.zeros(len(firsts), bool)
    sort_of_shape = np.full(len(firsts), -1, np.int32)
    for at, (text, found) in enumerate(zip(texts, examples, strict=True)):
        is_trusted[at] = _agree(found, columns, firsts[at]) if found else _is_another_event(text)
        if found and found.quantity and is_trusted[at]:
            sort_of_shape[at] = sorts.setdefault(found.sort, len(sorts))
    settled = is_trusted[shape]
    settled[firsts] = False  # the parser sees these too, and so knows what kind of file it is in
    is_settled = np.zeros(len(lines), bool)
    is_settled[fitting] = settled
    columns.sort = sort_of_shape[shape]
    return columns.take(settled & (columns.sort >= 0)), is_settled


def _example(line: str) -> Reading | None:
    try:
        return reading_of(line.rstrip())
    except ValueError:
        return None


def _is_another_event(line: str) -> bool:
    """Tell whether this is perf's text for an event that trimtab does not know, which gives no reading."""
    return re.match(_TEXT, line) is not None and not is_continuation(line) and not looks_like_a_count(line)


def _agree(found: Reading, columns: ReadingColumns, row: int) -> bool:
    same_share = math.isclose(found.running_pct or 0, columns.running_pct[row], abs_tol=10**-_SHARE_DECIMALS)
    return bool(same_share and found.time_s == columns.time_s[row] and found.count == columns.value[row])


def _parse_counts(cut: pa.StructArray, in_ms: Flags) -> Ints:
    digits = pc.replace_substring(pc.replace_substring(cut.field("whole"), ",", ""), ".", "")
    counts = pc.cast(_or_else(digits, str(NOT_COUNTED)), pa.int64()).to_numpy(zero_copy_only=False, writable=True)
    times = in_ms & (counts != NOT_COUNTED)
    if times.any():
        nanoseconds = _parse_floats(pc.utf8_rpad(cut.field("fraction").filter(times), 6, "0"), "0")
        counts[times] = counts[times] * 1_000_000 + nanoseconds.astype(np.int64)
    return counts


def _parse_floats(texts: pa.Array, if_empty: str) -> Floats:
    return pc.cast(_or_else(texts, if_empty), pa.float64()).to_numpy()


def _or_else(texts: pa.Array, if_empty: str) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), if_empty, texts)


def _best_pattern(lines: pa.Array) -> str:
    tried = lines[-_LINES_TRIED:]
    separators = {match[1] for line in tried.to_pylist() if (match := _SEPARATOR.match(line))}
    patterns = [*map(_csv_pattern, sorted(separators)), _TEXT, _JSON]
    return max(patterns, key=lambda pattern: pc.match_substring_regex(tried, pattern).true_count)


def _csv_pattern(separator: str) -> str:
    bar = separator.replace("|", r"\|")
    mark = r"\." if "," in separator else "[.,]"
    return (
        rf"^ *{_TIME}{bar}(?P<place>(?:.*?{bar})??)"
        rf"(?:(?P<whole>\d{{1,18}})(?:{mark}(?P<fraction>\d\d|\d{{6}}))?|{UNCOUNTED}){bar}"
        rf"(?P<event>[A-Za-z]*{bar}[A-Za-z].*?){bar}\d+{bar}(?P<running>\d+{mark}\d\d)(?:{bar}|\s*$)"
    )
