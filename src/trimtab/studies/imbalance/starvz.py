"""`--compat starvz`: the metrics as StarVZ 0.8.4 computes them, with the quirks that docs/metrics.md lists."""

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.names import natural_key
from trimtab.studies.imbalance.families import Metrics, bounds_with_and_without, power_metrics, powers
from trimtab.studies.imbalance.selection import Selection
from trimtab.studies.imbalance.slicing import MAX_CELLS, Pieces, Sliced, check_size


def _durations(selection: Selection) -> Floats:
    return selection.end - selection.start if selection.stated_duration is None else selection.stated_duration


def slice_steps(selection: Selection, width: float) -> Sliced:
    if selection.origin_ms:
        raise InputError("StarVZ counts steps from time 0; subtract the trace's epoch origin, or drop --compat")
    check_size(selection.span[1], width, len(selection.roster))
    tasks = np.flatnonzero(selection.busy & (selection.start >= 0))
    first, last = np.floor(selection.start[tasks] / width), np.floor(selection.end[tasks] / width)
    spans = (last - first + 1).astype(np.int64)
    if spans.sum() > len(tasks) + MAX_CELLS:
        raise InputError(f"overlapping tasks give more than {MAX_CELLS:,} pieces; use a wider step")
    task, first, last = (np.repeat(column, spans) for column in (tasks, first, last))
    step = first + np.arange(len(task)) - np.repeat(np.cumsum(spans) - spans, spans)
    length = np.select(
        [first == last, step == first, step == last],
        [_durations(selection)[task], (first + 1) * width - selection.start[task], selection.end[task] - last * width],
        width,
    )
    pieces, steps = Pieces(task, step.astype(np.int64), length), int(np.floor(selection.span[1] / width)) + 1
    return Sliced(0, np.arange(steps + 1) * width, pieces, _utilization(selection, pieces, steps, width))


def _utilization(selection: Selection, pieces: Pieces, steps: int, width: float) -> Floats:
    # R sums in extended precision, and exact ties for the busiest resource depend on it.
    busy = np.zeros((steps, len(selection.roster)), np.longdouble)
    np.add.at(busy, (pieces.step, selection.resource[pieces.task]), pieces.length.astype(np.longdouble))
    return busy.astype(float) / width


def _byte_order(selection: Selection) -> list[int]:
    return sorted(range(len(selection.roster)), key=lambda at: selection.roster.index[at].encode())


def power_family(selection: Selection, sliced: Sliced, kind: int) -> Metrics:
    by_name, nodes = _byte_order(selection), selection.roster["node"].to_list()
    by_node = sorted(by_name, key=lambda at: natural_key(nodes[at]))
    utilization = sliced.utilization[:, by_name]
    tied = utilization == utilization.max(axis=1, keepdims=True)
    return power_metrics(utilization, powers(selection, kind, _durations(selection))[by_node], tied)


def heterogeneous_family(selection: Selection, sliced: Sliced) -> Metrics:
    pieces = Pieces._make(column[selection.start[sliced.pieces.task] > 0] for column in sliced.pieces)
    steps, width, by_name = len(sliced.widths), sliced.edges[1], np.array(_byte_order(selection))
    utilization = _utilization(selection, pieces, steps, width)
    first_busiest = by_name[utilization[:, by_name].argmax(axis=1)]
    tied = np.arange(len(by_name)) == first_busiest[:, None]
    time = _job_times(selection, pieces)
    step = time.index.get_level_values("step").to_numpy()
    bounds = bounds_with_and_without(step, time.to_numpy(), selection.resource_type, tied)
    has_pieces = np.bincount(pieces.step, minlength=steps) > 0
    abe, nmabe = (np.where(has_pieces, np.minimum(width, bound), np.nan) for bound in bounds)
    peak = utilization.max(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ip = np.where(np.isinf(bounds[1]), np.nan, np.clip((peak - abe / width) / peak * nmabe / abe, 0, 1))
    std = utilization.std(axis=1, ddof=1) if len(by_name) > 1 else np.full(steps, np.nan)
    it = np.clip(peak - abe / width, 0, 1)
    return {"ip": ip, "it": it, "std": std, "avg": abe / width, "abe_ms": abe, "nmabe_ms": nmabe}


def _job_times(selection: Selection, pieces: Pieces) -> pd.DataFrame:
    """Work times cost for each step and kind, by type. A cost is the mean duration below the upper fence."""
    rows = pd.DataFrame(
        {
            "step": pieces.step,
            "kind": selection.kind[pieces.task],
            "type": selection.resource_type[selection.resource[pieces.task]],
            "length": pieces.length,
            "duration": _durations(selection)[pieces.task],
        }
    ).query("duration > 0")
    pair = ["step", "kind", "type"]
    lower, upper = (rows.groupby(pair)["duration"].transform("quantile", share) for share in (0.25, 0.75))
    cost = rows[rows["duration"] <= upper + 1.5 * (upper - lower)].groupby(pair)["duration"].mean().unstack()
    work = (rows["length"] / rows["duration"]).groupby([rows["step"], rows["kind"]]).sum()
    return cost.reindex(columns=range(selection.resource_type.max() + 1)).mul(work, axis=0).astype(float)
