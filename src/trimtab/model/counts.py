"""One run's counts, and whether they can be trusted. A campaign and the analysis judge a run by the same rules."""

import math
from dataclasses import dataclass

TURBO = "turbo"
UNPINNED = "unpinned"
"""The two clock levels that are no frequency."""
NOT_PINNED = "The frequency was not pinned"
"""How that note on a campaign starts."""
FREQUENCY_TOLERANCE = 0.03
"""A run within this share of the frequency that was asked for ran at it."""
MIN_RUNNING_PCT = 99.0  # perf rounds down: 99.9 prints as 99.00
TURBO_FACTOR = 1.01
"""Turbo is any clock more than 1% above the highest that can be had without it."""
MISSED = "missed its frequency"
"""How runs.csv, which has no other column for it, begins the reason of such a run."""
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Fault:
    """Why a run is invalid. A run that only missed its frequency still has sound counts."""

    reason: str
    missed_frequency: bool = False

    @classmethod
    def missed(cls, detail: str) -> "Fault":
        return cls(f"{MISSED}: {detail}", missed_frequency=True)

    @classmethod
    def from_column(cls, reason: str) -> "Fault":
        """Reads the `reason` column of a table, which may be a runs.csv."""
        return cls(reason or "marked invalid in the input", missed_frequency=reason.startswith(MISSED))


@dataclass(frozen=True)
class Counts:
    """NaN stands for what is unknown."""

    instructions: float = math.nan
    cycles: float = math.nan
    ref_cycles: float = math.nan
    cpu_s: float = math.nan
    running_pct: float = math.nan
    nominal_ghz: float = math.nan

    @property
    def achieved_ghz(self) -> float:
        if self.ref_cycles == 0:
            return math.nan
        return self.nominal_ghz * self.cycles / self.ref_cycles

    @property
    def least_ghz(self) -> float:
        """A lower limit of the frequency. With no reference counter, cycles over CPU time still gives one."""
        if self.cpu_s == 0:
            return math.nan
        return self.cycles / self.cpu_s / 1e9


def find_fault(counts: Counts, basis: str, requested_ghz: float, arrangement: str) -> Fault | None:
    """Return why a run's counts cannot be trusted, if so.

    `arrangement` is the `events` column: `grouped` and `ungrouped` runs overbook the counters on purpose.
    """
    if basis == "timed":
        return None
    if not _was_counted(counts.instructions):
        return Fault("instructions were not counted")
    if not _was_counted(counts.cycles):
        return Fault("cycles were not counted")
    multiplexed = counts.running_pct < MIN_RUNNING_PCT
    overbooked = arrangement in ("grouped", "ungrouped")
    if multiplexed and not overbooked:
        return Fault("multiplexed")
    if overbooked and not multiplexed:
        return Fault("multiplexing could not be forced")
    # Ungrouped counts come from different windows, so their ratio checks nothing; its error is the finding.
    if basis != "counted" or arrangement == "ungrouped":
        return None
    return _frequency_fault(counts, requested_ghz)


def _was_counted(count: float) -> bool:
    return count > 0  # and so not NaN


def _frequency_fault(counts: Counts, requested_ghz: float) -> Fault | None:
    if misses(counts.achieved_ghz, requested_ghz):
        return Fault.missed(f"ran at {counts.achieved_ghz:.2f} GHz, not {requested_ghz:g}")
    if not _was_counted(counts.ref_cycles) and counts.least_ghz > requested_ghz * (1 + FREQUENCY_TOLERANCE):
        return Fault.missed(f"ran at {counts.least_ghz:.2f} GHz or more")
    return None


def misses(achieved_ghz: float, requested_ghz: float) -> bool:
    """Return whether a run missed its frequency; False where either is unknown."""
    return abs(achieved_ghz / requested_ghz - 1) > FREQUENCY_TOLERANCE + _ROUNDING


def falls_short_of_turbo(achieved_ghz: float, base_ghz: float) -> bool:
    return achieved_ghz <= base_ghz * TURBO_FACTOR
