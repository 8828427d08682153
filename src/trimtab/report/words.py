"""Numbers and names as a reader wants them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from trimtab.support.names import visible

MAX_KIND_CHARS = 100  # a GPU kernel's name can run to pages
_ROUNDING_NOISE = 1e-12
_UNITS_IN_MS = {"s": 1e3, "ms": 1.0, "µs": 1e-3}
_NANOSECOND_IN_MS = 1e-6


def number(value: Any) -> str:
    """Format any cell of a table. A number has three significant digits, or all of those before the point."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if value is None or pd.isna(value):
        return ""
    if isinstance(value, int | np.integer):
        return f"{value:,.0f}"
    if abs(value) < _ROUNDING_NOISE:
        return "0"
    three_digits = f"{value:#.3g}"
    if 1000 <= abs(float(three_digits)) < math.inf:
        return f"{value:,.0f}"
    return three_digits.removesuffix(".")


def duration(ms: float) -> str:
    """Format a duration in the largest unit that gives at least 1."""
    if ms == 0:
        return "0 ms"
    for unit, size in _UNITS_IN_MS.items():
        if abs(ms) >= size:
            return f"{number(ms / size)} {unit}"
    return f"{number(ms / _NANOSECOND_IN_MS)} ns"


def count(amount: float, noun: str) -> str:
    ending = "" if amount == 1 else "s"
    return f"{amount:,.0f} {noun}{ending}"


def listing(names: Sequence[str], most: int = 4) -> str:
    """Join names as in "a, b and c", or "a, b and 7 more"."""
    shown = list(names[:most])
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def shortened(name: str, length: int) -> str:
    """Cut a name to one line of at most `length` letters. Its end stays, where names like worker_17 differ."""
    name = visible(" ".join(str(name).split()))
    if len(name) <= length:
        return name
    tail = length // 3
    head = length - tail - 1
    return f"{name[:head]}…{name[-tail:]}"
