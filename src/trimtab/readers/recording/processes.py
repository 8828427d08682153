"""Where each rank ran, and how much CPU time each of its threads used."""

import numpy as np
import pandas as pd

from trimtab.readers.recording.format import Record
from trimtab.readers.recording.job import NS_IN_A_MS, RecordedJob, rank_name
from trimtab.readers.recording.streams import numbers_in

_WHOLE_PROCESS = 0
_ENDED = "threads that ended"
_LEAST_ENDED_SHARE = 0.01


def process_table(job: RecordedJob) -> pd.DataFrame:
    runs = job.streams.runs_before(Record.PROCESS)
    processes = job.processes
    columns = {
        "rank": [rank_name(rank) for rank in processes.index],
        "node": processes["node"].to_numpy(),
        "cpus": [_as_ranges(numbers_in(runs.get(row, ()))) for row in processes["row"]],
        "clock": [f"{clock:016x}" for clock in processes["clock"]],
        "clock_offset_ms": job.clocks["offset"].to_numpy() / NS_IN_A_MS,
        "clock_drift_ppm": job.clocks["drift"].to_numpy(float) * 1e6,
    }
    return pd.DataFrame(columns)


def _as_ranges(cpus: np.ndarray) -> str:
    """Write CPUs as Linux does: 0-3,8."""
    ranges = np.split(cpus, np.flatnonzero(np.diff(cpus) != 1) + 1) if len(cpus) else []
    return ",".join(f"{own[0]}-{own[-1]}" if len(own) > 1 else f"{own[0]}" for own in ranges)


def thread_table(job: RecordedJob) -> pd.DataFrame:
    """Return each thread's CPU time from the end of MPI_Init to the last time that it was seen."""
    streams = job.streams
    seen = streams[Record.THREAD_TIME].assign(name=streams.text_before(Record.THREAD_TIME))
    seen = seen.assign(rank=job.rank_of_file[seen["file"]], name=seen["name"].str.strip()).sort_values("time")
    seen = seen[seen["rank"].isin(job.processes.index)]
    times = seen.groupby("rank")["time"]
    at_first = seen[seen["time"] == times.transform("min")].groupby(["rank", "thread"])["thread_cpu"].first()
    threads = seen.groupby(["rank", "thread"]).agg({"name": "last", "is_mpis": "last", "thread_cpu": "max"})
    threads["cpu"] = threads["thread_cpu"] - at_first.reindex(threads.index, fill_value=0)
    threads = threads.reset_index()
    length = (times.max() - times.min())[threads["rank"]].to_numpy()

    # The process's own time less its threads' is that of threads which came and went between two looks.
    is_process = threads["thread"] == _WHOLE_PROCESS
    of_threads = threads["cpu"].where(~is_process, 0).groupby(threads["rank"]).transform("sum")
    threads.loc[is_process, "cpu"] -= of_threads
    threads.loc[is_process, "name"] = _ENDED
    callers = job.of(Record.THREAD).set_index(["rank", "thread"]).index
    calls_mpi = threads.set_index(["rank", "thread"]).index.isin(callers)
    table = pd.DataFrame(
        {
            "rank": [rank_name(rank) for rank in threads["rank"]],
            "thread": (~is_process).groupby(threads["rank"]).cumsum().where(~is_process) - 1,
            "name": threads["name"],
            "owner": np.where(threads["is_mpis"] & ~calls_mpi, "mpi", "program"),
            "calls_mpi": calls_mpi,
            "cpu_ms": threads["cpu"] / NS_IN_A_MS,
            "cpu_share": threads["cpu"] / np.where(length > 0, length, np.nan),
        }
    )
    return table[~is_process | (table["cpu_share"] > _LEAST_ENDED_SHARE)].reset_index(drop=True)
