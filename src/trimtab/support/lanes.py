"""Searching entries that are sorted by lane, and then by time. A lane is a small number, or -1."""

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import kernel

Times = Floats | Ints


def last_at_or_before(lane: Ints, time: Times, asked_lane: Ints, asked_time: Times) -> Ints:
    """Return each asked lane's last entry up to the asked time, or -1."""
    return _nearest(lane, time, asked_lane, asked_time, is_before=True)


def first_at_or_after(lane: Ints, time: Times, asked_lane: Ints, asked_time: Times) -> Ints:
    return _nearest(lane, time, asked_lane, asked_time, is_before=False)


def _nearest(lane: Ints, time: Times, asked_lane: Ints, asked_time: Times, is_before: bool) -> Ints:
    lanes = int(max(lane.max(initial=0), asked_lane.max(initial=0))) + 1
    bounds = np.searchsorted(lane, np.arange(-1, lanes + 1).astype(np.promote_types(lane.dtype, np.int32)))
    # Of few types, so that the kernel is seldom compiled.
    times = (
        np.require(values, np.result_type(time, asked_time, np.int64), ["C", "W"]) for values in (time, asked_time)
    )
    return _search(bounds, asked_lane.astype(np.int64) + 1, *times, is_before)


@kernel
def _search(bounds: Ints, asked_lane: Ints, time: Times, asked_time: Times, is_before: bool) -> Ints:
    """Search outwards from the lane's last answer, since questions mostly come in order."""
    found = np.empty(len(asked_lane), np.int64)
    last = bounds.copy()
    for at in range(len(asked_lane)):
        lane = asked_lane[at]
        asked = asked_time[at]
        first = bounds[lane]
        past = bounds[lane + 1]
        low = high = last[lane]
        step = 1
        while low > first and (time[low - 1] > asked if is_before else time[low - 1] >= asked):
            high = low - 1
            low = max(first, low - step)
            step *= 2
        while high < past and not (time[high] > asked if is_before else time[high] >= asked):
            low = high + 1
            high = min(past, high + step)
            step *= 2
        while low < high:
            middle = (low + high) // 2
            if time[middle] > asked if is_before else time[middle] >= asked:
                high = middle
            else:
                low = middle + 1
        last[lane] = low
        entry = low - 1 if is_before else low
        found[at] = entry if first <= entry < past else -1
    return found
