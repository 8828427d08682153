"""The task timeline at a size that can be drawn."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments
from trimtab.support.lanes import last_at_or_before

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
    kinds = np.full((len(chosen), len(instants)), _NO_KIND)
    if len(segments.task):
        near = slice(*np.searchsorted(instants, [segments.start.min(), segments.end.max()]))
        resource, instant = np.repeat(chosen, len(instants[near])), np.tile(instants[near], len(chosen))
        latest = last_at_or_before(selection.resource.take(segments.task), segments.start, resource, instant)
        is_busy = (latest >= 0) & (segments.end[latest] > instant)
        kinds[:, near] = np.where(is_busy, selection.kind[segments.task[latest]], _NO_KIND).reshape(len(chosen), -1)
    return kinds


def sampled_table(selection: Selection, kinds: Ints) -> pd.DataFrame:
    """Join the neighbouring cells of one kind."""
    chosen, edges = _grid(selection)
    first = np.flatnonzero(np.diff(kinds, prepend=_NO_KIND - 1))
    length = np.diff(first, append=kinds.size)
    is_shown = kinds.ravel()[first] != _NO_KIND
    row, cell = np.divmod(first[is_shown], SAMPLED_INSTANTS)
    return exact_table(selection, chosen[row], kinds[row, cell], edges[cell], edges[cell + length[is_shown]])
