"""A timer with integer ticks, a constant rate, monotonic readings and an id for its time source.

>>> began = ticks()
>>> seconds = (ticks() - began) / ticks_per_second
"""

import hashlib
import time
from pathlib import Path

__all__ = ["domain", "ticks", "ticks_per_second"]

ticks_per_second = 1_000_000_000


def ticks() -> int:
    """Return CLOCK_MONOTONIC as a 64-bit count. It never goes back, and ignores the CPU's frequency."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC)


def domain() -> str:
    """Return an id that processes share exactly when their ticks compare: one boot and time-namespace offset."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return "monotonic-" + hashlib.sha256(f"{boot} {_offset()}".encode()).hexdigest()[:16]


def _offset() -> str:
    offsets = Path("/proc/self/timens_offsets")
    namespaces = Path("/proc/self/ns")
    if not offsets.exists():
        return "0 0"
    own = (namespaces / "time").readlink()
    if own != (namespaces / "time_for_children").readlink():
        # The file then shows the children's offsets, and ours cannot be read.
        return str(own)
    return " ".join(offsets.read_text().split()[1:3])
