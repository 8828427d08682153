"""Reading a long recording a few ranks at a time. The ends of messages wait on the disk, by sender, to be paired."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.model.long_trace import ALWAYS, LeftOutError, Shard, Span
from trimtab.model.trace import Tasks, no_messages
from trimtab.readers.columnar.batches import (
    ROWS_AT_ONCE,
    Batches,
    read_frames,
    write_frame,
    write_left_out,
)
from trimtab.readers.columnar.writing import (
    RESOURCES,
    Piece,
    times_of,
    write_about,
    write_by_lane,
    write_messages,
    write_rows,
)
from trimtab.readers.recording import folder as layout
from trimtab.readers.recording.decoding import content_of
from trimtab.readers.recording.job import RecordedJob
from trimtab.readers.recording.landmarks import excerpt
from trimtab.readers.recording.pairing import Alone, Ends, paired
from trimtab.readers.recording.streams import Gatherer
from trimtab.readers.recording.tasks import Recording
from trimtab.readers.recording.thinning import Content, all_records
from trimtab.support.ahead import one_ahead
from trimtab.support.grouping import numbered
from trimtab.support.progress import progress
from trimtab.support.room import free_memory, require_memory

_BYTES_AT_ONCE = ROWS_AT_ONCE * layout.BYTES_IN_A_ROW
_AMPLE_MEMORY = 2e9
"""With this much, twice as many bytes are read at once. Reading is then a sixth quicker, and takes 200 MB more."""
_LEAST_SHARE = 0.03
"""An excerpt counts as this much of its file at least, so that progress shows."""
_EXCERPT = "excerpt"


def store_rows(path: Path, shard: Shard, folder: Path, wanted: Span, threads: int) -> None:
    recording = Recording(path, is_whole=False)
    job, until_ms = recording.job, recording.ending.whole_until_ms
    files = job.streams.files[job.streams.files["rank"].isin(job.processes.index)]
    files = files.assign(size=[file.stat().st_size for file in files["path"]])
    size = files.groupby("rank")["size"].sum()
    what = f"{path}: reading rank {size.idxmax()}, the one with most calls,"
    require_memory(layout.MEMORY_FOR_A_BYTE * size.max(), what, "use a larger machine, or record a shorter run")
    own = files[files["rank"].isin(size.index[shard.share(len(size))])]

    def pieces() -> Iterator[Piece]:
        read = map(recording.of_ranks, _some_ranks(recording, own, wanted if np.isinf(until_ms) else ALWAYS))
        for number, (rows, resources, ends, left_out) in enumerate(one_ahead(read, threads)):
            _write_ends(ends, folder, number)
            if len(left_out):
                write_frame(pd.DataFrame({"from_ms": [wanted[0]]}), folder, _EXCERPT)
            yield Piece(Tasks(rows, resources.assign(until_ms=until_ms)), left_out)

    write_rows(pieces(), int(own["size"].sum()) // layout.BYTES_IN_A_ROW, folder, wanted)
    if not shard.number:
        write_about(recording.as_tasks(pd.DataFrame(), pd.DataFrame({"rank": []}), no_messages(), 0), folder)


def _some_ranks(recording: Recording, files: pd.DataFrame, wanted: Span) -> Iterator[RecordedJob]:
    """Yield as many at a time as may be in memory. Of a rank with one calling thread, a range takes an excerpt."""
    job = recording.job
    at_once = _BYTES_AT_ONCE * (2 if free_memory() > _AMPLE_MEMORY else 1)
    gatherer, gathered = Gatherer(job.streams.job), 0.0
    for _, of_a_rank in groupby(files.sort_values("rank", kind="stable").itertuples(), attrgetter("rank")):
        if gathered >= at_once:
            yield RecordedJob(gatherer.streams(), job)
            gatherer, gathered = Gatherer(job.streams.job), 0.0
        threads = list(of_a_rank)
        has_one_caller = sum(job.has_calls[one.Index] for one in threads) == 1
        for one in threads:
            data, content = _read(recording, one.Index, one.path, wanted if has_one_caller else ALWAYS)
            gathered += one.size * max(gatherer.add(one.path, data, content), _LEAST_SHARE)
    if gathered:
        yield RecordedJob(gatherer.streams(), job)


def _read(recording: Recording, file: int, path: Path, wanted: Span) -> tuple[Ints, Content]:
    if wanted == ALWAYS:
        data = content_of(path)
        return data, all_records(data)
    data, found = recording.index.with_landmarks(path)
    if isinstance(found, Content):
        return data, found
    first, last = np.searchsorted(recording.job.ms(np.array([file]), found.starts[1:-1]), sorted(wanted)).tolist()
    return data, excerpt(data, found, first, last + 1)


def _write_ends(ends: Ends, folder: Path, number: int) -> None:
    for name, table in ends._asdict().items():
        if not number:
            write_frame(table.head(0), folder, f"no.{name}")
        if len(table):
            lane = pd.Categorical.from_codes(*numbered(table["sender"].to_numpy()))
            as_time = table["sender"].to_numpy(float)  # they are used in this order
            write_by_lane(table, lane, as_time, as_time, folder, name, number)


def store_messages(path: Path, shard: Shard, of_rows: Sequence[Path], folder: Path) -> None:
    resources = read_frames(of_rows, "resources")[0].set_index("resource").rename_axis(None).drop(columns="origin_ms")
    until_ms = resources.pop("until_ms").iloc[0]
    stored = [Batches(of_rows, name) for name in Ends._fields]
    size = pd.concat(one.blocks[["end", "count"]] for one in stored).groupby("end")["count"].sum()
    own = size.iloc[shard.share(len(size))]
    empty = [read_frames(of_rows, f"no.{name}")[0] for name in Ends._fields]
    of_an_excerpt = read_frames(of_rows, _EXCERPT)[0]

    def pieces() -> Iterator[tuple[pd.DataFrame, int]]:
        with progress("matching messages", own.sum()) as advance:
            for number, senders in own.groupby(own.cumsum() // ROWS_AT_ONCE):
                found = (one.take(one.blocks[one.blocks["end"].isin(senders.index)]) for one in stored)
                ends = Ends._make(table if len(table) else none for table, none in zip(found, empty, strict=True))
                if not shard.is_a_job:
                    for one in stored:
                        one.delete_before(senders.index[-1] + 1)
                messages, alone = paired(ends, resources.index, until_ms)
                if of_an_excerpt.empty:
                    yield messages, alone.until(until_ms)
                elif alone.show_a_loss(ends):
                    raise LeftOutError  # only all ends tell how many messages are lost
                else:
                    write_left_out(_stretches(alone, of_an_excerpt["from_ms"].item()), folder, "messages", number)
                    yield messages, 0
                advance(senders.sum())

    write_messages(pieces(), folder)
    if not shard.number:
        write_frame(resources.reset_index(names="resource"), folder, RESOURCES)


def _stretches(alone: Alone, from_ms: float) -> pd.DataFrame:
    """Return the stretch before the range in which messages lack a side, and the one after."""
    start, end = map(np.concatenate, zip(*map(times_of, alone), strict=True))
    sides = pd.DataFrame({"start": start, "end": end}).groupby(end < from_ms).agg({"start": "min", "end": "max"})
    return sides.assign(lane=pd.Categorical([_EXCERPT] * len(sides)), count=0)
