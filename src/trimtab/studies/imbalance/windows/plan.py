"""Which windows a long trace is cut into. Every job that is given the same trace and options makes the same plan."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats
from trimtab.model.calls import COLLECTIVES, Library, Operation
from trimtab.model.long_trace import BYTES_FOR_A_ROW, LongTrace
from trimtab.studies.imbalance.causes.model.any_source import Choosers, choosers_of
from trimtab.studies.imbalance.causes.model.clocks import Offsets
from trimtab.studies.imbalance.causes.model.habits import CLOCKS, UNNAMED_CALLS, Habits
from trimtab.studies.imbalance.causes.model.hidden_waits import silent_ranks
from trimtab.studies.imbalance.causes.model.rows import RankRows, WindowBounds
from trimtab.studies.imbalance.causes.model.run_model import RunModel, model_of
from trimtab.studies.imbalance.causes.model.unnamed_calls import with_unnamed_calls
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.steps.selection import roles
from trimtab.studies.imbalance.windows.cuts import CutSearch
from trimtab.support.room import require_memory

WINDOW_ROWS = 500_000
WINDOW_ROWS_ON_A_RANK = 200
PROBED_ROWS_ON_A_RANK = 32
SAMPLES = 8
SAMPLES_IN_A_WINDOW = 6


def obstacle(trace: LongTrace, options: ImbalanceOptions) -> str | None:
    """Return why the trace cannot be analysed in windows, if so."""
    tasks = trace.outline
    if options.compat or options.function:
        return f"the option {'compat' if options.compat else 'region'} needs all of it at once"
    if tasks.ranks is None or tasks.ranks.of_resource.nunique() < 2:
        return "it is no trace of several ranks"
    rows = _outline_rows(trace, options, Habits())
    if len(rows.names) < len(rows.resources) or rows.is_step.any():
        return "it has threads, GPUs or profiled steps beside its ranks"
    if len(np.unique(rows.rank[rows.library == Library.MPI])) < len(rows.names):
        return "not every rank calls MPI"
    if rows.is_nobodys.any() or len(silent_ranks(rows, trace.messages)):
        return "it has stretches that the tracer did not record"
    is_call = np.array([call.library != Library.NONE for call in rows.call_of_kind])[trace.series["kind"]]
    if not trace.series["is_in_order"][is_call].all():
        return "a rank's calls of one name are not in order of time"
    is_collective = np.isin([call.operation for call in rows.call_of_kind], COLLECTIVES)[trace.series["kind"]]
    counts = trace.series[is_collective].groupby("series")["count"]
    has_ended = len(np.unique(rows.rank[rows.operation == Operation.FINALIZE])) == len(rows.names)
    if (has_ended or not rows.is_init.any()) and (counts.min() < counts.max()).any():
        return "its ranks make different numbers of collective calls, and an early end does not explain that"
    return None


def _outline_rows(trace: LongTrace, options: ImbalanceOptions, habits: Habits) -> RankRows:
    tasks = trace.outline
    assert tasks.ranks
    return RankRows(tasks, tasks.ranks, roles(tasks.rows, (), options.idle), {}, options.keeps_all, habits)


class NoCutError(Exception):
    """The run has no place at which all ranks can be cut."""


class _Learnt(NamedTuple):
    offsets: Offsets
    unnamed_calls: dict[str, Operation]
    choosers: Choosers
    only_model: RunModel | None
    """A lone window is its own sample."""


class WindowPlan:
    """Window n begins at cut n, and ends at the next one that exists. A place is a number of rows from the start."""

    def __init__(self, trace: LongTrace, options: ImbalanceOptions) -> None:
        self.trace = trace
        self.options = options
        self._habits = Habits()
        self._outline = _outline_rows(trace, options, self._habits)
        ranks = len(self._outline.names)
        self._usual_rows = max(WINDOW_ROWS, WINDOW_ROWS_ON_A_RANK * ranks)
        self._probed_rows = PROBED_ROWS_ON_A_RANK * ranks
        self._shift_ms = _rough_offsets(self._outline)
        self._times, self._rows_before = trace.row_times(self._shift_ms[self._outline.rank_of_resource])
        self._beginning, self._end = np.full(ranks, -np.inf), np.full(ranks, np.inf)
        self.range = options.range_from(trace.outline.origin_ms)
        (first, low), (last, high) = self._before(self.range[0]), self._after(self.range[1])
        self.rows = last - first
        # What is learnt from as a whole need not be modelled again in two windows.
        size = options.window_rows or self._usual_rows * (2 if self.rows <= 2 * self._usual_rows < trace.rows else 1)
        self.count = max(1, int(np.ceil(self.rows / size)))
        self._places = np.linspace(first, last, self.count + 1)
        self._cuts: dict[int, Floats | None] = {0: low, self.count: high}

    def _time_at(self, place: float) -> Floats:
        return np.interp(place, self._rows_before, self._times, -np.inf, np.inf) + self._shift_ms

    def _margins(self) -> Iterator[int]:
        return (self._probed_rows * 4**power for power in range(1, self.trace.rows.bit_length()))

    def _before(self, time: float) -> tuple[float, Floats]:
        """Return a cut before this time, and about its place. It keeps a margin, since the clocks are only rough."""
        place = np.interp(time, self._times, self._rows_before)
        for margin in self._margins():
            if place - 2 * margin > 0 and (cut := self._cut_in(place - 2 * margin, place - margin)) is not None:
                return place - 2 * margin, cut
        return 0, self._beginning

    def _after(self, time: float) -> tuple[float, Floats]:
        place = np.interp(time, self._times, self._rows_before)
        for margin in self._margins():
            is_inside = place + 2 * margin < self.trace.rows
            if is_inside and (cut := self._cut_in(place + margin, place + 2 * margin)) is not None:
                return place + margin, cut
        return self.trace.rows, self._end

    def _cut_in(self, first: float, last: float) -> Floats | None:
        """Search ever longer stretches from the first place on, each beginning a little later than the one before."""
        size, lead = min(4 * self._probed_rows, max(self._probed_rows, self._usual_rows // 20)), 0.0
        while True:
            low, high = self._time_at(first + lead), self._time_at(min(first + lead + size, last))
            cut = CutSearch(self._rows_between(low, high, numbered=True), self.trace.series).cut()
            if cut is not None or first + lead + size >= last or size >= self._usual_rows:
                return cut
            size, lead = 4 * size, lead + size / 3

    def _cut(self, number: int) -> Floats | None:
        if number not in self._cuts:
            self._cuts[number] = self._cut_in(self._places[number], self._places[number + 1])
        return self._cuts[number]

    def _rows_between(self, low: Floats, high: Floats, numbered: bool = False, is_alone: bool = False) -> RankRows:
        outline = self._outline
        tasks = self.trace.between(low[outline.rank_of_resource], high[outline.rank_of_resource], numbered)
        assert tasks.ranks
        role = roles(tasks.rows, (), self.options.idle)
        stretch = WindowBounds(outline, low, high, is_alone)
        rows = RankRows(
            tasks, tasks.ranks, role, {}, outline.with_start_up, Habits() if numbered else self._habits, stretch
        )
        return rows if numbered or self.options.busy else with_unnamed_calls(rows)

    def model(self, number: int) -> RunModel | None:
        """Return a window's model; None if no cut was found at its start, so that it is part of the one before."""
        if only := self._learnt.only_model:
            return only
        if (low := self._cut(number)) is None:
            return None
        past = number + 1
        while (high := self._cut(past)) is None:
            past += 1
            self._require_room(self._places[past] - self._places[number])
        return model_of(self._rows_between(low, high, is_alone=self.count == 1), *self.range)

    def delete_before(self, number: int) -> None:
        """Free the disk of what no window from this one on needs."""
        self.trace.delete_before(self._time_at(self._places[number]).min())

    def _require_room(self, rows: float) -> None:
        what = f"no place was found at which to cut {rows:,.0f} rows of the trace, and analysing them at once"
        require_memory(BYTES_FOR_A_ROW * rows, what, "choose a shorter range of time, or use a larger machine")

    @cached_property
    def _learnt(self) -> _Learnt:
        is_short = self.trace.rows <= 2 * self._usual_rows
        is_own_sample = self.count == 1 and not is_short
        model = None
        for low, high in [(self._beginning, self._end)] if is_short else self._samples():
            model = model_of(self._rows_between(low, high, is_alone=is_own_sample), *self.range)
            choosers_of(model.calls, model.messages)
        if model is None:
            raise NoCutError
        self._habits.settle()
        offsets, unnamed_calls = self._habits.settled(CLOCKS), self._habits.settled(UNNAMED_CALLS) or {}
        choosers = choosers_of(model.calls, model.messages)
        return _Learnt(offsets, unnamed_calls, choosers, model if is_own_sample else None)

    def _samples(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield stretches that do not depend on the size of the windows."""
        first, last = self._places[[0, -1]]
        beginning, end = self._cuts[0], self._cuts[self.count]
        assert beginning is not None
        assert end is not None
        if self.count == 1 or self.rows <= 2 * self._usual_rows:
            self._require_room(self.rows)
            yield beginning, end
            return
        size = self._usual_rows / SAMPLES_IN_A_WINDOW
        for place in np.linspace(first, last - size, SAMPLES):
            low = beginning if place == first else self._cut_in(place, place + size / 2)
            high = end if place + size > last - 1 else self._cut_in(place + size, place + size + self._usual_rows / 4)
            if low is not None and high is not None:
                yield low, high

    @property
    def choosers(self) -> Choosers:
        return self._learnt.choosers

    @cached_property
    def outline(self) -> RankRows:
        """The outline's rows, with the run's habits."""
        return replace(self._outline, unnamed_calls=self._learnt.unnamed_calls)

    @property
    def offsets(self) -> Offsets:
        return self._learnt.offsets


def _rough_offsets(rows: RankRows) -> Floats:
    """Return by how much each rank both begins and ends later than most, which is taken for its clock."""
    if rows.ranks.is_exact:
        return np.zeros(len(rows.names))
    at_first, at_last = (times - np.sort(times)[(len(times) - 1) // 2] for times in rows.span)
    return np.median([at_first, at_last, np.zeros(len(at_first))], axis=0)
