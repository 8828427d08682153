"""Numbering whole numbers, and adding up by them. Long arrays take loops that are quicker than pandas and numpy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import LARGE, kernel

_FEW_NUMBERS = 1 << 15


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """Return a number for each key, from 0 in the order in which they first come; and the key of each number."""
    if len(keys) > LARGE:
        least, most = int(keys.min()), int(keys.max())
        if most - least < 4 * len(keys):
            return _numbered(np.require(keys, np.int64, ["C", "W"]), least, most)
    number, distinct = pd.factorize(keys, size_hint=min(len(keys), LARGE))
    return number.astype(np.int32), distinct.astype(np.int64)


@kernel
def _numbered(keys: Ints, least: int, most: int) -> tuple[Ints, Ints]:
    number_of = np.full(most - least + 1, -1, np.int32)
    number = np.empty(len(keys), np.int32)
    distinct = np.empty(min(len(keys), len(number_of)), np.int64)
    count = 0
    for at in range(len(keys)):
        slot = np.uint64(keys[at] - least)
        if number_of[slot] < 0:
            number_of[slot] = count
            distinct[count] = keys[at]
            count += 1
        number[at] = number_of[slot]
    return number, distinct[:count].copy()


def numbers_for(columns: Sequence[np.ndarray]) -> Ints:
    """Return a small number for each row, which only rows with the same whole numbers share."""
    number: Ints = np.zeros(len(columns[0]), np.int64)
    count = 1
    for column in columns if len(number) else ():
        values = column.astype(np.int64, copy=False)
        least, most = int(values.min()), int(values.max())
        if least == most:
            continue
        codes, size = (values - least, most - least + 1) if most - least < _FEW_NUMBERS else _renumbered(values)
        number, count = codes if count == 1 else number * size + codes, count * size
        if count > _FEW_NUMBERS:
            number, count = _renumbered(number)
    return number


def _renumbered(values: Ints) -> tuple[Ints, int]:
    number, distinct = numbered(values)
    return number.astype(np.int64), len(distinct)


def looked_up(table: Ints, codes: Ints) -> Ints:
    """Return `table[codes]`, for codes that are known to be in it. numpy would first widen narrow ones."""
    return _looked_up(table, codes) if len(codes) > 10 * LARGE else table.take(codes)


@kernel
def _looked_up(table: Ints, codes: Ints) -> Ints:
    found = np.empty(len(codes), table.dtype)
    for at in range(len(codes)):
        found[at] = table[codes[at]]
    return found


def sums(group: Ints, values: Floats, groups: int) -> Floats:
    if len(group) > LARGE and groups and group.dtype == np.int32 and values.dtype == float:
        return _sums(group, values, groups)
    return np.bincount(group, values, groups).astype(float, copy=False)


@kernel
def _sums(group: Ints, values: Floats, groups: int) -> Floats:
    totals = np.zeros(groups)
    at = 0
    while at < len(group):
        own = np.uint32(group[at])
        total = totals[own]  # neighbours are mostly of one group
        while at < len(group) and group[np.uint64(at)] == own:
            total += values[np.uint64(at)]
            at += 1
        totals[own] = total
    return totals
