"""Where each GPU's time goes. Its streams are no peers, so they count together."""

import re

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Library
from trimtab.studies.imbalance.causes.model.intervals import Intervals, covered_ms, innermost, uncovered
from trimtab.studies.imbalance.causes.model.rows import DATA_LOADING, RankRows
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.steps.selection import device_of
from trimtab.support.grouping import sums
from trimtab.support.lanes import first_at_or_after

_COPY = re.compile(r"mem(cpy|set)(\b|[HDP]).*|copy(host|device)to\w+", re.IGNORECASE)
QUEUED_GAP_MS = 0.03
"""A GPU takes less than this to go from one kernel to the next that is queued."""
LONGEST_LAUNCH_MS = 2
"""A task that starts later than this after its launch, and for most of a gap, may wait for another GPU."""
STRAY = 0.001
"""A GPU with less than this share of the tasks' time on its rank's busiest is not in use."""


def gpu_table(model: RunModel) -> pd.DataFrame | None:
    """Return a row for each GPU, whose parts add up to its rank's run. None if no rank's work is a GPU's."""
    rows = model.rows
    if not rows.is_kernel.any():
        return None
    is_call = rows.is_overlapped_call & rows.of_ranks(rows.is_gpu_rank) & (rows.library != Library.PROFILER)
    gpu, rank, names = _gpus(rows, rows.is_kernel | (is_call & rows.is_on_a_gpu))
    calls = model.as_recorded
    begin, end = calls.start[calls.is_first & calls.is_main], calls.end[calls.is_last & calls.is_main]
    run = Intervals(np.arange(len(rank)), begin[rank], end[rank])
    start, finish = (model.offsets.true_time(rows.rank, times) for times in (rows.start, rows.end))

    def covered_by(chosen: Flags) -> Intervals:
        return innermost(gpu[chosen], start[chosen], finish[chosen])[1]

    def total_ms(stretches: Intervals, chosen: Flags | bool = True) -> Floats:
        return sums(stretches.lane, (stretches.end - stretches.start) * chosen, len(rank))

    is_copy = rows.is_kernel & rows.where_kind(_COPY.fullmatch)
    without_compute = uncovered(run, covered_by(rows.is_kernel & ~is_copy))[1]
    without_work = uncovered(without_compute, covered_by(is_copy))[1]
    communication = covered_by(is_call)
    idle = uncovered(without_work, communication)[1]
    is_for_the_host = _waits_for_the_host(rows, idle, gpu, start, rows.is_kernel | is_call, np.bincount(rank)[rank] > 1)
    is_loading = rows.is_frame & rows.of_ranks(rows.is_gpu_rank) & rows.where_kind(DATA_LOADING.fullmatch)
    loading = innermost(rows.rank[is_loading], start[is_loading], finish[is_loading])[1]
    on_each_gpu = pd.DataFrame({"lane": rank}).reset_index().merge(pd.DataFrame(loading._asdict()))
    loading = Intervals._make(on_each_gpu[name].to_numpy() for name in ("index", "start", "end"))
    loading_ms = covered_ms(idle, loading) * is_for_the_host
    columns = {
        "rank": rows.names[rank],
        "gpu": names,
        "run_ms": run.end - run.start,
        "compute_ms": run.end - run.start - total_ms(without_compute),
        "copy_ms": total_ms(without_compute) - total_ms(without_work),
        "communication_ms": total_ms(without_work) - total_ms(idle),
        "host_wait_ms": total_ms(idle, is_for_the_host),
        "other_idle_ms": total_ms(idle, ~is_for_the_host),
        "data_loading_ms": sums(idle.lane, loading_ms, len(rank)),
    }
    table = pd.DataFrame(columns)
    table["hidden_communication_ms"] = covered_ms(run, communication) - table["communication_ms"]
    return table.round(9)


def _gpus(rows: RankRows, is_on_one: Flags) -> tuple[Ints, Ints, list[str]]:
    """Return each row's GPU, and each GPU's rank and name. Other rows go with their rank's first GPU."""
    streams = np.unique(rows.resource[is_on_one])
    of_stream = [(rows.rank_of_resource[stream], device_of(rows.resources[stream])) for stream in streams]
    busy_ms = pd.Series(sums(rows.resource, (rows.end - rows.start) * is_on_one, 0)[streams])
    busy_ms = busy_ms.groupby([list(column) for column in zip(*of_stream, strict=True)]).sum()
    in_use = busy_ms.index[busy_ms >= STRAY * busy_ms.groupby(level=0).transform("max")]
    number = {gpu: at for at, gpu in enumerate(in_use)}
    rank = np.array([rank for rank, _ in number])
    of_resource = np.searchsorted(rank, rows.rank_of_resource)
    for stream, gpu in zip(streams, of_stream, strict=True):
        of_resource[stream] = number.get(gpu, of_resource[stream])
    return of_resource[rows.resource], rank, [name.rpartition("/")[2] for _, name in number]


def _waits_for_the_host(
    rows: RankRows, idle: Intervals, gpu: Ints, start: Floats, is_task: Flags, has_peers: Flags
) -> Flags:
    """Flag the idle stretches at whose start the GPU's next task had not been launched.

    Where the launch is not known, a long stretch counts, if the trace has a host at all.
    """
    table = rows.tasks.rows
    has_a_host = (~rows.is_on_a_gpu & ~rows.is_step & (rows.library == Library.NONE)).any()
    is_long = (idle.end - idle.start > QUEUED_GAP_MS) & has_a_host
    if "launched_ms" not in table:
        return is_long
    task = np.flatnonzero(is_task)
    task = task[np.lexsort((start[task], gpu[task]))]
    launched = (table["launched_ms"].to_numpy(float) + start - rows.start)[task]
    following = np.append(launched, np.nan)[first_at_or_after(gpu[task], start[task], idle.lane, idle.end)]
    was_held_up = has_peers[idle.lane] & (idle.end - following > np.fmax(LONGEST_LAUNCH_MS, following - idle.start))
    return np.where(np.isnan(following), is_long, (following > idle.start) & ~was_held_up)
