"""Replaying a whole run. Each rank begins a window when it has ended the one before."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.causes.model.dependencies import last_to_start
from trimtab.studies.imbalance.causes.model.replay import (
    Graph,
    last_ends_with_savings,
    replayed_ends,
    starts_after,
    walk_back,
)
from trimtab.studies.imbalance.causes.model.run import ModelledRun, Scenario
from trimtab.studies.imbalance.causes.model.window import Window


class UnknownTime(Enum):
    """What unexplained time is taken for. Only the likely reading has guessed dependencies."""

    LIKELY = auto()
    KEPT = auto()
    SHORTEST = auto()


def _behind(times: Floats) -> Floats:
    return times - times.min()


class RunReplay:
    def __init__(self, run: ModelledRun, reading: UnknownTime = UnknownTime.LIKELY) -> None:
        self.run = run
        self.reading = reading
        starts_together = reading is UnknownTime.SHORTEST and run.may_start_together
        self.begins = np.full_like(run.begins, run.begin) if starts_together else run.begins

    def _graph(self, window: Window) -> Graph:
        return window.own.likely if self.reading is UnknownTime.LIKELY else window.own.known

    def transfer(self, window: Window) -> Floats:
        own = window.own
        if self.reading is UnknownTime.LIKELY:
            return own.transfer
        is_shortened = self.reading is UnknownTime.SHORTEST and len(own.unknown_ms)
        return own.known_transfer - own.unknown_ms if is_shortened else own.known_transfer

    def ends(
        self, window: Window, begins: Floats, work: Floats, transfer: Floats, not_before: Floats | None = None
    ) -> Floats:
        """Return when each of a window's calls ends, if its streams begin at these times."""
        return replayed_ends(self._graph(window), window.is_last, begins, work, transfer, not_before)

    @cached_property
    def _unchanged(self) -> list[Floats]:
        """When the streams begin each window, and when they end the last."""
        times = [self.begins]
        for window in self.run:
            times.append(self.ends(window, times[-1], window.work, self.transfer(window))[window.lasts])
        return times

    @cached_property
    def _rank_ends(self) -> Floats:
        return self._unchanged[-1][: self.run.ranks] if self.reading is UnknownTime.SHORTEST else self.run.ends

    @property
    def run_ms(self) -> float:
        return self.length_ms(self._rank_ends)

    def length_ms(self, stream_ends: Floats) -> float:
        return float(stream_ends[: self.run.ranks].max()) - self.run.begin

    def predicted_ms(self, work: Scenario, transfer: Scenario | None = None) -> float:
        return self.predicted_for_each([work], transfer)[0]

    def predicted_for_each(self, works: Sequence[Scenario], transfer: Scenario | None = None) -> list[float]:
        """Return the run's length in each scenario. Together they take one pass over the windows."""

        def through(window: Window, begins: Floats) -> Floats:
            transfers = (transfer or self.transfer)(window)
            ends = (
                self.ends(window, own.copy(), work(window), transfers)
                for work, own in zip(works, begins.T, strict=True)
            )
            return np.column_stack([own[window.lasts] for own in ends])

        return self._lengths_ms(through, len(works)) if works else []

    def predicted_with_savings(self, saving: Scenario, saves: Flags) -> list[float]:
        """Return the run's length for each column of `saves`, which flags the ranks that have the saving."""

        def through(window: Window, begins: Floats) -> Floats:
            own = window.own
            stream = np.repeat(np.arange(len(window.firsts), dtype=np.int32), np.diff(own.first_of_stream))
            by_stream = saves[own.rank_of_stream].astype(float, order="C")
            times = (window.work, self.transfer(window), saving(window))
            return last_ends_with_savings(*self._graph(window), own.first_of_stream, stream, *times, by_stream, begins)

        return self._lengths_ms(through, saves.shape[1])

    def _lengths_ms(self, through: Callable[[Window, Floats], Floats], scenarios: int) -> list[float]:
        """`through` takes the times at which the streams begin a window, a column for each scenario, to its end."""

        def last_ends(times: Floats) -> Floats:
            for window in self.run:
                times = through(window, times)
            return times

        ends = last_ends(np.repeat(self.begins[:, None], scenarios, axis=1))
        if self.is_in_mid_run:
            ends = last_ends(np.column_stack(list(map(self._sooner_begins, ends.T))))
        return list(map(self.length_ms, ends.T))

    def _sooner_begins(self, ends: Floats) -> Floats:
        """If a change lets a rank end its steps less far behind the others, it also begins the first one sooner."""
        ranks = self.run.ranks
        sooner_ms = (_behind(self._rank_ends) - _behind(ends[:ranks])).clip(0, _behind(self.begins[:ranks]))
        return self.begins - sooner_ms[self.run.window(0).own.rank_of_stream]

    @cached_property
    def is_in_mid_run(self) -> bool:
        """Whether profiled steps catch the ranks as far apart at their start as at their end."""
        begins = self.begins[: self.run.ranks]
        return bool(self.run.rows.is_step.any() and np.ptp(self._rank_ends - begins) < np.ptp(begins) / 2)

    def critical_path(self, window: Window) -> tuple[Flags, Flags]:
        """Return the calls whose transfer is on the critical path, and those whose preceding work is."""
        has_transfer, has_work = np.unpackbits(self._critical_bits[window.number], axis=1, count=len(window))
        return has_transfer.view(bool), has_work.view(bool)

    @cached_property
    def _critical_bits(self) -> list[np.ndarray]:
        return list(self._walked_back())[::-1]

    def _walked_back(self) -> Iterator[Ints]:
        stream = int(self._rank_ends.argmax())
        for number in reversed(range(self.run.window_count)):
            window = self.run.window(number)
            has_transfer, has_work = walk_back(int(window.lasts[stream]), self._releasers(window), window.is_first)
            stream = int(has_work[window.firsts].argmax())
            yield np.packbits([has_transfer, has_work], axis=1)

    def _releasers(self, window: Window) -> Ints:
        if self.reading is UnknownTime.LIKELY:
            return window.own.releaser
        graph = self._graph(window)
        begins = self._unchanged[window.number]
        ends = self.ends(window, begins, window.work, self.transfer(window))
        member, waiter = (
            np.repeat(np.arange(len(window), dtype=np.int32), np.diff(first))
            for first in (graph.first_joined, graph.first_awaited)
        )
        starts = starts_after(window.firsts, begins, window.work, ends)
        return last_to_start(graph.gates, graph.joined, member, graph.awaited, waiter, starts)[0]
