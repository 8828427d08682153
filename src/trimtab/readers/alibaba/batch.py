"""A block of published rows: its checked columns, and the count of what was left out."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.readers.alibaba.converted import Tally

MAX_TIME_S = 2_000_000
"""The trace lasts under 800,000 s. A later time is corrupt, and would be cut into countless partitions."""


def empty_tally() -> Tally:
    return Tally(rows=0, used=0, excluded=Counter(), invalid_cells=Counter())


class Batch:
    def __init__(self, rows: pa.Table, tally: Tally) -> None:
        self.rows = rows
        self.tally = tally

    def text(self, name: str) -> pa.ChunkedArray:
        return self.rows[name]

    def number(self, name: str) -> Floats:
        values = self.rows[name].to_numpy()
        return np.where(np.isfinite(values), values, np.nan)

    def empty(self, name: str) -> Flags:
        return pc.is_null(self.rows[name]).to_numpy()

    def time(self, name: str) -> Ints:
        """Return a column as whole seconds, with -1 for none."""
        values = np.nan_to_num(self.number(name), nan=-1)
        bad = (np.abs(values) > MAX_TIME_S) | (values % 1 != 0)
        if bad.any():
            row = self.tally["rows"] + int(np.argmax(bad)) + 1
            raise InputError(f"row {row:,}: {name} is {values[bad][0]:g}, not whole seconds up to {MAX_TIME_S:,}")
        return values.astype(np.int32)

    def percent(self, name: str) -> Floats:
        """Return a 0-100 column, with NaN for -1 and 101, which stand for invalid."""
        values = self.number(name)
        invalid = (values < 0) | (values > 100)
        self.tally["invalid_cells"] += Counter({name: int(invalid.sum())})
        return np.where(invalid, np.nan, values)

    def usable(self, **reasons: Flags) -> Flags:
        """Flag the rows to which no reason applies. Each other row is counted under its first reason."""
        left = np.ones(len(self.rows), bool)
        for reason, applies in reasons.items():
            self.tally["excluded"] += Counter({reason: int((left & applies).sum())})
            left &= ~applies
        self.tally["rows"] += len(left)
        self.tally["used"] += int(left.sum())
        return left


def kept_rows(kept: Flags, **columns: pa.ChunkedArray | pd.Series | Floats | Ints) -> pa.Table:
    """Return the kept rows of these columns as a table, with null for NaN."""
    cells = {
        name: values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
        for name, values in columns.items()
    }
    table = pa.table(cells)
    return table if kept.all() else table.filter(kept)
