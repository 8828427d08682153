"""perf's readings gathered by interval and scope, and the intervals of one run added up."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.model.counts import Counts
from trimtab.readers.perf.lines import Reading, Sort

EVENTS = ["cycles", "ref_cycles", "instructions"]


@dataclass
class PerfInterval:
    """What one group of events counted. Without `perf stat -I` it is the whole run, and has no time."""

    time_s: float | None
    scope: str
    counts: dict[str, float] = field(default_factory=dict)  # by name in EVENTS, for those that were counted
    running_pct: float | None = None
    cpu_s: float | None = None


def gather_intervals(readings: Sequence[Reading], stand_ins: Mapping[str, str] | None = None) -> list[PerfInterval]:
    """Core types and privilege levels are never added or divided across. `stand_ins` renames quantities."""
    stand_ins = stand_ins or {}
    named = [(stand_ins.get(reading.quantity, reading.quantity), reading) for reading in readings]
    cpu_ns = {_place(reading): reading.value for quantity, reading in named if quantity == "task_clock"}
    events = [(quantity, reading) for quantity, reading in named if quantity in EVENTS]
    several_levels = len({reading.modifiers for _, reading in events}) > 1
    intervals: dict[tuple[object, ...], PerfInterval] = {}
    seen: Counter[tuple[object, ...]] = Counter()
    for quantity, reading in events:
        scope = scope_name(reading, several_levels)
        key = (reading.block, reading.time_s, scope)
        # An event that comes again belongs to another group or run, and starts another row.
        seen[key, quantity] += 1
        interval = intervals.setdefault((key, seen[key, quantity]), PerfInterval(reading.time_s, scope))
        _add(interval, quantity, reading)
        nanoseconds = cpu_ns.get(_place(reading))
        interval.cpu_s = None if nanoseconds is None else nanoseconds / 1e9
    return list(intervals.values())


def _place(reading: Reading) -> tuple[object, ...]:
    return reading.block, reading.time_s, reading.scope, reading.cgroup


def scope_name(reading: Reading | Sort, names_level: bool) -> str:
    cgroup = f"cgroup={reading.cgroup}" if reading.cgroup else ""
    level = f":{reading.modifiers}" if names_level and reading.modifiers else ""
    return " ".join(filter(None, [reading.scope, reading.pmu, cgroup, level]))


def _add(interval: PerfInterval, quantity: str, reading: Reading) -> None:
    if reading.value is not None:
        interval.counts[quantity] = reading.value
    if reading.running_pct is None:
        return
    # An event that was not counted shows 100% if it never had to run, and less if it got no turn.
    if reading.value is not None or reading.running_pct < 100:
        so_far = 100.0 if interval.running_pct is None else interval.running_pct
        interval.running_pct = min(so_far, reading.running_pct)


def run_totals(intervals: Sequence[PerfInterval]) -> Counts:
    """One scope's intervals as one run. An interval that lacks one of the run's events counts for none."""
    events = {name for interval in intervals for name in interval.counts}
    whole = [interval for interval in intervals if interval.counts.keys() == events]
    running = [interval.running_pct for interval in intervals if interval.running_pct is not None]
    return Counts(
        instructions=_total([interval.counts.get("instructions") for interval in whole]),
        cycles=_total([interval.counts.get("cycles") for interval in whole]),
        ref_cycles=_total([interval.counts.get("ref_cycles") for interval in whole]),
        cpu_s=_total([interval.cpu_s for interval in whole]),
        running_pct=min(running, default=math.nan),
    )


def _total(values: Sequence[float | None]) -> float:
    known = [value for value in values if value is not None]
    return math.fsum(known) if known else math.nan


def last_time_s(intervals: Sequence[PerfInterval]) -> float:
    return max((interval.time_s for interval in intervals if interval.time_s is not None), default=math.nan)
