"""What the hardware counted during each piece of work."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.model.trace import COUNTS, Role
from trimtab.readers.paraver.codes import COUNTER_SET
from trimtab.readers.paraver.records import Records

LEAST_SHARE = 0.99
"""Of a reading's time that must be work, since a waiting rank spins, and of a piece's time that must be counted."""


def counts_of(pieces: pd.DataFrame, records: Records, counters: dict[str, int]) -> pd.DataFrame:
    """Return a column for each counter that the trace has. It is empty where a piece's count is not known."""
    events = records.of_types(*counters.values(), COUNTER_SET)
    present = {
        name: type_
        for name, type_ in sorted(counters.items(), key=lambda item: COUNTS.index(item[0]))
        if (events["type"] == type_).any()
    }
    counts = np.full((len(pieces), len(present)), np.nan)
    work = np.flatnonzero(pieces["role"] == Role.BUSY)
    start, end = pieces["start"].to_numpy(), pieces["end"].to_numpy()
    time, types, value = (events[name].to_numpy() for name in ("time", "type", "value"))
    readings_by_lane = events.groupby("lane").indices
    for lane, among_work in pieces.iloc[work].groupby("lane").indices.items():
        if (read := readings_by_lane.get(lane)) is None:
            continue
        own = work[among_work]
        times, reading = np.unique(time[read], return_inverse=True)
        for column, type_ in enumerate(present.values()):
            is_read = (types[read] == type_) & (value[read] >= 0)
            counted = np.bincount(reading[is_read], value[read][is_read], len(times))
            known = np.where(np.bincount(reading[is_read], minlength=len(times)) > 0, counted, np.nan)
            counts[own, column] = _shared_out(times, known[1:], start[own], end[own])
    return pd.DataFrame(counts, pieces.index, list(present)).dropna(axis=1, how="all")


def _shared_out(times: Floats, counted: Floats, start: Floats, end: Floats) -> Floats:
    """Return the count of each piece of one thread's work. Between two readings, a counter is taken to rise evenly."""
    edges = np.column_stack([start, end]).ravel()
    worked = np.column_stack([np.zeros(len(start)), end - start]).ravel().cumsum()
    work = np.diff(np.interp(times, edges, worked))
    is_usable = ~np.isnan(counted) & (work >= LEAST_SHARE * np.diff(times))

    def during_each(amounts: Floats) -> Floats:
        total = np.append(0, np.where(is_usable, amounts, 0).cumsum())
        return np.interp(end, times, total) - np.interp(start, times, total)

    share = during_each(np.diff(times)) / (end - start)
    return np.divide(during_each(counted), share, out=np.full(len(start), np.nan), where=share >= LEAST_SHARE).round()
