"""The task timeline at a size that can be drawn."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments

MAX_EXACT_SEGMENTS = 20_000
SAMPLED_RESOURCES = 128
SAMPLED_INSTANTS = 800
_NO_KIND = -1


def timeline(selection: Selection, segments: Segments) -> tuple[pd.DataFrame, bool]:
    """Return resource, kind, start_ms and end_ms, and whether they sample evenly spaced resources and instants."""
    task, start, end = segments
    if len(task) > MAX_EXACT_SEGMENTS:
        return sampled_table(selection, kinds_at_instants(selection, segments)), True
    return exact_table(selection, selection.resource[task], selection.kind[task], start, end), False


def exact_table(selection: Selection, resource: Ints, kind: Ints, start: Floats, end: Floats) -> pd.DataFrame:
    names = {"resource": selection.roster.index[resource], "kind": selection.kinds[kind]}
    return pd.DataFrame({**names, "start_ms": start, "end_ms": end})


def _grid(selection: Selection) -> tuple[Ints, Floats]:
    chosen = np.unique(np.linspace(0, len(selection.roster) - 1, SAMPLED_RESOURCES).round().astype(int))
    return chosen, np.linspace(*selection.span, SAMPLED_INSTANTS + 1)


def kinds_at_instants(selection: Selection, segments: Segments) -> Ints:
    """Return what each sampled resource does at the middle of each of some equal cells of time."""
    chosen, edges = _grid(selection)
    instants = (edges[:-1] + edges[1:]) / 2
    bounds = np.searchsorted(selection.resource[segments.task], np.arange(len(selection.roster) + 1, dtype=np.int32))
    kinds = np.full((len(chosen), len(instants)), _NO_KIND)
    for own, first, past in zip(kinds, bounds[chosen], bounds[chosen + 1], strict=True):
        if past > first:
            latest = first + np.searchsorted(segments.start[first:past], instants, side="right") - 1
            is_busy = (latest >= first) & (segments.end[latest] > instants)
            own[is_busy] = selection.kind[segments.task[latest[is_busy]]]
    return kinds


def sampled_table(selection: Selection, kinds: Ints) -> pd.DataFrame:
    """Join the neighbouring cells of one kind."""
    chosen, edges = _grid(selection)
    first = np.flatnonzero(np.diff(kinds, prepend=_NO_KIND - 1))
    length = np.diff(first, append=kinds.size)
    is_shown = kinds.ravel()[first] != _NO_KIND
    row, cell = np.divmod(first[is_shown], SAMPLED_INSTANTS)
    return exact_table(selection, chosen[row], kinds[row, cell], edges[cell], edges[cell + length[is_shown]])
