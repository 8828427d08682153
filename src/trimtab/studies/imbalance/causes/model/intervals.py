"""Stretches of time in lanes, and laying one set of them over another."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.steps.slicing import by_resource_and_start, owned
from trimtab.support.grouping import sums
from trimtab.support.jit import kernel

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


def innermost(lane: Ints, start: Floats, end: Floats) -> tuple[Ints, Intervals]:
    """Return each stretch's task, and the stretches. Of tasks that overlap, the one that began last owns it."""
    lane = lane.astype(np.int32, copy=False)
    order = by_resource_and_start(lane, start, end, int(lane.max(initial=0)) + 1)
    task, begins, ends, _ = owned(order, lane, start, end, np.ones(len(lane), bool), -np.inf, np.inf)
    return task, Intervals(lane.take(task), begins, ends)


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
    return np.append(labels, if_uncovered).take(pieces.top)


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
