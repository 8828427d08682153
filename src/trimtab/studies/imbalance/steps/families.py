"""The power-weighted and heterogeneous metrics. docs/metrics.md defines them.

A piece of length o, of a task of duration d, counts as o / d tasks. A kind's cost on a type of resource is
sum(o) / sum(o / d) over the step. A resource that never ran the reference kind has its type's mean power.
"""

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.steps.area_bound import area_bounds
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Sliced
from trimtab.support.names import listed

TIE = 1e-9
"""Utilisations that are this close differ by rounding alone."""
Metrics = dict[str, Floats]


def busiest(utilization: Floats) -> Flags:
    return utilization >= utilization.max(axis=1, keepdims=True) - TIE


def reference_kind(selection: Selection, group: Ints, asked: str | None) -> int | None:
    """Return the kind asked for, or the one with most time among those that every group of resources runs."""
    kinds = len(selection.kinds)
    groups = group.max() + 1
    duration = np.where(selection.busy, selection.end - selection.start, 0.0)
    if selection.weight is not None:
        duration *= selection.weight
    timed = duration > 0
    pairs = pd.unique(selection.kind[timed].astype(np.int64) * groups + group[selection.resource[timed]])
    groups_running = np.bincount(pairs // groups, minlength=kinds)
    runs_everywhere = groups_running == groups
    if asked is not None:
        ran = selection.kinds[groups_running > 0]
        if asked not in ran:
            raise InputError(f"the power task {asked!r} is no busy kind of the trace, which has: {listed(ran)}")
        kind = selection.kinds.get_loc(asked)
        return kind if runs_everywhere[kind] else None
    total_ms = np.bincount(selection.kind, duration, kinds)
    candidates = np.flatnonzero(runs_everywhere).tolist()
    return min(candidates, key=lambda kind: (-total_ms[kind], selection.kinds[kind]), default=None)


def powers(selection: Selection, kind: int, duration: Floats) -> Floats:
    """Return each resource's power: 1 / the mean duration of `kind` on each resource; NaN where it never ran."""
    chosen = (selection.kind == kind) & selection.busy
    resource = selection.resource[chosen]
    weight = np.ones(len(resource)) if selection.weight is None else selection.weight[chosen]
    tasks = np.bincount(resource, weight, minlength=len(selection.roster))
    total_ms = np.bincount(resource, duration[chosen] * weight, minlength=len(selection.roster))
    return tasks / np.where(total_ms > 0, total_ms, np.nan)


def power_metrics(utilization: Floats, power: Floats, tied: Flags) -> Metrics:
    """Return the metrics with each resource weighted by its power.

    Of the resources `tied` for busiest, the least powerful counts as the busiest.
    """
    peak = utilization.max(axis=1)
    total = power.sum()
    average = np.minimum(np.einsum("ij,j->i", utilization, power) / total, peak)
    others = total - np.where(tied, power, np.inf).min(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ip = (peak - average) / peak * total / np.where(others > 0, others, np.nan)
    return {"ip": ip, "it": peak - average, "avg": average}


def power_family(selection: Selection, sliced: Sliced, kind: int) -> Metrics:
    power = pd.Series(powers(selection, kind, selection.end - selection.start))
    mean_of_type = power.groupby(selection.resource_type).transform("mean")
    return power_metrics(sliced.utilization, power.fillna(mean_of_type).to_numpy(), busiest(sliced.utilization))


def heterogeneous_family(selection: Selection, sliced: Sliced) -> Metrics:
    step, time = _job_times(selection, sliced)
    abe, nmabe = bounds_with_and_without(step, time, selection.resource_type, busiest(sliced.utilization))
    peak = sliced.utilization.max(axis=1)
    average = np.minimum(abe / sliced.widths, peak)
    with np.errstate(divide="ignore", invalid="ignore"):
        ip = np.minimum(1, (peak - average) / peak * nmabe / abe)
    ip[np.isinf(nmabe)] = np.nan
    return {"ip": ip, "it": peak - average, "avg": average, "abe_ms": abe, "nmabe_ms": nmabe}


def _job_times(selection: Selection, sliced: Sliced) -> tuple[Ints, Floats]:
    """Return the step of each job, and its time on each type. A job is all the work of one kind in one step.

    A type that did none of the job is taken to run the kind at its pace over the whole trace.
    """
    task, step, length = sliced.pieces
    kinds = len(selection.kinds)
    types = selection.resource_type.max() + 1
    job, keys = pd.factorize(step.astype(np.int64) * kinds + selection.kind[task], sort=True)
    step_of_job, kind_of_job = np.divmod(keys, kinds)
    cell = job * types + selection.resource_type[selection.resource[task]]

    def by_job(values: Floats) -> Floats:
        return np.bincount(cell, values, len(keys) * types).astype(float, copy=False).reshape(-1, types)

    def over_the_trace(values: Floats) -> Floats:
        by_kind = np.zeros((kinds, types))
        np.add.at(by_kind, kind_of_job, values)
        return by_kind[kind_of_job]

    spent_ms = by_job(length)
    tasks_done = by_job(length / (selection.end - selection.start)[task])
    with np.errstate(divide="ignore", invalid="ignore"):
        usual_ms_per_task = over_the_trace(spent_ms) / over_the_trace(tasks_done)
        ms_per_task = np.where(tasks_done > 0, spent_ms / tasks_done, usual_ms_per_task)
        return step_of_job, ms_per_task * tasks_done.sum(axis=1, keepdims=True)


def bounds_with_and_without(step: Ints, time: Floats, type_of: Ints, tied: Flags) -> tuple[Floats, Floats]:
    """Return each step's area bound, and the least one with a resource fewer of a type that is `tied` for busiest."""
    steps = len(tied)
    counts = np.tile(np.bincount(type_of).astype(float), (steps, 1))
    without = np.full(steps, np.inf)
    for resource_type in range(counts.shape[1]):
        is_busiest = np.asarray(tied[:, type_of == resource_type].any(axis=1))
        jobs = is_busiest[step]
        fewer = counts.copy()
        fewer[:, resource_type] -= 1
        bounds = area_bounds(step[jobs], time[jobs], fewer)
        without[is_busiest] = np.minimum(without, bounds)[is_busiest]
    return area_bounds(step, time, counts), without
