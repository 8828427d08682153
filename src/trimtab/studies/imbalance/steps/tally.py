"""The busy time of a window, as sums that add up to the run's."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.steps.observed import (
    Observed,
    counted,
    duration_sample,
    early_tasks,
    lowest_keys,
    percentiles,
)
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments, StepPieces, busy_segments, pieces_in_steps, sliced_from
from trimtab.studies.imbalance.steps.timeline import MAX_EXACT_SEGMENTS, exact_table, kinds_at_instants, sampled_table
from trimtab.support.grouping import numbered, sums


class Sums(NamedTuple):
    cell: Ints
    ms: Floats
    tasks: Floats


class BusyTally(NamedTuple):
    in_steps: Sums
    """By step, resource and kind: the time owned, and the tasks that it amounts to."""
    of_tasks: Sums
    """By resource and kind: whole tasks."""
    overlaps: int
    early: int
    sampled_keys: Ints
    sampled_ms: Floats
    instants: Ints
    kind_at_instants: Ints
    segments: int
    exact: dict[str, np.ndarray]
    """The segments, if they are few."""


def _summed(cell: Ints, ms: Floats, tasks: Floats) -> Sums:
    number, cells = numbered(cell)
    return Sums(cells, sums(number, ms, len(cells)), sums(number, tasks, len(cells)))


def _added(*parts: Sums) -> Sums:
    return _summed(*Sums._make(map(np.concatenate, zip(*parts, strict=True))))


def busy_tally(selection: Selection, low: Floats, high: Floats, is_own: Flags, step_ms: float) -> BusyTally:
    """Add up the time from `low` to `high`, by resource. Tasks that are not its own began in an earlier window."""
    (task, start, end), overlaps = busy_segments(selection)
    resource = selection.resource.take(task).astype(np.intp)
    start, end = np.maximum(start, low[resource]), np.minimum(end, high[resource])
    is_inside = end > start
    segments = (
        Segments(task, start, end) if is_inside.all() else Segments(task[is_inside], start[is_inside], end[is_inside])
    )
    if not is_own.all():
        overlaps -= busy_segments(selection.of_tasks(~is_own))[1]
    duration = selection.end - selection.start
    cell = selection.resource * np.int64(len(selection.kinds)) + selection.kind
    task, step, length = pieces_in_steps(selection, segments, step_ms)
    cells = np.int64(len(selection.roster) * len(selection.kinds))
    own = np.flatnonzero(counted(selection) & is_own)
    kinds = kinds_at_instants(selection, segments).ravel()
    instants = np.flatnonzero(kinds >= 0)
    few = slice(None if len(segments.task) <= MAX_EXACT_SEGMENTS else 0)
    exact = {"resource": selection.resource[segments.task[few]], "kind": selection.kind[segments.task[few]]}
    return BusyTally(
        _summed(step * cells + cell.take(task), length, length / duration.take(task)),
        _summed(cell[own], duration[own], np.ones(len(own))),
        overlaps,
        early_tasks(selection, is_own),
        *duration_sample(selection, own),
        instants,
        kinds[instants],
        len(segments.task),
        exact | {"start": segments.start[few], "end": segments.end[few]},
    )


def observed_in(outline: Selection, tallies: Iterable[BusyTally], step_ms: float) -> Observed:
    """Return the run with a task for each sum. Its weight is the number of whole tasks that it stands for."""
    in_steps = of_tasks = Sums(np.empty(0, int), np.empty(0), np.empty(0))
    keys: Ints = np.empty(0, np.int64)
    sampled_ms: Floats = np.empty(0)
    kinds = kinds_at_instants(outline, Segments(np.empty(0, int), np.empty(0), np.empty(0)))
    finished = []
    exact = []
    overlaps = early = segments = 0
    for tally in tallies:
        # Later windows hardly go back to earlier steps, so the sums need not be gone through for each.
        finished.append(Sums._make(map(np.copy, tally.in_steps)))
        if sum(len(one.cell) for one in finished) > len(in_steps.cell):
            in_steps, finished = _added(in_steps, *finished), []
        of_tasks = _added(of_tasks, tally.of_tasks)
        keys, sampled_ms = lowest_keys(np.append(keys, tally.sampled_keys), np.append(sampled_ms, tally.sampled_ms))
        kinds.ravel()[tally.instants] = tally.kind_at_instants
        overlaps, early, segments = overlaps + tally.overlaps, early + tally.early, segments + tally.segments
        if segments <= MAX_EXACT_SEGMENTS:
            exact.append(pd.DataFrame(tally.exact))
    in_steps = _added(in_steps, *finished)
    step, cell = np.divmod(np.append(in_steps.cell, of_tasks.cell), len(outline.roster) * len(outline.kinds))
    resource, kind = (part.astype(np.int32) for part in np.divmod(cell, len(outline.kinds)))
    selection = replace(
        outline,
        resource=resource,
        kind=kind,
        start=np.zeros(len(cell)),
        end=np.append(in_steps.ms / in_steps.tasks, of_tasks.ms / of_tasks.tasks),
        busy=np.ones(len(cell), bool),
        weight=np.append(np.zeros(len(in_steps.cell)), of_tasks.tasks),
    )
    task = np.arange(len(in_steps.cell), dtype=np.int32)
    is_sampled = segments > MAX_EXACT_SEGMENTS
    if is_sampled:
        drawn = sampled_table(outline, kinds)
    else:
        rows = pd.concat(exact).sort_values(["resource", "start"])
        drawn = exact_table(outline, *(rows[name].to_numpy() for name in ("resource", "kind", "start", "end")))
    return Observed(
        selection,
        Segments(task, np.zeros(len(task)), in_steps.ms),
        sliced_from(selection, StepPieces(task, step[task].astype(np.int32), in_steps.ms), step_ms),
        step_ms,
        overlaps,
        early,
        percentiles(sampled_ms),
        drawn,
        is_sampled,
    )
