"""From a recorded job to a task trace."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints, code_type
from trimtab.model.calls import RECORDER_PAUSE
from trimtab.model.long_trace import STANDS_FOR
from trimtab.model.trace import READINGS, Ranks, Role, Tasks
from trimtab.readers.recording import folder, readings, work
from trimtab.readers.recording.communicators import Communicators
from trimtab.readers.recording.ending import ending_of
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.index import Index
from trimtab.readers.recording.job import NO_CALL, RecordedJob, rank_name
from trimtab.readers.recording.messages import Traffic
from trimtab.readers.recording.pairing import Ends, paired
from trimtab.readers.recording.places import Names
from trimtab.readers.recording.processes import process_table, thread_table
from trimtab.readers.recording.streams import Streams, read_streams, skimmed
from trimtab.support.names import listed


class Part(NamedTuple):
    rows: pd.DataFrame
    resources: pd.DataFrame
    ends: Ends
    left_out: pd.DataFrame
    """The stretches that an excerpt does not have whole: lane, start, end, and about the `count` of lacking rows."""


def read_recording(path: Path) -> Tasks:
    recording = Recording(path, is_whole=True)
    rows, resources, ends, _ = recording.of_ranks(recording.job)
    if not (rows["role"] == Role.BUSY).any():
        notes = recording.ending.notes
        raise InputError(" ".join([f"{path}: a rank ended before its first call after MPI_Init.", *notes]))
    messages, alone = paired(ends, resources.index, recording.ending.whole_until_ms)
    return recording.as_tasks(rows, resources, messages, alone.until(recording.ending.whole_until_ms))


class Recording:
    def __init__(self, path: Path, is_whole: bool) -> None:
        """Unless it `is_whole`, `job` is thinned, and its ranks are read a few at a time."""
        self._jobs = jobs = folder.jobs_named_by(path)
        if not jobs:
            raise InputError(f"{path}: no recording is here; name the folder that `trimtab record` wrote")
        self._folder = jobs[0].parent
        run_file = self._folder / folder.RUN_FILE
        self._run = folder.read_stored(run_file, folder.RunFile) if run_file.exists() else None
        indexes = {job: Index(job) for job in jobs}
        outlines = map(skimmed, indexes.values())
        if is_whole:
            self.job = RecordedJob(read_streams(max(outlines, key=_length_ns).job if jobs[1:] else jobs[0]))
        else:
            self.job = RecordedJob(max(outlines, key=_length_ns))
        self.index = indexes[self.job.streams.job]
        self._communicators = Communicators(self.job)
        self.ending = ending_of(self.job, self._run)

    def of_ranks(self, job: RecordedJob) -> Part:
        """Read all of the job, or some of its ranks."""
        traffic = Traffic(job, self._communicators)
        lane, resources = _lanes(job)
        rows = _rows(job, traffic, lane, resources.index, Names(job, self._run.places if self._run else {}))
        ends = traffic.ends(pd.Categorical.from_codes(lane, resources.index))
        return Part(_until(rows, self.ending.whole_until_ms), resources, ends, _left_out(job))

    def as_tasks(self, rows: pd.DataFrame, resources: pd.DataFrame, messages: pd.DataFrame, unmatched: int) -> Tasks:
        job = self.job
        notes = [*self.ending.notes, *_on_jobs(self._jobs, job), *_on_stretching(self._folder, job), *_on_hosts(job)]
        if self._run is None:
            run_file = self._folder / folder.RUN_FILE
            notes.append(f"{run_file} is missing, as after trimtab itself was killed, so functions have no names.")
        if len(job.streams[Record.SAMPLE]):
            notes.append("The time in each function is an estimate from samples; calls, sleeps and I/O are timed.")
        ranks = Ranks(
            of_resource=resources["rank"],
            messages=messages,
            unmatched_messages=unmatched,
            missing=[rank_name(rank) for rank in range(job.size) if rank not in job.processes.index],
            clock_error_ms=job.clock_error_ms,
            counts_kernel=bool(job.streams[Record.THREAD]["counts_kernel"].all()),
            tables={"processes": process_table(job), "threads": thread_table(job)},
            reruns=[folder.read_stored(file, folder.RerunFile).rerun for file in folder.rerun_files(self._folder)],
        )
        return Tasks(rows, resources.drop(columns="rank"), notes=notes, ranks=ranks)


def _length_ns(job: Streams) -> int:
    calls = job[Record.CALL].groupby("file")["end"]
    return int((calls.max() - calls.min()).to_numpy().max(initial=0))


def _lanes(job: RecordedJob) -> tuple[Ints, pd.DataFrame]:
    """Return each call's resource, and the resources. A rank whose threads call MPI in turn is one resource."""
    calls = job.calls
    files = job.streams.files.assign(is_first=lambda files: files.index.isin(job.processes["file"]))
    files = files[job.has_calls & files["rank"].isin(job.processes.index)]
    files = files.sort_values(["rank", "is_first"], ascending=[True, False], kind="stable")
    has_threads = np.isin(job.rank_of_file, files["rank"][~files["is_first"]])
    threaded = calls[has_threads.take(calls["file"])].sort_values(["rank", "start"])
    overlaps = threaded["start"] < threaded.groupby("rank")["end"].shift(fill_value=0)
    thread = files.groupby("rank").cumcount().where(files["rank"].isin(threaded["rank"][overlaps]), 0)
    ranks = files["rank"].map(rank_name)
    names = ranks.where(thread == 0, ranks + " thread " + thread.astype("str"))
    nodes = job.processes["node"][files["rank"]].to_numpy()
    resources = pd.DataFrame({"resource_type": "CPU", "node": nodes, "rank": ranks}).set_index(names.to_numpy())
    resources = resources[~resources.index.duplicated()]
    lane = pd.Series(resources.index.get_indexer(names), files.index).reindex(job.streams.files.index, fill_value=-1)
    return lane.to_numpy(code_type(len(resources))).take(calls["file"]), resources


