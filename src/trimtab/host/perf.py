"""Running a command under `perf stat`: to its end, or as a server that is counted when we say so."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host.keeper import GRACE_S
from trimtab.host.processes import PLAIN_LOCALE, POLL_S, Cpus, Finished, Started, on_cpu, scratch_folder, started
from trimtab.host.switches import Fifos, Switch, fifos, relaying
from trimtab.support.masking import redacted

# perf exits 0 when its workload is killed, and with -I whenever it fails, so a shell notes the status.
_NOTE_STATUS = 'status=$1; shift; "$@"; echo $? >"$status"'
_MARK_THE_WHOLE = (
    'status=$1; ctl=$2; ack=$3; shift 3; tell() { echo "$1" >"$ctl"; read -r _ <"$ack"; }; '
    'tell enable; "$@"; ended=$?; tell disable; echo $ended >"$status"'
)
_NOTE_PID_AND_STATUS = 'status=$1; pid=$2; shift 2; "$@" & echo $! >"$pid"; wait $! 2>&-; echo $? >"$status"'
_OUTPUT = "perf.csv"
_STATUS = "status"
_PID = "pid"
_OPEN_MPI_BINDING = ("OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy")  # to 4, from 5
TOO_OLD_TO_SWITCH = (
    "this perf cannot switch its counters on and off; install perf 5.10 or later, which also runs on older kernels"
)


@dataclass(frozen=True)
class PerfOutcome:
    command: list[str]
    perf_output: str
    status: int | None  # the workload's; None if it never ended
    timed_out: bool
    elapsed_s: float
    stdout: str
    stderr: str
    printed: str | None = None


def stat(
    workload: Sequence[str],
    events: Sequence[str],
    cpus: Cpus,
    timeout_s: float = 60,
    marks_region: bool = False,
    interval_ms: int | None = None,
    launcher: Sequence[str] = (),
    meter: Switch | None = None,
    keep: Callable[[str], str] | None = None,
) -> PerfOutcome:
    """Run a workload under `perf stat`.

    With no events the workload runs without perf. `meter` is on while the workload, or its region, runs.
    `keep` chooses `printed` from all that it prints.
    """
    with scratch_folder() as folder, ExitStack() as stack:
        to_perf = stack.enter_context(fifos(folder)) if events and marks_region else None
        to_relay = stack.enter_context(relaying(folder, meter, to_perf)) if meter else None
        shell = _shell(_NOTE_STATUS, folder / _STATUS)
        environment = _environment(cpus)
        if marks_region and (listener := to_relay or to_perf):
            environment |= {"TRIMTAB_CTL": str(listener.control), "TRIMTAB_ACK": str(listener.answers)}
        elif to_relay:
            shell = _shell(_MARK_THE_WHOLE, folder / _STATUS, to_relay.control, to_relay.answers)
        counted = [*_perf_prefix(folder, events, interval_ms, to_perf), *shell, *workload]
        # perf is pinned too: were only its child, the child's first moments would count on another CPU.
        command = [*launcher, *on_cpu(cpus, counted)]
        with started(command, environment) as process:
            outcome = _read_outcome(command, folder, process.finish(timeout_s))
            return replace(outcome, printed=redacted(keep(process.printed()))) if keep else outcome


def _environment(cpus: Cpus) -> dict[str, str]:
    """Open MPI binds ranks to cores of the whole host, so it would take them off a part of it."""
    has_all = not isinstance(cpus, int) and len(cpus) == os.cpu_count()
    return PLAIN_LOCALE | {name: os.environ.get(name, "none") for name in _OPEN_MPI_BINDING if not has_all}


def _shell(script: str, *paths: Path) -> list[str]:
    """Return the shell between perf and the workload. Only perf is to have the plain locale."""
    locale = f"LC_ALL={shlex.quote(os.environ['LC_ALL'])}" if "LC_ALL" in os.environ else "unset LC_ALL"
    return ["sh", "-c", f"{locale}; {script}", "sh", *map(str, paths)]


def can_switch() -> bool:
    return _offers_control_fifos(shutil.which("perf") or "perf")


@cache
def _offers_control_fifos(program: str) -> bool:
    usage = subprocess.run([program, "stat", "-h"], capture_output=True)
    return b"fifo:" in usage.stdout + usage.stderr


def _perf_prefix(
    folder: Path, events: Sequence[str], interval_ms: int | None, control: Fifos | None, whole_host: bool = False
) -> list[str]:
    """Return the perf command that goes before the workload."""
    if not events:
        return []
    options = ["-x", ";", "-o", str(folder / _OUTPUT), "-e", ",".join(events)]
    if interval_ms:
        options += ["-I", str(interval_ms)]
    if control:
        if not can_switch():
            raise HostError(f"cannot count a marked region, a server or perf's energy events: {TOO_OLD_TO_SWITCH}")
        options += ["-D", "-1", "--control", f"fifo:{control.control},{control.answers}"]
    if whole_host:
        options.append("-a")
    return ["perf", "stat", *options, "--"]


def _read_outcome(command: Sequence[str], folder: Path, done: Finished) -> PerfOutcome:
    return PerfOutcome(
        command=[word.replace(str(folder), "$TMP") for word in command],
        perf_output=_text_of(folder / _OUTPUT),
        status=_number_in(folder / _STATUS),
        timed_out=done.status is None,
        elapsed_s=done.elapsed_s,
        stdout=done.stdout,
        stderr=done.stderr,
    )


@dataclass(frozen=True)
class Server:
    """A program that runs until it is stopped. Counting starts off."""

    command: list[str]
    folder: Path
    process: Started
    control: Fifos | None

    def has_ended(self) -> bool:
        return self.process.has_ended() or _number_in(self.folder / _STATUS) is not None

    def switch(self, on: bool) -> None:
        if self.control:
            self.control.tell_perf(on, self.has_ended)

    def stop(self) -> PerfOutcome:
        """Stop the program and return its counts. Only it gets the signals, so that perf lives to print them."""
        while not self.has_ended() and _number_in(self.folder / _PID) is None:
            self.process.finish(POLL_S)
        for number in (signal.SIGTERM, signal.SIGKILL):
            pid = _number_in(self.folder / _PID)
            if pid and not self.has_ended():
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
            done = self.process.finish(GRACE_S)
        return _read_outcome(self.command, self.folder, done)


@contextmanager
def serving(
    workload: Sequence[str],
    events: Sequence[str],
    cpus: Cpus,
    interval_ms: int | None = None,
    launcher: Sequence[str] = (),
    whole_host: bool = False,
) -> Iterator[Server]:
    with scratch_folder() as folder, fifos(folder) as pair:
        control = pair if events else None
        shell = _shell(_NOTE_PID_AND_STATUS, folder / _STATUS, folder / _PID)
        counted = [*_perf_prefix(folder, events, interval_ms, control, whole_host), *shell, *workload]
        command = [*launcher, *on_cpu(cpus, counted)]
        with started(command, _environment(cpus)) as process:
            yield Server(command, folder, process, control)


def _text_of(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def _number_in(path: Path) -> int | None:
    text = _text_of(path)
    return int(text) if text else None
