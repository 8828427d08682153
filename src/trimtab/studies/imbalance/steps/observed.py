"""All that the tables by resource, kind and step take from the tasks themselves."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments, Sliced, busy_segments, slice_steps
from trimtab.studies.imbalance.steps.timeline import timeline

SAMPLED_DURATIONS = 20_000
"""A sample of this size is enough to tell whether a clock can time the tasks."""
_MIXING = np.int64(0x2545F4914F6CDD1D)


class Observed(NamedTuple):
    selection: Selection
    segments: Segments
    sliced: Sliced
    step_ms: float
    overlaps: int
    early: int
    """Tasks that start before time 0."""
    duration_percentiles_ms: list[float]
    timeline: pd.DataFrame
    is_sampled: bool


def observed(selection: Selection, step_ms: float) -> Observed:
    segments, overlaps = busy_segments(selection)
    return Observed(
        selection,
        segments,
        slice_steps(selection, segments, step_ms),
        step_ms,
        overlaps,
        early_tasks(selection),
        percentiles(duration_sample(selection, counted(selection))[1]),
        *timeline(selection, segments),
    )


def counted(selection: Selection) -> Flags:
    return selection.busy if selection.weight is None else selection.busy & (selection.weight > 0)


def early_tasks(selection: Selection, is_own: Flags | bool = True) -> int:
    return int(np.count_nonzero((selection.start < -selection.origin_ms) & is_own))


def duration_sample(selection: Selection, chosen: Flags | Ints) -> tuple[Ints, Floats]:
    """Return a key and the duration of some of these tasks. Each one's key is its own, so the order plays no part."""
    start = selection.start[chosen]
    keys = (start.view(np.int64) + selection.resource[chosen]) * _MIXING
    return lowest_keys(keys, selection.end[chosen] - start)


def lowest_keys(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    kept = (
        np.argpartition(keys, SAMPLED_DURATIONS)[:SAMPLED_DURATIONS] if len(keys) > SAMPLED_DURATIONS else slice(None)
    )
    return keys[kept], values[kept]


def percentiles(durations: Floats) -> list[float]:
    return np.percentile(durations, range(101)).tolist() if len(durations) else []
