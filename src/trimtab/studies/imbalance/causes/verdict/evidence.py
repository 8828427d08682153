"""What a verdict rests on: the noise, the predictions, and the cause that holds whatever the unknown time is.

With unknown time, a cause holds if the likely and the shortest replay name the same rank, or if the low end of its
gain exceeds the noise. The shortest replay's cause also holds if that replay is nearly as long as the run.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.causes.model.gpu_time import gpu_table
from trimtab.studies.imbalance.causes.model.run import ModelledRun, Scenario, as_recorded
from trimtab.studies.imbalance.causes.model.run_replay import RunReplay, UnknownTime
from trimtab.studies.imbalance.causes.verdict.cause import (
    Bar,
    Found,
    bar_for,
    cause_in,
    stall_ms,
)
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison
from trimtab.studies.imbalance.causes.verdict.doubts import WORK_IS_UNKNOWN, Doubt, stated_choosers
from trimtab.studies.imbalance.causes.verdict.gains import ALL_RANKS, Candidate, Gains
from trimtab.studies.imbalance.causes.verdict.predictions import Estimate, Predictor
from trimtab.studies.imbalance.causes.verdict.threads import Threads, threads_of

NEVER_WAITS = 0.03
"""If the run is within this share of its length without unknown time, the slow rank's own work fills it."""


class Agreed(NamedTuple):
    gains: Gains
    """Those to go by."""
    found: Found | None
    is_disputed: bool = False
    """One replay has a cause that another lacks."""


@dataclass(frozen=True, eq=False)
class Evidence:
    likely: Gains
    known_doubts: set[Doubt]
    _stalls: dict[Candidate, float | None] = field(default_factory=dict, init=False)

    @property
    def run(self) -> ModelledRun:
        return self.likely.run

    @property
    def comparison(self) -> Comparison:
        return self.likely.comparison

    @property
    def run_ms(self) -> float:
        return self.likely.replay.run_ms

    @cached_property
    def bar(self) -> Bar:
        return bar_for(self.comparison)

    @cached_property
    def threads(self) -> Threads:
        return threads_of(self.run)

    @cached_property
    def is_on_demand(self) -> bool:
        """Whether a rank that takes any source answers whoever asks."""
        choosers = self.run.choosers
        return bool(choosers.answer_at_once[np.append(stated_choosers(self.run), choosers.seeming)].any())

    @property
    def knows_the_work(self) -> bool:
        return WORK_IS_UNKNOWN.isdisjoint(self.known_doubts)

    @property
    def can_predict(self) -> bool:
        return self.knows_the_work and not self.is_on_demand

    @cached_property
    def _shortest(self) -> RunReplay:
        return RunReplay(self.run, UnknownTime.SHORTEST)

    @cached_property
    def agreed(self) -> Agreed:
        likely = self.likely
        found = cause_in(likely, self.bar)
        if not self.run.has_unknown_time:
            return Agreed(likely, found)
        if found and self._least_gain_ms(found) > self.bar.noise_ms:
            return Agreed(likely, found)
        shortest = Gains(likely.comparison, self._shortest)
        other = cause_in(shortest, self.bar)
        if found and other and found.cause.rank == other.cause.rank:
            return Agreed(likely, found)
        is_named = other and (other.cause.rank != ALL_RANKS or other.slow_ranks)
        if is_named and self._shortest.run_ms >= (1 - NEVER_WAITS) * self.run_ms:
            return Agreed(shortest, other)
        return Agreed(likely, None, is_disputed=bool(found or other))

    def _least_gain_ms(self, found: Found) -> float:
        mended = self.likely.mended(found.cause.rank, found.cause.path)
        return Predictor(self.likely.replay, self._shortest).gain(mended).low_ms

    @property
    def gains(self) -> Gains:
        return self.agreed.gains

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.gains.replay, self._shortest, applies=self.can_predict)

    def stall_ms(self, cause: Candidate) -> float | None:
        if cause not in self._stalls:
            self._stalls[cause] = stall_ms(self.comparison, cause, self.bar)
        return self._stalls[cause]

    @cached_property
    def even_work(self) -> Scenario:
        return self.comparison.evened(as_recorded)

    @cached_property
    def even(self) -> Estimate:
        return self.predictor.run(self.even_work)

    @cached_property
    def varying_ms(self) -> float:
        """What a pipeline would gain if each worker's microbatches were alike."""
        return self.predictor.gain(self.comparison.steadied(as_recorded)).ms

    @cached_property
    def gpus(self) -> pd.DataFrame | None:
        return gpu_table(self.run.whole.model) if self.run.whole else None

    def _with_an_instant_network(self, work: Scenario, by_rank: Floats) -> float:
        ideal_ms = self.likely.replay.predicted_ms(work, lambda window: np.zeros(len(window)))
        return max(min(ideal_ms, self.run_ms), float(by_rank.max()))

    @cached_property
    def ideal_ms(self) -> float:
        return self._with_an_instant_network(as_recorded, self.run.work_by_rank)

    @cached_property
    def even_by_rank(self) -> Floats:
        return self.run.by_rank(self.even_work)

    @cached_property
    def even_ideal_ms(self) -> float:
        return self._with_an_instant_network(self.even_work, self.even_by_rank)

    @property
    def lead_ms(self) -> float:
        """The busiest rank's work beyond the median of the others'."""
        work_ms = self.run.work_by_rank
        return float(work_ms.max() - np.median(np.delete(work_ms, work_ms.argmax())))

    @cached_property
    def uncompared_ms(self) -> float:
        """The most by which ranks differ in the work that lies in no whole round."""
        return float(np.ptp(self.run.by_rank(lambda window: window.work * ~window.rounds.is_compared())))
