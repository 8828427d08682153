"""One Chrome trace file's tasks: begins are paired with ends, and what is no task is set aside with a note."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Ints
from trimtab.model.calls import CYCLE_END, Call, Library
from trimtab.model.trace import Role
from trimtab.readers.chrome.events import (
    NO_NUMBER,
    UNNAMED,
    ChromeEvents,
    ChromeHeader,
    EventType,
    Label,
    Rows,
    call_of_kind,
)
from trimtab.readers.chrome.summaries import summaries
from trimtab.readers.chrome.times import NO_TIME
from trimtab.readers.tables.tasks import WAITING
from trimtab.support.names import listed

_PROFILER_SPAN = "Trace"
_SYNC = "cuda_sync"
ANNOTATIONS = {"user_annotation", "gpu_user_annotation", _PROFILER_SPAN}
ON_GPU = {"kernel", "Kernel", "gpu_memcpy", "gpu_memset", "Memcpy", "Memset", "gpu_user_annotation", _SYNC}
_MINUTE_NS = 60 * 10**9
_DAY_NS = 24 * 60 * _MINUTE_NS
_DECADE_NS = 3650 * _DAY_NS


@dataclass
class TraceFile:
    """The tasks of one file. Every label has a row, and times are in nanoseconds."""

    path: Path
    name: str
    """Its path below the trace's folder."""
    header: ChromeHeader
    labels: list[Label]
    roles: list[Role]
    rows: Rows
    thread_names: dict[str, str]
    process_names: dict[str, str]
    devices: set[str]
    """The ids of the processes that are GPUs, though no category says so."""
    stated: dict[str, pd.Series]
    """Each of the NUMBERS, by event."""
    notes: list[str]

    @cached_property
    def span(self) -> tuple[int, int]:
        """Return the times of the program's first and last event, without the profiler's own row."""
        is_own = np.array([label.category != _PROFILER_SPAN for label in self.labels])[self.rows.label]
        counted = is_own if is_own.any() else slice(None)
        return int(self.rows.start[counted].min()), int(self.rows.end[counted].max())

    def calls(self) -> list[Call]:
        """Return the call of each label."""
        return [call_of_kind(label.kind) for label in self.labels]

    def numbers(self, name: str) -> Ints:
        """Return one of the NUMBERS for each row."""
        return self.stated[name].reindex(self.rows.event, fill_value=NO_NUMBER).to_numpy()

    def resource_types(self) -> dict[str, str]:
        on_gpu = {label.resource for label in self.labels if label.category in ON_GPU or label.pid in self.devices}
        return {label.resource: "GPU" if label.resource in on_gpu else "CPU" for label in self.labels}

    def add_cycle_end(self, thread: Label, start: int, end: int) -> None:
        added = Rows(np.array([len(self.labels)], np.int32), np.array([start]), np.array([end]), np.array([-1]))
        self.rows = _concatenate_rows([self.rows, added])
        self.labels.append(Label(thread.resource, thread.pid, CYCLE_END, ""))
        self.roles.append(Role.IDLE)


class NoTraceError(InputError):
    """The file is JSON of another kind."""


def read_file(path: Path, name: str) -> TraceFile:
    events = ChromeEvents(path)
    labels = list(events.labels)
    is_usable, notes = _usable(events)
    rows = _tasks(events, is_usable, labels, notes)
    rows = _without_rows_of_syncs(rows, labels, notes)
    if not len(rows.label):
        raise (InputError if events.is_a_trace else NoTraceError)(
            " ".join([f"{path}: no complete (X) or begin and end (B, E) events; is it a Chrome trace?", *notes])
        )
    is_used = np.bincount(rows.label, minlength=len(labels)) > 0
    labels = [label for label, used in zip(labels, is_used, strict=True) if used]
    rows = rows._replace(label=(np.cumsum(is_used, dtype=np.int32) - 1)[rows.label])
    devices = _devices(labels)
    sums = summaries(rows, labels, events.thread_names, devices)
    if sums:
        notes.append(f"these sum up other events, and are not counted: {listed(list({at.kind for at in sums}))}.")
    roles = [Role.ANNOTATION if label in sums else _role(label) for label in labels]
    rows.start[:] += events.header.base_ns
    rows.end[:] += events.header.base_ns
    notes = [f"{name}: {note}" for note in notes]
    stated = {key: pd.Series(np.asarray(values), np.asarray(at)) for key, (at, values) in events.stated.items()}
    return TraceFile(
        path,
        name,
        events.header,
        labels,
        roles,
        rows,
        events.thread_names,
        events.process_names,
        devices,
        stated,
        notes,
    )


def _devices(labels: list[Label]) -> set[str]:
    """Return the processes that run communication kernels, have no categories, and make no call of a host's."""
    kernels = {label.pid for label in labels if label.is_communication_kernel}
    on_hosts = (Library.MPI, Library.GLOO)
    return kernels - {label.pid for label in labels if label.category or call_of_kind(label.kind).library in on_hosts}


def _role(label: Label) -> Role:
    # A sync is drawn on the stream that is waited for, whose kernels run meanwhile and must keep their time.
    if label.category in ANNOTATIONS or label.category == _SYNC:
        return Role.ANNOTATION
    return Role.IDLE if WAITING.fullmatch(label.kind) else Role.BUSY


