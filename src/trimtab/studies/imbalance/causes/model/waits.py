"""Each rank's time by what it was spent on, and the critical path through it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL, Wait
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.run_model import RunModel

WORK = "work"
STATES = [*(wait.name.lower() for wait in Wait), WORK]


class Stretches(NamedTuple):
    """In order of rank and time."""

    rank: Ints
    state: Ints  # a position in STATES
    start: Floats
    end: Floats
    call: Ints  # the one that is waited in, or NO_CALL


class Waiting(NamedTuple):
    """A call waits until it is released, and then transfers."""

    before_the_start: Stretches
    until_released: Stretches
    once_released: Stretches
    after_the_end: Stretches


def _stretches(
    rank: Ints, state: Ints | int, start: Floats | float, end: Floats | float, call: Ints | int
) -> Stretches:
    """Return these stretches, without those of no length."""
    takes_time = np.greater(end, start)
    return Stretches._make(np.broadcast_to(column, len(rank))[takes_time] for column in (rank, state, start, end, call))


def as_table(parts: Sequence[Stretches]) -> pd.DataFrame:
    rank, state, start, end, _ = map(np.concatenate, zip(*parts, strict=True))
    return pd.DataFrame({"rank": rank, "state": state, "start_ms": start, "end_ms": end})


def work_between(calls: Calls, before: Ints) -> Stretches:
    return _stretches(calls.rank[before], STATES.index(WORK), calls.end[before - 1], calls.start[before], NO_CALL)


def _once_released(model: RunModel, call: Ints) -> Ints:
    state = np.where(model.is_explained[call], np.int8(Wait.TRANSFER), np.int8(Wait.UNMATCHED))
    return np.where(model.calls.operation[call] == Operation.PAUSE, np.int8(Wait.RECORDER), state)


def waiting(model: RunModel) -> Waiting:
    calls = model.calls
    call = np.flatnonzero(calls.is_main)
    owner = calls.owner[call]
    rank = calls.rank[call]
    start = calls.start[call]
    end = calls.end[call]
    released = model.replay.released[owner].clip(start, end)
    ranks = np.arange(calls.ranks)
    first, last = calls.span
    return Waiting(
        _stretches(ranks, Wait.START_AND_END, first, start[calls.is_first[call]], NO_CALL),
        _stretches(rank, model.replay.wait[owner], start, released, owner),
        _stretches(rank, _once_released(model, call), released, end, owner),
        _stretches(ranks, Wait.START_AND_END, end[calls.is_last[call]], last, NO_CALL),
    )


def rank_table(model: RunModel, waits: Waiting, has_critical_work: Flags) -> pd.DataFrame:
    calls = model.calls
    by_class = np.zeros((calls.ranks, len(Wait)))
    for part in waits:
        cell = part.rank * len(Wait) + part.state
        by_class += sums(cell, part.end - part.start, by_class.size).reshape(by_class.shape)
    columns = {
        "rank": model.rows.names,
        "work_ms": calls.work_by_rank,
        "wait_ms": by_class.sum(axis=1),
        **{
            f"{STATES[wait]}_ms": by_class[:, wait] for wait in Wait if wait != Wait.RECORDER or by_class[:, wait].any()
        },
        "critical_ms": sums(calls.rank, calls.work * has_critical_work, calls.ranks),
        "clock_offset_ms": model.offsets.ms,
    }
    return pd.DataFrame(columns)


def critical_path(model: RunModel, has_transfer: Flags, has_work: Flags) -> pd.DataFrame:
    """Return the path's rank, state, start_ms and end_ms, in order of time. The stretches add up to the run."""
    calls = model.calls
    call = np.flatnonzero(has_transfer)
    beginning = np.flatnonzero(has_work & calls.is_first)
    parts = [
        _stretches(calls.rank[beginning], Wait.START_AND_END, calls.span[0], calls.start[beginning], NO_CALL),
        _stretches(calls.rank[call], _once_released(model, call), model.replay.released[call], calls.end[call], call),
        work_between(calls, np.flatnonzero(has_work & ~calls.is_first)),
    ]
    path = as_table(parts).sort_values(["start_ms", "end_ms"], ignore_index=True)
    # Where clocks drift, a call seems to end before what released it, and two stretches overlap.
    path["start_ms"] = np.maximum(path["start_ms"], path["end_ms"].cummax().shift(fill_value=-np.inf))
    path["end_ms"] = path["end_ms"].clip(upper=calls.span[1])
    return path[path["end_ms"] > path["start_ms"]].reset_index(drop=True)


def waits_table(model: RunModel, until_released: Stretches) -> pd.DataFrame:
    """Return who waits for whom, and in which call, the longest wait first."""
    calls = model.calls
    rank, state, start, end, call = until_released
    keys = {
        "rank": pd.Categorical.from_codes(rank, model.rows.names),
        "waits_for": pd.Categorical.from_codes(calls.rank[model.replay.releaser[call]], model.rows.names),
        "call": pd.Categorical.from_codes(calls.kind[call], model.rows.kinds),
        "is_inferred": state == Wait.UNMATCHED,
    }
    table = pd.DataFrame(keys).assign(wait_ms=end - start).loc[lambda rows: rows["rank"] != rows["waits_for"]]
    totals = table.groupby(list(keys), dropna=False, as_index=False)["wait_ms"].sum()
    return totals.sort_values("wait_ms", ascending=False, kind="stable", ignore_index=True)


def unknown_ms(model: RunModel) -> float:
    """Return the most unknown time that one rank has. Of a call beside the work, only what it waits out counts."""
    if not model.unknown:
        return 0.0
    calls = model.calls
    is_waited_out = calls.is_main & (model.unknown.ms[calls.owner] > 0)
    waited = sums(calls.owner, (calls.end - calls.start) * is_waited_out, len(calls))
    return float(sums(calls.rank, np.minimum(waited, model.unknown.ms), calls.ranks).max())
