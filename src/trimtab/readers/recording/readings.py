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
    return {"cpu_ms": cpu / NS_IN_A_MS, "queued_ms": queued / NS_IN_A_MS, **dict(zip(counters, counts, strict=True))}


def increase(job: RecordedJob, file: Ints, start: Ints, end: Ints, fields: list[str]) -> Floats:
    """Return what each field gains during each row. Between two readings, it is taken to rise evenly."""
    readings = job.streams[Record.READING]
    first_of_file = np.searchsorted(readings["file"], np.arange(len(job.rank_of_file) + 1))
    time, values = (np.array(readings[names].to_numpy(np.int64).T, order="C") for names in ("time", fields))
    return _gained(file.astype(np.int32, copy=False), start, end, first_of_file, time, values)


@kernel
def _gained(file: Ints, start: Ints, end: Ints, first_of_file: Ints, time: Ints, values: Ints) -> Floats:
    """A file's rows are in order of time."""
    gained = np.zeros((len(values), len(file)))
    reached = first_of_file.copy()
    for row in range(len(file)):
        last = first_of_file[file[row] + 1] - 1
        at = reached[file[row]]
        while at < last and time[at + 1] <= start[row]:
            at += 1
        reached[file[row]] = at
        while at < last and time[at] < end[row]:
            inside = min(end[row], time[at + 1]) - max(start[row], time[at])
            if inside > 0:
                share = inside / (time[at + 1] - time[at])
                for field in range(len(values)):
                    gained[field, row] += share * (values[field, at + 1] - values[field, at])
            at += 1
    return gained


def offered_counters(job: RecordedJob) -> int:
    return int(job.streams[Record.THREAD]["counters"].to_numpy().min(initial=len(COUNTS)))


def usable_counters(job: RecordedJob) -> int:
    readings = job.streams[Record.READING].groupby("file")[["cpu", "counted"]]
    gained = readings.last() - readings.first()
    return offered_counters(job) if (gained["counted"] >= LEAST_COUNTED * gained["cpu"]).all() else 0
