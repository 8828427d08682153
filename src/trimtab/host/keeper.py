"""A keeper: the process that starts one command, and ends all its descendants once trimtab hangs up or is killed.

It is a subreaper, so a daemon that leaves its parent becomes its child. Each command has its own, so that commands
which run side by side are stopped apart. It is a fork, which costs a run no start-up of Python.
Even a fork takes longer than a short run, so a keeper whose command has left nothing behind can take the next.
"""

import ctypes
import gc
import os
import secrets
import signal
import subprocess
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from trimtab.host.tracer import follow_this_thread

GRACE_S = 3
"""How long a process has to end after SIGTERM."""
_MARK = "TRIMTAB_PROCESS"
"""An inherited variable. It finds the tasks of a Slurm step, which descend from slurmd and not from the keeper."""
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl
_STREAMS = ("stdin", "stdout", "stderr")
_ALL_SIGNALS = signal.valid_signals()
_SURVIVED_SIGNALS = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGTTIN", "SIGTTOU")
"""The keeper shares its process group with the command, and must outlast what is sent to that group."""


class Report(NamedTuple):
    """A keeper sends one when its command has started, and one when that has ended."""

    monotonic_s: float
    status: int | None = None
    error: str = ""  # why the command did not start
    left_nothing: bool = False


@dataclass
class Keeper:
    pid: int
    connection: Connection
    is_free: bool = False

    def next_report(self) -> Report:
        try:
            report = self.connection.recv()
        except (EOFError, ConnectionError):
            report = Report(time.monotonic(), -signal.SIGKILL, "its keeper was killed")
        self.is_free = report.left_nothing
        return report

    def end(self) -> None:
        self.connection.close()
        _await_keeper(self.pid)


_free: ContextVar[list[Keeper] | None] = ContextVar("free", default=None)


@contextmanager
def reusing_keepers() -> Iterator[None]:
    free: list[Keeper] = []
    token = _free.set(free)
    try:
        yield
    finally:
        _free.reset(token)
        for keeper in free:
            keeper.end()


def cpu_s_of_free_keepers() -> float:
    """Return what they and their commands have used. It joins that of trimtab's children only when they end."""
    return sum(sum(psutil.Process(keeper.pid).cpu_times()[:4]) for keeper in _free.get() or [])


@contextmanager
def kept(command: Sequence[str], environment: Mapping[str, str], log: Path | None, **options: Any) -> Iterator[Keeper]:
    """Start a command under a keeper.

    `log` gets the files that the command touches, and `options` are Popen's.
    """
    free = None if log else _free.get()
    keeper = None
    # Until a new keeper has its own handlers, a signal would run trimtab's clean-up in it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ALL_SIGNALS)
    try:
        if free:
            keeper = free.pop()
            _hand_over(keeper, command, environment, options)
        else:
            keeper = _forked(command, environment, log, options, mask)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield keeper
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if keeper and keeper.is_free and free is not None:
            free.append(keeper)
        elif keeper:
            keeper.end()


def _forked(
    command: Sequence[str], environment: Mapping[str, str], log: Path | None, options: dict[str, Any], mask: set[Any]
) -> Keeper:
    ours, theirs = Pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # it takes no lock of our threads
        pid = os.fork()
    if pid == 0:
        try:
            _become_keeper({theirs.fileno(), *(options[name] for name in _STREAMS)})
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            while _keep(theirs, command, environment, log, options):
                for name in _passed_streams(options):
                    os.close(options[name])
                command, environment, options = theirs.recv()
                options |= {name: recv_handle(theirs) for name in _passed_streams(options)}
        finally:
            os._exit(0)
    theirs.close()
    return Keeper(pid, ours)


def _hand_over(keeper: Keeper, command: Sequence[str], environment: Mapping[str, str], options: dict[str, Any]) -> None:
    keeper.is_free = False
    with suppress(OSError):  # somebody killed it, as its next report says
        keeper.connection.send((command, environment, options))
        for name in _passed_streams(options):
            send_handle(keeper.connection, options[name], keeper.pid)


def _passed_streams(options: Mapping[str, Any]) -> list[str]:
    return [name for name in _STREAMS if options[name] != subprocess.DEVNULL]


