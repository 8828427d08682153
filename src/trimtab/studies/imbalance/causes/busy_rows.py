"""A trace of ranks for the tables by resource and step, so that their busy time agrees with the causes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.model.calls import Library
from trimtab.model.trace import Role, Tasks
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.rows import DATA_LOADING
from trimtab.studies.imbalance.causes.model.run_model import RunModel

WAITING = "waiting"


def as_modelled(tasks: Tasks, model: RunModel) -> Tasks:
    """Return the tasks on one clock, with all that the model takes for waiting as idle."""
    rows = model.rows
    role = np.where(rows.role != rows.stated_role, rows.role, tasks.rows["role"].to_numpy())
    role[(rows.library != Library.NONE) & (role == Role.BUSY)] = Role.IDLE
    role[rows.where_kind(DATA_LOADING.fullmatch) & rows.is_frame & ~rows.of_ranks(rows.is_gpu_rank)] = Role.BUSY
    table = tasks.rows.assign(role=role)
    if model.offsets.are_evident:
        for name in ("start_ms", "end_ms"):
            table[name] = np.where(
                rows.rank >= 0, model.offsets.true_time(rows.rank, table[name].to_numpy()), table[name]
            )
    if len(waits := _waits_without_a_row(model)):
        table["kind"] = table["kind"].cat.set_categories(rows.kinds.union([WAITING], sort=False))
        table = pd.concat([table, waits.astype(table.dtypes[waits.columns])], ignore_index=True)
    # Time before 0 counts nowhere, so the correction must not move any there.
    if delay := max(0, min(0, tasks.rows["start_ms"].min()) - table["start_ms"].min()):
        table[["start_ms", "end_ms"]] += delay
    return replace(tasks, rows=table)


def _waits_without_a_row(model: RunModel) -> pd.DataFrame:
    """Return the main threads' waits that no row of theirs covers: for a call on another thread, or between polls."""
    calls = model.as_recorded
    rows = model.rows
    own_ms = np.append(rows.end - rows.start, 0)[calls.row]
    is_added = calls.is_main & (calls.end - calls.start > own_ms + TOLERANCE_MS) & ~rows.is_gpu_rank[calls.rank]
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
