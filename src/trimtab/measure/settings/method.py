"""How a host counts: which events, what stands in for ref-cycles, or else what estimates."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from trimtab.model.counts import Counts
from trimtab.readers.perf.intervals import PerfInterval, gather_intervals, run_totals
from trimtab.readers.perf.lines import Reading
from trimtab.readers.perf.parser import parse_perf_stat

Basis = Literal["timed", "estimated", "counted"]
BASES: tuple[Basis, ...] = ("timed", "estimated", "counted")
"""From worst to best. `timed` runs have a duration and no CPI."""
Arrangement = Literal["alone", "grouped", "ungrouped"]
_FILLERS = 16
"""More general-purpose events than any PMU has counters."""


@dataclass(frozen=True)
class Method:
    basis: Basis
    has_perf: bool = False
    hardware_events: list[str] = field(default_factory=list)
    ref_source: Literal["", "ref-cycles", "mperf", "task-clock"] = ""
    user_only: bool = False
    pmu: str = ""
    nominal_ghz: float | None = None
    advice: list[str] = field(default_factory=list)
    filler: str = "branch-misses"  # the event that overbooks the counters

    def events(self, arrangement: Arrangement = "alone") -> list[str]:
        """Return the events for perf: the group `alone`, or `grouped` or `ungrouped` among too many others."""
        if not self.hardware_events:
            return ["task-clock"] if self.has_perf else []
        group = "{" + ",".join(self.hardware_events) + "}"
        fillers = [event_name(self.filler, self.pmu, self.user_only)] * (_FILLERS // 2)
        first, *rest = self.hardware_events
        arranged = {
            "alone": [group],
            "grouped": [group, *fillers, *fillers],
            "ungrouped": [first, *fillers, *rest, *fillers],
        }
        return [*arranged[arrangement], "task-clock"]

    def intervals(self, perf_output: str, stays_in_user_mode: bool) -> list[PerfInterval]:
        """Return what perf printed for `events`, with the stand-in's counts as ref-cycles."""
        # All of the events count at one privilege level, though some versions of perf print it for only a few.
        readings = [replace(reading, modifiers="") for reading in readings_of(perf_output)]
        intervals = gather_intervals(readings, {"mperf": "ref_cycles"})
        # task-clock includes kernel time, so it cannot stand beside user-only counts of a workload that has much.
        if self.ref_source == "task-clock" and (stays_in_user_mode or not self.user_only):
            for interval in intervals:
                if "cycles" in interval.counts and interval.cpu_s is not None:
                    interval.counts["ref_cycles"] = interval.cpu_s * 1e9 * (self.nominal_ghz or math.nan)
        return intervals

    def totals(self, intervals: list[PerfInterval]) -> Counts:
        return replace(run_totals(intervals), nominal_ghz=self.nominal_ghz or math.nan)


def event_name(event: str, pmu: str, user_only: bool) -> str:
    if pmu:
        return f"{pmu}/{event}/u" if user_only else f"{pmu}/{event}/"
    return f"{event}:u" if user_only else event


def readings_of(perf_output: str) -> list[Reading]:
    return parse_perf_stat(enumerate(perf_output.splitlines(), 1), "perf's output")
