"""Modelling each window once, and putting what the analysis needs of it on the disk."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.long_trace import Shard, WindowStore
from trimtab.model.trace import Tasks
from trimtab.studies.imbalance.causes.busy_rows import as_modelled, delay_ms, on_one_clock, with_modelled_roles
from trimtab.studies.imbalance.causes.model.call_paths import work_of
from trimtab.studies.imbalance.causes.model.dividing import rounds_of
from trimtab.studies.imbalance.causes.model.rounds import Cells
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.model.stops import Stops
from trimtab.studies.imbalance.causes.model.window import Condensed, condensed
from trimtab.studies.imbalance.steps.analysis import selected
from trimtab.studies.imbalance.steps.observed import Observed
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import round_step
from trimtab.studies.imbalance.steps.tally import BusyTally, busy_tally, observed_in
from trimtab.studies.imbalance.windows.plan import WindowPlan
from trimtab.studies.imbalance.work_counts import CountedWork, counted_work_of_ranks
from trimtab.support.progress import Advance, progress

MOST_THREADS = 4
"""Each holds a window, so this bounds the memory."""
WINDOW_BYTES = 30
"""For a row of the trace, at the least."""
USUAL_PASSES = 25
"""How often the verdict goes through the windows. That depends on what it finds."""


class StoredWindow(NamedTuple):
    model: Condensed
    busy: BusyTally
    counts: CountedWork


class RunInWindows:
    def __init__(self, plan: WindowPlan, roster: pd.DataFrame | None, store: WindowStore) -> None:
        self.plan = plan
        self._roster = roster
        self._store = store

    @cached_property
    def tasks(self) -> Tasks:
        """The outline, as the tables by resource and step take it."""
        rows = self.plan.outline
        table = with_modelled_roles(rows.tasks.rows, rows)
        times = {
            name: on_one_clock(rows.rank, table[name].to_numpy(), self.plan.offsets) + self._delay_ms
            for name in ("start_ms", "end_ms")
        }
        return replace(rows.tasks, rows=table.assign(**times))

    @cached_property
    def _delay_ms(self) -> float:
        return delay_ms(self.plan.outline, self.plan.offsets)

    @cached_property
    def _selection(self) -> Selection:
        return selected(self.tasks, self.plan.options, self._roster, blames=False, is_an_outline=True)

    @property
    def _step_ms(self) -> float:
        return self.plan.options.step_ms or round_step(self._selection.run_ms)

    def model(self, shard: Shard, threads: int) -> None:
        numbers = shard.share(self.plan.count)
        self._store.require_room(WINDOW_BYTES * self.plan.rows / shard.of)
        _ = self._selection  # the threads share it, and the habits
        pool = ThreadPoolExecutor(min(threads, MOST_THREADS))
        try:
            with progress("modelling", len(numbers)) as advance:
                for number, _ in zip(numbers, pool.map(self._store_window, numbers), strict=True):
                    if not shard.is_a_job:
                        self.plan.delete_before(number + 1)
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)

    def _store_window(self, number: int) -> None:
        if model := self.plan.model(number):
            stored = StoredWindow(
                condensed(model, work_of(model)), self._busy(model, number), counted_work_of_ranks(model)
            )
            self._store.put(number, stored)

    def _busy(self, model: RunModel, number: int) -> BusyTally:
        rows, options = model.rows, self.plan.options
        assert rows.stretch
        tasks = as_modelled(rows.tasks, model, self._delay_ms)
        selection, row = self._selection.of_rows(tasks.rows, options.busy, options.idle, options.has_range)
        is_own = np.ones(len(tasks.rows), bool)
        if number:
            is_own[: len(rows.start)] = rows.start >= rows.stretch.low.take(rows.rank)
        rank = np.append(rows.rank_of_resource, 0)[rows.resources.get_indexer(selection.roster.index)]
        low, high = (
            np.where(
                np.isinf(cut),
                cut,
                on_one_clock(rank, np.nan_to_num(cut, posinf=0, neginf=0), model.offsets) + self._delay_ms,
            )
            for cut in (rows.stretch.low[rank], rows.stretch.high[rank])
        )
        return busy_tally(selection, low, high, is_own[row], self._step_ms)

    def _stored(self) -> Iterator[StoredWindow]:
        return (self._store.get(number, StoredWindow) for number in self._store.numbers())

    @contextmanager
    def replaying(self, scratch: WindowStore) -> Iterator[ModelledRun]:
        """Yield the run, and show about how far its analysis has got."""
        with progress("replaying", USUAL_PASSES * len(self._store.numbers())) as advance:
            yield self.run(scratch, advance)

    def run(self, scratch: WindowStore, advance: Advance = lambda _: None) -> ModelledRun:
        """`scratch` takes the rounds, which only all windows together show."""

        def load(number: int) -> Condensed:
            advance(1)
            return self._store.get(number, StoredWindow).model

        def stops(number: int) -> Stops:
            return load(number).stops

        def keep(number: int, cells: Cells) -> Callable[[], Cells]:
            scratch.put(number, cells)
            return partial(scratch.get, number, Cells)

        plan, numbers = self.plan, self._store.numbers()
        rounds = rounds_of([partial(stops, number) for number in numbers], keep)
        windows = [partial(load, number) for number in numbers]
        return ModelledRun(plan.outline, plan.offsets, plan.choosers, windows, rounds)

    def observed(self) -> Observed:
        return observed_in(self._selection, (one.busy for one in self._stored()), self._step_ms)

    def counts(self) -> CountedWork:
        return CountedWork._make(np.sum([one.counts for one in self._stored()], axis=0).tolist())
