"""Numbers and names as a reader wants them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


def number(value: Any) -> str:
    """Three significant digits, or all of those before the point."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if value is None or pd.isna(value):
        return ""
    if isinstance(value, int | np.integer) or 1000 <= abs(value) < math.inf:
        return f"{value:,.0f}"
    return "0" if abs(value) < 1e-12 else f"{value:#.3g}".rstrip(".").replace("1.00e+03", "1,000")


def duration(ms: float) -> str:
    units = [("s", 1e3), ("ms", 1.0), ("µs", 1e-3), ("ns", 1e-6)]
    unit, size = next(((unit, size) for unit, size in units if abs(ms) >= size), units[-1] if ms else units[1])
    return f"{number(ms / size)} {unit}"


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}" + ("" if amount == 1 else "s")


def listing(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[:most], *([f"{len(names) - most:,} more"] if len(names) > most else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
