"""What limits the run. It is named only if that holds whatever the unknown time is."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS, Limit
from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.causes.model.any_source import hands_out_work
from trimtab.studies.imbalance.causes.model.call_paths import ROOT
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.waits import unknown_ms
from trimtab.studies.imbalance.causes.verdict.cause import (
    MORE_THAN_NOISE,
    NOISE_MARGIN,
    Bar,
    Found,
    bar_for,
    cause_in,
    stall_ms,
    steady_ones,
)
from trimtab.studies.imbalance.causes.verdict.doubts import Doubt, has_common_instant
from trimtab.studies.imbalance.causes.verdict.gains import ALL_RANKS, Candidate, Gains
from trimtab.studies.imbalance.causes.verdict.noise import MIN_ROUNDS
from trimtab.studies.imbalance.causes.verdict.predictions import NO_NUMBER, Estimate, Predictor
from trimtab.studies.imbalance.causes.verdict.threads import OPENMP_RUNTIME, Threads, threads_of

LOW_EFFICIENCY = 0.9
NEVER_WAITS = 0.03
"""If the run is within this share of its length without unknown time, the slow rank's own work fills it."""
MUCH_UNKNOWN = 0.1
"""With a larger share of one rank's time unknown, no rank is cleared."""
SLOW_CORE = 0.25
"""A core of a shared host may cost this share of a run, for many rounds on end."""
MOST_OF_A_NODE = 0.75
ABOUT_AS_MUCH = 0.9
_HIDE_A_CAUSE = {
    *(Doubt.SEVERAL_RUNS, Doubt.UNMATCHED, Doubt.SHARED_CORES, Doubt.LATE_START, Doubt.MISSING_RANKS),
    *(Doubt.NO_WORK, Doubt.CUT_START, Doubt.FEW_ROUNDS, Doubt.UNSEEN_THREADS),
}


@dataclass(frozen=True)
class Answer:
    limit: Limit
    cause: Candidate | None = None
    gain: Estimate = NO_NUMBER
    slow_ranks: list[int] = field(default_factory=list)
    light_ranks: list[int] = field(default_factory=list)
    node: str | None = None


