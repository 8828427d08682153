"""A whole run, as its windows one after the other. Only one of several is in memory at a time."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.any_source import Choosers, choosers_of
from trimtab.studies.imbalance.causes.model.call_paths import Paths, Work, merged_trees, work_of
from trimtab.studies.imbalance.causes.model.clocks import Offsets
from trimtab.studies.imbalance.causes.model.dividing import rounds_of, steps_by_transfers
from trimtab.studies.imbalance.causes.model.pipeline import Pipeline
from trimtab.studies.imbalance.causes.model.rounds import Cells, RunRounds
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.model.window import Condensed, MatchCounts, Window, condensed
from trimtab.support.grouping import sums
from trimtab.support.room import require_memory

NEGLIGIBLE = 0.001
"""With less unknown time on every rank, as a share of the run, one replay is enough."""
_BYTES_FOR_A_PARTED_CELL = 24

Scenario = Callable[[Window], Floats]
"""Gives a window's work before each call, or each call's transfer, as it would be after some change."""


def as_recorded(window: Window) -> Floats:
    return window.work


class Whole(NamedTuple):
    """A run that is in memory with its rows. GPUs, pipelines and threads need that."""

    model: RunModel
    work: Work


class ModelledRun:
    def __init__(
        self,
        rows: RankRows,
        offsets: Offsets,
        choosers: Choosers,
        windows: Sequence[Callable[[], Condensed]],
        rounds: RunRounds,
        whole: Whole | None = None,
    ) -> None:
        """Of a run in several windows, `rows` are only those of its outline."""
        self.rows = rows
        self.offsets = offsets
        self.choosers = choosers
        self.rounds = rounds
        self.whole = whole
        self.ranks = len(rows.names)
        self._windows = windows
        trees = []
        tallies: list[MatchCounts] = []
        self.calls = 0
        for load in windows:
            own = load()
            trees.append((own.pieces.parent_of_path.copy(), own.pieces.kind_of_path.copy()))
            tallies.append(deepcopy(own.tally))  # a view would keep the window's file open
            self.calls += len(own.work)
        self.calls -= 2 * self.ranks * (len(windows) - 1)  # the markers at the cuts
        self.tally = MatchCounts._make(np.sum(column, axis=0) for column in zip(*tallies, strict=True))
        self._tree, self._paths_in_run = merged_trees(trees, rows.kinds)
        first, last = self.window(0), self.window(-1)
        self.begins: Floats = first.own.start[first.firsts]
        """By stream."""
        self.ends: Floats = last.own.end[last.lasts[: self.ranks]]
        """By rank."""
        self.begin = float(self.begins[: self.ranks].min())
        self.end = float(self.ends.max())
        self.run_ms = self.end - self.begin

    @property
    def window_count(self) -> int:
        return len(self._windows)

    def window(self, number: int) -> Window:
        number %= len(self._windows)
        return self._only_window if len(self._windows) == 1 else self._loaded(number)

    def _loaded(self, number: int) -> Window:
        return Window(self._windows[number](), number, self._paths_in_run[number], self.rounds)

    @cached_property
    def _only_window(self) -> Window:
        return self._loaded(0)

    def __iter__(self) -> Iterator[Window]:
        return map(self.window, range(len(self._windows)))

    def by_rank(self, scenario: Scenario) -> Floats:
        return sum((window.by_rank(scenario(window)) for window in self), np.zeros(self.ranks))

    def in_parted_rounds(self, scenario: Scenario) -> Floats:
        """Return the totals, by rank, of the rounds that lie in several windows."""
        shape = (len(self.rounds.parted), self.ranks)
        if not shape[0]:
            return np.zeros(shape)
        what = f"the ranks are so far apart that {shape[0]:,} rounds lie in several windows, and comparing them"
        require_memory(_BYTES_FOR_A_PARTED_CELL * shape[0] * shape[1], what, "raise window_rows, or choose a range")
        totals = np.zeros(shape)
        for window in self:
            if len(window.rounds.parted):
                totals[window.rounds.in_parted] += window.rounds.sums(scenario(window))[window.rounds.parted]
        return totals

    @cached_property
    def work_by_rank(self) -> Floats:
        return self.by_rank(as_recorded)

    @property
    def pipeline(self) -> Pipeline | None:
        return self.whole.model.pipeline if self.whole else None

    @cached_property
    def time_by_path(self) -> pd.Series:
        """Each call path's own time on each rank that has any, by path x ranks + rank."""
        total = pd.Series([], np.empty(0, int), float)
        for window in self:
            path, rank, ms = window.own.pieces.by_path_and_rank(window.rank, window.work)
            total = total.add(pd.Series(ms, window.path_in_run[path] * self.ranks + rank), fill_value=0)
        return total

    @cached_property
    def paths(self) -> Paths:
        time = self.time_by_path
        own_ms = sums(time.index.to_numpy() // self.ranks, time.to_numpy(), len(self._tree.parent))
        return Paths(self._tree, self._tree.with_descendants(own_ms))

    def ranks_in(self, path: int) -> Ints:
        inside, rank = np.divmod(self.time_by_path.index.to_numpy(), self.ranks)
        return np.unique(rank[self._tree.subtree(path)[inside]])

    @cached_property
    def may_start_together(self) -> bool:
        """Without an instant that the ranks share, a late start may be the clock's."""
        return not (self.offsets.are_pinned or self.rows.is_init.any())

    @cached_property
    def has_unknown_time(self) -> bool:
        """Whether predictions need a range."""
        by_stream = np.zeros(len(self.begins))
        for window in self:
            if len(window.own.unknown_ms):
                by_stream += np.add.reduceat(window.own.unknown_ms, window.firsts)
        late_ms = np.ptp(self.begins) if self.may_start_together else 0
        return bool(max(late_ms, by_stream.max()) > NEGLIGIBLE * self.run_ms)

    @cached_property
    def unknown_ms(self) -> float:
        """The most unknown time that one rank has. Of a call beside the work, only what it waits out counts."""
        by_rank = np.zeros(self.ranks)
        for window in self if self.has_unknown_time else ():
            own = window.own
            if len(own.unknown_ms):
                is_waited_out = window.is_main & (own.unknown_ms[window.owner] > 0)
                waited = sums(window.owner, (own.end - own.start) * is_waited_out, len(window))
                by_rank += sums(window.rank, np.minimum(waited, own.unknown_ms), self.ranks)
        return float(by_rank.max())


def run_of(model: RunModel) -> ModelledRun:
    work = work_of(model)
    only = condensed(model, work)

    def in_memory(_: int, cells: Cells) -> Callable[[], Cells]:
        return lambda: cells

    rounds = steps_by_transfers(model) or rounds_of([lambda: only.stops], in_memory)
    choosers = choosers_of(model.calls, model.messages)
    return ModelledRun(model.rows, model.offsets, choosers, [lambda: only], rounds, Whole(model, work))
