"""Each rank's time by what it was spent on, and the critical path through it."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.causes.call_paths import Work
from trimtab.studies.imbalance.causes.dependencies import Wait
from trimtab.studies.imbalance.causes.run_model import RunModel

WORK = "work"
STATES = [*(wait.name.lower() for wait in Wait), WORK]
"""A stretch's state is its position here."""


def _stretches(
    rank: Ints, state: Ints | int, start: Floats | float, end: Floats | float, **more: object
) -> pd.DataFrame:
    table = pd.DataFrame({"rank": rank, "state": state, "start_ms": start, "end_ms": end, **more})
    return table[table["end_ms"] > table["start_ms"]].astype({"rank": np.int32, "state": np.int8})


def waiting(model: RunModel) -> pd.DataFrame:
    """rank, state, start_ms, end_ms, and the call or -1. A call waits until it is released, and then transfers."""
    calls = model.calls
    replay = model.replay
    call = np.flatnonzero(calls.is_main & (calls.end > calls.start))
    owner = calls.owner[call]
    rank = calls.rank[call]
    start = calls.start[call]
    end = calls.end[call]
    released = replay.released[owner].clip(start, end)
    afterwards = np.where(model.is_explained[call], Wait.TRANSFER, Wait.UNMATCHED)
    ranks = np.arange(calls.ranks)
    first, last = calls.span
    parts = [
        _stretches(rank, replay.wait[owner], start, released, call=owner),
        _stretches(rank, afterwards, released, end, call=owner),
        _stretches(ranks, Wait.START_AND_END, first, calls.start[calls.is_first & calls.is_main], call=-1),
        _stretches(ranks, Wait.START_AND_END, calls.end[calls.is_last & calls.is_main], last, call=-1),
    ]
    return pd.concat(parts, ignore_index=True)


def rank_table(model: RunModel, waits: pd.DataFrame, path: pd.DataFrame) -> pd.DataFrame:
    calls = model.calls
    cell = waits["rank"].to_numpy(np.int64) * len(Wait) + waits["state"]
    by_class = np.bincount(cell, waits["end_ms"] - waits["start_ms"], calls.ranks * len(Wait)).reshape(-1, len(Wait))
    critical_work = path[path["state"] == STATES.index(WORK)]
    columns = {
        "rank": model.rows.names,
        "work_ms": np.bincount(calls.rank, calls.work, calls.ranks),
        "wait_ms": by_class.sum(axis=1),
        **{f"{STATES[wait]}_ms": by_class[:, wait] for wait in Wait},
        "critical_ms": np.bincount(
            critical_work["rank"], critical_work["end_ms"] - critical_work["start_ms"], calls.ranks
        ),
        "clock_offset_ms": model.offsets.ms,
    }
    return pd.DataFrame(columns).astype({name: float for name in columns if name != "rank"})


def critical_path(model: RunModel, has_transfer: Flags, has_work: Flags) -> pd.DataFrame:
    """rank, state, start_ms and end_ms, in order of time. The stretches add up to the run."""
    calls = model.calls
    call = np.flatnonzero(has_transfer)
    state = np.where(model.is_explained[call], Wait.TRANSFER, Wait.UNMATCHED)
    after_work = np.flatnonzero(has_work & ~calls.is_first)
    beginning = np.flatnonzero(has_work & calls.is_first)
    parts = [
        _stretches(calls.rank[beginning], Wait.START_AND_END, calls.span[0], calls.start[beginning]),
        _stretches(calls.rank[call], state, model.replay.released[call], calls.end[call]),
        _stretches(calls.rank[after_work], STATES.index(WORK), calls.end[after_work - 1], calls.start[after_work]),
    ]
    path = pd.concat(parts).sort_values(["start_ms", "end_ms"], ignore_index=True)
    # Where clocks drift, a call seems to end before what released it, and two stretches overlap.
    path["start_ms"] = np.maximum(path["start_ms"], path["end_ms"].cummax().shift(fill_value=-np.inf))
    path["end_ms"] = path["end_ms"].clip(upper=calls.span[1])
    return path[path["end_ms"] > path["start_ms"]].reset_index(drop=True)


def working(model: RunModel, work: Work) -> pd.DataFrame:
    """Like `waiting`, with the call path in place of the call."""
    return _stretches(model.calls.rank[work.call], STATES.index(WORK), work.start, work.end, path=work.path)
