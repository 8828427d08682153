"""Predictions with a range: unknown time is replayed at its recorded length, and as short as such a call ever is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.causes.model.replay import starts_after
from trimtab.studies.imbalance.causes.model.run import ModelledRun, Scenario
from trimtab.studies.imbalance.causes.model.run_replay import RunReplay, UnknownTime
from trimtab.studies.imbalance.causes.model.window import Window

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
    replay: RunReplay
    """The one that gives the likely value. If its own run is shorter, the difference is added."""
    shortest: RunReplay
    applies: bool = True

    @property
    def _run(self) -> ModelledRun:
        return self.replay.run

    def run(self, work: Scenario, network: float = 1) -> Estimate:
        """Predict the run's length with this work, and transfers that take `network` times as long."""
        return self._runs([work], network)[0]

    def gain(self, work: Scenario) -> Estimate:
        return self.gains([work])[0]

    def gains(self, works: Sequence[Scenario]) -> list[Estimate]:
        saved = ([round(self._run.run_ms - ms, 9) for ms in run] for run in self._runs(works, 1))
        return [Estimate._make(np.clip([likely, low, high], 0, None).tolist()) for likely, high, low in saved]

    def _runs(self, works: Sequence[Scenario], network: float) -> list[Estimate]:
        if not self.applies:
            return [NO_NUMBER] * len(works)
        run_ms = self._run.run_ms
        likelies = [ms + run_ms - self.replay.run_ms for ms in _replayed(self.replay, works, network)]
        if not self._run.has_unknown_time:
            return [Estimate(likely, likely, likely) for likely in likelies]
        estimates = []
        ranges = zip(_replayed(self.shortest, works, network), *self._longest(works, network), strict=True)
        for work, likely, (shortest, longest, is_faster) in zip(works, likelies, ranges, strict=True):
            ends = [likely, shortest, shortest + run_ms - self.shortest.run_ms, longest]
            if self.may_be_a_farm:
                ends.append(self._handed_out_anew_ms(work))
            least = 0 if is_faster or network < 1 else min(likely, run_ms)
            estimates.append(Estimate(likely, max(min(ends), least), max(ends)))
        return estimates

    @property
    def may_be_a_farm(self) -> bool:
        """Whether a rank does next to nothing but wait for what the trace does not show. It may hand out the work."""
        return self._run.unknown_ms > NEARLY_ALL * self._run.run_ms

    def _handed_out_anew_ms(self, work: Scenario) -> float:
        """Return the run if all ranks that work were to end together, each at its new speed."""
        before, after = self._run.work_by_rank, self._run.by_rank(work)
        works = before > (1 - NEARLY_ALL) * before.max()
        return float(before.sum() / (before[works] / after[works]).sum()) if after[works].all() else 0.0

    def _longest(self, works: Sequence[Scenario], network: float) -> tuple[list[float], list[bool]]:
        """Keep the unknown time. Return each scenario's length, and whether any of its work is shorter."""
        kept = RunReplay(self._run, UnknownTime.KEPT)
        times = [[kept.begins] * (PASSES + 1)] * len(works)
        is_faster = [False] * len(works)
        for window in self._run:
            waits = _PossibleWaits(window)
            transfer = _transfer(kept, network)(window)
            for number, scenario in enumerate(works):
                work = scenario(window)
                is_faster[number] |= bool((work < window.work).any())
                times[number] = waits.last_ends(kept, times[number], work, transfer)
        return [kept.length_ms(by_pass[-1]) for by_pass in times], is_faster


def _transfer(replay: RunReplay, network: float) -> Scenario:
    if network == 1:
        return replay.transfer
    return lambda window: replay.transfer(window) * np.where(window.own.is_network, network, 1)


def _replayed(replay: RunReplay, works: Sequence[Scenario], network: float) -> list[float]:
    return replay.predicted_for_each(works, _transfer(replay, network))


class _PossibleWaits:
    """An unmatched call may wait for whatever was sent before it ended."""

    def __init__(self, window: Window) -> None:
        own = window.own
        self._window = window
        self._waiter = np.flatnonzero(own.may_wait)
        sources = np.flatnonzero(own.may_wait | own.sends) if len(self._waiter) else self._waiter
        self._sources = sources[np.argsort(own.start[sources], kind="stable")]
        self._last = np.searchsorted(own.start[self._sources], own.end[self._waiter], side="right") - 1

    def last_ends(self, replay: RunReplay, begins: list[Floats], work: Floats, transfer: Floats) -> list[Floats]:
        """Return when the streams end, by pass. Each pass has its own begins, or every window would add passes."""
        window = self._window
        ends = replay.ends(window, begins[0], work, transfer)
        by_pass = [ends[window.lasts]]
        not_before = np.full(len(ends), -np.inf)
        for before, own in pairwise(begins):
            if len(self._waiter):
                starts = starts_after(window.firsts, before, work, ends)
                not_before[self._waiter] = np.maximum.accumulate(starts[self._sources])[self._last]
            if (own != before).any() or (not_before > ends).any():
                ends = replay.ends(window, own, work, transfer, not_before)
            by_pass.append(ends[window.lasts])
        return by_pass
