"""A Chrome trace's microseconds as whole nanoseconds. A double cannot hold an epoch time that finely."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from trimtab.model.arrays import Ints
from trimtab.support.jit import lean

MAX_NS = 2**61  # so that a base, a time and a duration add up in 64 bits
NO_TIME = -MAX_NS
"""Stands for a ts or dur that is missing, no number, or out of range."""
_MAX_US = MAX_NS // 1000
_EXACT_AS_A_DOUBLE_US = 2**41
_ZERO, _POINT, _COMMA = b"0.,"


def lengths_in_ns(microseconds: list[float | None]) -> Ints:
    lengths = np.array(microseconds, float)
    is_usable = np.abs(lengths) < _MAX_US
    return np.where(is_usable, np.rint(np.where(is_usable, lengths, 0) * 1000).astype(np.int64), NO_TIME)


def nanoseconds(microseconds: Sequence[Any]) -> Ints:
    """Convert microseconds, as the bytes of JSON numbers with or without quotes, to nanoseconds."""
    times = np.empty(len(microseconds), np.int64)
    joined = bytearray(b",").join(microseconds)
    if b'"' in joined:
        joined = joined.replace(b'"', b"")
    if not microseconds or _fill(times, np.frombuffer(joined, np.uint8)):
        return times
    texts = joined.decode().split(",")
    if len(texts) != len(times):
        texts = [bytes(one).replace(b'"', b"").decode() for one in microseconds]
    with suppress(pa.ArrowInvalid):
        rough = pa.array(texts).cast(pa.float64()).to_numpy()
        if np.abs(rough).max() < _EXACT_AS_A_DOUBLE_US:
            return np.rint(rough * 1000).astype(np.int64)
    return np.array(list(map(_one_in_nanoseconds, texts)), np.int64)


@lean
def _fill(times: Ints, text: Ints) -> bool:
    """Return whether the text, between its commas, is so many plain numbers that are in range and no finer."""
    at = 0
    for event in range(len(times)):
        first, whole = at, 0
        while at < len(text) and _ZERO <= text[at] < _ZERO + 10 and whole < _MAX_US:
            whole = 10 * whole + int(text[at]) - _ZERO
            at += 1
        if at == first or whole >= _MAX_US:
            return False
        time, unit = 1000 * whole, 100
        if at < len(text) and text[at] == _POINT:
            at += 1
            while at < len(text) and (text[at] == _ZERO or (unit > 0 and _ZERO < text[at] < _ZERO + 10)):
                time += unit * (int(text[at]) - _ZERO)
                unit //= 10
                at += 1
        if at < len(text) and text[at] != _COMMA:
            return False
        times[event] = time
        at += 1
    return at > len(text)


def _one_in_nanoseconds(microseconds: str) -> int:
    try:
        number = Decimal(microseconds)
        return round(number * 1000) if abs(number) < _MAX_US else NO_TIME
    except ArithmeticError:
        return NO_TIME
