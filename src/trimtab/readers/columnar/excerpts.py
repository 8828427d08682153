"""The rows of a batch that a range of time needs: those near it, and a few that stand for all others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.model.long_trace import Span
from trimtab.support.grouping import numbers_for
from trimtab.support.jit import kernel

NEAR_ROWS = 1000
NEAR_SHARE = 0.01
"""The cuts are sought beside the range: in about so many rows of a lane, or this share of the batch's time."""
_SAMPLE_ROWS = 1000


class Excerpt(NamedTuple):
    rows: Ints
    stands_for: Ints
    left_out: pd.DataFrame
    """As `write_left_out` takes it."""


def excerpt_of(lane: Ints, lanes: pd.Index, words: Sequence[Ints], start: Floats, end: Floats, wanted: Span) -> Excerpt:
    """Keep the rows in or near that time. Of each series, keep the first and the last row on either side of those.

    A series is a lane's rows with the same codes in `words`. A row that ends before its start is kept, to be refused.
    """
    sample = start[:: max(1, len(start) // _SAMPLE_ROWS)]
    margin = np.ptp(sample) * max(NEAR_SHARE, NEAR_ROWS * len(lanes) / len(start))
    series = words[0] if len(words) == 1 else numbers_for([np.zeros_like(lane), *words])
    group, kinds = lane, int(series.max()) + 2
    if len(lanes) * kinds > len(start):
        group, series, kinds = numbers_for([lane, series]), np.full_like(series, -1), 1
    groups = len(lanes) if group is lane else int(group.max()) + 1
    near, count, first, last = _sorted_out(
        group, series, groups, kinds, start, end, wanted[0] - margin, wanted[1] + margin
    )
    used = np.flatnonzero(count)
    first, last = first[used], last[used]
    lacking = count[used] - 1 - (first != last)
    rows = np.sort(np.concatenate([near, first, last[first != last]]), kind="stable")
    stands_for = np.ones(len(rows), int)
    stands_for[np.searchsorted(rows, first)] += lacking

    far = np.flatnonzero(lacking)
    side = 2 * lane[first[far]].astype(int) + used[far] % 2
    far = far[np.argsort(side, kind="stable")]
    sides, begins = np.unique(np.sort(side), return_index=True)
    left_out = {
        "lane": pd.Categorical.from_codes(sides // 2, lanes, validate=False),
        "start": np.minimum.reduceat(start[first[far]], begins),
        "end": np.maximum.reduceat(end[last[far]], begins),
        "count": np.add.reduceat(lacking[far], begins),
    }
    return Excerpt(rows, stands_for, pd.DataFrame(left_out, copy=False))


@kernel
def _sorted_out(
    group: Ints, series: Ints, groups: int, kinds: int, start: Floats, end: Floats, low: float, high: float
) -> tuple[Ints, Ints, Ints, Ints]:
    """Return the near rows; and for each series, before and then after: the count, first to begin and last to end."""
    near = np.empty(len(start), np.int32)  # hardly any of it is touched
    kept = 0
    slots = 2 * groups * kinds
    count, first, last = np.zeros(slots, np.int64), np.zeros(slots, np.int64), np.zeros(slots, np.int64)
    earliest, latest = np.full(slots, np.inf), np.full(slots, -np.inf)
    for row in range(np.uint64(len(start))):
        began, ended = start[row], end[row]
        if (ended < low or began > high) and began <= ended:
            slot = np.uint64(2 * (np.int64(group[row]) * kinds + np.int64(series[row]) + 1) + (began > high))
            count[slot] += 1
            if began < earliest[slot]:
                earliest[slot], first[slot] = began, row
            if ended >= latest[slot]:
                latest[slot], last[slot] = ended, row
        else:
            near[kept] = row
            kept += 1
    return near[:kept], count, first, last
