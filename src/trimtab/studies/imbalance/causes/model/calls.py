"""Each rank as streams of calls.

A rank's main stream is its calls in order, and the time between them is its work. A call that runs beside the work is
on a side stream. There it starts once the main stream has launched it, and the main stream waits for it where no work
covers it. Markers, which take no time, stand where a stream begins, ends, launches or finishes something.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints, lane_order
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.support.grouping import sums
from trimtab.support.lanes import first_at_or_after, last_at_or_before

NO_ROW = -1
_TIMELESS = ("is_main", "is_first", "is_last", "kind", "operation", "library", "is_nonblocking", "transfers")


@dataclass(frozen=True)
class Calls:
    """In order of stream and then time. Stream r is the main stream of rank r, and the side streams follow."""

    rows: RankRows
    stream: Ints
    rank: Ints
    start: Floats
    end: Floats
    row: Ints
    """NO_ROW for a marker, and for the part of a side call that a main stream waits out."""
    owner: Ints
    """For such a part, the side call. For any other call, itself."""
    post: Ints
    """For the wait of one of gloo's sends or receives, the marker that posts it. For any other call, itself."""
    is_unseen: Flags
    """No call, but a stretch in which the tracer missed the rank's calls."""
    inner_source: Ints
    inner_target: Ints
    """Inside a rank: each target cannot end before its source starts."""

    def __len__(self) -> int:
        return len(self.stream)

    @property
    def ranks(self) -> int:
        return len(self.rows.names)

    @cached_property
    def is_main(self) -> Flags:
        return self.stream < self.ranks

    @cached_property
    def is_first(self) -> Flags:
        return np.diff(self.stream, prepend=-1) > 0

    @cached_property
    def is_last(self) -> Flags:
        return np.append(self.is_first[1:], True)

    @cached_property
    def work(self) -> Floats:
        """The work before each call. Side streams have none."""
        work = self.start - np.roll(self.end, 1)
        work[self.is_first] = 0
        return work

    @cached_property
    def work_by_rank(self) -> Floats:
        return sums(self.rank, self.work, self.ranks)

    def of_kind(self, by_kind: Sequence[int] | Ints) -> np.ndarray:
        """Return a property of each call's kind; 0 for a call with no row."""
        values = np.asarray(by_kind)
        return np.append(values, values.dtype.type(0)).take(self.kind)

    @cached_property
    def operation(self) -> Ints:
        return self.of_kind(np.array([call.operation for call in self.rows.call_of_kind], np.int8))

    @cached_property
    def library(self) -> Ints:
        return self.of_kind(np.array([call.library for call in self.rows.call_of_kind], np.int8))

    @cached_property
    def is_nonblocking(self) -> Flags:
        return self.of_kind([call.is_nonblocking for call in self.rows.call_of_kind])

    @cached_property
    def kind(self) -> Ints:
        """A position in `rows.kinds`, or -1."""
        return np.append(self.rows.kind, np.int32(-1))[self.row]

    @cached_property
    def resource(self) -> Ints:
        """A position in `rows.resources`, or -1."""
        return np.append(self.rows.resource, np.int32(-1))[self.row]

    def stated(self, column: str, chosen: Ints) -> Floats:
        """Return these calls' values in a column that the trace may lack; NaN where it gives none."""
        table = self.rows.tasks.rows
        return (
            table[column].to_numpy()[self.row[chosen]].astype(float)
            if column in table
            else np.full(len(chosen), np.nan)
        )

    def open_at(self, is_candidate: Flags, resource: Ints, time: Floats, one_each: bool = False) -> Ints:
        """Return the first candidate on the resource that is open at that time, or NO_CALL.

        With `one_each`, equal times go to the successive calls that are open then.
        """
        if np.isnan(time).all() or not is_candidate.any():
            return np.full(len(time), NO_CALL)
        candidates = np.flatnonzero(is_candidate)
        candidates = candidates[lane_order(self.resource[candidates])]
        lane, start = self.resource[candidates], self.start[candidates]
        found = first = first_at_or_after(lane, self.end[candidates], resource, time)
        is_open = (first != NO_CALL) & (start[first] <= time)
        if one_each and _has_another_open(lane, start, first[is_open], time[is_open]):
            last = last_at_or_before(lane, start, resource, time)
            starting_now = first_at_or_after(lane, start, resource, time)
            earlier_ones = pd.Series(time).groupby([resource, time], sort=False, dropna=False).cumcount().to_numpy()
            found = np.where(starting_now == NO_CALL, last, np.minimum(starting_now + earlier_ones, last))
        return np.where(is_open, candidates[found], NO_CALL)

    @cached_property
    def transfers(self) -> Ints:
        """The calls in which gloo's and NCCL's sends and receives end, by rank and in the order of their posts."""
        chosen = np.flatnonzero(np.append(self.rows.is_transfer, False).take(self.row))
        return chosen[np.lexsort((self.rows.start[self.row[chosen]], self.rank[chosen]))]

    def doing(self, *operations: Operation) -> Flags:
        is_doing = self.operation == np.int8(operations[0])
        for operation in operations[1:]:
            is_doing |= self.operation == np.int8(operation)
        return is_doing

    @property
    def span(self) -> tuple[float, float]:
        return float(self.start[self.is_main].min()), float(self.end[self.is_main].max())

    def corrected(self, true_time: Callable[[Ints, Floats], Floats]) -> "Calls":
        """Return the calls on one clock. `true_time` takes ranks, and times on their own clocks."""
        return self.at_times(true_time(self.rank, self.start), true_time(self.rank, self.end))

    def at_times(self, start: Floats, end: Floats) -> "Calls":
        """Return the same calls at other times, keeping what is already worked out and does not depend on them."""
        moved = replace(self, start=start, end=end)
        vars(moved).update({name: getattr(self, name) for name in _TIMELESS})
        return moved

    def clipped(self, low: float, high: float) -> "Calls":
        if low <= self.start.min() and self.end.max() <= high:
            return self
        return self.at_times(self.start.clip(low, high), self.end.clip(low, high))


def _has_another_open(lane: Ints, start: Floats, first: Ints, time: Floats) -> bool:
    next_start = np.append(np.where(lane[1:] == lane[:-1], start[1:], np.inf), np.inf)
    return bool((next_start[first] <= time).any())
