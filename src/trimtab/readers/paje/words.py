"""The text of a Paje file as words, a block of lines at a time, and the times among them."""

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.model.arrays import Floats, Ints
from trimtab.readers.tables.cells import MAX_DIGITS
from trimtab.storage.files import MAX_LINE_CHARS, open_text, reading, too_long_error

BLOCK_CHARS = 1 << 20
EPOCH = 10**9  # in any unit, a first state this late has an origin outside the run
_MAX_TIME = 1e21  # an epoch time in nanoseconds is below 1e19
_QUOTED = re.compile(rb'"(?<!\S")[^"\n]*"(?!\S)')


class BadLine(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        self.cause = cause


class Block:
    """The lines that hold a word. Words are numbered through the block, and a line's follow its `first`."""

    def __init__(self, text: bytes, first_line: int) -> None:
        self.is_whole = text.endswith(b"\n")
        text = b"\n" + text + (b"" if self.is_whole else b"\n")
        characters = np.frombuffer(text, np.uint8)
        newlines = np.flatnonzero(characters == ord("\n"))
        bounds = _word_bounds(text, newlines)
        firsts = np.searchsorted(bounds[::2], newlines)
        filled = np.flatnonzero(np.diff(firsts))
        self.next_line = first_line + len(newlines) - 1
        self.line = first_line + filled
        self.first = firsts[filled]
        self.count = firsts[filled + 1] - self.first
        self.initial = characters[bounds[2 * self.first]]
        # Every second string is a word, and the others are the space between. So nothing is copied.
        offsets = np.append(bounds, len(text)).astype(np.int32)
        self._pieces = pa.StringArray.from_buffers(len(bounds), pa.py_buffer(offsets), pa.py_buffer(text))

    def words(self, numbers: Ints) -> pa.Array:
        return self._pieces.take(2 * numbers)

    def words_of(self, row: int) -> list[str]:
        return self._pieces.slice(2 * self.first[row], 2 * self.count[row]).to_pylist()[::2]


def blocks(path: Path) -> Iterator[Block]:
    """Yield the file in blocks of whole lines. A last line that has no newline is a block of its own."""
    line = 1
    with reading(path), open_text(path) as stream:
        while text := stream.read(BLOCK_CHARS):
            whole, newline, rest = (text + stream.readline(MAX_LINE_CHARS)).rpartition("\n")
            if newline:
                block = Block((whole + newline).encode(), line)
                line = block.next_line
                yield block
            if len(rest) >= MAX_LINE_CHARS:
                raise too_long_error(path, line)
            if rest:
                yield Block(rest.encode(), line)


def _word_bounds(text: bytes, newlines: Ints) -> Ints:
    """Return where each word starts and ends, by turns. A quoted word is without its quotes."""
    is_word = np.frombuffer(text, np.uint8) > ord(" ")
    if b'"' not in text:
        return np.flatnonzero(is_word[1:] != is_word[:-1]) + 1
    quotes = _quotes(text, newlines)
    is_quote = np.zeros(len(text), bool)
    is_quote[quotes] = True
    is_word |= np.logical_xor.accumulate(is_quote)
    bounds = np.flatnonzero(is_word[1:] != is_word[:-1]) + 1
    quoted = 2 * np.flatnonzero(is_quote[bounds[::2]])
    bounds[quoted] += 1
    bounds[quoted + 1] -= 1
    return bounds


def _quotes(text: bytes, newlines: Ints) -> Ints:
    """Find the quotes that open and close words, by turns."""
    characters = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    lines = np.searchsorted(newlines, quotes)
    outside = np.append(quotes[::2] - 1, quotes[1::2] + 1)
    if np.array_equal(lines[::2], lines[1::2]) and (characters[outside] <= ord(" ")).all():
        return quotes
    return np.array([at for match in _QUOTED.finditer(text) for at in (match.start(), match.end() - 1)], int)


def parse_time(text: str) -> Decimal:
    try:
        time = Decimal(text)
    except InvalidOperation:
        time = Decimal("NaN")
    if not time.is_finite() or time.copy_abs() >= _MAX_TIME:
        raise ValueError(f"the time {text[:40]!r} is not a number")
    return time


def time_on_line(text: str, line: int) -> Decimal:
    try:
        return parse_time(text)
    except ValueError as error:
        raise BadLine(line, str(error)) from None


def origin_for(first_state: Decimal) -> int:
    return int(first_state) if first_state > EPOCH else 0


def parse_times(words: pa.Array, lines: Ints, origin: int) -> Floats:
    """Parse times, counted from `origin`. That is taken off the digits, before a double has rounded them."""
    try:
        times = pc.cast(words, pa.float64()).to_numpy()
        if (np.abs(times) < _MAX_TIME).all():
            return _from_origin(words, origin) if origin else times
    except (pa.ArrowInvalid, OverflowError):
        pass  # a bad time, or a rare notation
    times = np.empty(len(words))
    for at, word in enumerate(words.to_pylist()):
        times[at] = since(time_on_line(word, int(lines[at])), origin)
    return times


def since(time: Decimal, origin: int) -> float:
    """Subtract the origin, and round as `_from_origin` does, so that a time is the same whichever reads it."""
    return float(int(time) - origin) + float(time - int(time)) if origin else float(time)


def _from_origin(words: pa.Array, origin: int) -> Floats:
    parts = pc.split_pattern(pc.binary_join_element_wise(words, "0", "."), ".")
    whole = pc.cast(pc.list_element(parts, 0), pa.int64()).to_numpy()
    digits = pc.utf8_slice_codeunits(pc.list_element(parts, 1), 0, MAX_DIGITS)
    if not pc.all(pc.ascii_is_decimal(pc.list_element(parts, 1)), min_count=0).as_py():
        raise pa.ArrowInvalid("an exponent")
    fraction = pc.cast(digits, pa.int64()).to_numpy() / 10.0 ** pc.binary_length(digits).to_numpy()
    return (whole - origin) + fraction
