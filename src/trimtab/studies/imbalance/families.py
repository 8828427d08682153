"""The power-weighted and heterogeneous metrics. docs/metrics.md defines them."""

from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.names import listed
from trimtab.studies.imbalance.area_bound import area_bounds
from trimtab.studies.imbalance.selection import Selection
from trimtab.studies.imbalance.slicing import Sliced

TIE = 1e-9
Metrics = dict[str, Floats]


def busiest(utilization: Floats) -> Flags:
    return utilization >= utilization.max(axis=1, keepdims=True) - TIE


def reference_kind(selection: Selection, group: Ints, asked: str | None) -> int | None:
    """The kind asked for, or the one with most time among those that every group of resources runs."""
    kinds, groups = len(selection.kinds), group.max() + 1
    duration = (selection.end - selection.start) * selection.busy
    timed = duration > 0
    pairs = pd.unique(selection.kind[timed].astype(np.int64) * groups + group[selection.resource[timed]])
    everywhere = np.bincount(pairs // groups, minlength=kinds) == groups
    if asked is None:
        total = np.bincount(selection.kind, duration, kinds) * everywhere
        return int(np.lexsort((selection.kinds.to_numpy(str), -total))[0]) if everywhere.any() else None
    ran = selection.kinds[np.unique(pairs // groups)]
    if asked not in ran:
        raise InputError(f"the power task {asked!r} is no busy kind of the trace, which has: {listed(ran)}")
    return selection.kinds.get_loc(asked) if everywhere[selection.kinds.get_loc(asked)] else None


def powers(selection: Selection, kind: int, duration: Floats) -> Floats:
    """1 / the mean duration of `kind` on each resource; NaN where it never ran."""
    chosen, resources = (selection.kind == kind) & selection.busy, len(selection.roster)
    total = np.bincount(selection.resource[chosen], duration[chosen], resources)
    return np.bincount(selection.resource[chosen], None, resources) / np.where(total > 0, total, np.nan)


def power_metrics(utilization: Floats, power: Floats, tied: Flags) -> Metrics:
    peak, total = utilization.max(axis=1), power.sum()
    average = np.minimum(np.einsum("ij,j->i", utilization, power) / total, peak)
    others = total - np.where(tied, power, np.inf).min(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ip = (peak - average) / peak * total / np.where(others > 0, others, np.nan)
    return {"ip": ip, "it": peak - average, "avg": average}


def power_family(selection: Selection, sliced: Sliced, kind: int) -> Metrics:
    power = pd.Series(powers(selection, kind, selection.end - selection.start))
    power = power.fillna(power.groupby(selection.resource_type).transform("mean"))
    return power_metrics(sliced.utilization, power.to_numpy(), busiest(sliced.utilization))


def heterogeneous_family(selection: Selection, sliced: Sliced) -> Metrics:
    task, step, length = sliced.pieces
    type_of, kinds = selection.resource_type, len(selection.kinds)
    types = type_of.max() + 1
    job, keys = pd.factorize(step.astype(np.int64) * kinds + selection.kind[task], sort=True)
    cell = job * types + type_of[selection.resource[task]]
    spent = np.bincount(cell, length, len(keys) * types).reshape(-1, types)
    done = np.bincount(cell, length / (selection.end - selection.start)[task], len(keys) * types).reshape(-1, types)
    whole_spent, whole_done = np.zeros((kinds, types)), np.zeros((kinds, types))
    np.add.at(whole_spent, keys % kinds, spent)
    np.add.at(whole_done, keys % kinds, done)
    with np.errstate(divide="ignore", invalid="ignore"):
        cost = np.where(done > 0, spent / done, (whole_spent / whole_done)[keys % kinds])
        time = cost * done.sum(axis=1, keepdims=True)
        abe, nmabe = bounds_with_and_without(keys // kinds, time, type_of, busiest(sliced.utilization))
        peak = sliced.utilization.max(axis=1)
        average = np.minimum(abe / sliced.widths, peak)
        ip = np.where(np.isinf(nmabe), np.nan, np.minimum(1, (peak - average) / peak * nmabe / abe))
    return {"ip": ip, "it": peak - average, "avg": average, "abe_ms": abe, "nmabe_ms": nmabe}


def bounds_with_and_without(step: Ints, time: Floats, type_of: Ints, tied: Flags) -> tuple[Any, Any]:
    """Each step's area bound, and the least one with a resource fewer of a type that is `tied` for busiest."""
    counts = np.tile(np.bincount(type_of).astype(float), (len(tied), 1))
    without = np.full(len(tied), np.inf)
    for one in range(counts.shape[1]):
        steps, fewer = np.asarray(tied[:, type_of == one].any(axis=1)), counts.copy()
        fewer[:, one] -= 1
        without[steps] = np.minimum(without, area_bounds(step[steps[step]], time[steps[step]], fewer))[steps]
    return area_bounds(step, time, counts), without
