"""A host, as its raw records describe it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Host:
    """Everything about the host that a reader of its measurements may need."""

    name: str
    cpu_model: str
    architecture: str
    kernel: str
    cpus: int | None
    cpu: int
    siblings: list[int]
    flags: list[str]
    clocksource: str | None
    perf_event_paranoid: str | None
    nmi_watchdog: str | None
    load_average: float
    sysfs: dict[str, str | None]


@dataclass(frozen=True)
class Rank:
    """One rank's clocks against rank 0's: `trimtab.clock.ticks`, and MPI_Wtime."""

    rank: int
    host: str
    domain: str
    wtime_is_global: bool
    ticks_offset_ns: int
    ticks_error_ns: int
    wtime_offset_ns: int
    wtime_error_ns: int