def _usable(events: ChromeEvents) -> tuple[Flags, list[str]]:
    time = np.asarray(events.time)
    duration = np.asarray(events.duration)
    faults = {
        "ts is missing or is no time": time == NO_TIME,
        "dur is missing or is no time, as in an unfinished event": (duration == NO_TIME) | (duration > _DECADE_NS),
        "dur is negative, as in an unfinished event": duration < 0,
        "ts is 0, long before the rest of the trace": _is_untimed(time, duration),
    }
    notes = []
    if events.not_objects:
        notes.append(_left_out_note(np.array(events.not_objects), "an event must be an object"))
    if events.unread:
        phases = listed([repr(phase[:10]) for phase in events.unread])
        notes.append(f"{events.unread.total():,} events were left out, since their phases are not read: {phases}.")
    is_usable = np.ones(len(time), bool)
    for cause, is_faulty in faults.items():
        if (is_new := is_faulty & is_usable).any():
            notes.append(_left_out_note(np.asarray(events.number)[is_new], cause))
            is_usable &= ~is_faulty
    return is_usable, notes


def _left_out_note(numbers: Ints, cause: str) -> str:
    if len(numbers) == 1:
        return f"event {numbers[0]} was left out: {cause}."
    return f"event {numbers[0]} and {len(numbers) - 1:,} more were left out: {cause}."


def _is_untimed(time: Ints, duration: Ints) -> Flags:
    """Flag the times of 0 that a profiler failed to take. In a trace that counts from 0, that is a time like any."""
    is_zero = time == 0
    others = time[~is_zero & (time != NO_TIME)]
    if len(others) and others.min() > _DAY_NS:
        return is_zero
    if len(others) and others.min() > max(_MINUTE_NS, np.ptp(others)):
        return is_zero & (duration == 0)
    return np.zeros(len(time), bool)


def _tasks(events: ChromeEvents, is_usable: Flags, labels: list[Label], notes: list[str]) -> Rows:
    phase = np.asarray(events.phase)
    label = np.asarray(events.label)
    time = np.asarray(events.time)
    is_complete = is_usable & (phase == EventType.COMPLETE)
    start = time[is_complete]
    end = start + np.asarray(events.duration)[is_complete]
    complete = Rows(label[is_complete], start, end, np.flatnonzero(is_complete).astype(np.int32))
    marks = np.flatnonzero(is_usable & ~is_complete)
    if not len(marks):
        return complete
    last = max(time[marks].max(), complete.end.max(initial=NO_TIME))
    resource = np.unique([one.resource for one in labels], return_inverse=True)[1][label[marks]]
    order = np.lexsort((time[marks], resource))
    marks = marks[order]
    resource = resource[order]
    kind = np.unique([one.kind for one in labels], return_inverse=True)[1]
    is_named = np.array([one.kind != UNNAMED for one in labels])
    is_stray = _is_stray(phase[marks] == EventType.BEGIN, resource, kind[label[marks]]) & is_named[label[marks]]
    parts = [complete]
    unopened = int(is_stray.sum())
    unclosed = 0
    for own in np.split(marks[~is_stray], np.flatnonzero(np.diff(resource[~is_stray])) + 1):
        is_begin = phase[own] == EventType.BEGIN
        closer = _closers(is_begin)
        is_closed = closer >= 0
        begins = own[is_begin].astype(np.int32)
        parts.append(Rows(label[begins], time[begins], np.where(is_closed, time[own[closer]], last), begins))
        unopened += int((~is_begin).sum() - is_closed.sum())
        unclosed += int((~is_closed).sum())
    if unopened:
        notes.append(f"{unopened:,} end events have no begin, and were left out.")
    if unclosed:
        notes.append(f"{unclosed:,} begin events have no end, and last until the trace's.")
    return _concatenate_rows(parts)


def _is_stray(is_begin: Flags, thread: Ints, kind: Ints) -> Flags:
    """Flag the ends of a kind that is not open on their thread, as uftrace writes for one that was pre-empted.

    The format lets an end have any name. So names count only where most of a thread's begins have an end with theirs.
    """
    step = pd.Series(np.where(is_begin, 1, -1))
    depth = step.groupby([thread, kind]).cumsum()
    lowest_before = (depth - step).groupby([thread, kind]).cummin()
    is_stray = (depth < lowest_before).to_numpy()
    ends_by_name = np.bincount(thread, ~is_begin & ~is_stray)
    names_count = 2 * ends_by_name > np.bincount(thread, is_begin)
    return is_stray & names_count[thread]


def _closers(is_begin: Flags) -> Ints:
    """Return the place of each begin's end among one thread's marks, or -1. That is the next mark of its depth."""
    depth = np.cumsum(np.where(is_begin, 1, -1)) - is_begin
    order = np.argsort(depth, kind="stable")
    is_pair = (np.diff(depth[order]) == 0) & is_begin[order[:-1]]
    closer = np.full(len(is_begin), -1)
    closer[order[:-1][is_pair]] = order[1:][is_pair]
    return closer[is_begin]


def _concatenate_rows(parts: list[Rows]) -> Rows:
    return Rows._make(np.concatenate(column) for column in zip(*parts, strict=True))


def _without_rows_of_syncs(rows: Rows, labels: list[Label], notes: list[str]) -> Rows:
    """Drop the rows on which PyTorch draws the wait for a whole device, which are no threads or streams."""
    real = {label.resource for label in labels if label.category != _SYNC}
    is_kept = np.array([label.resource in real for label in labels], bool)[rows.label]
    if is_kept.all():
        return rows
    notes.append(f"{_SYNC} events are waiting; the {(~is_kept).sum():,} on no working stream were left out.")
    return Rows._make(column[is_kept] for column in rows)
