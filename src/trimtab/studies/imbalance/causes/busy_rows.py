"""A trace of ranks for the tables by resource and step, so that their busy time agrees with the causes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.model.calls import Library
from trimtab.model.trace import Role, Tasks
from trimtab.studies.imbalance.causes.model.clocks import Offsets
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.rows import DATA_LOADING, RankRows
from trimtab.studies.imbalance.causes.model.run_model import RunModel

WAITING = "waiting"
_TIMES = ["start_ms", "end_ms"]


def as_modelled(tasks: Tasks, model: RunModel, later_ms: float | None = None) -> Tasks:
    """Return the tasks on one clock, with all that the model takes for waiting as idle."""
    rows = model.rows
    table = with_modelled_roles(tasks.rows, rows)
    if model.offsets.are_evident:
        table[_TIMES] = np.transpose(
            [on_one_clock(rows.rank, table[name].to_numpy(), model.offsets) for name in _TIMES]
        )
    if len(waits := _waits_without_a_row(model)):
        table["kind"] = table["kind"].cat.set_categories(rows.kinds.union([WAITING], sort=False))
        table = pd.concat([table, waits.astype(table.dtypes[waits.columns])], ignore_index=True)
    if later_ms := delay_ms(rows, model.offsets) if later_ms is None else later_ms:
        table[_TIMES] += later_ms
    return replace(tasks, rows=table)


def with_modelled_roles(table: pd.DataFrame, rows: RankRows) -> pd.DataFrame:
    role = np.where(rows.role != rows.stated_role, rows.role, table["role"].to_numpy())
    role[(rows.library != Library.NONE) & (role == Role.BUSY)] = Role.IDLE
    role[rows.where_kind(DATA_LOADING.fullmatch) & rows.is_frame & ~rows.of_ranks(rows.is_gpu_rank)] = Role.BUSY
    return table.assign(role=role)


def on_one_clock(rank: Ints, times: Floats, offsets: Offsets) -> Floats:
    return np.where(rank >= 0, offsets.true_time(rank, times), times) if offsets.are_evident else times


def delay_ms(rows: RankRows, offsets: Offsets) -> float:
    """Return what must be added to the corrected times. Time before 0 counts nowhere, so none may move there."""
    return max(0, min(0, rows.start.min()) - on_one_clock(rows.rank, rows.start, offsets).min())


def _waits_without_a_row(model: RunModel) -> pd.DataFrame:
    """Return the main threads' waits that no row of theirs covers: for a call on another thread, or between polls."""
    calls = model.as_recorded
    rows = model.rows
    own_ms = np.append(rows.length, 0)[calls.row]
    is_added = calls.is_main & (calls.end - calls.start > own_ms + TOLERANCE_MS) & ~rows.is_gpu_rank.take(calls.rank)
    if not is_added.any():
        return pd.DataFrame()
    main_thread = np.zeros(calls.ranks, int)
    main_thread[rows.rank[rows.is_on_main_thread]] = rows.resource[rows.is_on_main_thread]
    return pd.DataFrame(
        {
            "resource": rows.resources[main_thread[calls.rank[is_added]]],
            "kind": WAITING,
            "role": Role.IDLE,
            "start_ms": calls.start[is_added],
            "end_ms": calls.end[is_added],
        }
    )
