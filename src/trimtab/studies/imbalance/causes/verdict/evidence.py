"""What a verdict rests on: the noise, the predictions, and the cause that holds whatever the unknown time is."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.causes.model.any_source import hands_out_work
from trimtab.studies.imbalance.causes.model.gpu_time import gpu_table
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.verdict.cause import (
    Bar,
    Found,
    bar_for,
    cause_in,
)
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison
from trimtab.studies.imbalance.causes.verdict.doubts import WORK_IS_UNKNOWN, Doubt
from trimtab.studies.imbalance.causes.verdict.gains import ALL_RANKS, Gains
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

    @property
    def model(self) -> RunModel:
        return self.likely.model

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
        return threads_of(self.model)

    @cached_property
    def is_on_demand(self) -> bool:
        model = self.model
        return Doubt.ANY_SOURCE in self.known_doubts and hands_out_work(model.calls, model.messages)

    @property
    def knows_the_work(self) -> bool:
        return WORK_IS_UNKNOWN.isdisjoint(self.known_doubts)

    @property
    def can_predict(self) -> bool:
        return self.knows_the_work and not self.is_on_demand

    @cached_property
    def agreed(self) -> Agreed:
        likely = self.likely
        found = cause_in(likely, self.bar)
        if not (unknown := likely.model.unknown):
            return Agreed(likely, found)
        shortest = Gains(likely.comparison, unknown.shortest)
        other = cause_in(shortest, self.bar)
        if found and other and found.cause.rank == other.cause.rank:
            return Agreed(likely, found)
        if found and Predictor(likely.model, likely.replay).gain(likely.mended(found.cause)).low_ms > self.bar.noise_ms:
            return Agreed(likely, found)
        is_named = other and (other.cause.rank != ALL_RANKS or other.slow_ranks)
        if is_named and unknown.shortest.run_ms >= (1 - NEVER_WAITS) * self.run_ms:
            return Agreed(shortest, other)
        return Agreed(likely, None, is_disputed=bool(found or other))

    @property
    def gains(self) -> Gains:
        return self.agreed.gains

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.model, self.gains.replay, applies=self.can_predict)

    @cached_property
    def even_work(self) -> Floats:
        return self.comparison.evened(self.model.calls.work)

    @cached_property
    def even(self) -> Estimate:
        return self.predictor.run(self.even_work)

    @cached_property
    def varying_ms(self) -> float:
        """What a pipeline would gain if each worker's microbatches were alike."""
        return self.predictor.gain(self.comparison.steadied(self.model.calls.work)).ms

    @cached_property
    def gpus(self) -> pd.DataFrame | None:
        return gpu_table(self.model)

    def ideal_ms(self, work: Floats) -> float:
        """Return the replay of this work with an instant network."""
        calls = self.model.calls
        ideal_ms = self.likely.replay.predicted_ms(work, np.zeros(len(calls)))
        return max(min(ideal_ms, self.run_ms), float(sums(calls.rank, work, calls.ranks).max()))

    @property
    def lead_ms(self) -> float:
        """The busiest rank's work beyond the median of the others'."""
        work_ms = self.model.calls.work_by_rank
        return float(work_ms.max() - np.median(np.delete(work_ms, work_ms.argmax())))

    @cached_property
    def uncompared_ms(self) -> float:
        """The most by which ranks differ in the work that lies in no whole round."""
        calls = self.model.calls
        comparison = self.comparison
        return float(np.ptp(sums(calls.rank, calls.work * ~comparison.is_compared, calls.ranks)))
