"""Predictions with a range: unknown time is replayed at its recorded length, and as short as such a call ever is."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.model.calls import COLLECTIVES, Operation
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.messages import RECEIVING, SENDING
from trimtab.studies.imbalance.causes.model.replay import CallReplay
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.model.waits import unknown_ms

PASSES = 3
"""Each carries a delay across one more message that the trace lacks."""
NEARLY_ALL = 0.9


class Estimate(NamedTuple):
    ms: float
    low_ms: float
    high_ms: float


NO_NUMBER = Estimate(math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class Predictor:
    model: RunModel
    replay: CallReplay
    """The one that gives the likely value. If its own run is shorter, the difference is added."""
    applies: bool = True

    def run(self, work: Floats, network: float = 1) -> Estimate:
        """Predict the run's length with this work before each call, and transfers that take `network` times as long."""
        if not self.applies:
            return NO_NUMBER
        run_ms = self.model.replay.run_ms
        likely = self._replayed(self.replay, work, network) + run_ms - self.replay.run_ms
        if not (unknown := self.model.unknown):
            return Estimate(likely, likely, likely)
        shortest = self._replayed(unknown.shortest, work, network)
        ends = [likely, shortest, shortest + run_ms - unknown.shortest.run_ms, self._longest(work, network)]
        if self.may_be_a_farm:
            ends.append(self._handed_out_anew_ms(work))
        is_nowhere_faster = network >= 1 and (work >= self.model.calls.work).all()
        return Estimate(likely, max(min(ends), min(likely, run_ms) if is_nowhere_faster else 0), max(ends))

    def gain(self, work: Floats) -> Estimate:
        likely, shortest, longest = (round(self.model.replay.run_ms - ms, 9) for ms in self.run(work))
        return Estimate._make(np.clip([likely, longest, shortest], 0, None).tolist())

    @cached_property
    def may_be_a_farm(self) -> bool:
        """Whether a rank does next to nothing but wait for what the trace does not show. It may hand out the work."""
        return unknown_ms(self.model) > NEARLY_ALL * self.model.replay.run_ms

    def _handed_out_anew_ms(self, work: Floats) -> float:
        """Return the run if all ranks that work were to end together, each at its new speed."""
        calls = self.model.calls
        before, after = (sums(calls.rank, ms, calls.ranks) for ms in (calls.work, work))
        works = before > (1 - NEARLY_ALL) * before.max()
        return float(before.sum() / (before[works] / after[works]).sum()) if after[works].all() else 0.0

    def _transfer(self, replay: CallReplay, network: float) -> Floats:
        if network == 1:
            return replay.transfer
        calls = self.model.calls
        is_network = self.model.is_explained & (calls.operation != Operation.PAUSE) & (calls.kind >= 0)
        return replay.transfer * np.where(is_network, network, 1)

    def _replayed(self, replay: CallReplay, work: Floats, network: float) -> float:
        return replay.predicted_ms(work, self._transfer(replay, network))

    def _longest(self, work: Floats, network: float) -> float:
        """Keep the unknown time. An unmatched call also waits for whatever was sent before it ended."""
        assert self.model.unknown
        kept = self.model.unknown.kept
        transfer = self._transfer(kept, network)
        ends = kept.ends(work, transfer)
        waiter, sources, last = self._possible_waits
        not_before = np.full(len(ends), -np.inf)
        for _ in range(PASSES if len(waiter) else 0):
            not_before[waiter] = np.maximum.accumulate(kept.starts(work, ends)[sources])[last]
            if (not_before <= ends).all():
                break
            ends = kept.ends(work, transfer, not_before)
        return kept.length_ms(ends)

    @cached_property
    def _possible_waits(self) -> tuple[Ints, Ints, Ints]:
        """The unmatched calls that may wait; those that they may wait for, by start; and the last such for each."""
        calls = self.model.calls
        may_wait = ~self.model.is_explained & calls.doing(*RECEIVING, Operation.PROBE, Operation.SEND, *COLLECTIVES)
        sources = np.flatnonzero(may_wait | calls.doing(*SENDING))
        sources = sources[np.argsort(calls.start[sources], kind="stable")]
        waiter = np.flatnonzero(may_wait)
        return waiter, sources, np.searchsorted(calls.start[sources], calls.end[waiter], side="right") - 1
