"""Each rank as streams of calls.

A rank's main stream is its calls in order, and the time between them is its work. A call that runs beside the work is
on a side stream. There it starts once the main stream has launched it, and the main stream waits for it where no work
covers it. Markers, which take no time, stand where a stream begins, ends, launches or finishes something.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints, lane_time_keys
from trimtab.model.calls import Library, Operation
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL, TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.hidden_waits import unseen_stretches, with_polling_joined
from trimtab.studies.imbalance.causes.model.intervals import (
    Intervals,
    first_at_or_after,
    first_to_end,
    last_at_or_before,
    sums,
    uncovered,
)
from trimtab.studies.imbalance.causes.model.rows import RankRows

NO_ROW = -1
QUEUED_MS = 0.05
"""A call that starts this soon after the last one on its stream was waiting for the stream, not for its launch."""
LATE_END_MS = 10
LATE_END_SHARE = 0.25
"""gloo's thread wakes the main one before it records a call's end, and may lose its CPU in between. A wait that ends
within this time of the call, and within this share of its own length, was for that call."""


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
        return np.where(self.is_first, 0, self.start - np.roll(self.end, 1))

    @cached_property
    def work_by_rank(self) -> Floats:
        return sums(self.rank, self.work, self.ranks)

    def of_kind(self, by_kind: Sequence[int]) -> np.ndarray:
        """Return a property of each call's kind; 0 for a call with no row."""
        values = np.array(by_kind)
        return np.where(self.row == NO_ROW, values.dtype.type(0), values[self.rows.kind[self.row]])

    @cached_property
    def operation(self) -> Ints:
        return self.of_kind([call.operation for call in self.rows.call_of_kind]).astype(np.int8)

    @cached_property
    def library(self) -> Ints:
        return self.of_kind([call.library for call in self.rows.call_of_kind]).astype(np.int8)

    @cached_property
    def is_nonblocking(self) -> Flags:
        return self.of_kind([call.is_nonblocking for call in self.rows.call_of_kind])

    @cached_property
    def kind(self) -> Ints:
        """A position in `rows.kinds`, or -1."""
        return np.append(self.rows.kind, np.int32(-1))[self.row]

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
        candidates = np.flatnonzero(is_candidate)
        if not len(candidates) or not len(time):
            return np.full(len(time), NO_CALL)
        lane = self.rows.resource[self.row[candidates]]
        order = np.argsort(lane, kind="stable")
        candidates = candidates[order]
        lane = lane[order]
        time = np.nan_to_num(time, nan=np.finfo(float).max)
        first = first_at_or_after(lane, self.end[candidates], resource, time)
        last = last_at_or_before(lane, self.start[candidates], resource, time)
        found = first
        if one_each:
            starting_now = first_at_or_after(lane, self.start[candidates], resource, time)
            earlier_ones = pd.Series(time).groupby([resource, time], sort=False).cumcount().to_numpy()
            found = np.where(starting_now == NO_CALL, last, np.minimum(starting_now + earlier_ones, last))
        return np.where((first != NO_CALL) & (first <= last), candidates[found], NO_CALL)

    def doing(self, *operations: Operation) -> Flags:
        return np.isin(self.operation, operations)

    @property
    def span(self) -> tuple[float, float]:
        return float(self.start[self.is_main].min()), float(self.end[self.is_main].max())

    def corrected(self, true_time: Callable[[Ints, Floats], Floats]) -> "Calls":
        """Return the calls on one clock. `true_time` takes ranks, and times on their own clocks."""
        return replace(self, start=true_time(self.rank, self.start), end=true_time(self.rank, self.end))

    def clipped(self, low: float, high: float) -> "Calls":
        return replace(self, start=self.start.clip(low, high), end=self.end.clip(low, high))


class _Block(NamedTuple):
    stream: Ints
    rank: Ints
    start: Floats
    end: Floats
    row: Ints
    place: Ints  # orders the calls of a stream that start at one time


class _Builder:
    """Collects calls in any order. `add` returns the numbers by which they are known until `finish`."""

    def __init__(self, rows: RankRows) -> None:
        self.rows = rows
        self.blocks: list[_Block] = []
        self.count = 0
        self.sources = [np.empty(0, int)]
        self.targets = [np.empty(0, int)]
        self.parts = np.empty(0, int)
        self.owners = np.empty(0, int)

    def add(self, stream: Ints, rank: Ints, start: Floats, end: Floats, place: Ints | int, row: Ints | int) -> Ints:
        size = len(stream)
        self.blocks.append(_Block(stream, rank, start, end, np.broadcast_to(row, size), np.broadcast_to(place, size)))
        self.count += size
        return np.arange(self.count - size, self.count)

    def link(self, sources: Ints, targets: Ints) -> None:
        self.sources.append(sources)
        self.targets.append(targets)

    def finish(self) -> Calls:
        joined = _Block._make(np.concatenate(column) for column in zip(*self.blocks, strict=True))
        order = np.lexsort((joined.place, joined.start, joined.stream))
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        owner = np.arange(len(order))
        owner[position[self.parts]] = position[self.owners]
        return Calls(
            rows=self.rows,
            stream=joined.stream[order].astype(np.int32),
            rank=joined.rank[order].astype(np.int32),
            start=joined.start[order],
            end=joined.end[order],
            row=joined.row[order],
            owner=owner,
            is_unseen=((joined.place == _UNSEEN) & (joined.stream < len(self.rows.names)))[order],
            inner_source=position[np.concatenate(self.sources)],
            inner_target=position[np.concatenate(self.targets)],
        )


