"""Each rank's time by what it was spent on, and the critical path through it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL, Wait
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.run_replay import RunReplay
from trimtab.studies.imbalance.causes.model.window import Window
from trimtab.support.grouping import numbered, sums

WORK = "work"
STATES = [*(wait.name.lower() for wait in Wait), WORK]


class Stretches(NamedTuple):
    """In order of rank and time."""

    rank: Ints
    state: Ints  # a position in STATES
    start: Floats
    end: Floats
    call: Ints  # the one that is waited in, or NO_CALL


class Waiting(NamedTuple):
    """A call waits until it is released, and then transfers."""

    before_the_start: Stretches
    until_released: Stretches
    once_released: Stretches
    after_the_end: Stretches


def _stretches(
    rank: Ints, state: Ints | int, start: Floats | float, end: Floats | float, call: Ints | int
) -> Stretches:
    """Return these stretches, without those of no length."""
    kept = np.flatnonzero(np.broadcast_to(np.greater(end, start), len(rank)))
    return Stretches._make(np.broadcast_to(column, len(rank))[kept] for column in (rank, state, start, end, call))


def as_table(parts: Sequence[Stretches]) -> pd.DataFrame:
    rank, state, start, end, _ = map(np.concatenate, zip(*parts, strict=True))
    return pd.DataFrame({"rank": rank, "state": state, "start_ms": start, "end_ms": end})


def work_between(window: Window, before: Ints) -> Stretches:
    own = window.own
    return _stretches(window.rank[before], STATES.index(WORK), own.end[before - 1], own.start[before], NO_CALL)


def waiting(run: ModelledRun, window: Window) -> Waiting:
    own = window.own
    main = slice(window.main_calls)
    rank, owner, start, end = window.rank[main], window.owner[main], own.start[main], own.end[main]
    released = window.released[owner].clip(start, end)
    ranks = np.arange(run.ranks)
    is_last = window.number == run.window_count - 1
    return Waiting(
        _stretches(ranks, Wait.START_AND_END, np.inf if window.number else run.begin, run.begins[ranks], NO_CALL),
        _stretches(rank, own.until_released[owner], start, released, owner),
        _stretches(rank, own.once_released[main], released, end, owner),
        _stretches(ranks, Wait.START_AND_END, run.ends, run.end if is_last else -np.inf, NO_CALL),
    )


class WaitTotals:
    """Adds up the windows' waiting: by rank and class, and by who waits for whom."""

    def __init__(self, run: ModelledRun) -> None:
        self._run = run
        self._by_class = np.zeros((run.ranks, len(Wait)))
        self._pairs = (run.ranks, run.ranks, len(run.rows.kinds) + 1, 2)
        self._by_pair: list[pd.Series] = []

    def add(self, window: Window, waits: Waiting) -> None:
        for part in waits:
            cell = part.rank * len(Wait) + part.state
            self._by_class += sums(cell, part.end - part.start, self._by_class.size).reshape(self._by_class.shape)
        own = window.own
        rank, state, start, end, call = waits.until_released
        keys = (rank, window.rank[own.releaser[call]], own.kind[call], state == Wait.UNMATCHED)
        pair, pairs = numbered(np.ravel_multi_index(keys, self._pairs, mode="wrap"))
        self._by_pair.append(pd.Series(sums(pair, end - start, len(pairs)), pairs))
        if sum(map(len, self._by_pair[1:])) > len(self._by_pair[0]):
            self._by_pair = [self._pair_totals()]

    def _pair_totals(self) -> pd.Series:
        return pd.concat(self._by_pair).groupby(level=0).sum()

    def rank_table(self, critical_ms: Floats) -> pd.DataFrame:
        by_class = self._by_class
        shown = [wait for wait in Wait if wait != Wait.RECORDER or by_class[:, wait].any()]
        columns = {
            "rank": self._run.rows.names,
            "work_ms": self._run.work_by_rank,
            "wait_ms": by_class.sum(axis=1),
            **{f"{STATES[wait]}_ms": by_class[:, wait] for wait in shown},
            "critical_ms": critical_ms,
            "clock_offset_ms": self._run.offsets.ms,
        }
        return pd.DataFrame(columns)

    def waits_table(self) -> pd.DataFrame:
        """Return who waits for whom, and in which call, the longest wait first."""
        rows = self._run.rows
        totals = self._pair_totals()
        rank, other, kind, is_inferred = np.unravel_index(totals.index.to_numpy(), self._pairs)
        columns = {
            "rank": pd.Categorical.from_codes(rank, rows.names),
            "waits_for": pd.Categorical.from_codes(other, rows.names),
            "call": pd.Categorical.from_codes(np.where(kind < len(rows.kinds), kind, -1), rows.kinds),
            "is_inferred": is_inferred > 0,
            "wait_ms": totals.to_numpy(),
        }
        table = pd.DataFrame(columns)[rank != other]
        return table.sort_values("wait_ms", ascending=False, kind="stable", ignore_index=True)


def critical_path(replay: RunReplay) -> Iterator[tuple[Window, Stretches]]:
    """Yield each window with its part of the path, in order of time. The stretches add up to the run."""
    run = replay.run
    reached = -np.inf
    for window in run:
        own = window.own
        has_transfer, has_work = replay.critical_path(window)
        call = np.flatnonzero(has_transfer)
        released = own.start[np.where(own.releaser[call] == NO_CALL, call, own.releaser[call])]
        first = window.firsts[has_work[window.firsts] & (window.number == 0)]
        parts = [
            _stretches(window.rank[first], Wait.START_AND_END, run.begin, own.start[first], NO_CALL),
            _stretches(window.rank[call], own.once_released[call], released, own.end[call], call),
            work_between(window, np.flatnonzero(has_work & ~window.is_first)),
        ]
        path = Stretches._make(map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((path.end, path.start))
        path = Stretches._make(column[order] for column in path)
        # Where clocks drift, a call seems to end before what released it, and two stretches overlap.
        so_far = np.maximum.accumulate(np.append(reached, path.end))
        reached = so_far[-1]
        start, end = np.maximum(path.start, so_far[:-1]), np.minimum(path.end, run.end)
        yield window, _stretches(path.rank, path.state, start, end, path.call)


class PathFacts(NamedTuple):
    unmatched_ms: float
    queued_ms: float
    """The time for which a rank was ready to run, and had no CPU."""
    late_rank: int
    late_ms: float
    """The path begins on that rank, this long after the first rank has begun."""
    stretches: int


def path_facts(replay: RunReplay) -> PathFacts:
    unmatched_ms = queued_ms = late_ms = 0.0
    late_rank = stretches = 0
    for window, path in critical_path(replay):
        length = path.end - path.start
        unmatched_ms += length[path.state == Wait.UNMATCHED].sum()
        if not stretches and len(length) and path.state[0] == Wait.START_AND_END:
            late_rank, late_ms = int(path.rank[0]), float(length[0])
        stretches += len(length)
        if len(window.own.queued_in_work):
            has_transfer, has_work = replay.critical_path(window)
            queued_ms += window.own.queued_in_transfer[has_transfer].sum() + window.own.queued_in_work[has_work].sum()
    return PathFacts(float(unmatched_ms), float(queued_ms), late_rank, late_ms, stretches)
