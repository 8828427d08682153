"""Whether a trace's durations are long enough for the clocks that may have timed them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Timer:
    """The clock that is recommended on a host."""

    host: str
    shortest_interval_ns: float | None
    """The shortest interval that it times to 1%; None if it was never seen to step."""


@dataclass(frozen=True)
class TooShort:
    host: str
    shortest_interval_ms: float
    percentiles_below: int
    """Of the 101 from the shortest duration to the longest."""


def too_short(percentiles_ms: Sequence[float], timers: Sequence[Timer]) -> TooShort | None:
    """Return the durations that the coarsest of the timers cannot time to 1%, if there are any."""
    if not timers:
        return None
    coarsest = max(timers, key=lambda timer: timer.shortest_interval_ns or 0)
    shortest_ms = (coarsest.shortest_interval_ns or 0) / 1e6
    below = sum(duration < shortest_ms for duration in percentiles_ms)
    return TooShort(coarsest.host, shortest_ms, below) if below else None
