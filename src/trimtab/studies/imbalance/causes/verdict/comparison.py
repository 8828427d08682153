"""Each rank's work beside its peers', round by round. This takes no replay, so unknown time does not change it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.model.arrays import Flags, Floats
from trimtab.studies.imbalance.causes.model.call_paths import ROOT, Work
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.verdict.microbatches import Operations, operations_of, shared_among_workers
from trimtab.studies.imbalance.causes.verdict.noise import median_of_the_others, steady_lead_ms, working_rounds
from trimtab.studies.imbalance.causes.verdict.rounds import Rounds, rounds_of


@dataclass(frozen=True, eq=False)
class Comparison:
    model: RunModel
    work: Work

    @cached_property
    def rounds(self) -> Rounds:
        return rounds_of(self.model)

    def time_by_call(self, path: int) -> Floats:
        inside = self.work.tree.subtree(path)[self.work.path]
        return sums(self.work.call, self.work.length * inside, len(self.model.calls))

    def by_round(self, time_by_call: Floats) -> Floats:
        return self.rounds.totals(np.arange(len(time_by_call)), time_by_call)

    @cached_property
    def all_work(self) -> Floats:
        """An array of rounds x ranks, for those of each that can be compared."""
        return self.by_round(self.model.calls.work)[self.rounds.compared]

    def _lead(self, totals: Floats) -> Floats:
        lead = np.zeros_like(totals)
        lead[self.rounds.compared] = totals[self.rounds.compared] - median_of_the_others(totals[self.rounds.compared])
        return lead

    @cached_property
    def _lead_in_all_work(self) -> Floats:
        return self._lead(self.by_round(self.model.calls.work))

    def savings(self, path: int) -> tuple[Floats, Floats]:
        """Return, by call, the path's time, and what it would save at the median of the other ranks in that round."""
        time = self.time_by_call(path)
        totals = self.by_round(time)
        excess = self._lead(totals)
        if path != ROOT and 2 * np.count_nonzero(totals.sum(axis=0)) <= self.rounds.ranks:
            # The others do other kinds of work, so they are no measure of how long this one should take.
            excess = np.minimum(excess, self._lead_in_all_work)
        saving = self._spread(excess, time)
        return time, self._where_it_arises(path, time, saving) if self.rounds.are_steps else saving

    def _spread(self, by_round: Floats, time: Floats) -> Floats:
        """Share what is above 0 in each round out among its calls, in proportion to their time."""
        totals = self.by_round(time)
        share = np.divide(by_round.clip(0), totals, out=np.zeros_like(totals), where=totals > 0)
        return time * share.ravel()[self.rounds.cell]

    def _where_it_arises(self, path: int, time: Floats, saving: Floats) -> Floats:
        """Move a step's saving to the path's own time or to its callees', whichever has the lead.

        A delay before the step costs a pipeline something else than one in each microbatch.
        """
        own = sums(self.work.call, self.work.length * (self.work.path == path), len(time))
        leads = [self._spread(self._lead(self.by_round(part)), part) for part in (own, (time - own).clip(0))]
        moved = np.minimum(self._spread(self.by_round(saving), np.add(*leads)), time)
        return moved + self._spread(self.by_round(saving - moved), time - moved)

    def excess_by_round(self, path: int) -> Floats:
        """Return a rounds x ranks array: how much longer the path took than its median on the other ranks."""
        return self.by_round(self.savings(path)[1])

    @cached_property
    def is_compared(self) -> Flags:
        """By call, for the work before it."""
        cells = np.zeros((self.rounds.count, self.rounds.ranks), bool)
        cells[self.rounds.compared] = True
        return cells.ravel()[self.rounds.cell]

    @cached_property
    def _operations(self) -> Operations:
        return operations_of(self.model.calls, self.work)

    def steadied(self, work: Floats) -> Floats:
        """Return a pipeline's work before each call, with each worker's operations of one type equally long."""
        return self._operations.at_their_means(work)

    def evened(self, work: Floats) -> Floats:
        """Return the work before each call, with each round's shared out evenly among the ranks."""
        calls = self.model.calls
        if self.model.pipeline:
            return shared_among_workers(calls, self.steadied(work))
        cell = self.rounds.cell
        totals = self.by_round(work * self.is_compared)
        # A rank with no work in a round gets its share before each of that round's calls alike.
        weight = np.where(totals.ravel()[cell] > 0, work, calls.is_main & ~calls.is_first) * self.is_compared
        weights = self.by_round(weight)
        mean = totals.sum(axis=1, keepdims=True) / (weights > 0).sum(axis=1, keepdims=True).clip(1)
        factor = np.divide(mean, weights, out=np.zeros_like(weights), where=weights > 0)
        return np.where(self.is_compared, weight * factor.ravel()[cell], work)

    def steady_lead_ms(self, path: int, ranks: list[int], comparisons: int, sign: int = 1) -> list[float]:
        """Return the lead that each of these ranks is sure to have; with a sign of -1, the lag."""
        times = self.by_round(self.time_by_call(path))
        rounds = self.rounds.compared[0].ravel()
        if not times[rounds].any():
            return [0.0] * len(ranks)
        lead = sign * self._lead(times)[rounds[working_rounds(times[rounds])]]
        return [steady_lead_ms(lead[:, rank], comparisons) for rank in ranks]
