"""Starting workloads: on given CPUs, as the user, within a time limit, and with nothing left behind."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from trimtab.errors import HostError
from trimtab.host.keeper import Keeper, Report, kept
from trimtab.support.masking import redacted, revealed

KEPT_OUTPUT_BYTES = 4000
_READ_BYTES = 2 * KEPT_OUTPUT_BYTES  # so that the cut leaves no half of a secret
_MOST_READ_BYTES = 256 << 20
POLL_S = 0.1
PLAIN_LOCALE = {"LC_ALL": "C"}
"""For a tool whose output trimtab reads."""
_LONGEST_WAIT_S = 3600
"""One poll cannot last as long as a timeout may."""
Cpus = int | Sequence[int]
_log: ContextVar[Path | None] = ContextVar("log", default=None)


@dataclass(frozen=True)
class Finished:
    status: int | None  # None after a timeout
    elapsed_s: float
    _unmasked_stdout: str = field(repr=False)
    _unmasked_stderr: str = field(repr=False)

    # Masked on use, since counters may still be on when a client ends.
    @cached_property
    def stdout(self) -> str:
        return redacted(self._unmasked_stdout)[-KEPT_OUTPUT_BYTES:]

    @cached_property
    def stderr(self) -> str:
        return redacted(self._unmasked_stderr)[-KEPT_OUTPUT_BYTES:]


def last_line(output: str) -> str:
    """Return the last line, where a program says why it failed or gives its result."""
    return "".join(output.strip().splitlines()[-1:])


def _as_user() -> dict[str, Any]:
    """Return Popen's options for running as the user who called sudo, if one did."""
    if os.geteuid() != 0 or "SUDO_UID" not in os.environ:
        return {}
    user = int(os.environ["SUDO_UID"])
    return {"user": user, "group": int(os.environ.get("SUDO_GID", user)), "extra_groups": []}


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="trimtab-", dir=parent) as name:
        hand_to_user(Path(name))
        yield Path(name)


def hand_to_user(path: Path) -> None:
    if user := _as_user():
        os.chown(path, user["user"], user["group"])


def on_cpu(cpus: Cpus, command: Sequence[str]) -> list[str]:
    listed = str(cpus) if isinstance(cpus, int) else ",".join(map(str, cpus))
    return ["taskset", "--cpu-list", listed, *command]


class Started:
    """A process whose output is kept."""

    def __init__(self, keeper: Keeper, began_s: float, out: IO[bytes], err: IO[bytes]) -> None:
        self._keeper = keeper
        self._began_s = began_s
        self._out = out
        self._err = err
        self._end: Report | None = None

    def has_ended(self, within_s: float = 0) -> bool:
        if self._end is None and self._keeper.connection.poll(within_s):
            self._end = self._keeper.next_report()
        return self._end is not None

    def finish(self, timeout_s: float, give_up: Callable[[], bool] | None = None) -> Finished:
        """Wait for its end, the timeout, or until `give_up` says so. It is not stopped."""
        deadline = time.monotonic() + timeout_s
        step_s = POLL_S if give_up else _LONGEST_WAIT_S
        while not self.has_ended() and time.monotonic() < deadline and not (give_up and give_up()):
            self.has_ended(within_s=max(0, min(step_s, deadline - time.monotonic())))
        end = self._end or Report(time.monotonic())
        return Finished(
            end.status, end.monotonic_s - self._began_s, _end_of_output(self._out), _end_of_output(self._err)
        )

    def printed(self) -> str:
        """Return its errors and then its output, unmasked, and whole unless they are huge."""
        return "\n".join(_end_of_output(file, _MOST_READ_BYTES) for file in (self._err, self._out))


@contextmanager
def following(log: Path) -> Iterator[None]:
    """Add to `log` the files that are touched by each process that the block starts."""
    token = _log.set(log)
    try:
        yield
    finally:
        _log.reset(token)


def log_of_touches() -> Path | None:
    return _log.get()


@contextmanager
def started(
    command: Sequence[str], environment: Mapping[str, str] | None = None, stdin: int = subprocess.DEVNULL
) -> Iterator[Started]:
    """Start a process. When the block ends, so do the process and all that it started."""
    variables = {**os.environ, **(environment or {})}
    words = [revealed(word) for word in command]
    with (
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        kept(
            words, variables, _log.get(), stdin=stdin, stdout=out.fileno(), stderr=err.fileno(), **_as_user()
        ) as keeper,
    ):
        start = keeper.next_report()
        if start.error:
            raise HostError(f"cannot start {command[0]}: {start.error}")
        yield Started(keeper, start.monotonic_s, out, err)


def run(command: Sequence[str], timeout_s: float, environment: Mapping[str, str] = PLAIN_LOCALE) -> Finished:
    """Run to the end or the timeout, and keep the last of its output."""
    with started(command, environment) as process:
        return process.finish(timeout_s)


def _end_of_output(file: IO[bytes], read_bytes: int = _READ_BYTES) -> str:
    """Return the end of a file, without moving its position, which a process that still writes shares."""
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, read_bytes), max(0, size - read_bytes)).decode(errors="replace")


@contextmanager
def alongside(command: Sequence[str]) -> Iterator[Started]:
    """Keep a process running, with its input open, from when it first prints to the end of the block."""
    reading, writing = os.pipe()
    with open(reading), open(writing, "w"), started(command, stdin=reading) as process:  # noqa: PTH123
        while not (so_far := process.finish(0.01)).stdout:
            if so_far.status is not None:
                raise HostError(f"{' '.join(command)} did not start: {last_line(so_far.stderr)}".removesuffix(": "))
        yield process
