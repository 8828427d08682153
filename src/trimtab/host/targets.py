"""The processes and cgroups that can be watched, and whether they are still there."""

import os
from dataclasses import dataclass
from pathlib import Path

from trimtab.errors import HostError, InputError
from trimtab.host.sysfs import Sysfs

_CGROUP_MOUNTS = ("fs/cgroup/perf_event", "fs/cgroup/unified", "fs/cgroup")
"""As perf does, this prefers version 1's perf_event controller to version 2."""
_BREAK_PERFS_LISTS = ",;%\n"
# Among the fields of /proc/PID/stat that follow the program's name.
_STATE = 0
_THREADS = 17
_START_TIME = 19


@dataclass(frozen=True)
class Process:
    pid: int
    start_time: str  # tells it from a later process with the same number

    @classmethod
    def find(cls, pid: int) -> "Process":
        start_time = _start_time(pid)
        if start_time is None:
            raise InputError(f"--pid {pid}: there is no such process")
        return cls(pid, start_time)

    @property
    def scope(self) -> str:
        return f"pid={self.pid}"

    def has_ended(self) -> bool:
        return _start_time(self.pid) != self.start_time


def _start_time(pid: int) -> str | None:
    """Return when a process started, or None if there is none, or only its exit status is left."""
    try:
        facts = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return None
    is_zombie = facts[_STATE] == "Z" and int(facts[_THREADS]) <= 1
    return None if is_zombie else facts[_START_TIME]


@dataclass(frozen=True)
class Cgroup:
    name: str  # below the mount, as perf takes it
    folder: Path
    inode: int  # a service that restarts makes its cgroup anew, and perf goes on counting the old one

    @classmethod
    def find(cls, given: str, sysfs: Sysfs) -> "Cgroup":
        """Find a cgroup by its folder, or by its path as /proc/PID/cgroup shows it."""
        mount = _mount(sysfs)
        path = Path(os.path.normpath(given))
        folder = path if path.is_relative_to(mount) else mount / str(path).lstrip("/")
        if not given or ".." in path.parts or not (folder / "cgroup.procs").exists():
            raise InputError(
                f"--cgroup {given}: there is no such cgroup under {mount}; /proc/PID/cgroup names a process's"
            )
        name = "/" if folder == mount else str(folder.relative_to(mount))
        if set(name) & set(_BREAK_PERFS_LISTS):
            raise InputError(f"--cgroup {given}: a name with a comma, a semicolon or a percent sign cannot be counted")
        return cls(name, folder, folder.stat().st_ino)

    @property
    def scope(self) -> str:
        return f"cgroup={self.name}"

    def has_ended(self) -> bool:
        try:
            return self.folder.stat().st_ino != self.inode
        except OSError:
            return True


def _mount(sysfs: Sysfs) -> Path:
    for name in _CGROUP_MOUNTS:
        if (sysfs.root / name / "cgroup.procs").exists():
            return sysfs.root / name
    raise HostError(f"no cgroups that perf can count are mounted under {sysfs.root / 'fs/cgroup'}; use --pid")
