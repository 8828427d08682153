"""Having the host alone, and leaving it as it was found, whatever ends the process."""

import json
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from trimtab.errors import HostError
from trimtab.host import cpufreq
from trimtab.host.machine import kernel_setting
from trimtab.host.sysfs import CPU, Sysfs
from trimtab.storage.lock import locked

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_RESTORABLE = re.compile(
    rf"{CPU}/(intel_pstate/(no_turbo|min_perf_pct)|cpufreq/(policy\d+/)?"
    r"(boost|scaling_(governor|setspeed|min_freq|max_freq)|energy_performance_preference))"
)


def _host_wide_path(name: str) -> Path:
    """Return the path of a file that every user of the host sees, and that outlives a logout."""
    return Path(os.environ.get("TRIMTAB_STATE_DIR", "/var/tmp")) / name


def saved_state() -> Path:
    return _host_wide_path("trimtab-cpufreq.json")


@contextmanager
def host_lock(wait: bool = True) -> Iterator[None]:
    path = _host_wide_path("trimtab.lock")
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL))
        path.chmod(0o444)
    message = "Waiting for another trimtab campaign on this host to end." if wait else None
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, message, os.O_RDONLY | os.O_NOFOLLOW))
        except BlockingIOError:
            raise HostError("a campaign is running on this host, and restores it when it ends") from None
        yield


@contextmanager
def handling_signals(handler: Callable[..., Any] | signal.Handlers) -> Iterator[None]:
    """Handle the signals that stop a program with `handler`. Under nohup, SIGHUP stays ignored."""
    numbers = list(_SIGNALS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        numbers.remove(signal.SIGHUP)
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _exit_once(number: int, _frame: object) -> None:
    for each in _SIGNALS:  # a second signal must not cut the clean-up short
        signal.signal(each, signal.SIG_IGN)
    raise SystemExit(128 + number)


@contextmanager
def exclusive_host(sysfs: Sysfs) -> Iterator[None]:
    """Lock the host, undo what a killed campaign left, and turn signals into an orderly exit."""
    with host_lock(), handling_signals(_exit_once):
        if restore_saved(sysfs):
            print("Restored the frequency settings that an interrupted campaign left.", file=sys.stderr)
        yield


@contextmanager
def restoring(
    sysfs: Sysfs, snapshot: cpufreq.Snapshot, find_requests: Callable[[], cpufreq.Snapshot] = dict
) -> Iterator[None]:
    """Save `snapshot` to disk, and restore it when the block ends. Hold the lock around this.

    `find_requests` may change the host, so it is called once the snapshot is safe.
    """
    requests: cpufreq.Snapshot = {}
    _save(sysfs, snapshot, requests)
    try:
        if requests := find_requests():
            _save(sysfs, snapshot, requests)
        yield
    finally:
        with handling_signals(signal.SIG_IGN):
            cpufreq.restore(sysfs, snapshot, requests)
            saved_state().unlink()


def _save(sysfs: Sysfs, snapshot: cpufreq.Snapshot, requests: cpufreq.Snapshot) -> None:
    state = {
        "format_version": 1,
        "boot_id": kernel_setting("random/boot_id"),
        "write_command": list(sysfs.write_command),
        "files": snapshot,
        "requests": requests,
    }
    with tempfile.NamedTemporaryFile("w", dir=saved_state().parent, prefix="trimtab-") as file:
        json.dump(state, file)
        file.flush()
        os.fchmod(file.fileno(), 0o644)
        os.fsync(file.fileno())
        if requests:  # they amend our own state; the first save must replace nobody's
            os.link(file.name, amended := Path(f"{file.name}.new"))
            amended.replace(saved_state())
        else:
            os.link(file.name, saved_state())


def restore_saved(sysfs: Sysfs) -> bool:
    """Restore what a killed campaign saved, and return whether there was any. Hold the lock around this."""
    path = saved_state()
    if not os.path.lexists(path):
        return False
    owner = path.lstat().st_uid
    if os.geteuid() not in (0, owner):
        raise HostError(f"{path} holds settings that user {owner} left; that user or root must run `trimtab restore`")
    try:
        state = json.loads(path.read_text())
        files = state["files"]
        requests = state.get("requests", {})
        same_boot = state["boot_id"] == kernel_setting("random/boot_id")
        # Anyone can create this file, so it may name cpufreq's files and plain words only.
        writes = [*files.items(), *requests.items()]
        if not all(_RESTORABLE.fullmatch(name) and re.fullmatch(r"\w+", value) for name, value in writes):
            raise ValueError("it names other files")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise HostError(f"{path} is not a state that trimtab saved ({error}); check cpufreq and delete it") from None
    if owner == os.geteuid() and not sysfs.write_command:
        sysfs = Sysfs(sysfs.root, state.get("write_command", ()))
    with handling_signals(signal.SIG_IGN):
        if same_boot:  # a reboot has reset them already
            cpufreq.restore(sysfs, files, requests)
        path.unlink()
    return same_boot
