"""A stretch of a run's model, with only what the verdict needs. A short run is one window."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints, narrow
from trimtab.model.calls import COLLECTIVES, Library, Operation
from trimtab.model.trace import COUNTS
from trimtab.studies.imbalance.causes.model import any_source
from trimtab.studies.imbalance.causes.model.call_paths import Work
from trimtab.studies.imbalance.causes.model.dependencies import Wait, released_by
from trimtab.studies.imbalance.causes.model.messages import RECEIVING, SENDING
from trimtab.studies.imbalance.causes.model.pieces import Pieces, pieces_of
from trimtab.studies.imbalance.causes.model.replay import Graph
from trimtab.studies.imbalance.causes.model.rounds import Rounds, RunRounds
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.model.stops import Stops, stops_of
from trimtab.support.jit import kernel

_NOTHING = np.empty(0)


class MatchCounts(NamedTuple):
    """What matched and what did not. A run's is the sum of its windows'."""

    messages: int
    messages_outside_calls: int
    collective_calls: int
    unmatched_collectives: int
    partly_matched_collectives: int
    inferred_collectives: int
    stray_waits: int
    cut_calls: int
    unnamed_communicators: int
    nonblocking_calls: int
    library_calls: int
    receives: Ints
    """By rank, as the next two are."""
    any_source_receives: Ints
    any_source_ms: Floats


class Condensed(NamedTuple):
    """Most arrays are by call. It holds only arrays and numbers, so it can wait on the disk."""

    first_of_stream: Ints
    """With the number of calls at the end."""
    rank_of_stream: Ints
    kind: Ints
    owner: Ints
    """Empty where there are no side streams."""
    start: Floats
    end: Floats
    work: Floats
    releaser: Ints
    until_released: Ints
    once_released: Ints
    """These two are classes of `Wait`."""
    is_network: Flags
    likely: Graph
    transfer: Floats
    known: Graph
    known_transfer: Floats
    """These two have no guessed dependency."""
    unknown_ms: Floats
    """Empty if all is known."""
    may_wait: Flags
    """For a call that the trace does not name."""
    sends: Flags
    cut_calls: Ints
    stops: Stops
    pieces: Pieces
    queued_in_transfer: Floats
    queued_in_work: Floats
    readings: dict[str, Floats]
    unread_ms: dict[str, Floats]
    """What the work used, and how much of the work lacks that reading, if any does."""
    tally: MatchCounts


def condensed(model: RunModel, work: Work) -> Condensed:
    calls = model.calls
    is_pause = calls.operation == Operation.PAUSE
    once_released = np.where(model.is_explained, np.int8(Wait.TRANSFER), np.int8(Wait.UNMATCHED))
    once_released[is_pause] = Wait.RECORDER
    readings = {}
    unread_ms = {}
    for name in model.rows.tasks.rows.columns.intersection(["cpu_ms", *COUNTS]):
        used, unread = _used(model, work, name)
        readings[name] = used.astype(np.float32)  # they are interpolated, so seven digits are plenty
        if unread.any():
            unread_ms[name] = unread
    return Condensed(
        np.append(np.flatnonzero(calls.is_first), len(calls)),
        calls.rank[calls.is_first],
        narrow(calls.kind),
        calls.owner[: 0 if calls.is_main[-1] else None],
        calls.start,
        calls.end,
        calls.work,
        model.replay.releaser,
        model.replay.wait,
        once_released,
        model.is_explained & ~is_pause & (calls.kind >= 0),
        model.replay.graph,
        model.replay.transfer,
        model.known.graph,
        model.known.transfer,
        model.unknown_ms if model.unknown_ms.any() else _NOTHING,
        ~model.is_explained & calls.doing(*RECEIVING, Operation.PROBE, Operation.SEND, *COLLECTIVES),
        calls.doing(*SENDING),
        model.replay.cut_calls,
        stops_of(model),
        pieces_of(work, calls.work),
        *_queued(model, work),
        readings,
        unread_ms,
        _tally(model),
    )


def _used(model: RunModel, work: Work, reading: str) -> tuple[Floats, Floats]:
    """Return, by call, what the work before it used, and how much of that work lacks the reading."""
    rows = model.rows
    return _shares(work.call, work.row, work.length, rows.tasks.rows[reading].to_numpy(), rows.length, len(model.calls))


@kernel
def _shares(call: Ints, row: Ints, ms: Floats, amount: Floats, row_ms: Floats, calls: int) -> tuple[Floats, Floats]:
    """The first three are by piece of time, and the next two by row."""
    used = np.zeros(calls)
    unread_ms = np.zeros(calls)
    for at in range(len(call)):
        own = np.uint64(max(row[at], 0))
        if row[at] < 0 or row_ms[own] <= 0 or np.isnan(amount[own]):
            unread_ms[call[at]] += ms[at]
        else:
            used[np.uint32(call[at])] += np.float64(amount[own]) / row_ms[own] * ms[at]
    return used, unread_ms


def _queued(model: RunModel, work: Work) -> tuple[Floats, Floats]:
    rows, calls = model.rows, model.calls
    if "queued_ms" not in rows.tasks.rows:
        return _NOTHING, _NOTHING
    each = np.arange(len(calls), dtype=work.call.dtype)
    queued = rows.tasks.rows["queued_ms"].to_numpy()
    in_transfer = _shares(each, calls.row, model.replay.transfer, queued, rows.length, len(calls))[0]
    return in_transfer.astype(np.float32), _used(model, work, "queued_ms")[0].astype(np.float32)


def _tally(model: RunModel) -> MatchCounts:
    calls = model.calls
    collectives = model.collectives
    return MatchCounts(
        int((calls.kind[model.messages.send] >= 0).sum()),
        model.messages.outside_calls,
        len(collectives.instances.call),
        collectives.unmatched,
        len(collectives.lacking_members),
        collectives.inferred,
        model.stray_waits,
        len(model.replay.cut_calls),
        int(model.has_unnamed_communicator),
        int(calls.is_nonblocking.sum()),
        int(((calls.library != Library.NONE) & (calls.library != Library.PROFILER)).sum()),
        *any_source.receives_by_rank(calls, model.messages),
    )


class Window:
    """A `Condensed` in its place in a run. Stream r is rank r's main one, from a marker to a marker."""

    def __init__(self, own: Condensed, number: int, path_in_run: Ints, rounds: RunRounds) -> None:
        self.own = own
        self.number = number
        self.path_in_run = path_in_run
        self.work = own.work
        self._rounds_of_the_run = rounds
        self.ranks = rounds.ranks
        self.firsts = own.first_of_stream[:-1]
        self.lasts = own.first_of_stream[1:] - 1
        self.main_calls = int(own.first_of_stream[self.ranks])
        self.last_savings: dict[int, tuple[Floats, Floats]] = {}
        """Of one call path. Several scenarios in a row ask for the same."""

    def __len__(self) -> int:
        return len(self.work)

    @cached_property
    def rounds(self) -> Rounds:
        return Rounds(self._rounds_of_the_run, self.number)

    @cached_property
    def may_have_work(self) -> Flags:
        """All calls of the main streams but the markers that begin one, or stand at a cut."""
        may = self.is_main & ~self.is_first
        may[self.lasts[: self.ranks][self.own.stops.ends_at_a_cut]] = False
        return may

    def _flags(self, calls: Ints | slice) -> Flags:
        flags = np.zeros(len(self), bool)
        flags[calls] = True
        return flags

    @cached_property
    def is_first(self) -> Flags:
        return self._flags(self.firsts)

    @cached_property
    def is_last(self) -> Flags:
        return self._flags(self.lasts)

    @cached_property
    def is_main(self) -> Flags:
        return self._flags(slice(self.main_calls))

    @cached_property
    def released(self) -> Floats:
        return released_by(self.own.releaser, self.own.start)

    @cached_property
    def rank(self) -> Ints:
        return np.repeat(self.own.rank_of_stream, np.diff(self.own.first_of_stream))

    @cached_property
    def owner(self) -> Ints:
        return self.own.owner if len(self.own.owner) else np.arange(len(self))

    def by_rank(self, values: Floats) -> Floats:
        """Add up work, which only main streams have."""
        return np.add.reduceat(values[: self.main_calls], self.firsts[: self.ranks])

    def by_call(self, of_path: Floats | Flags) -> Floats:
        """Return the work before each call, with each piece weighted by its call path in the run."""
        return self.own.pieces.weighted(of_path[self.path_in_run], self.work)
