"""Starting workloads: on one CPU, as the user, within a time limit, and with nothing left behind."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trimtab.errors import HostError

KEPT_OUTPUT_BYTES = 4000


@dataclass(frozen=True)
class Finished:
    status: int | None  # None after a timeout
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
            status = None
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(timeout_s)
        tails = [
            os.pread(file.fileno(), KEPT_OUTPUT_BYTES, max(0, file.seek(0, 2) - KEPT_OUTPUT_BYTES))
            for file in (out, err)
        ]
    return Finished(status, *(tail.decode(errors="replace") for tail in tails))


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
    # The watchdog leads the process group, and kills it when its input closes: even after our SIGKILL.
    watchdog = subprocess.Popen(["sh", "-c", "read _; kill -9 0"], stdin=subprocess.PIPE, process_group=0)
    with watchdog:
        variables = {**os.environ, "LC_ALL": "C", **(environment or {})}
        try:
            process = subprocess.Popen(command, env=variables, process_group=watchdog.pid, **streams, **_as_user())
        except OSError as error:
            raise HostError(f"cannot start {command[0]}: {error.strerror}") from None
        with process:
            try:
                yield process
            finally:
                os.killpg(watchdog.pid, signal.SIGKILL)
