"""`--compat starvz`: the metrics as StarVZ 0.8.4 computes them, with its quirks.

Where StarVZ aborts, this gives the default's answer. tests/studies/test_imbalance_quirks.py has the default's
behaviour for each quirk, by its number here. StarVZ:

1. Has a roster that depends on how names are stored (not reproduced).
2. Pairs powers with resources by position.
3. Gives a power IP for each tied resource (here there is one row a step).
4. Has no power metrics if one resource lacks the kind.
5. Drops tasks that start at 0 from ABE.
6. Drops a task that straddles 0.
7. Divides the last step by the full width.
8. Leaves ABE, IT and AVG undefined when idle.
9. Gives an idle type no capacity.
10. Takes pieces of length 0 as cost samples.
11. Uses unweighted costs without outliers.
12. Caps ABE and nmABE at the width.
13. Breaks ties for nmABE by name.
14. Aborts if the busiest resource is alone of its type.
15. Aborts on a task of no duration.
16. Aborts if all tasks span as many steps.
17. Invents work at widths such as 0.1 (not reproduced).
18. Adds overlapping tasks.
"""

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.steps.families import Metrics, bounds_with_and_without, power_metrics, powers
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import MAX_CELLS, Sliced, StepPieces, check_size
from trimtab.support.names import natural_key

FENCE = 1.5
"""Tukey's: a duration this many interquartile ranges above the upper quartile is an outlier."""


def _durations(selection: Selection) -> Floats:
    return selection.end - selection.start if selection.stated_duration is None else selection.stated_duration


def slice_steps(selection: Selection, width: float) -> Sliced:
    if selection.origin_ms:
        raise InputError("StarVZ counts steps from time 0; subtract the trace's epoch origin, or drop --compat")
    check_size(selection.span[1], width, len(selection.roster))
    pieces = _pieces(selection, width)
    steps = int(np.floor(selection.span[1] / width)) + 1
    return Sliced(0, np.arange(steps + 1) * width, pieces, _utilization(selection, pieces, steps, width))


def _pieces(selection: Selection, width: float) -> StepPieces:
    tasks = np.flatnonzero(selection.busy & (selection.start >= 0))
    first = np.floor(selection.start[tasks] / width)
    last = np.floor(selection.end[tasks] / width)
    spans = (last - first + 1).astype(np.int64)
    if spans.sum() > len(tasks) + MAX_CELLS:
        raise InputError(f"overlapping tasks give more than {MAX_CELLS:,} pieces; use a wider step")
    # From here on there is a row for each piece.
    task, first, last = (np.repeat(column, spans) for column in (tasks, first, last))
    place_in_task = np.arange(len(task)) - np.repeat(np.cumsum(spans) - spans, spans)
    step = first + place_in_task
    whole_task = _durations(selection)[task]
    head = (first + 1) * width - selection.start[task]
    tail = selection.end[task] - last * width
    length = np.select([first == last, step == first, step == last], [whole_task, head, tail], default=width)
    return StepPieces(task, step.astype(np.int64), length)


def _utilization(selection: Selection, pieces: StepPieces, steps: int, width: float) -> Floats:
    # R sums in extended precision, and exact ties for the busiest resource depend on it.
    busy = np.zeros((steps, len(selection.roster)), np.longdouble)
    np.add.at(busy, (pieces.step, selection.resource[pieces.task]), pieces.length.astype(np.longdouble))
    return busy.astype(float) / width


def _byte_order(selection: Selection) -> list[int]:
    return sorted(range(len(selection.roster)), key=lambda at: selection.roster.index[at].encode())


def power_family(selection: Selection, sliced: Sliced, kind: int) -> Metrics:
    """Return StarVZ's power metrics. It sorts utilisations by name and powers by node, and pairs by position."""
    by_name = _byte_order(selection)
    nodes = selection.roster["node"].to_list()
    by_node = sorted(by_name, key=lambda at: natural_key(nodes[at]))
    utilization = sliced.utilization[:, by_name]
    tied = utilization == utilization.max(axis=1, keepdims=True)
    return power_metrics(utilization, powers(selection, kind, _durations(selection))[by_node], tied)


def heterogeneous_family(selection: Selection, sliced: Sliced) -> Metrics:
    starts_after_zero = selection.start[sliced.pieces.task] > 0
    pieces = StepPieces._make(column[starts_after_zero] for column in sliced.pieces)
    steps = len(sliced.widths)
    width = sliced.widths[0]
    utilization = _utilization(selection, pieces, steps, width)
    by_name = np.array(_byte_order(selection))
    first_busiest = by_name[utilization[:, by_name].argmax(axis=1)]
    tied = np.arange(len(by_name)) == first_busiest[:, None]
    time = _job_times(selection, pieces)
    step = time.index.get_level_values("step").to_numpy()
    bound, bound_without = bounds_with_and_without(step, time.to_numpy(), selection.resource_type, tied)
    has_pieces = np.bincount(pieces.step, minlength=steps) > 0
    abe = np.where(has_pieces, np.minimum(width, bound), np.nan)
    nmabe = np.where(has_pieces, np.minimum(width, bound_without), np.nan)
    peak = utilization.max(axis=1)
    average = abe / width
    with np.errstate(divide="ignore", invalid="ignore"):
        ip = np.clip((peak - average) / peak * nmabe / abe, 0, 1)
    ip[np.isinf(bound_without)] = np.nan
    it = np.clip(peak - average, 0, 1)
    std = utilization.std(axis=1, ddof=1) if len(by_name) > 1 else np.full(steps, np.nan)
    return {"ip": ip, "it": it, "std": std, "avg": average, "abe_ms": abe, "nmabe_ms": nmabe}


def _job_times(selection: Selection, pieces: StepPieces) -> pd.DataFrame:
    """Return work times cost for each step and kind, by type. A cost is the mean duration below the upper fence."""
    rows = pd.DataFrame(
        {
            "step": pieces.step,
            "kind": selection.kind[pieces.task],
            "type": selection.resource_type[selection.resource[pieces.task]],
            "length": pieces.length,
            "duration": _durations(selection)[pieces.task],
        }
    ).query("duration > 0")
    cell = ["step", "kind", "type"]
    lower = rows.groupby(cell)["duration"].transform("quantile", 0.25)
    upper = rows.groupby(cell)["duration"].transform("quantile", 0.75)
    usual = rows[rows["duration"] <= upper + FENCE * (upper - lower)]
    cost = usual.groupby(cell)["duration"].mean().unstack()
    work = (rows["length"] / rows["duration"]).groupby([rows["step"], rows["kind"]]).sum()
    return cost.reindex(columns=range(selection.resource_type.max() + 1)).mul(work, axis=0).astype(float)
