"""perf's readings gathered by interval and scope, and the intervals of one run added up."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from trimtab.model.counts import Counts
from trimtab.readers.perf.lines import NOT_COUNTED, Reading, Sort

EVENTS = ["cycles", "ref_cycles", "instructions"]
_NOT_PRINTED = NOT_COUNTED - 1

PlainReading = tuple[int, float | None, Sort, int, float]
"""The block, time, sort, count and running share of a reading."""


@dataclass
class PerfInterval:
    """The counts of one group of events. Without `perf stat -I` it is the whole run, and has no time."""

    time_s: float | None
    scope: str
    counts: dict[str, float] = field(default_factory=dict)  # by name in EVENTS, for those that were counted
    running_pct: float | None = None
    cpu_s: float | None = None


class IntervalColumns:
    """Readings gathered into a row for each interval and scope, in the order in which the rows first appear.

    Core types and privilege levels are never added or divided across. `stand_ins` renames quantities.
    The columns are plain arrays, since a measurement does without numpy and a file may have millions of rows.
    An unknown count is negative, and any other unknown number is NaN.
    """

    def __init__(self, readings: Iterable[PlainReading], stand_ins: Mapping[str, str]) -> None:
        self.time_s = array("d")
        self.counts = {name: array("q") for name in EVENTS}
        self.running_pct = array("d")
        self.cpu_s = array("d")
        self._sorts: list[Sort] = []  # of each row's first reading
        self._gather(readings, stand_ins)

    def scopes(self) -> list[str]:
        """Return each row's scope. It names the privilege level only if the rows differ in that."""
        distinct = set(self._sorts)
        several_levels = len({sort.modifiers for sort in distinct}) > 1
        names = {sort: _scope_name(sort, several_levels) for sort in distinct}
        return [names[sort] for sort in self._sorts]

    def _gather(self, readings: Iterable[PlainReading], stand_ins: Mapping[str, str]) -> None:
        moments: defaultdict[tuple[int, float | None], _Moment] = defaultdict(_Moment)
        moment_of_row = []
        keys = cache(_row_and_clock_keys)  # millions of rows share these few tuples
        for block, time_s, sort, count, running_pct in readings:
            quantity = stand_ins.get(sort.quantity, sort.quantity)
            moment = moments[block, time_s]
            row_key, clock_key = keys(sort)
            if quantity == "task_clock":
                moment.cpu_s[clock_key] = math.nan if count == NOT_COUNTED else count / 1e9
            if (counts := self.counts.get(quantity)) is None:
                continue
            row = moment.rows.setdefault(row_key, len(counts))
            if row < len(counts) and counts[row] != _NOT_PRINTED:
                # An event that comes again belongs to another group or run, and so to another row.
                moment.repeats[row_key, quantity] += 1
                row = moment.rows.setdefault((row_key, moment.repeats[row_key, quantity]), len(counts))
            if row == len(counts):
                self._add_row(time_s, sort)
                moment_of_row.append(moment)
            counts[row] = count
            # An event that was not counted shows 100% if it never had to run, and less if it got no turn.
            least = self.running_pct[row]
            if (count != NOT_COUNTED or running_pct < 100) and (running_pct < least or math.isnan(least)):
                self.running_pct[row] = running_pct
        for moment, sort in zip(moment_of_row, self._sorts, strict=True):
            self.cpu_s.append(moment.cpu_s.get(keys(sort)[1], math.nan))

    def _add_row(self, time_s: float | None, sort: Sort) -> None:
        self.time_s.append(math.nan if time_s is None else time_s)
        self.running_pct.append(math.nan)
        self._sorts.append(sort)
        for counts in self.counts.values():
            counts.append(_NOT_PRINTED)


@dataclass(slots=True)
class _Moment:
    """The rows and CPU times that one invocation of perf printed for one time."""

    rows: dict[object, int] = field(default_factory=dict)
    repeats: defaultdict[object, int] = field(default_factory=lambda: defaultdict(int))
    cpu_s: dict[object, float] = field(default_factory=dict)


def _row_and_clock_keys(sort: Sort) -> tuple[object, object]:
    """Return who was counted, with and without the core type and privilege level, which task-clock lacks."""
    return (sort.scope, sort.cgroup, sort.pmu, sort.modifiers), (sort.scope, sort.cgroup)


def _scope_name(sort: Sort, names_level: bool) -> str:
    cgroup = f"cgroup={sort.cgroup}" if sort.cgroup else ""
    level = f":{sort.modifiers}" if names_level and sort.modifiers else ""
    return " ".join(filter(None, [sort.scope, sort.pmu, cgroup, level]))


def gather_intervals(readings: Sequence[Reading], stand_ins: Mapping[str, str] | None = None) -> list[PerfInterval]:
    """Return the rows of IntervalColumns as objects."""
    plain = [
        (each.block, each.time_s, each.sort, each.count, math.nan if each.running_pct is None else each.running_pct)
        for each in readings
    ]
    columns = IntervalColumns(plain, stand_ins or {})
    return [
        PerfInterval(
            _none_for_nan(columns.time_s[row]),
            scope,
            {name: counts[row] for name, counts in columns.counts.items() if counts[row] >= 0},
            _none_for_nan(min(columns.running_pct[row], 100.0)),
            _none_for_nan(columns.cpu_s[row]),
        )
        for row, scope in enumerate(columns.scopes())
    ]


def _none_for_nan(value: float) -> float | None:
    return None if math.isnan(value) else value


def run_totals(intervals: Sequence[PerfInterval]) -> Counts:
    """Add up one scope's intervals as one run. An interval that lacks one of the run's events counts for none."""
    events = {name for interval in intervals for name in interval.counts}
    whole = [interval for interval in intervals if interval.counts.keys() == events]
    running = [interval.running_pct for interval in intervals if interval.running_pct is not None]
    return Counts(
        instructions=total_of_known([interval.counts.get("instructions") for interval in whole]),
        cycles=total_of_known([interval.counts.get("cycles") for interval in whole]),
        ref_cycles=total_of_known([interval.counts.get("ref_cycles") for interval in whole]),
        cpu_s=total_of_known([interval.cpu_s for interval in whole]),
        running_pct=min(running, default=math.nan),
    )


def total_of_known(values: Iterable[float | None]) -> float:
    """Add up the values that are neither None nor NaN. Return NaN if there are none."""
    known = [value for value in values if value is not None and not math.isnan(value)]
    return math.fsum(known) if known else math.nan


def last_time_s(intervals: Sequence[PerfInterval]) -> float:
    return max((interval.time_s for interval in intervals if interval.time_s is not None), default=math.nan)
