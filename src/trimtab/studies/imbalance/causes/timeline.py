"""The ranks' timeline at a size that can be drawn."""

import numpy as np
import pandas as pd

from trimtab.studies.imbalance.causes.intervals import last_at_or_before
from trimtab.studies.imbalance.causes.waits import STATES

MAX_EXACT_STRETCHES = 20_000
SAMPLED_RANKS = 128
SAMPLED_INSTANTS = 800


def drawable(stretches: pd.DataFrame, span: tuple[float, float], first_ranks: list[int]) -> tuple[pd.DataFrame, bool]:
    """rank, state, start_ms and end_ms, and whether they are a sample. A sample of the ranks has `first_ranks`."""
    ordered = stretches.iloc[np.lexsort((stretches["start_ms"], stretches["rank"]))]
    joined = _joined(ordered)
    if len(joined) <= MAX_EXACT_STRETCHES:
        return joined, False
    last_rank = joined["rank"].max()
    ranks = np.union1d(np.linspace(0, last_rank, SAMPLED_RANKS).round(), first_ranks).astype(int)
    edges = np.linspace(*span, SAMPLED_INSTANTS + 1)
    rank = np.repeat(ranks, SAMPLED_INSTANTS)
    start = np.tile(edges[:-1], len(ranks))
    end = np.tile(edges[1:], len(ranks))
    at = last_at_or_before(joined["rank"].to_numpy(), joined["start_ms"].to_numpy(), rank, (start + end) / 2)
    cells = pd.DataFrame({"rank": rank, "state": joined["state"].to_numpy()[at], "start_ms": start, "end_ms": end})
    return _joined(cells), True


def _joined(ordered: pd.DataFrame) -> pd.DataFrame:
    """Neighbours of one rank and state become one. The stretches of a rank leave no gaps."""
    rank = ordered["rank"].to_numpy()
    state = ordered["state"].to_numpy()
    first = np.flatnonzero((np.diff(rank, prepend=-1) != 0) | (np.diff(state, prepend=-1) != 0))
    last = np.append(first[1:], len(rank)) - 1
    times = {"start_ms": ordered["start_ms"].to_numpy()[first], "end_ms": ordered["end_ms"].to_numpy()[last]}
    return pd.DataFrame({"rank": rank[first], "state": state[first], **times})


def with_names(stretches: pd.DataFrame, ranks: pd.Index) -> pd.DataFrame:
    return stretches.assign(
        rank=pd.Categorical.from_codes(stretches["rank"], ranks),
        state=pd.Categorical.from_codes(stretches["state"], STATES),
    )
