"""Counting processes and cgroups that are running already. Nothing on the host is changed.

If trimtab is killed, perf stops too, and `trimtab cpi` can read its files, though with no stand-in for ref-cycles.
Where task-clock stands in, intervals of 10 ms are so noisy that a steady clock seems to move.
"""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from trimtab.errors import HostError
from trimtab.host.attach import Attached, Cgroup, Process, attached, cgroup_options, process_options
from trimtab.host.guard import handling_signals
from trimtab.host.machine import choose_cpu, describe, kernel_setting
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.probe import counting_method
from trimtab.measure.settings.method import Method
from trimtab.measure.store.folder import RecordFolder
from trimtab.model.host import Host
from trimtab.storage.folders import new_numbered_folder

_POLL_S = 0.1
_READ_ONLY = 0o444


class WatchRecord(BaseModel):
    """watch.json, beside perf's own output."""

    host: Host
    method: Method
    commands: list[list[str]]


@dataclass(frozen=True)
class Watched:
    files: list[Path]
    """perf's output. That of a process is named after its scope, which perf does not print."""
    method: Method
    notes: list[str]


@dataclass(frozen=True)
class _PerfJob:
    """What one perf counts. It would add several processes up, but tells cgroups apart."""

    name: str
    options: list[str]
    targets: Sequence[Process | Cgroup]
    needs: str  # the permission, in words


def watch(
    pids: Sequence[int],
    cgroups: Sequence[str],
    interval_ms: int,
    duration_s: float,
    records: Path,
    on_start: Callable[[Path], None],
) -> Watched:
    """Count the targets until the time is up, a signal comes, or all have ended."""
    sysfs = Sysfs.of_host()
    processes = [Process.find(pid) for pid in dict.fromkeys(pids)]
    groups = list(dict.fromkeys(Cgroup.find(given, sysfs) for given in cgroups))
    # Workloads run as the user who called sudo, and so would the trials. Here there is none, and perf needs the rights.
    os.environ.pop("SUDO_UID", None)
    cpu = choose_cpu(sysfs, None)
    method = counting_method(sysfs, cpu)
    jobs = _perf_jobs(method.events(), processes, groups)
    for job in jobs:
        _try_out(job, interval_ms)
    folder = new_numbered_folder(records, "watch-")
    files = [folder / f"{job.name}.csv" for job in jobs]
    signals: list[int] = []
    with handling_signals(lambda number, _: signals.append(number)), ExitStack() as stack:
        stack.callback(_make_read_only, files)
        perfs = [
            stack.enter_context(attached(job.options, interval_ms, file)) for job, file in zip(jobs, files, strict=True)
        ]
        deadline = time.monotonic() + duration_s
        record = WatchRecord(host=describe(sysfs, cpu), method=method, commands=[perf.command for perf in perfs])
        RecordFolder(folder).write("watch", record)
        on_start(folder)
        while not signals and time.monotonic() < deadline and _any_goes_on(jobs, perfs):
            time.sleep(min(_POLL_S, max(deadline - time.monotonic(), 0)))
        notes = _stop_perfs(jobs, perfs)
    return Watched(files, method, [*method.advice, *notes])


def _perf_jobs(events: Sequence[str], processes: Sequence[Process], cgroups: Sequence[Cgroup]) -> list[_PerfJob]:
    needs = "A process must be your own, unless you are root."
    jobs = [_PerfJob(process.scope, process_options(events, process), [process], needs) for process in processes]
    if cgroups:
        paranoid = kernel_setting("perf_event_paranoid")
        needs = f"Cgroups need root, CAP_PERFMON, or kernel.perf_event_paranoid at 0 or less; it is {paranoid}."
        jobs.append(_PerfJob("cgroups", cgroup_options(events, cgroups), cgroups, needs))
    return jobs


def _try_out(job: _PerfJob, interval_ms: int) -> None:
    """Try perf on a job, so that a refusal comes before anything is written."""
    with (
        tempfile.TemporaryDirectory(prefix="trimtab-") as folder,
        attached(job.options, interval_ms, Path(folder, "trial.csv")) as perf,
    ):
        if complaint := perf.finish():
            raise HostError(f"perf cannot count {job.name}. {job.needs} perf said: {complaint}")


def _make_read_only(files: Sequence[Path]) -> None:
    for file in files:
        if file.exists():
            file.chmod(_READ_ONLY)


def _any_goes_on(jobs: Sequence[_PerfJob], perfs: Sequence[Attached]) -> bool:
    return any(
        not perf.has_ended() and not all(target.has_ended() for target in job.targets)
        for job, perf in zip(jobs, perfs, strict=True)
    )


def _stop_perfs(jobs: Sequence[_PerfJob], perfs: Sequence[Attached]) -> list[str]:
    """Stop each perf, and return notes on what ended early."""
    for perf in perfs:
        perf.ask_to_stop()
    notes = []
    for job, perf in zip(jobs, perfs, strict=True):
        notes += [f"{target.scope} ended while it was watched." for target in job.targets if target.has_ended()]
        if complaint := perf.finish():
            notes.append(f"perf stopped counting {job.name}: {complaint}")
    return notes
