"""Each rank's work beside its peers', round by round. This takes no replay, so unknown time does not change it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.causes.model.call_paths import ROOT
from trimtab.studies.imbalance.causes.model.run import ModelledRun, Scenario
from trimtab.studies.imbalance.causes.model.window import Window
from trimtab.studies.imbalance.causes.verdict.microbatches import Operations, operations_of, shared_among_workers
from trimtab.studies.imbalance.causes.verdict.noise import (
    BATCHES,
    ROUNDS_SEARCHED,
    is_steady,
    least_working_ms,
    median_of_the_others,
)

SAMPLED_CELLS = 2_000_000
"""The noise of a run with more rounds x ranks is taken from stretches of it, evenly spread."""
KEPT_CELLS = 20_000_000
"""Of the rounds that lie in several windows, over all call paths."""


class AllWork(NamedTuple):
    """Of the rounds and ranks that can be compared."""

    rounds: int
    working_rounds: int
    by_rank: Floats
    unevenness_ms: float
    """The sum over the rounds of the most work less the mean."""
    sample: Floats
    """An array of working rounds x ranks."""


@dataclass(frozen=True, eq=False)
class Comparison:
    run: ModelledRun
    _batched_leads: dict[int, Floats] = field(default_factory=dict, init=False)
    _of_parted_rounds: dict[int, Floats] = field(default_factory=dict, init=False)
    _is_rare: dict[int, bool] = field(default_factory=dict, init=False)

    @property
    def seen_ranks(self) -> Ints:
        return self.run.rounds.seen_ranks

    def _time_by_call(self, window: Window, path: int) -> Floats:
        return window.work if path == ROOT else window.by_call(self.run.paths.tree.subtree(path))

    def _by_round(self, window: Window, path: int, time: Floats | None = None) -> Floats:
        kept = self._of_parted_rounds
        if path not in kept:
            if len(kept) > 1 and len(kept) * len(self.run.rounds.parted) * self.run.ranks > KEPT_CELLS:
                del kept[next(other for other in kept if other != ROOT)]
            kept[path] = self.run.in_parted_rounds(lambda other: self._time_by_call(other, path))
        return window.rounds.totals(self._time_by_call(window, path) if time is None else time, kept[path])

    def _working(self, path: int) -> list[Flags]:
        """Return, by window, which of its own rounds have work in this path."""
        longest = [self._by_round(window, path)[window.rounds.own_compared].max(axis=1) for window in self.run]
        least_ms = least_working_ms(np.concatenate(longest))
        return [ms >= least_ms for ms in longest]

    @cached_property
    def all_work(self) -> AllWork:
        working = self._working(ROOT)
        count = sum(map(np.count_nonzero, working))
        stretches = max(1, SAMPLED_CELLS // (ROUNDS_SEARCHED * self.run.ranks))
        period = max(ROUNDS_SEARCHED, -(-count // stretches))
        by_rank = np.zeros(len(self.seen_ranks))
        unevenness_ms = 0.0
        sample = []
        done = 0
        for window, is_working in zip(self.run, working, strict=True):
            work = self._by_round(window, ROOT)[window.rounds.own_compared]
            by_rank += work.sum(axis=0)
            unevenness_ms += float(np.sum(work.max(axis=1) - work.mean(axis=1)))
            own = np.flatnonzero(is_working)
            sample.append(work[own[(done + np.arange(len(own))) % period < ROUNDS_SEARCHED]])
            done += len(own)
        return AllWork(sum(map(len, working)), count, by_rank, unevenness_ms, np.concatenate(sample))

    def savings(self, window: Window, path: int) -> tuple[Floats, Floats]:
        """Return, by call, the path's time, and what it would save at the median of the other ranks in that round."""
        if path not in window.last_savings:
            window.last_savings = {path: self._savings(window, path)}
        return window.last_savings[path]

    def _savings(self, window: Window, path: int) -> tuple[Floats, Floats]:
        time = self._time_by_call(window, path)
        totals = self._by_round(window, path, time)
        saving = _spread(window, self._excess(window, path, totals), time, totals)
        return time, self._where_it_arises(window, path, time, saving) if self.run.rounds.are_steps else saving

    def _excess(self, window: Window, path: int, totals: Floats) -> Floats:
        excess = _lead(window, totals)
        if path not in self._is_rare:
            self._is_rare[path] = path != ROOT and 2 * len(self.run.ranks_in(path)) <= self.run.ranks
        if self._is_rare[path]:
            # The others do other kinds of work, so they are no measure of how long this one should take.
            excess = np.minimum(excess, _lead(window, self._by_round(window, ROOT)))
        return excess

    def _where_it_arises(self, window: Window, path: int, time: Floats, saving: Floats) -> Floats:
        """Move a step's saving to the path's own time or to its callees', whichever has the lead.

        A delay before the step costs a pipeline something else than one in each microbatch.
        """
        by_round = window.rounds.sums  # a pipeline's run is one window

        def spread(amounts: Floats, part: Floats) -> Floats:
            return _spread(window, amounts, part, by_round(part))

        own = window.by_call(np.arange(len(self.run.paths.tree.parent)) == path)
        leads = [spread(_lead(window, by_round(part)), part) for part in (own, (time - own).clip(0))]
        moved = np.minimum(spread(by_round(saving), np.add(*leads)), time)
        return moved + spread(by_round(saving - moved), time - moved)

    def is_behind(self, window: Window, path: int, rank: int) -> Flags:
        """Return, by round, whether the path took the rank longer than its median on the other ranks."""
        return self._excess(window, path, self._by_round(window, path))[:, rank] > 0

    @cached_property
    def _operations(self) -> Operations:
        assert self.run.whole
        return operations_of(self.run.whole.model.calls, self.run.whole.work)

    def steadied(self, scenario: Scenario) -> Scenario:
        """Make each of a pipeline's workers' operations of one type equally long."""
        return lambda window: self._operations.at_their_means(scenario(window))

    def evened(self, scenario: Scenario) -> Scenario:
        """Share each round's work out evenly among the ranks."""
        if (whole := self.run.whole) and self.run.pipeline:
            return lambda window: shared_among_workers(whole.model.calls, self.steadied(scenario)(window))
        of_parted = [self.run.in_parted_rounds(one) for one in (scenario, _one_for_each_call)]
        return lambda window: _evened(window, scenario(window), *of_parted)

    def steady(self, path: int, ranks: list[int], least_ms: float, comparisons: int, sign: int = 1) -> list[int]:
        """Return those of the ranks that are sure to lead by more than this; with a sign of -1, to lag."""
        if not ranks:
            return []
        if path not in self._batched_leads:
            self._batched_leads[path] = self._leads_in_batches(path)
        return [rank for rank in ranks if is_steady(sign * self._batched_leads[path][:, rank], least_ms, comparisons)]

    def _leads_in_batches(self, path: int) -> Floats:
        """Return each rank's lead in each batch of neighbouring working rounds."""
        working = self._working(path)
        count = sum(map(np.count_nonzero, working))
        batches = min(count, BATCHES)
        pasts = np.cumsum(count // batches + (np.arange(batches) < count % batches))
        leads = np.zeros((batches, self.run.ranks))
        done = 0
        for window, is_working in zip(self.run, working, strict=True):
            lead = _lead(window, self._by_round(window, path))[window.rounds.own[is_working]]
            leads += [part.sum(axis=0) for part in np.split(lead, (pasts[:-1] - done).clip(0))]
            done += len(lead)
        return leads


def _lead(window: Window, totals: Floats) -> Floats:
    compared = window.rounds.compared
    lead = np.zeros_like(totals)
    lead[compared] = totals[compared] - median_of_the_others(totals[compared])
    return lead


def _spread(window: Window, by_round: Floats, time: Floats, totals: Floats) -> Floats:
    """Share what is above 0 in each round out among its calls, in proportion to their time."""
    share = np.divide(by_round.clip(0), totals, out=np.zeros_like(totals), where=totals > 0)
    return time * share.take(window.rounds.cell)


def _one_for_each_call(window: Window) -> Floats:
    return window.may_have_work.astype(float)


def _evened(window: Window, work: Floats, work_of_parted: Floats, calls_of_parted: Floats) -> Floats:
    rounds = window.rounds
    totals = rounds.totals(work, work_of_parted)
    weight, weights = work, totals
    if not (totals > 0).all():  # a rank with no work in a round gets its share before each of that round's calls alike
        ones = _one_for_each_call(window)
        weight = np.where(totals.take(rounds.cell) > 0, work, ones)
        weights = np.where(totals > 0, totals, rounds.totals(ones, calls_of_parted))
    own = weights[rounds.compared]
    mean = totals[rounds.compared].sum(axis=1, keepdims=True) / (own > 0).sum(axis=1, keepdims=True).clip(1)
    factor = np.zeros_like(weights)
    factor[rounds.compared] = np.divide(mean, own, out=np.zeros_like(own), where=own > 0)
    return np.where(rounds.is_compared(), weight * factor.take(rounds.cell), work)
