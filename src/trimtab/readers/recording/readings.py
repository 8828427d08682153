"""What a thread used of its CPU and its counters in each stretch of time."""

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.model.trace import COUNTS
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.job import NS_IN_A_MS, RecordedJob
from trimtab.support.jit import kernel

LEAST_COUNTED = 0.9
"""Counters that ran for less of a thread's CPU time shared the hardware with others, and are not used."""


def readings_of(job: RecordedJob, file: Ints, start: Ints, end: Ints) -> dict[str, Floats]:
    """Return cpu_ms and queued_ms for each row, and the counts that every rank has for nearly all of its time."""
    counters = COUNTS[: usable_counters(job.whole)]
    cpu, queued, *counts = increase(job, file, start, end, ["cpu", "queued", *counters])
    # They are interpolated, so seven digits are plenty.
    cpu_ms, queued_ms = (np.divide(ns, NS_IN_A_MS, dtype=np.float32) for ns in (cpu, queued))
    return {"cpu_ms": cpu_ms, "queued_ms": queued_ms, **dict(zip(counters, counts, strict=True))}


def increase(job: RecordedJob, file: Ints, start: Ints, end: Ints, fields: list[str]) -> list[Floats]:
    """Return what each field gains during each row. Between two readings, it is taken to rise evenly."""
    readings = job.streams[Record.READING]
    first_of_file = np.searchsorted(readings["file"], np.arange(len(job.rank_of_file) + 1))
    time = readings["time"].to_numpy(np.int64, copy=True)
    runs = np.flatnonzero(np.append(file[1:] != file[:-1], len(file) > 0)) + 1
    own = file[runs - 1].astype(np.int64)
    return [_gained(own, runs, start, end, first_of_file, time, readings[name].to_numpy(copy=True)) for name in fields]


@kernel
def _gained(file: Ints, past: Ints, start: Ints, end: Ints, first_of_file: Ints, time: Ints, value: Ints) -> Floats:
    """`file` and `past` are by run of rows from one file. A file's rows are in order of time."""
    gained = np.empty(len(start))
    reached = first_of_file.copy()
    for run in range(len(file)):
        at, last = reached[file[run]], first_of_file[file[run] + 1] - 1
        since, until, rate = 0, 0, 0.0  # of the two readings between which the last row ended
        for row in range(np.uint64(past[run - 1] if run else 0), np.uint64(past[run])):
            began, ended = start[row], end[row]
            if since <= began and ended <= until:
                gained[row] = (ended - began) * rate
                continue
            while at < last and time[at + 1] <= began:
                at += 1
            total = 0.0
            reading = at
            while reading < last and time[reading] < ended:
                since, until = time[reading], time[reading + 1]
                rate = (value[reading + 1] - value[reading]) / max(until - since, 1)
                total += max(min(ended, until) - max(began, since), 0) * rate
                reading += 1
            gained[row] = total
        reached[file[run]] = at
    return gained


def offered_counters(job: RecordedJob) -> int:
    return int(job.streams[Record.THREAD]["counters"].to_numpy().min(initial=len(COUNTS)))


def usable_counters(job: RecordedJob) -> int:
    readings = job.streams[Record.READING].groupby("file")[["cpu", "counted"]]
    gained = readings.last() - readings.first()
    return offered_counters(job) if (gained["counted"] >= LEAST_COUNTED * gained["cpu"]).all() else 0
