"""Reading a long recording a few ranks at a time. The ends of messages wait on the disk, by sender, to be paired."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.model.long_trace import Shard, Span
from trimtab.model.trace import Tasks, no_messages
from trimtab.readers.columnar.batches import ROWS_AT_ONCE, Batches, read_frames, write_frame
from trimtab.readers.columnar.writing import RESOURCES, write_about, write_by_lane, write_messages, write_rows
from trimtab.readers.recording import folder as layout
from trimtab.readers.recording.job import RecordedJob
from trimtab.readers.recording.pairing import Ends, paired
from trimtab.readers.recording.streams import read_streams
from trimtab.readers.recording.tasks import Recording
from trimtab.support.ahead import one_ahead
from trimtab.support.grouping import numbered
from trimtab.support.progress import progress
from trimtab.support.room import free_memory, require_memory

_BYTES_AT_ONCE = ROWS_AT_ONCE * layout.BYTES_IN_A_ROW
_MEMORY_FOR_A_BYTE = 40
_AMPLE_MEMORY = 2e9
"""With this much, twice as many bytes are read at once. Reading is then a sixth quicker, and takes 200 MB more."""


def store_rows(path: Path, shard: Shard, folder: Path, wanted: Span, threads: int) -> None:
    recording = Recording(path, is_whole=False)
    files = recording.job.streams.files
    files = files[files["rank"].isin(recording.job.processes.index)]
    size = pd.Series([file.stat().st_size for file in files["path"]], files["rank"]).groupby(level=0).sum()
    what = f"{path}: reading rank {size.idxmax()}, the one with most calls,"
    require_memory(_MEMORY_FOR_A_BYTE * size.max(), what, "use a larger machine, or record a shorter run")
    own = size.iloc[shard.share(len(size))]
    at_once = _BYTES_AT_ONCE * (2 if free_memory() > _AMPLE_MEMORY else 1)

    def of_ranks(ranks: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame, Ends]:
        streams = read_streams(recording.job.streams.job, files["path"][files["rank"].isin(ranks)])
        return recording.of_ranks(RecordedJob(streams, recording.job))

    def pieces() -> Iterator[Tasks]:
        read = (of_ranks(ranks.index) for _, ranks in own.groupby(own.cumsum() // at_once))
        for number, (rows, resources, ends) in enumerate(one_ahead(read, threads)):
            _write_ends(ends, folder, number)
            yield Tasks(rows, resources.assign(until_ms=recording.ending.whole_until_ms))

    write_rows(pieces(), int(own.sum()) // layout.BYTES_IN_A_ROW, folder, wanted)
    if not shard.number:
        write_about(recording.as_tasks(pd.DataFrame(), pd.DataFrame({"rank": []}), no_messages(), 0), folder)


def _write_ends(ends: Ends, folder: Path, number: int) -> None:
    for name, table in ends._asdict().items():
        if not number:
            write_frame(table.head(0), folder, f"no.{name}")
        if len(table):
            lane = pd.Categorical.from_codes(*numbered(table["sender"].to_numpy()))
            no_time = np.zeros(len(table))
            write_by_lane(table, lane, no_time, no_time, folder, name, number)


def store_messages(path: Path, shard: Shard, of_rows: Sequence[Path], folder: Path) -> None:
    resources = read_frames(of_rows, "resources")[0].set_index("resource").rename_axis(None).drop(columns="origin_ms")
    until_ms = resources.pop("until_ms").iloc[0]
    stored = [Batches(of_rows, name) for name in Ends._fields]
    size = pd.concat(one.blocks.astype({"lane": "str"}) for one in stored).groupby("lane")["count"].sum()
    own = size.iloc[shard.share(len(size))]
    empty = [read_frames(of_rows, f"no.{name}")[0] for name in Ends._fields]

    def pieces() -> Iterator[tuple[pd.DataFrame, int]]:
        with progress("matching messages", own.sum()) as advance:
            for _, senders in own.groupby(own.cumsum() // ROWS_AT_ONCE):
                found = (one.take(one.blocks[one.blocks["lane"].isin(senders.index)]) for one in stored)
                ends = Ends._make(table if len(table) else none for table, none in zip(found, empty, strict=True))
                yield paired(ends, resources.index, until_ms)
                advance(senders.sum())

    write_messages(pieces(), folder)
    if not shard.number:
        write_frame(resources.reset_index(names="resource"), folder, RESOURCES)
