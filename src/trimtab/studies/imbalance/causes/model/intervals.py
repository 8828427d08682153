"""Stretches of time in lanes, and laying one set of them over another."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.steps.slicing import by_resource_and_start, owned
from trimtab.support.jit import LARGE, kernel

UNCOVERED = -1


class Intervals(NamedTuple):
    """In order of lane and then time. Those of one lane do not overlap."""

    lane: Ints
    start: Floats
    end: Floats


NO_INTERVALS = Intervals(np.empty(0, np.int32), np.empty(0), np.empty(0))


class Overlay(NamedTuple):
    base: Ints
    top: Ints  # or UNCOVERED
    start: Floats
    end: Floats


def sums(group: Ints, values: Floats, groups: int) -> Floats:
    if len(group) > LARGE and groups and group.dtype == np.int32 and values.dtype == float:
        return _sums(group, values, groups)
    return np.bincount(group, values, groups).astype(float, copy=False)


@kernel
def _sums(group: Ints, values: Floats, groups: int) -> Floats:
    totals = np.zeros(groups)
    for at in range(len(group)):
        totals[group[at]] += values[at]
    return totals


def innermost(lane: Ints, start: Floats, end: Floats) -> tuple[Ints, Intervals]:
    """Return each stretch's task, and the stretches. Of tasks that overlap, the one that began last owns it."""
    lane = lane.astype(np.int32, copy=False)
    order = by_resource_and_start(lane, start, end, int(lane.max(initial=0)) + 1)
    task, begins, ends, _ = owned(order, lane, start, end, np.ones(len(lane), bool), -np.inf, np.inf)
    return task, Intervals(lane[task], begins, ends)


def first_to_end(lane: Ints, start: Floats, end: Floats) -> tuple[Ints, Intervals]:
    """Return what `innermost` does with time running backwards: a stretch goes to the task that ends first."""
    task, backwards = innermost(lane, -end, -start)
    order = np.lexsort((-backwards.end, backwards.lane))
    return task[order], Intervals(backwards.lane[order], -backwards.end[order], -backwards.start[order])


def overlay(base: Intervals, top: Intervals) -> Overlay:
    """Cuts each base interval where one on top begins or ends. Pieces of no length are left out."""
    base_lane = base.lane.astype(np.int32, copy=False)
    top_lane = top.lane.astype(np.int32, copy=False)
    return Overlay(*_overlay(base_lane, base.start, base.end, top_lane, top.start, top.end))


def uncovered(base: Intervals, top: Intervals) -> tuple[Ints, Intervals]:
    """Return the parts of the base intervals that lie under none on top, and the interval that each is of."""
    pieces = overlay(base, top)
    is_bare = pieces.top == UNCOVERED
    of_base = pieces.base[is_bare]
    return of_base, Intervals(base.lane[of_base], pieces.start[is_bare], pieces.end[is_bare])


def covered_ms(base: Intervals, top: Intervals) -> Floats:
    """Return how much of each base interval lies under those on top."""
    pieces = overlay(base, top)
    return sums(pieces.base, (pieces.end - pieces.start) * (pieces.top != UNCOVERED), len(base.lane))


def label_of(pieces: Overlay, labels: Ints, if_uncovered: int) -> Ints:
    """Return the label of the interval on top of each piece."""
    return np.append(labels, if_uncovered)[pieces.top]


def last_at_or_before(lane: Ints, time: Floats, asked_lane: Ints, asked_time: Floats) -> Ints:
    """Return each asked lane's last entry up to the asked time, or -1. Entries are sorted by lane and time."""
    found = _entries_before(lane, time, asked_lane, asked_time, counts_equal_ones=True) - 1
    return np.where(np.append(lane, -1)[found] == asked_lane, found, -1)


def first_at_or_after(lane: Ints, time: Floats, asked_lane: Ints, asked_time: Floats) -> Ints:
    found = _entries_before(lane, time, asked_lane, asked_time, counts_equal_ones=False)
    return np.where(np.append(lane, -1)[found] == asked_lane, found, -1)


def _entries_before(lane: Ints, time: Floats, asked_lane: Ints, asked_time: Floats, counts_equal_ones: bool) -> Ints:
    lanes = int(max(lane.max(initial=0), asked_lane.max(initial=0))) + 1
    bounds = np.searchsorted(lane, np.arange(-1, lanes + 1).astype(np.promote_types(lane.dtype, np.int32)))
    # Of one type each, so that the kernel is compiled once.
    times = (np.require(values, float, "CW") for values in (time, asked_time))
    return _search(bounds, asked_lane.astype(np.int64) + 1, *times, counts_equal_ones)


@kernel
def _search(bounds: Ints, asked_lane: Ints, time: Floats, asked_time: Floats, counts_equal_ones: bool) -> Ints:
    """Search outwards from the lane's last answer, since questions mostly come in order."""
    found = np.empty(len(asked_lane), np.int64)
    last = bounds.copy()
    for at in range(len(asked_lane)):
        lane = asked_lane[at]
        limit = np.nextafter(asked_time[at], np.inf) if counts_equal_ones else asked_time[at]
        low = high = last[lane]
        step = 1
        while low > bounds[lane] and time[low - 1] >= limit:
            high = low - 1
            low = max(bounds[lane], low - step)
            step *= 2
        while high < bounds[lane + 1] and not time[high] >= limit:
            low = high + 1
            high = min(bounds[lane + 1], high + step)
            step *= 2
        while low < high:
            middle = (low + high) // 2
            if time[middle] >= limit:
                high = middle
            else:
                low = middle + 1
        found[at] = last[lane] = low
    return found


@kernel
def _overlay(
    lane: Ints, start: Floats, end: Floats, top_lane: Ints, top_start: Floats, top_end: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    most = len(lane) + 2 * len(top_lane)
    base = np.empty(most, np.int32)
    top = np.empty(most, np.int32)
    begins = np.empty(most)
    ends = np.empty(most)
    made = 0
    above = 0
    for at in range(len(lane)):
        now = start[at]
        while now < end[at]:
            while above < len(top_lane) and (
                top_lane[above] < lane[at] or (top_lane[above] == lane[at] and top_end[above] <= now)
            ):
                above += 1
            until = end[at]
            top[made] = UNCOVERED
            if above < len(top_lane) and top_lane[above] == lane[at]:
                if top_start[above] <= now:
                    top[made] = above
                    until = min(until, top_end[above])
                else:
                    until = min(until, top_start[above])
            base[made] = at
            begins[made] = now
            ends[made] = until
            made += 1
            now = until
    return base[:made], top[:made], begins[:made], ends[:made]