def _rows(job: RecordedJob, traffic: Traffic, lane: Ints, resources: pd.Index, names: Names) -> pd.DataFrame:
    call, is_call, start, end, kind = work.rows_of(job, lane, names)
    file = job.calls["file"].to_numpy().take(call)
    collectives = _collective_columns(job, traffic)
    collective = np.full(len(call), -1)
    row_of_call = np.zeros(len(lane), int)
    rows = np.flatnonzero(is_call)
    row_of_call[call[rows]] = rows
    collective[row_of_call[collectives.index]] = np.arange(len(collectives))
    columns = {
        "role": np.where(is_call | (kind == RECORDER_PAUSE), np.int8(Role.IDLE), np.int8(Role.BUSY)),
        **{name: cells.array.take(collective, allow_fill=True) for name, cells in collectives.items()},
        "kind": kind,
        "resource": pd.Categorical.from_codes(lane.take(call), resources, validate=False),
        **readings.readings_of(job, file, start, end),
        "start_ms": job.ms(file, start),
        "end_ms": job.ms(file, end),
    }
    if len(job.streams.lacking):
        columns[STANDS_FOR] = np.ones(len(call), int)
        columns[STANDS_FOR][rows] = job.stands_for(call[rows])
    return pd.DataFrame(columns, copy=False)


def _left_out(job: RecordedJob) -> pd.DataFrame:
    file, start, end, calls = (job.streams.left_out[name].to_numpy() for name in ("file", "start", "end", "calls"))
    lane = pd.Categorical(list(map(rank_name, job.rank_of_file[file])))
    return pd.DataFrame({"lane": lane, "start": job.ms(file, start), "end": job.ms(file, end), "count": 2 * calls})


def _collective_columns(job: RecordedJob, traffic: Traffic) -> pd.DataFrame:
    """Return the columns of collectives, by call. Those that no call needs are left out."""
    table = traffic.collectives.drop_duplicates("call").set_index("call")
    communicators = [f"communicator {number}" for number in range(table["comm"].to_numpy().max(initial=-1) + 1)]
    columns = {
        "communicator": pd.Categorical.from_codes(table["comm"], communicators),
        "root": pd.Categorical.from_codes(table["root"], [rank_name(rank) for rank in range(job.size)]),
        "communicator_rank": table["member"],
        "is_sparse": table["sparse"].where(table["sparse"] > 0),
        "completed_ms": job.middle_ms(table["completion"].where(table["completion"] != table.index, NO_CALL)),
    }
    return pd.DataFrame(columns, table.index).dropna(axis=1, how="all")


def _until(rows: pd.DataFrame, until_ms: float) -> pd.DataFrame:
    if np.isinf(until_ms):
        return rows
    # Each rank keeps its MPI_Init, even if another was cut short before that ended.
    is_kept = (rows["start_ms"] < until_ms) | ~rows["resource"].duplicated()
    rows = rows[is_kept].reset_index(drop=True)
    end = rows["end_ms"].clip(upper=np.maximum(until_ms, rows["start_ms"]))
    readings = rows.columns.intersection(READINGS)
    rows[readings] = rows[readings].mul((end - rows["start_ms"]) / (rows["end_ms"] - rows["start_ms"]), axis=0)
    return rows.assign(end_ms=end)


def _on_jobs(jobs: list[Path], job: RecordedJob) -> Iterator[str]:
    if len(jobs) > 1:
        yield (
            f"The command started {len(jobs):,} MPI jobs, and this is the longest, {job.streams.job.name}. "
            f"For another, give its folder in {job.streams.job.parent} to `trimtab imbalance`."
        )


def _on_stretching(run: Path, job: RecordedJob) -> Iterator[str]:
    factors = folder.read_stretch(run)
    if stretched := [f"{rank_name(rank)} by {factor:g}" for rank, factor in factors.items() if rank < job.size]:
        yield f"The recorder stretched the work of {listed(stretched)}, as it was asked to."
    if absent := [rank_name(rank) for rank in factors if rank >= job.size]:
        yield f"The job has no {listed(absent)}, so that was not stretched."


def _on_hosts(job: RecordedJob) -> Iterator[str]:
    if (clocks := job.processes["clock"].nunique()) > 1 and job.clock_error_ms is not None:
        drift = "The run ended before their drift was measured" if job.has_unmeasured_drift else "So is their drift"
        yield (
            f"The ranks read {clocks:,} clocks, whose offsets are measured and corrected. {drift}. "
            f"They then agree within {job.clock_error_ms:.3g} ms; processes.csv has the figures."
        )
    if readings.offered_counters(job) > readings.usable_counters(job):
        yield "The counters are not used: they ran for only part of the time, as when another tool counts too."
