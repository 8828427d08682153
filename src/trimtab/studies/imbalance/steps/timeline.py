"""The task timeline at a size that can be drawn."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments

MAX_EXACT_SEGMENTS = 20_000
SAMPLED_RESOURCES = 128
SAMPLED_INSTANTS = 800
_NO_KIND = -1


def timeline(selection: Selection, segments: Segments) -> tuple[pd.DataFrame, bool]:
    """Return resource, kind, start_ms and end_ms, and whether they sample evenly spaced resources and instants."""
    sampled = len(segments.task) > MAX_EXACT_SEGMENTS
    task, start, end = _sample(selection, segments) if sampled else segments
    table = {
        "resource": selection.roster.index[selection.resource[task]],
        "kind": selection.kinds[selection.kind[task]],
        "start_ms": start,
        "end_ms": end,
    }
    return pd.DataFrame(table), sampled


def _sample(selection: Selection, segments: Segments) -> Segments:
    count = len(selection.roster)
    edges = np.linspace(*selection.span, SAMPLED_INSTANTS + 1)
    bounds = np.searchsorted(selection.resource[segments.task], np.arange(count + 1))
    chosen = np.unique(np.linspace(0, count - 1, SAMPLED_RESOURCES).round().astype(int))
    parts = [_sample_one(selection, segments, slice(bounds[one], bounds[one + 1]), edges) for one in chosen]
    return Segments._make(np.concatenate(column) for column in zip(*parts, strict=True))


def _sample_one(selection: Selection, segments: Segments, own: slice, edges: Floats) -> Segments:
    """Return what one resource does at the middle of each cell between `edges`. Neighbours of one kind are joined."""
    instants = (edges[:-1] + edges[1:]) / 2
    latest = own.start + np.searchsorted(segments.start[own], instants, side="right") - 1
    is_busy = (latest >= own.start) & (segments.end[latest] > instants)
    task = segments.task[latest]
    kind = np.where(is_busy, selection.kind[task], _NO_KIND)
    changes = np.flatnonzero(np.diff(kind)) + 1
    first = np.append(0, changes)
    past = np.append(changes, len(kind))
    shown = is_busy[first]
    return Segments(task[first[shown]], edges[first[shown]], edges[past[shown]])
