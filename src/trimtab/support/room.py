"""Refusing at once what the memory or the disk cannot hold."""

import resource
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trimtab.errors import HostError

_ALWAYS_FITS = 50e6
_FOR_SCRATCH = "set TMPDIR to a larger disk or, with shards, put the results on one"
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def free_memory() -> float:
    return min(_memory_left())


def free_disk(folder: Path) -> float:
    return shutil.disk_usage(folder).free


def require_memory(size_bytes: float, what: str, advice: str) -> None:
    if size_bytes > _ALWAYS_FITS and size_bytes > (free := free_memory()):
        raise HostError(f"{what} needs {_words(size_bytes)} of memory or more, and {_words(free)} is free; {advice}")


def require_disk(folder: Path, size_bytes: float, what: str, advice: str = _FOR_SCRATCH) -> None:
    if size_bytes > (free := free_disk(folder)):
        raise HostError(
            f"{what} needs about {_words(size_bytes)} in {folder.parent}, and {_words(free)} is free there; {advice}"
        )


def _memory_left() -> Iterator[float]:
    import psutil

    used = psutil.Process().memory_info()
    yield psutil.virtual_memory().available
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        yield address_space - used.vms
    for file in _cgroup_limits():
        with suppress(OSError, ValueError):  # no such limit, or "max"
            yield int(file.read_text()) - used.rss


def _cgroup_limits() -> Iterator[Path]:
    """Yield the files that may limit this process, as a Slurm job's or a container's do."""
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller in ("", "memory"):
                own = Path(name.lstrip("/"))
                limit = "memory.limit_in_bytes" if controller else "memory.max"
                yield from (_CGROUPS / controller / group / limit for group in (own, *own.parents))


def _words(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:,.1f} GB" if size_bytes >= 1e9 else f"{max(0, size_bytes) / 1e6:,.0f} MB"