@dataclass(frozen=True, eq=False)
class Verdict:
    likely: Gains
    known_doubts: set[Doubt]

    @cached_property
    def bar(self) -> Bar:
        return bar_for(self.likely.comparison)

    @cached_property
    def threads(self) -> Threads:
        return threads_of(self.likely.model)

    @property
    def run_ms(self) -> float:
        return self.likely.replay.run_ms

    @cached_property
    def is_on_demand(self) -> bool:
        model = self.likely.model
        return Doubt.ANY_SOURCE in self.known_doubts and hands_out_work(model.calls, model.messages)

    @cached_property
    def _agreed(self) -> tuple[Gains, Found | None, bool]:
        """The gains to go by, the cause that holds, and whether some reading has a cause that another lacks."""
        likely = self.likely
        found = cause_in(likely, self.bar)
        if not (unknown := likely.model.unknown):
            return likely, found, False
        shortest = Gains(likely.comparison, unknown.shortest)
        other = cause_in(shortest, self.bar)
        if found and other and found.cause.rank == other.cause.rank:
            return likely, found, False
        if found and Predictor(likely.model, likely.replay).gain(likely.mended(found.cause)).low_ms > self.bar.noise_ms:
            return likely, found, False
        is_named = other and (other.cause.rank != ALL_RANKS or other.slow_ranks)
        if is_named and unknown.shortest.run_ms >= (1 - NEVER_WAITS) * self.run_ms:
            return shortest, other, False
        return likely, None, bool(found or other)

    @property
    def gains(self) -> Gains:
        return self._agreed[0]

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.likely.model, self.gains.replay, applies=not self.is_on_demand)

    @cached_property
    def even_work(self) -> Floats:
        return self.likely.comparison.evened(self.likely.model.calls.work)

    @cached_property
    def even(self) -> Estimate:
        return self.predictor.run(self.even_work)

    def ideal_ms(self, work: Floats) -> float:
        """Return the replay of this work with an instant network."""
        calls = self.likely.model.calls
        ideal_ms = self.likely.replay.predicted_ms(work, np.zeros(len(calls)))
        return max(min(ideal_ms, self.run_ms), float(sums(calls.rank, work, calls.ranks).max()))

    @cached_property
    def answer(self) -> Answer:
        of_work = self._of_work()
        if self.is_on_demand:
            return of_work if of_work and self._is_plain(of_work) else Answer(Limit.UNKNOWN)
        of_work = self._idle_threads(of_work) or of_work
        if of_work and self._is_openmps_wait(of_work):
            # If the threads shared the work that the rank waits for, some of it would be left.
            of_work = replace(of_work, limit=Limit.THREADS, gain=of_work.gain._replace(low_ms=0))
        late = self._late_start()
        if late and (of_work is None or late.gain.ms > of_work.gain.ms):
            return late
        if of_work:
            return of_work
        hiding = self._doubts_without_a_cause & _HIDE_A_CAUSE
        may_be_hidden = self._one_fills_the_run or (self._lacks_something and self._work_differs)
        if not (may_be_hidden or hiding - {Doubt.FEW_ROUNDS}) and (light := self._light_ranks()):
            return light
        limit = self._limit_of_all()
        if limit != Limit.NONE:  # this holds whatever the threads do
            hiding -= {Doubt.UNSEEN_THREADS}
        return Answer(Limit.UNKNOWN if hiding or may_be_hidden else limit)

    @cached_property
    def doubts(self) -> list[Doubt]:
        answer = self.answer
        found = set(self._doubts_without_a_cause if answer.limit == Limit.UNKNOWN else self.known_doubts)
        if answer.gain.high_ms - answer.gain.low_ms > OCCASIONAL_DELAYS * self.run_ms:
            found |= {Doubt.CUT_START} if self._uncompared_ms > OCCASIONAL_DELAYS * self.run_ms else set()
            found |= {Doubt.UNMATCHED} if unknown_ms(self.likely.model) > self.bar.least_ms else set()
        if answer.limit == Limit.RANK and answer.cause and self._may_be_the_host(answer.cause):
            found.add(Doubt.UNSTEADY)
        return [doubt for doubt in Doubt if doubt in found]

    def _may_be_the_host(self, cause: Candidate) -> bool:
        is_small = self.bar.rounds >= MIN_ROUNDS and cause.gain_ms < SLOW_CORE * self.run_ms
        if not is_small or stall_ms(self.gains.comparison, cause, self.bar) is not None:
            return False
        return not steady_ones(self.gains, cause.path, [cause.rank], self.bar)

    @cached_property
    def _doubts_without_a_cause(self) -> set[Doubt]:
        found = set(self.known_doubts)
        if self._agreed[2] or unknown_ms(self.likely.model) > MUCH_UNKNOWN * self.run_ms:
            found.add(Doubt.UNMATCHED)
        if self._uncompared_ms > self.bar.noise_ms or self.likely.comparison.rounds.are_out_of_step:
            found.add(Doubt.CUT_START)
        work_ms = self.likely.comparison.all_work.sum(axis=0)
        uneven_share = np.fmax(self.run_ms - self.even.ms, work_ms.max() - work_ms.mean()) / self.run_ms
        is_buried = self.bar.noise_ms > MORE_THAN_NOISE * self.run_ms and self._lead_ms > MUCH_UNKNOWN * self.run_ms
        if is_buried or uneven_share > (OCCASIONAL_DELAYS if self.bar.rounds < MIN_ROUNDS else MORE_THAN_NOISE):
            found.add(Doubt.FEW_ROUNDS)
        if self.threads.are_unseen:
            found.add(Doubt.UNSEEN_THREADS)
        return found

    @property
    def _one_fills_the_run(self) -> bool:
        """Whether a rank has clearly more work, and hardly waits. If a fix gains nothing, the model lacks a wait."""
        return bool(self._lead_ms > self.bar.noise_ms and self._work_ms.max() > LOW_EFFICIENCY * self.run_ms)

    @cached_property
    def _work_ms(self) -> Floats:
        calls = self.likely.model.calls
        return sums(calls.rank, calls.work, calls.ranks)

    @property
    def _lead_ms(self) -> float:
        """The busiest rank's work beyond the median of the others'."""
        return float(self._work_ms.max() - np.median(np.delete(self._work_ms, self._work_ms.argmax())))

    @property
    def _lacks_something(self) -> bool:
        model = self.likely.model
        return bool(self.known_doubts or model.rows.unnamed_calls or model.messages.outside_calls)

    @property
    def _work_differs(self) -> bool:
        """Whether some rank spends clearly longer on a kind of work. It takes a model without doubt to clear that."""
        gains = self.gains
        totals = (gains.excess(path).time_ms for path in gains.outermost)
        return any(total.max() - np.median(total) > self.bar.noise_ms for total in totals)

    @cached_property
    def _uncompared_ms(self) -> float:
        """The most by which ranks differ in the work that lies in no whole round."""
        calls = self.likely.model.calls
        comparison = self.likely.comparison
        return float(np.ptp(sums(calls.rank, calls.work * ~comparison.is_compared, calls.ranks)))

    def _is_plain(self, answer: Answer) -> bool:
        """Return whether one rank's lead is too large and too steady for any order of messages to hide it."""
        if answer.limit != Limit.RANK or answer.cause is None:
            return False
        rank, path, _ = answer.cause
        is_steady = self.bar.rounds < MIN_ROUNDS or bool(steady_ones(self.gains, path, [rank], self.bar))
        return is_steady and self.gains.excess(path).excess_ms[rank] > NOISE_MARGIN * self.bar.noise_ms

    def _of_work(self) -> Answer | None:
        gains, found, _ = self._agreed
        if found is None or gains.comparison.rounds.are_out_of_step:
            return None
        cause, slow_ranks = found
        if cause.rank == ALL_RANKS and not slow_ranks and self.run_ms - self.even.ms <= self.bar.least_ms:
            return None  # the ranks take turns, and even work would gain nothing
        if cause.rank == ALL_RANKS and self.predictor.may_be_a_farm:
            return None  # workers do more than the rank that hands out their work, and should
        mended = gains.mended(cause)
        gain = self.predictor.gain(mended)
        if self._uncompared_ms:
            ranks = slow_ranks or ([cause.rank] if cause.rank != ALL_RANKS else range(gains.model.calls.ranks))
            may_be_slow = ~gains.comparison.is_compared & np.isin(gains.model.calls.rank, ranks)
            gain = gain._replace(high_ms=self.predictor.gain(mended * ~may_be_slow).high_ms)
        if cause.rank != ALL_RANKS:
            return Answer(Limit.RANK, cause, gain)
        node = self._node_of(slow_ranks)
        return Answer(Limit.NODE if node else Limit.UNEVEN_WORK, cause, gain, slow_ranks, node=node)

    def _node_of(self, slow_ranks: list[int]) -> str | None:
        """Return the node, if these are most of its ranks and no others."""
        nodes = self.likely.model.rows.nodes
        if len(slow_ranks) < 2 or nodes.nunique() < 2 or nodes[slow_ranks].nunique() != 1:
            return None
        node = nodes[slow_ranks[0]]
        return node if len(slow_ranks) >= MOST_OF_A_NODE * (nodes == node).sum() else None

    def _idle_threads(self, of_work: Answer | None) -> Answer | None:
        """Prefer the threads if sharing the work among them gains about as much as sharing it among the ranks."""
        threads = self.threads
        if threads.efficiency > LOW_EFFICIENCY and of_work is None:
            return None
        if threads.shared_work is self.likely.model.calls.work:
            return None
        gain = self.predictor.gain(threads.shared_work)
        if gain.ms <= max(self.bar.noise_ms, ABOUT_AS_MUCH * (self.run_ms - self.even.ms) if of_work else 0):
            return None
        rank = of_work.cause.rank if of_work and of_work.cause and of_work.cause.rank == threads.rank else ALL_RANKS
        return Answer(Limit.THREADS, Candidate(rank, ROOT, gain.ms), gain)

    def _is_openmps_wait(self, answer: Answer) -> bool:
        return bool(answer.cause and OPENMP_RUNTIME.fullmatch(self.gains.work.tree.name[answer.cause.path]))

    def _late_start(self) -> Answer | None:
        model = self.likely.model
        calls = model.calls
        first = np.flatnonzero(calls.is_first & calls.is_main)
        late_ms = calls.start[first] - model.replay.begin
        if not has_common_instant(model) or late_ms.max() <= self.bar.noise_ms:
            return None
        work = calls.work.copy()
        work[first + 1] -= late_ms
        gain = self.predictor.gain(work)
        if gain.ms <= self.bar.noise_ms:
            return None
        late_ranks = [
            rank for rank in np.argsort(-late_ms, kind="stable").tolist() if late_ms[rank] > late_ms.max() / 2
        ]
        answer = Answer(Limit.LATE_START, Candidate(late_ranks[0], ROOT, gain.ms), gain)
        if len(late_ranks) == 1:
            return answer
        return replace(answer, cause=Candidate(ALL_RANKS, ROOT, gain.ms), slow_ranks=late_ranks)

    def _light_ranks(self) -> Answer | None:
        """Find the ranks with too little work. Where they are few, nobody exceeds the median."""
        gain = self.predictor.gain(self.even_work)
        if gain.low_ms <= self.bar.noise_ms:
            return None
        calls = self.likely.model.calls
        lacking_ms = sums(calls.rank, self.even_work - calls.work, calls.ranks)
        light = [rank for rank in np.argsort(-lacking_ms, kind="stable").tolist() if lacking_ms[rank] > gain.ms]
        return Answer(Limit.UNEVEN_WORK, Candidate(ALL_RANKS, ROOT, gain.ms), gain, light_ranks=light)

    def _limit_of_all(self) -> Limit:
        calls = self.likely.model.calls
        transfer = self.ideal_ms(calls.work) / self.run_ms
        # Noise alone makes ranks wait in turn. What counts is what would remain with even work.
        serialisation = max(
            sums(calls.rank, work, calls.ranks).max() / self.ideal_ms(work) for work in (calls.work, self.even_work)
        )
        if serialisation < min(transfer, LOW_EFFICIENCY) and Doubt.NO_CALLS not in self.known_doubts:
            return Limit.SERIALISATION
        return Limit.TRANSFER if transfer < LOW_EFFICIENCY else Limit.NONE