def _await_keeper(keeper: int) -> None:
    """Wait for the keeper's end, and kill its process group in case somebody killed the keeper first."""
    os.kill(keeper, signal.SIGCONT)
    os.waitid(os.P_PID, keeper, os.WEXITED | os.WNOWAIT)  # not yet reaped, so nobody else can have its number
    with suppress(OSError):
        os.killpg(keeper, signal.SIGKILL)
    os.waitpid(keeper, 0)


def _become_keeper(needed_descriptors: set[int]) -> None:
    gc.disable()  # trimtab's garbage could close descriptors and remove folders
    os.setpgid(0, 0)
    _prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    _prctl(_PR_SET_NAME, b"keeper")  # so that `killall -9 trimtab` spares it
    for number in (signal.Signals[name] for name in _SURVIVED_SIGNALS):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # the command would inherit SIG_IGN
    # It must hold neither the host's lock nor trimtab's end of any keeper's connection.
    # The numbers stay taken: libraries such as Arrow close theirs at the next fork, and abort if they cannot.
    nothing = os.open(os.devnull, os.O_RDWR)
    inherited = set(map(int, os.listdir("/proc/self/fd")))  # noqa: PTH208
    for descriptor in inherited - needed_descriptors - {0, 1, 2, nothing}:
        os.dup2(nothing, descriptor, inheritable=False)


def _keep(
    trimtab: Connection,
    command: Sequence[str],
    environment: Mapping[str, str],
    log: Path | None,
    options: dict[str, Any],
) -> bool:
    """Run the command, and return whether it left nothing. If not, another thread ends all of it, and the keeper."""
    mark = secrets.token_hex(8)
    command_ended = threading.Event()
    all_ended = threading.Event()
    left_nothing = threading.Event()
    stopper = threading.Thread(target=_stop_on_hang_up, args=(trimtab, mark, command_ended, all_ended, left_nothing))
    stopper.start()
    tracer = follow_this_thread(log) if log else None
    began_s = time.monotonic()  # Popen returns only once the command runs
    try:
        process = subprocess.Popen(command, env={**environment, _MARK: mark}, **options)
    except (OSError, ValueError) as error:
        _send(trimtab, Report(time.monotonic(), error=getattr(error, "strerror", None) or str(error)))
        return False
    _send(trimtab, Report(began_s))
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == process.pid and not command_ended.is_set():
                if tracer and _is_the_only_child(tracer):
                    os.kill(tracer, signal.SIGKILL)
                    os.waitpid(tracer, 0)
                ended_s = time.monotonic()
                process.returncode = os.waitstatus_to_exitcode(status)
                if status == 0 and "SLURM_JOB_ID" not in environment and not _has_children():
                    left_nothing.set()
                _send(trimtab, Report(ended_s, process.returncode, left_nothing=left_nothing.is_set()))
                command_ended.set()
    all_ended.set()
    stopper.join()
    return left_nothing.is_set()


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _is_the_only_child(pid: int) -> bool:
    with suppress(OSError):  # a kernel can be built without this file
        return Path("/proc/thread-self/children").read_text().split() == [str(pid)]
    return False


def _send(trimtab: Connection, report: Report) -> None:
    with suppress(OSError):  # it has hung up
        trimtab.send(report)


def _stop_on_hang_up(
    trimtab: Connection,
    mark: str,
    command_ended: threading.Event,
    all_ended: threading.Event,
    left_nothing: threading.Event,
) -> None:
    with suppress(OSError):
        trimtab.poll(None)
    if left_nothing.is_set():
        return
    try:
        if not command_ended.is_set():
            # SIGTERM first: srun passes that on to its step, which would outlive a SIGKILL of srun.
            os.killpg(0, signal.SIGTERM)
            command_ended.wait(GRACE_S)
        deadline = time.monotonic() + GRACE_S
        while (_kill_survivors(mark) or not all_ended.is_set()) and time.monotonic() < deadline:
            time.sleep(0.005)
    finally:
        os.killpg(0, signal.SIGKILL)


def _kill_survivors(mark: str) -> bool:
    """Kill the keeper's descendants and the processes with its mark. Return whether there were any."""
    survivors = psutil.Process().children(recursive=True)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):  # it has ended, or is another user's
            process = psutil.Process(pid)
            if process.environ().get(_MARK) == mark:
                survivors.append(process)
    for process in survivors:
        with suppress(psutil.Error):
            process.kill()
    return bool(survivors)
