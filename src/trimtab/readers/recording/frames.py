"""Looking records up in frames, and adding to frames without copying them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints, lane_order
from trimtab.support.grouping import numbers_for
from trimtab.support.lanes import first_at_or_after, last_at_or_before


def nearest(uses: pd.DataFrame, time: str, known: pd.DataFrame, keys: list[str], direction: str) -> Ints:
    """Return, for each use, the row of `known` with its keys whose `time` is the last before or the first after.

    It is -1 where there is none. Handles are used again and again, so a key alone does not tell.
    """
    if uses.empty or known.empty:
        return np.full(len(uses), -1)
    lane, asked = np.split(numbers_for([np.append(known[key], uses[key]) for key in keys]), [len(known)])
    times = known["time"].to_numpy(np.int64)
    order = lane_order(lane, times)
    search = last_at_or_before if direction == "backward" else first_at_or_after
    return np.append(order, -1)[search(lane[order], times[order], asked, uses[time].to_numpy(np.int64))]


def with_columns(table: pd.DataFrame, **columns: np.ndarray | pd.Categorical) -> pd.DataFrame:
    """Add or replace columns. `assign` would copy them."""
    return table.assign(**{name: pd.Series(cells, table.index, copy=False) for name, cells in columns.items()})


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of all. Mostly only one has any, and that is not copied."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def picked(column: pd.Series, rows: Ints, otherwise: int = -1) -> Ints:
    """Return the column's values in these rows, which may be -1."""
    return np.append(column.to_numpy(int), otherwise).take(rows)
