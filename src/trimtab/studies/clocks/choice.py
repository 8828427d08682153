"""Which clock to recommend."""

from collections.abc import Sequence

from trimtab.model.host import Host
from trimtab.studies.clocks.rows import ClockRow
from trimtab.studies.clocks.stored import Recommended, no_sound_clock

STEADY_RATE = 1e-3
"""A tick rate holds if it varies less than this across frequencies."""
WORTH_SWITCHING = 2
"""CLOCK_MONOTONIC works everywhere, so another clock must time intervals this many times shorter."""


def recommended(clocks: Sequence[ClockRow], host: Host, machine: str) -> Recommended:
    eligible = _eligible(host)
    sound = [row for row in clocks if row.clock in eligible and not _misbehaves(row)]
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
    """The clocks that are meant to count elapsed time at a fixed rate."""
    clocks = {"monotonic", "monotonic_raw", "cntvct"}
    tsc_is_invariant = "constant_tsc" in host.flags and "nonstop_tsc" in host.flags
    if tsc_is_invariant and host.clocksource == "tsc":  # the kernel trusts it too
        clocks.add("tsc")
    return clocks


def _misbehaves(row: ClockRow) -> bool:
    return row.backward_steps > 0 or row.rate_spread > STEADY_RATE


def _handicapped_interval_ns(row: ClockRow) -> float:
    if row.clock == "monotonic":
        return row.shortest_interval_ns
    return row.shortest_interval_ns * WORTH_SWITCHING
