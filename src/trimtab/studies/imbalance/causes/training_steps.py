"""PyTorch's steps: each rank's time in each, as compute, data loading, communication and idle."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.model.calls import Library
from trimtab.studies.imbalance.causes.model.call_paths import Work
from trimtab.studies.imbalance.causes.model.intervals import Intervals, covered_ms
from trimtab.studies.imbalance.causes.model.rows import DATA_LOADING
from trimtab.studies.imbalance.causes.model.run_model import RunModel

PARTS = ["compute_ms", "data_loading_ms", "communication_ms", "idle_ms"]


def step_table(model: RunModel, work: Work) -> pd.DataFrame:
    """Split each rank's steps into their parts.

    Communication is only the part that no work covers. For a GPU, data loading is only what it waits for.
    """
    rows = model.rows
    calls = model.calls
    step_row, steps = rows.by_rank(rows.is_step)
    start, end = (times.clip(*calls.span) for times in model.offsets.on_one_clock(steps)[1:])
    steps = Intervals(steps.lane, start, end)

    def time_in_each_step(rank: Ints, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return covered_ms(steps, Intervals(rank, start, end))

    is_loading = _under_the_data_loader(work)[work.path]
    # Time with no kernel or operator is work only in that the rank is not waiting.
    is_compute = np.append(rows.is_evident_work, False)[work.row] & ~is_loading
    is_communication = calls.is_main & ~np.isin(calls.library[calls.owner], (Library.NONE, Library.PROFILER))
    rank = calls.rank[work.call]
    table = pd.DataFrame(
        {
            "rank": rows.names[steps.lane],
            "step": [int(kind.rpartition("#")[2]) for kind in rows.kinds[rows.kind[step_row]]],
            "duration_ms": end - start,
            "compute_ms": time_in_each_step(rank[is_compute], work.start[is_compute], work.end[is_compute]),
            "data_loading_ms": time_in_each_step(rank[is_loading], work.start[is_loading], work.end[is_loading]),
            "communication_ms": time_in_each_step(
                calls.rank[is_communication], calls.start[is_communication], calls.end[is_communication]
            ),
        }
    )
    table["idle_ms"] = (table["duration_ms"] - table[PARTS[:-1]].sum(axis=1)).clip(lower=0)
    return table[table["duration_ms"] > 0].reset_index(drop=True)


def _under_the_data_loader(work: Work) -> np.ndarray:
    tree = work.tree
    is_under = np.array([bool(DATA_LOADING.fullmatch(name)) for name in tree.name])
    for level in tree.levels:
        is_under[level] |= is_under[tree.parent[level]]
    return is_under
