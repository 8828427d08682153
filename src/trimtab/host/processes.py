"""Starting workloads: on given CPUs, as the user, within a time limit, and with nothing left behind."""

import os
import resource
import secrets
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from trimtab.errors import HostError

KEPT_OUTPUT_BYTES = 4000
GRACE_S = 3
"""How long a process has to end after SIGTERM."""
POLL_S = 0.1
Cpus = int | Sequence[int]
_MARK = "TRIMTAB_PROCESS"
"""A variable that all descendants of one process inherit, by which they are found."""
_RLIMIT_LOCKS = 10
"""Holds the mark as well, for programs that overwrite their environment, as redis does. Linux enforces it nowhere."""
_LEAST_MARK = 2**61
_WATCHDOG = (
    f"trap '' TERM; read _; kill -TERM 0; sleep {GRACE_S}; "
    'for file in $(grep -ls "^Max file locks  *$0 " /proc/[0-9]*/limits); do '
    'file=${file#/proc/}; kill -KILL "${file%/limits}"; done; kill -KILL 0'
)
"""Leads a process group. When its input closes, even after our SIGKILL, it ends the group and all that is marked."""


@dataclass(frozen=True)
class Finished:
    status: int | None  # None after a timeout
    elapsed_s: float
    stdout: str
    stderr: str


def last_line(output: str) -> str:
    """Where a program says why it failed, or gives its result."""
    return "".join(output.strip().splitlines()[-1:])


def _as_user() -> dict[str, Any]:
    """Under sudo, workloads still run as the user who called it."""
    if os.geteuid() != 0 or "SUDO_UID" not in os.environ:
        return {}
    user = int(os.environ["SUDO_UID"])
    return {"user": user, "group": int(os.environ.get("SUDO_GID", user)), "extra_groups": []}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="trimtab-") as name:
        hand_to_user(Path(name))
        yield Path(name)


def hand_to_user(path: Path) -> None:
    if user := _as_user():
        os.chown(path, user["user"], user["group"])


def on_cpu(cpus: Cpus, command: Sequence[str]) -> list[str]:
    listed = str(cpus) if isinstance(cpus, int) else ",".join(map(str, cpus))
    return ["taskset", "--cpu-list", listed, *command]


def _never() -> bool:
    return False


class Started:
    """A process whose output is kept."""

    def __init__(self, process: "subprocess.Popen[bytes]", out: IO[bytes], err: IO[bytes]) -> None:
        self._began = time.monotonic()
        self._process = process
        self._out = out
        self._err = err
        # Popen's own wait with a timeout polls, and would add up to 50 ms to the time of a run.
        self._waiter = threading.Thread(target=process.wait, daemon=True)
        self._waiter.start()

    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def finish(self, timeout_s: float, give_up: Callable[[], bool] = _never) -> Finished:
        """Wait for its end, the timeout, or until `give_up` says so. It is not stopped."""
        deadline = time.monotonic() + timeout_s
        step_s = threading.TIMEOUT_MAX if give_up is _never else POLL_S
        while not self.has_ended() and time.monotonic() < deadline and not give_up():
            self._waiter.join(min(step_s, deadline - time.monotonic()))
        elapsed_s = time.monotonic() - self._began
        return Finished(self._process.returncode, elapsed_s, _tail(self._out), _tail(self._err))


@contextmanager
def started(command: Sequence[str], environment: Mapping[str, str] | None = None) -> Iterator[Started]:
    """When the block ends, so do the process and all that it started."""
    with (
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        _process(command, environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err) as process,
    ):
        yield Started(process, out, err)


def run(command: Sequence[str], timeout_s: float, environment: Mapping[str, str] | None = None) -> Finished:
    """Run to the end or the timeout, and keep the last of its output."""
    with started(command, environment) as process:
        return process.finish(timeout_s)


def _tail(file: IO[bytes]) -> str:
    """Without moving the file's position, which a process that still writes shares."""
    start = max(0, os.fstat(file.fileno()).st_size - KEPT_OUTPUT_BYTES)
    return os.pread(file.fileno(), KEPT_OUTPUT_BYTES, start).decode(errors="replace")


@contextmanager
def alongside(command: Sequence[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Keep a process running from when it prints its first line to the end of the block."""
    with _process(command, None, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if process.stdout is None or not process.stdout.readline():
            raise HostError(f"{' '.join(command)} did not start")
        yield process


@contextmanager
def _process(
    command: Sequence[str], environment: Mapping[str, str] | None, **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    mark = _LEAST_MARK + secrets.randbelow(_LEAST_MARK)
    variables = {**os.environ, "LC_ALL": "C", **(environment or {}), _MARK: str(mark)}
    quiet = subprocess.DEVNULL
    watching = ["sh", "-c", _WATCHDOG, str(mark)]
    watchdog = subprocess.Popen(watching, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)
    with watchdog:
        try:
            with _limit_as_mark(mark):
                process = subprocess.Popen(command, env=variables, process_group=watchdog.pid, **streams, **_as_user())
        except OSError as error:
            watchdog.kill()
            raise HostError(f"cannot start {command[0]}: {error.strerror}") from None
        with process:
            try:
                yield process
            finally:
                _stop_group(watchdog.pid, process)
                _kill_marked(mark)


@contextmanager
def _limit_as_mark(mark: int) -> Iterator[None]:
    """For the children that are started in the block."""
    soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
    if hard == resource.RLIM_INFINITY:
        resource.setrlimit(_RLIMIT_LOCKS, (mark, hard))
    try:
        yield
    finally:
        resource.setrlimit(_RLIMIT_LOCKS, (soft, hard))


def _stop_group(group: int, process: "subprocess.Popen[bytes]") -> None:
    """SIGTERM first: srun passes that on to its step, which would outlive a SIGKILL of srun."""
    try:
        if process.poll() is None:
            os.killpg(group, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_S)
    finally:
        os.killpg(group, signal.SIGKILL)


def _kill_marked(mark: int) -> None:
    """Kill what left the process group, as a daemon or a Slurm step does, and wait until it has gone."""
    deadline = time.monotonic() + GRACE_S
    while (survivors := _marked(mark)) and time.monotonic() < deadline:
        for pid in survivors:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _marked(mark: int) -> list[int]:
    wanted = f"{_MARK}={mark}".encode()
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):  # it has ended, or is another user's
            if _has_the_limit(pid, mark) or wanted in Path("/proc", pid, "environ").read_bytes():
                found.append(int(pid))
    return found


def _has_the_limit(pid: str, mark: int) -> bool:
    """False for a process that has ended, which keeps its limits until it is waited for."""
    if f" {mark} ".encode() not in Path("/proc", pid, "limits").read_bytes():
        return False
    state = Path("/proc", pid, "stat").read_bytes().rpartition(b") ")[2][:1]
    return state != b"Z"
