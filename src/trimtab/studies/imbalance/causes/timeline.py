"""The ranks' timeline at a size that can be drawn."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.waits import STATES, WORK, Stretches, Waiting, as_table, work_between
from trimtab.studies.imbalance.steps.timeline import SAMPLED_INSTANTS, SAMPLED_RESOURCES

MAX_EXACT_CALLS = 7_000


def drawable(calls: Calls, waiting: Waiting, kept_ranks: list[int]) -> tuple[pd.DataFrame, bool]:
    """Return rank, state, start_ms and end_ms, and whether they are a sample, which then has `kept_ranks`."""
    if len(calls) <= MAX_EXACT_CALLS:
        work = work_between(calls, np.flatnonzero(calls.is_main & ~calls.is_first))
        return as_table([work, *waiting]).sort_values(["rank", "start_ms"], ignore_index=True), False
    evenly_spaced = np.linspace(0, calls.ranks - 1, SAMPLED_RESOURCES).round()
    edges = np.linspace(*calls.span, SAMPLED_INSTANTS + 1)
    ranks = np.union1d(evenly_spaced, kept_ranks).astype(int)
    return as_table([_sample(waiting, rank, edges) for rank in ranks]), True


def _sample(waiting: Waiting, rank: int, edges: Floats) -> Stretches:
    """Return what the rank does at the middle of each cell between `edges`. Neighbours of one state are joined."""
    instants = (edges[:-1] + edges[1:]) / 2
    state: Ints = np.full(len(instants), STATES.index(WORK), np.int8)
    for part in waiting:
        first, past = np.searchsorted(part.rank, np.array([rank, rank + 1], part.rank.dtype))
        at = first + np.searchsorted(part.start[first:past], instants, side="right") - 1
        is_inside = (at >= first) & (instants < part.end[at]) if past > first else np.zeros(len(at), bool)
        state[is_inside] = part.state[at[is_inside]]
    changes = np.flatnonzero(np.diff(state, prepend=-1))
    ranks = np.full(len(changes), rank)
    return Stretches(ranks, state[changes], edges[changes], np.append(edges[changes[1:]], edges[-1]), ranks)


def with_names(stretches: pd.DataFrame, ranks: pd.Index) -> pd.DataFrame:
    return stretches.assign(
        rank=pd.Categorical.from_codes(stretches["rank"], ranks),
        state=pd.Categorical.from_codes(stretches["state"], STATES),
    )
