"""What each clock's raw readings say of it, and which clock to recommend.

Drift is against the raw clock over 0.1 s. doubles.csv shows why readings are integer ticks: a double's resolution
falls as its origin recedes, to 238 ns at today's Unix time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.model.clocks import ClockRecord
from trimtab.model.host import Host
from trimtab.studies.clocks.stored import Recommended, no_sound_clock

STEPS_FOR_ONE_PERCENT = 100
"""An interval is timed to within one step or one reading, so it must last 100 of them for an error of 1%."""
NS_PER_S = 1e9
PPM = 1e6
_CPU_COUNTERS = ("tsc", "cntvct")
"""These count at a rate of their own. The other clocks count nanoseconds."""
_PER_PROCESS = ("thread_cpu", "mpi_wtime")
"""These promise nothing beyond their own process."""
STEADY_RATE = 1e-3
"""A tick rate holds if it varies less than this across frequencies."""
WORTH_SWITCHING = 2
"""CLOCK_MONOTONIC works everywhere, so another clock must time intervals this many times shorter."""


@dataclass(frozen=True)
class ClockRow:
    """The columns of clocks.csv."""

    clock: str
    resolution_ns: float
    cost_ns: float
    backward_steps: int
    ticks_per_s: int
    domain: str
    stated_resolution_ns: float
    readings: int
    backward_across_cpus: int
    migrations: int
    drift_ppm: float
    drift_error_ppm: float
    rate_spread: float
    shortest_interval_ns: float
    host: str
    machine: str


def clock_row(clock: str, record: ClockRecord, machine: str) -> ClockRow:
    raw = record.clocks[clock]
    ticks_per_s = raw.rate if clock in _CPU_COUNTERS else NS_PER_S
    step_ticks = raw.step_ticks or np.nan  # 0 if the clock was never seen to move
    resolution_ns = step_ticks * NS_PER_S / ticks_per_s
    latest_rate = raw.rate
    rate_error = raw.rate_error
    if raw.later:  # a CPU's counter states no rate, so it is compared with its own earlier one
        latest_rate = raw.later.rate
        rate_error += raw.later.rate_error
    return ClockRow(
        clock=clock,
        resolution_ns=resolution_ns,
        cost_ns=raw.cost_ns,
        backward_steps=int(raw.backward + raw.backward_across),
        ticks_per_s=round(ticks_per_s),
        domain=_domain(clock, record),
        stated_resolution_ns=raw.stated_resolution_ns or NS_PER_S / ticks_per_s,
        readings=int(raw.readings),
        backward_across_cpus=int(raw.backward_across),
        migrations=int(raw.migrations),
        drift_ppm=PPM * (latest_rate / ticks_per_s - 1),
        drift_error_ppm=PPM * rate_error,
        rate_spread=_rate_spread(clock, record),
        shortest_interval_ns=STEPS_FOR_ONE_PERCENT * np.maximum(resolution_ns, raw.cost_ns),
        host=record.host.name,
        machine=machine,
    )


def _rate_spread(clock: str, record: ClockRecord) -> float:
    """Return how far the clock's rate differs between the levels of the core's clock."""
    rates = [level.clocks[clock].rate for level in record.rates if clock in level.clocks]
    if len(rates) < 2:
        return np.nan
    return max(rates) / min(rates) - 1


def _domain(clock: str, record: ClockRecord) -> str:
    """Name the domain within which readings compare. The record has CLOCK_MONOTONIC's, as `monotonic-ID`."""
    family = clock.removesuffix("_coarse")  # a coarse clock reads its fine one less often
    domain = record.clock_domain.replace("monotonic", family)
    if clock in _PER_PROCESS:
        return f"{domain}-{record.clock_ticks}"
    return domain


def recommended(clocks: Sequence[ClockRow], host: Host, machine: str) -> Recommended:
    misbehaving = {row.clock for row in clocks if row.backward_steps > 0 or row.rate_spread > STEADY_RATE}
    sound = [row for row in clocks if row.clock in _eligible(host) - misbehaving]
    if not sound:
        return no_sound_clock(host.name, machine)
    best = min(sound, key=_handicapped_interval_ns)
    return Recommended(
        clock=best.clock,
        shortest_interval_ns=best.shortest_interval_ns,
        cost_ns=best.cost_ns,
        resolution_ns=best.resolution_ns,
        host=host.name,
        machine=machine,
    )


def _eligible(host: Host) -> set[str]:
    """Return the clocks that are meant to count elapsed time at a fixed rate."""
    clocks = {"monotonic", "monotonic_raw", "cntvct"}
    tsc_is_invariant = "constant_tsc" in host.flags and "nonstop_tsc" in host.flags
    if tsc_is_invariant and host.clocksource == "tsc":  # the kernel trusts it too
        clocks.add("tsc")
    return clocks


def _handicapped_interval_ns(row: ClockRow) -> float:
    if row.clock == "monotonic":
        return row.shortest_interval_ns
    return row.shortest_interval_ns * WORTH_SWITCHING
