"""What a run used, as c/timer.c writes it, and how busy other work kept the host meanwhile."""

import os
import resource
import time
from pathlib import Path
from typing import NamedTuple

from trimtab.host.keeper import cpu_s_of_free_keepers

_IDLE_COLUMNS = (3, 4)
_COLUMNS = 8  # the guests' times that follow are part of the first two


class Usage(NamedTuple):
    elapsed_s: float
    cpu_s: float
    max_rss_bytes: int
    """Of the largest process."""


def usage_in(prefix: Path) -> Usage | None:
    """Return the whole of what the timers with this prefix wrote, if any did."""
    rows = [row for file in prefix.parent.glob(f"{prefix.name}*") if (row := file.read_text().split())]
    if not rows:
        return None
    elapsed_s, cpu_s, kib = zip(*(map(float, row) for row in rows), strict=True)
    return Usage(max(elapsed_s), sum(cpu_s), int(max(kib)) << 10)


class OthersLoad:
    def __init__(self) -> None:
        self._began_s = time.monotonic()
        self._before_s = _others_cpu_s()

    def cpus(self) -> float:
        """Return how many CPUs have been busy since, on average, with anything but trimtab and its children."""
        return round((_others_cpu_s() - self._before_s) / (time.monotonic() - self._began_s), 3)


def _others_cpu_s() -> float:
    with Path("/proc/stat").open() as lines:
        ticks = [int(word) for word in lines.readline().split()[1 : _COLUMNS + 1]]
    busy_s = sum(count for column, count in enumerate(ticks) if column not in _IDLE_COLUMNS) / os.sysconf("SC_CLK_TCK")
    ours = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return busy_s - sum(used.ru_utime + used.ru_stime for used in ours) - cpu_s_of_free_keepers()
