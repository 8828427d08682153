"""`perf stat` on the processes and cgroups that are running already."""

import os
import subprocess
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from trimtab.errors import HostError, InputError
from trimtab.host.sysfs import Sysfs

_LAST_INTERVAL_S = 30
"""How long perf has to read its counters once more and close them."""
_COMPLAINT_CHARS = 300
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


def process_options(events: Sequence[str], process: Process) -> list[str]:
    return ["-e", ",".join(events), "-p", str(process.pid)]


def cgroup_options(events: Sequence[str], cgroups: Sequence[Cgroup]) -> list[str]:
    """Return perf's options for counting cgroups.

    -G takes a cgroup for each event before it. --for-each-cgroup would read the names as patterns.
    """
    listed = ",".join(events)
    options = ["-a"]
    for cgroup in cgroups:
        options += ["-e", listed, "-G", ",".join(cgroup.name for _ in listed.split(","))]
    return options


@dataclass(frozen=True)
class Attached:
    command: list[str]
    process: "subprocess.Popen[bytes]"
    errors: IO[bytes]

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def ask_to_stop(self) -> None:
        if self.process.stdin:
            self.process.stdin.close()

    def finish(self) -> str:
        """Stop perf, and return its complaint if it failed."""
        self.ask_to_stop()
        try:
            status = self.process.wait(_LAST_INTERVAL_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            status = self.process.wait()
        if status == 0:
            return ""
        self.errors.seek(0)
        said = self.errors.read().decode(errors="replace").partition("Usage:")[0].replace("Error:", "")
        return textwrap.shorten(said, _COMPLAINT_CHARS) or f"it ended with status {status}"


@contextmanager
def attached(options: Sequence[str], interval_ms: int, output: Path) -> Iterator[Attached]:
    """Run perf on running processes until the block ends.

    perf counts for as long as `cat` has input. So it ends with us even after SIGKILL, and prints its last interval.
    In a session of its own, it does not get the terminal's Ctrl-C.
    """
    command = ["perf", "stat", "-x", ";", "-I", str(interval_ms), "-o", str(output), *options, "--", "cat"]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env={**os.environ, "LC_ALL": "C"},
            start_new_session=True,
        )
        perf = Attached(command, process, errors)
        try:
            yield perf
        finally:
            perf.finish()
