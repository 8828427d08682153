"""The instructions and cycles of all useful work, by which `compare` splits computation scaling."""

from typing import NamedTuple

import numpy as np

from trimtab.analysis.imbalance_summary import Counted, WorkCounts
from trimtab.model.arrays import Floats, Ints
from trimtab.model.result import Part
from trimtab.model.trace import Role, Tasks
from trimtab.studies.imbalance.causes.model.intervals import Intervals, covered_ms, innermost, uncovered
from trimtab.studies.imbalance.causes.model.run_model import RunModel

LEAST_COUNTED = 0.95
"""The share of the work that must have counts. The rest is taken to be like it."""
_COLUMNS = ["instructions", "cycles"]
_NOT_COUNTED = Part(Counted(work_counts=None))


class CountedWork(NamedTuple):
    """A run's is the sum of its windows'."""

    work_ms: float = 0
    counted_ms: float = 0
    instructions: float = 0
    cycles: float = 0


def counts_of_workers(tasks: Tasks, role: Ints, from_ms: float, to_ms: float) -> Part[Counted]:
    if not _has_counts(tasks):
        return _NOT_COUNTED
    row, busy = _busy_time(tasks, role)
    return counts_part(_totals(tasks, row, busy.end.clip(from_ms, to_ms) - busy.start.clip(from_ms, to_ms)))


def counted_work_of_ranks(model: RunModel) -> CountedWork:
    """Count what each thread does while its rank works, as far as that lies in the run."""
    rows = model.rows
    if not _has_counts(rows.tasks):
        return CountedWork()
    row, busy = _busy_time(rows.tasks, np.where(rows.rank >= 0, rows.role, Role.ANNOTATION))
    _, start, end = model.offsets.on_one_clock(Intervals(rows.rank[row], busy.start, busy.end))
    work = _work_of_ranks(model)
    ms = np.zeros(len(row))
    for thread in np.split(np.arange(len(row)), np.flatnonzero(np.diff(busy.lane)) + 1):
        rank = rows.rank[row[thread]]
        own = slice(*np.searchsorted(work.lane, [rank.min(initial=len(rows.names)), rank.max(initial=-1) + 1]))
        stretches = Intervals._make(column[own] for column in work)
        ms[thread] = covered_ms(Intervals(rank, start[thread], end[thread]), stretches)
    return _totals(rows.tasks, row, ms)


def _has_counts(tasks: Tasks) -> bool:
    return all(name in tasks.rows for name in _COLUMNS)


def _busy_time(tasks: Tasks, role: Ints) -> tuple[Ints, Intervals]:
    """Return the stretches in which a resource is busy, and the row of each."""
    rows = np.flatnonzero(role != Role.ANNOTATION)
    columns = (tasks.rows["resource"].cat.codes, tasks.rows["start_ms"], tasks.rows["end_ms"])
    owner, stretches = innermost(*(column.to_numpy()[rows] for column in columns))
    is_busy = role[rows[owner]] == Role.BUSY
    return rows[owner][is_busy], Intervals._make(column[is_busy] for column in stretches)


def _work_of_ranks(model: RunModel) -> Intervals:
    calls = model.as_recorded
    call = np.flatnonzero(calls.is_main & ~calls.is_first)
    return uncovered(Intervals(calls.rank[call], calls.end[call - 1], calls.start[call]), model.left_out)[1]


def _totals(tasks: Tasks, row: Ints, ms: Floats) -> CountedWork:
    """Add up the counts for `ms` of each row. A row's count is shared evenly over its time."""
    row, ms = row[ms > 0], ms[ms > 0]
    length = (tasks.rows["end_ms"] - tasks.rows["start_ms"]).to_numpy()[row]
    counts = tasks.rows[_COLUMNS].to_numpy(float)[row] * (ms / length)[:, None]
    is_counted = ~np.isnan(counts).any(axis=1)
    return CountedWork(float(ms.sum()), float(ms[is_counted].sum()), *counts[is_counted].sum(axis=0).tolist())


def counts_part(counted: CountedWork) -> Part[Counted]:
    work_ms, counted_ms, *totals = counted
    if counted_ms < LEAST_COUNTED * work_ms:
        note = (
            f"Only {counted_ms / work_ms:.0%} of the work has both instructions and cycles, so they are not added up."
        )
        return Part(_NOT_COUNTED.summary, notes=[note])
    if not all(totals):
        return _NOT_COUNTED
    instructions, cycles = (total * work_ms / counted_ms for total in totals)
    return Part(Counted(work_counts=WorkCounts(work_ms=work_ms, instructions=instructions, cycles=cycles)))