_BEGIN, _LAUNCH, _CALL, _UNSEEN, _END = range(5)
"""The places of calls that start at one time on a main stream."""


def calls_of(rows: RankRows) -> Calls:
    builder = _Builder(rows)
    begin, end = rows.span
    ranks = np.arange(len(rows.names))
    builder.add(ranks, ranks, begin, begin, _BEGIN, NO_ROW)
    builder.add(ranks, ranks, end, end, _END, NO_ROW)
    is_inside = (rows.end >= begin[rows.rank]) & (rows.start <= end[rows.rank])
    if not rows.with_start_up:
        is_inside &= ~np.isin(rows.operation, (Operation.INIT, Operation.FINALIZE))
    direct = _outermost(rows, rows.is_direct_call & is_inside)
    direct, start, finish = with_polling_joined(rows, direct, *_times_in_span(rows, direct))
    rank = rows.rank[direct]
    builder.add(rank, rank, start, finish, _CALL, direct)
    unseen = unseen_stretches(rows, direct, start, finish)
    builder.add(unseen.lane, unseen.lane, unseen.start, unseen.end, _UNSEEN, NO_ROW)
    overlapped = _outermost(rows, rows.is_overlapped_call & is_inside)
    if len(overlapped):
        _add_side_streams(builder, overlapped)
    return builder.finish()


def _times_in_span(rows: RankRows, chosen: Ints) -> tuple[Floats, Floats]:
    begin, end = (bound[rows.rank[chosen]] for bound in rows.span)
    return rows.start[chosen].clip(begin, end), rows.end[chosen].clip(begin, end)


def _outermost(rows: RankRows, is_call: Flags) -> Ints:
    """Return these calls by resource and time, without those inside another, as PMPI_Send is in MPI_Send."""
    chosen = np.flatnonzero(is_call)
    start = rows.start[chosen]
    end = rows.end[chosen]
    # Of calls that start together, those that take no time came first, and the longest holds the others.
    chosen = chosen[np.lexsort((np.where(end > start, -end, -np.inf), start, rows.resource[chosen]))]
    resource = rows.resource[chosen]
    reached = np.maximum.accumulate(lane_time_keys(resource, rows.end[chosen]))
    is_inside = np.zeros(len(chosen), bool)
    is_inside[1:] = (reached.real[:-1] == resource[1:]) & (rows.start[chosen[1:]] < reached.imag[:-1])
    return chosen[~is_inside]


def _add_side_streams(builder: _Builder, chosen: Ints) -> None:
    rows = builder.rows
    rank = rows.rank[chosen]
    stream = len(rows.names) + rows.resource[chosen]
    start, recorded_end = _times_in_span(rows, chosen)
    _, work = rows.by_rank(rows.is_evident_work)
    end = _without_late_ends(rows, chosen, work, start, recorded_end)
    is_first = np.diff(stream, prepend=-1) > 0
    is_last = np.append(is_first[1:], True)
    free_since = np.where(is_first, rows.span[0][rank], np.roll(end, 1))
    place = 3 * np.arange(len(chosen))  # the wait to be ready, the call, and perhaps a closing marker
    ready = builder.add(stream, rank, free_since, start, place, NO_ROW)
    calls = builder.add(stream, rank, start, end, place + 1, chosen)
    # What starts when a call is done: the next one's wait to be ready, or else a closing marker.
    done = np.roll(ready, -1)
    done[is_last] = builder.add(stream[is_last], rank[is_last], end[is_last], end[is_last], place[is_last] + 2, NO_ROW)

    is_launched = is_first | (start - free_since > QUEUED_MS) | (rows.library[chosen] == Library.PROFILER)
    launcher = rank[is_launched]
    launches = builder.add(launcher, launcher, start[is_launched], start[is_launched], _LAUNCH, NO_ROW)
    builder.link(launches, ready[is_launched])

    call, bare_start, bare_end = _not_covered_by_work(work, rank, start, end)
    parts = builder.add(rank[call], rank[call], bare_start, bare_end, _CALL, NO_ROW)
    builder.parts = parts
    builder.owners = calls[call]
    # Work that resumed before the call ended was not waiting for its end, unless that is only a rounded time.
    lasts_to_the_end = bare_end >= end[call] - TOLERANCE_MS
    builder.link(done[call[lasts_to_the_end]], parts[lasts_to_the_end])


def _not_covered_by_work(work: Intervals, rank: Ints, start: Floats, end: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the stretches of these calls that no work covers: the call of each, its start and its end.

    Where several are open, as with a model's buckets of gradients, the rank is waiting for the next to end.
    """
    call, open_time = first_to_end(rank, start, end)
    stretch, bare = uncovered(open_time, work)
    return call[stretch], bare.start, bare.end


def _without_late_ends(rows: RankRows, chosen: Ints, work: Intervals, start: Floats, end: Floats) -> Floats:
    rank = rows.rank[chosen]
    is_for_a_thread = (rows.library[chosen] == Library.GLOO) & ~rows.is_gpu_rank[rank]
    if not is_for_a_thread.any():
        return end
    call, bare_start, bare_end = _not_covered_by_work(work, rank, start, end)
    allowed_ms = np.minimum(LATE_END_MS, LATE_END_SHARE * (bare_end - bare_start))
    is_wait = is_for_a_thread[call] & (end[call] - bare_end <= allowed_ms)
    corrected = end.copy()
    np.minimum.at(corrected, call[is_wait], bare_end[is_wait])
    return corrected
