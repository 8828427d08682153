"""How far a recording is whole, and why it stops there."""

import os
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.readers.recording.folder import RunFile
from trimtab.readers.recording.job import RecordedJob, rank_name
from trimtab.support.names import listed


class Ending(NamedTuple):
    whole_until_ms: float
    notes: list[str]


def ending_of(job: RecordedJob, run: RunFile | None) -> Ending:
    """Return how far the recording is whole.

    Past the last call of a rank that was cut short, its peers' waits would have no other side.
    """
    calls = job.calls.assign(end_ms=job.ms(job.calls["file"], job.calls["end"]))
    calls = calls[calls["rank"].isin(job.processes.index)]
    files = job.streams.files
    names = job.call_names[calls.index]
    last_by_rank = calls.groupby("rank")["end_ms"].max()
    unfinished = last_by_rank.drop(calls["rank"][names == "MPI_Finalize"].unique())
    last_by_file = calls.groupby("file")["end_ms"].max()
    stopped = last_by_file[last_by_file.index.isin(files.index[(files["errno"] > 0) | files["is_damaged"]])]
    if unfinished.empty and stopped.empty:
        return Ending(np.inf, _failure(run))
    until_ms = float(pd.concat([unfinished, stopped]).min())
    began_ms = calls.loc[calls["file"].isin(job.processes["file"])].groupby("file")["end_ms"].first().min()
    cause = _cause(files, calls["rank"][names == "MPI_Abort"], unfinished.index, run)
    note = (
        f"The recording is cut short: {cause}. Only its first {max(0, until_ms - began_ms):,.0f} ms after MPI_Init, "
        "which every rank recorded, are analysed."
    )
    return Ending(until_ms, [note])


def _cause(files: pd.DataFrame, aborting: pd.Series, unfinished: pd.Index, run: RunFile | None) -> str:
    if len(stopped := files[files["errno"] > 0]):
        return f"{_named(stopped['rank'])} could write no more ({os.strerror(stopped['errno'].iloc[0])})"
    if len(damaged := files[files["is_damaged"]]):
        return f"the file of {_named(damaged['rank'])} is damaged"
    if len(aborting):
        return f"{_named(aborting)} called MPI_Abort"
    if run and run.was_interrupted:
        return "the command was interrupted"
    ended = f", and the command {_ended(run.status)}" if run and run.status else ""
    return f"{_named(unfinished)} did not reach MPI_Finalize{ended}"


def _failure(run: RunFile | None) -> list[str]:
    return [f"Every rank reached MPI_Finalize, but the command {_ended(run.status)}."] if run and run.status else []


def _ended(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"


def _named(ranks: pd.Series | pd.Index) -> str:
    return listed([rank_name(rank) for rank in set(ranks)], most=4)
