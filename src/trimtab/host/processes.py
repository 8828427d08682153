"""Starting workloads: on one CPU, as the user, within a time limit, and with nothing left behind."""

import os
import signal
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from trimtab.errors import HostError

KEPT_OUTPUT_BYTES = 4000
GRACE_S = 3
"""How long a process has to end after SIGTERM."""
_MARK = "TRIMTAB_PROCESS"
"""A variable that all descendants of one process inherit, by which they are found."""
_WATCHDOG = ["sh", "-c", f"trap '' TERM; read _; kill -TERM 0; sleep {GRACE_S}; kill -KILL 0"]
"""Leads a process group, and ends it when its input closes: even after our SIGKILL."""


@dataclass(frozen=True)
class Finished:
    status: int | None  # None after a timeout
    elapsed_s: float
    stdout: str
    stderr: str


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


def on_cpu(cpu: int, command: Sequence[str]) -> list[str]:
    return ["taskset", "--cpu-list", str(cpu), *command]


def run(command: Sequence[str], timeout_s: float, environment: Mapping[str, str] | None = None) -> Finished:
    """Run to the end or the timeout, and keep the last of its output."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        with _process(command, environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err) as process:
            began = time.monotonic()
            status = _wait(process, timeout_s)
            elapsed_s = time.monotonic() - began
        return Finished(status, elapsed_s, _tail(out), _tail(err))


def _wait(process: "subprocess.Popen[bytes]", timeout_s: float) -> int | None:
    """Popen's own wait with a timeout polls, and would add up to 50 ms to the time of a run."""
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    waiter.join(min(timeout_s, threading.TIMEOUT_MAX))
    return process.returncode


def _tail(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - KEPT_OUTPUT_BYTES))
    return file.read(KEPT_OUTPUT_BYTES).decode(errors="replace")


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
    mark = uuid.uuid4().hex
    variables = {**os.environ, "LC_ALL": "C", **(environment or {}), _MARK: mark}
    quiet = subprocess.DEVNULL
    watchdog = subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)
    with watchdog:
        try:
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


def _stop_group(group: int, process: "subprocess.Popen[bytes]") -> None:
    """SIGTERM first: srun passes that on to its step, which would outlive a SIGKILL of srun."""
    try:
        if process.poll() is None:
            os.killpg(group, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_S)
    finally:
        os.killpg(group, signal.SIGKILL)


def _kill_marked(mark: str) -> None:
    """Kill what left the process group, as a daemon or a Slurm step does, and wait until it has gone."""
    deadline = time.monotonic() + GRACE_S
    while (survivors := _marked(mark)) and time.monotonic() < deadline:
        for pid in survivors:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _marked(mark: str) -> list[int]:
    wanted = f"{_MARK}={mark}".encode()
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):  # it has ended, or is another user's
            if wanted in Path("/proc", pid, "environ").read_bytes():
                found.append(int(pid))
    return found
