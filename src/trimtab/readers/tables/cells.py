"""Parsing the text of a table's cells into typed values."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.storage.results import unguarded

Kind = Literal["text", "number", "integer", "flag", "time"]

EPOCH_MS = 1e10  # beyond this, a double no longer holds nanoseconds
MAX_DIGITS = 18  # what always fits 64 bits
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(,\d{3})+$"
_GROUPED_BY_A_POINT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_GROUPED_OTHERWISE = r"^[+-]?[1-9]\d{0,2}([.' \x{a0}\x{202f}]\d{3})+(\.\d+)?$"
_BELOW_A_THOUSAND = r"^[+-]?\d{1,3}$"
_EXACT_EXPONENT = r"^-?\d(\.\d+)?[eE]\+?0?\d$"  # with a larger one, a spreadsheet may have dropped digits
_FIRST_CELLS = 1000
_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "<not counted>", "<not supported>"])
_TRUE = pa.array(["1", "1.0", "true", "t", "yes", "y"])
_FALSE = pa.array(["0", "0.0", "false", "f", "no", "n"])


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    required: bool = True
    may_be_empty: bool = False
    aliases: tuple[str, ...] = ()


@dataclass
class BadCell(Exception):
    row: int
    column: Column
    cause: str


def _refuse(bad: pa.Array, cells: pa.Array, column: Column, cause: str) -> None:
    row = pc.index(pc.fill_null(bad, False), True).as_py()
    if row >= 0:
        raise BadCell(row, column, f"{column.name} is {str(cells[row].as_py())[:60]!r}, {cause}")


def _without_exponents(text: pa.Array) -> pa.Array:
    """Rewrite numbers without an exponent. numpy.savetxt writes 12 as 1.200000000000000000e+01."""
    has_exponent = pc.match_substring_regex(text, _EXACT_EXPONENT)
    values = pc.cast(pc.if_else(has_exponent, text, None), pa.float64())
    return pc.coalesce(pc.cast(values, pa.string()), text)


def _uses_every_word(cells: pa.DictionaryArray) -> bool:
    """Tell quickly whether the words are numbered as `dictionary_encode` would. No is always a safe answer."""
    if cells.null_count or not len(cells) or cells.indices.type != pa.int32():
        return False
    codes = cells.indices.to_numpy()
    if codes[:_FIRST_CELLS].max() == len(cells.dictionary) - 1:
        codes = codes[:_FIRST_CELLS]
    else:  # the words may come in long runs
        codes = codes[np.append(True, codes[1:] != codes[:-1])]
    highest = np.maximum.accumulate(codes)
    numbers = np.arange(len(cells.dictionary), dtype=np.int32)
    return bool(np.array_equal(highest[np.searchsorted(highest, numbers).clip(max=len(highest) - 1)], numbers))


class CellParser:
    """Parses one file's batches, and remembers what its numbers have shown about their notation."""

    def __init__(self, delimiter: str, origin: int | None) -> None:
        self.origin = origin
        self.saw_point = False
        self.saw_comma = False
        self.comma_is_decimal = delimiter == ";"
        self.point_is_decimal = delimiter != ";"

    def parse(self, cells: pa.Array, column: Column) -> pa.Array:
        """Convert cells to their column's kind. Empty cells come back null."""
        if column.kind == "text":
            return self._text(cells)
        if pa.types.is_dictionary(cells.type):
            cells = pc.cast(cells, pa.string())
        if column.kind == "flag":
            return self._flags(cells, column)
        if column.kind == "integer":
            return self._integers(cells, column)
        if pa.types.is_string(cells.type):
            cells = self._plain_numbers(cells, column)
        values = pc.cast(cells, pa.float64(), safe=False)
        if not math.isfinite(pc.sum(values, min_count=0).as_py()):  # a quick look at all
            _refuse(pc.is_inf(values), cells, column, "which is not a finite number")
            if not column.may_be_empty:
                _refuse(pc.is_nan(values), cells, column, "which is not a number")
        return self._from_origin(cells, values) if column.kind == "time" else values

    def _text(self, cells: pa.Array) -> pa.Array:
        """Go through each distinct word once, and leave out those of a dictionary that no cell has."""
        if not pa.types.is_dictionary(cells.type):
            used = pc.dictionary_encode(cells if pa.types.is_integer(cells.type) else pc.cast(cells, pa.string()))
            words = used.dictionary
        elif _uses_every_word(cells):
            used, words = cells, cells.dictionary
        else:
            used = pc.dictionary_encode(cells.indices)
            words = cells.dictionary.take(used.dictionary)
        text = unguarded(pc.cast(words, pa.string()))
        clean = pc.dictionary_encode(pc.if_else(pc.equal(text, ""), None, text))
        is_same = len(clean.dictionary) == len(words)
        return pa.DictionaryArray.from_arrays(
            used.indices if is_same else clean.indices.take(used.indices), clean.dictionary, safe=False
        )

    def _flags(self, cells: pa.Array, column: Column) -> pa.Array:
        words = pc.utf8_lower(pc.fill_null(pc.cast(cells, pa.string()), ""))
        if pc.any(pc.match_substring(words, "+")).as_py():
            words = _without_exponents(words)
        true = pc.is_in(words, _TRUE)
        empty = pc.equal(words, "")
        known = pc.or_(pc.or_(true, empty), pc.is_in(words, _FALSE))
        _refuse(pc.invert(known), cells, column, "but must be true or false (or yes, no, 1, 0)")
        return pc.if_else(empty, None, true)

    def _integers(self, cells: pa.Array, column: Column) -> pa.Array:
        text = pc.fill_null(pc.cast(cells, pa.string()), "")
        if not pc.all(pc.ascii_is_decimal(text)).as_py():
            text = pc.replace_substring_regex(_without_exponents(text), r"^\+|[.,]00?$", "")
            whole = pc.match_substring_regex(text, r"^(-?\d+)?$")
            _refuse(pc.invert(whole), cells, column, "which is not a whole number")
        _refuse(pc.greater(pc.binary_length(text), MAX_DIGITS), cells, column, "which has too many digits")
        return pc.cast(pc.if_else(pc.equal(text, ""), None, text), pa.int64())

    def _plain_numbers(self, cells: pa.Array, column: Column) -> pa.Array:
        """Return the cells with a decimal point for their decimal mark, or null."""
        comma = pc.match_substring(cells, ",")
        point = pc.match_substring(cells, ".")
        self.saw_point |= bool(pc.any(point).as_py())
        self.saw_comma |= bool(pc.any(comma).as_py())
        if self.saw_comma and self.saw_point:
            cause = "but this file's numbers hold both commas and points; save them without digit grouping"
            _refuse(comma, cells, column, cause)
            _refuse(point, cells, column, cause)
        if self.saw_point and not self.point_is_decimal:
            self._refuse_grouping_points(cells, point, column)
        text = cells
        if self.saw_comma:
            self._refuse_grouping_commas(cells, comma, column)
            text = pc.replace_substring(cells, ",", ".")
        try:
            pc.cast(text, pa.float64())
        except pa.ArrowInvalid:
            empty = pc.is_in(pc.utf8_lower(text), _MISSING) if column.may_be_empty else pc.equal(text, "")
            number = pc.match_substring_regex(text, _NUMBER)
            is_bad = pc.invert(pc.or_(empty, number))
            is_grouped = pc.and_(is_bad, pc.match_substring_regex(text, _GROUPED_OTHERWISE))
            _refuse(is_grouped, cells, column, "which has grouped digits; save the numbers without grouping")
            _refuse(is_bad, cells, column, "which is not a number")
            return pc.if_else(empty, None, text)
        return text

    def _refuse_grouping_commas(self, cells: pa.Array, comma: pa.Array, column: Column) -> None:
        grouped = pc.match_substring_regex(cells, _GROUPED)
        self.comma_is_decimal |= bool(pc.any(pc.and_not(comma, grouped)).as_py())
        if not self.comma_is_decimal:
            cause = "where the comma may be a decimal mark or group digits; save without grouping, with decimal points"
            _refuse(grouped, cells, column, cause)

    def _refuse_grouping_points(self, cells: pa.Array, point: pa.Array, column: Column) -> None:
        """Refuse a point that may group digits. A spreadsheet that uses semicolons writes 700 and 1.250."""
        grouped = pc.match_substring_regex(cells, _GROUPED_BY_A_POINT)
        self.point_is_decimal = bool(pc.any(pc.and_not(point, grouped)).as_py())
        if not self.point_is_decimal and pc.any(pc.match_substring_regex(cells, _BELOW_A_THOUSAND)).as_py():
            cause = (
                "where the point may be a decimal mark or group digits; save without grouping, or separate with commas"
            )
            _refuse(grouped, cells, column, cause)

    def _from_origin(self, cells: pa.Array, values: pa.Array) -> pa.Array:
        """Subtract the origin from the digits, before a double has rounded them."""
        if self.origin is None:
            first = pc.min(values).as_py() or 0
            self.origin = math.floor(first) if EPOCH_MS < first < 2**53 else 0
        rounded = pc.subtract(values, float(self.origin)) if self.origin else values
        if not self.origin or not pa.types.is_string(cells.type):
            return rounded
        parts = pc.extract_regex(cells, r"^(?P<whole>\d{1,15})(?P<fraction>\.\d+)$")
        whole, fraction = (pc.cast(pc.struct_field(parts, name), pa.float64()) for name in ("whole", "fraction"))
        return pc.coalesce(pc.add(pc.subtract(whole, np.float64(self.origin)), fraction), rounded)
