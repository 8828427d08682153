"""The task timeline at a size that can be drawn."""

import numpy as np
import pandas as pd

from trimtab.studies.imbalance.selection import Selection
from trimtab.studies.imbalance.slicing import Segments

MAX_EXACT_SEGMENTS = 20_000
SAMPLED_RESOURCES = 128
SAMPLED_INSTANTS = 800


def timeline(selection: Selection, segments: Segments) -> tuple[pd.DataFrame, bool]:
    """resource, kind, start_ms and end_ms, and whether they are a sample of evenly spaced resources and instants."""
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
    instants = (edges[:-1] + edges[1:]) / 2
    bounds = np.searchsorted(selection.resource[segments.task], np.arange(count + 1))
    parts = []
    for resource in np.unique(np.linspace(0, count - 1, SAMPLED_RESOURCES).round().astype(int)):
        low, high = bounds[resource : resource + 2]
        at = low + np.searchsorted(segments.start[low:high], instants, side="right") - 1
        busy = (at >= low) & (segments.end[at] > instants)
        kind = np.where(busy, selection.kind[segments.task[at]], -1)
        first = np.flatnonzero(np.diff(kind, prepend=-2))
        past, shown = np.append(first[1:], len(kind)), busy[first]
        parts.append((segments.task[at[first[shown]]], edges[first[shown]], edges[past[shown]]))
    return Segments(*map(np.concatenate, zip(*parts, strict=True)))
