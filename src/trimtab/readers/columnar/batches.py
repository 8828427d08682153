"""A long table in batches of rows, with an index of the times in each short block of them.

A batch's blocks lie in order of time in several files, so a window's are read together, and past files can go.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trimtab.model.arrays import Floats, Ints, lane_order
from trimtab.model.long_trace import LeftOutError
from trimtab.readers.columnar.columns import Blocks, ColumnFiles, write_columns
from trimtab.storage.arrow_files import write_table
from trimtab.support.lanes import first_at_or_after, last_at_or_before

BLOCK_ROWS = 512
ROWS_AT_ONCE = 1_000_000
BLOCKS_IN_A_FILE = 256
_LEFT_OUT = -1
_WIDER_SHARE = 0.06
"""If an excerpt was too narrow, one with this much of the run on each side is tried before all is read."""


def write_frame(frame: pd.DataFrame, folder: Path, name: str, number: int = 0) -> None:
    columns = {}
    for title, cells in frame.items():
        if isinstance(cells.dtype, pd.CategoricalDtype):  # of one type in every batch
            words = pa.array(cells.cat.categories.astype("str").to_list(), pa.string())
            codes = cells.cat.codes.to_numpy(np.int32)
            columns[title] = pa.DictionaryArray.from_arrays(codes, words, mask=codes < 0)
        else:
            columns[title] = pa.array(cells.to_numpy()) if cells.dtype.kind in "fiub" else pa.array(cells)
    write_table(pa.table(columns), _file(folder, name, number))


def _file(folder: Path, name: str, number: int) -> Path:
    return folder / f"{name}-{number:06}.arrow"


def files_of(folders: Sequence[Path], name: str) -> list[Path]:
    return [file for folder in folders for file in sorted(folder.glob(f"{name}-*.arrow"))]


def read_frames(folders: Sequence[Path], name: str) -> tuple[pd.DataFrame, Ints]:
    """Return all frames of this name as one, and the number of the file that each row is from."""
    tables = [pa.ipc.open_file(file.read_bytes()).read_all() for file in files_of(folders, name)]
    return _joined(tables), np.repeat(np.arange(len(tables)), [len(table) for table in tables]).astype(int)


def _joined(tables: Sequence[pa.Table]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame()
    return pa.concat_tables(tables, promote_options="permissive").to_pandas(split_blocks=True, use_threads=False)


def write_batch(
    rows: pd.DataFrame,
    lane: pd.Categorical,
    start: Floats,
    end: Floats,
    folder: Path,
    name: str,
    number: int,
    breaks: Sequence[int] | Ints = (),
    rows_for_each: int = 1,
) -> None:
    """Write rows that are in order of lane and start. A new block begins at each of the `breaks`.

    With `rows_for_each` rows of the trace for each of these, a block of them lasts as long as one of the trace's.
    """
    size = max(1, BLOCK_ROWS // rows_for_each)
    is_new = np.append(True, lane.codes[1:] != lane.codes[:-1])
    is_new[np.asarray(breaks, int)] = True
    changes = np.flatnonzero(is_new)
    blocks = -(-np.diff(changes, append=len(rows)) // size)
    first = np.repeat(changes, blocks) + size * _counting(blocks)
    count = np.diff(first, append=len(rows))
    index = {"lane": lane[first], "count": count, "start": start[first]}
    index |= {"last_start": start[first + count - 1], "end": np.maximum.reduceat(end, first)}
    index["file"], index["first"] = _write_in_order_of_time(rows, count, index["end"], _file(folder, name, number))
    write_frame(pd.DataFrame(index), folder, f"index.{name}", number)


def _write_in_order_of_time(rows: pd.DataFrame, count: Ints, end: Floats, batch: Path) -> Ints:
    """Write blocks of so many rows. Return each one's file, and its first row there."""
    past = np.cumsum(count)
    places = np.empty((2, len(count)), int)
    files: list[list[slice]] = []
    for own in np.split(np.argsort(end, kind="stable"), range(BLOCKS_IN_A_FILE, len(count), BLOCKS_IN_A_FILE)):
        places[0, own], places[1, own] = len(files), np.cumsum(count[own]) - count[own]
        files.append(list(map(slice, (past[own] - count[own]).tolist(), past[own].tolist())))
    write_columns(rows, files, batch)
    return places


def write_left_out(stretches: pd.DataFrame, folder: Path, name: str, number: int) -> None:
    """Add blocks that an excerpt lacks to the index: lane, start, end and count. Their files sort after the others."""
    if len(stretches):
        blocks = stretches.assign(file=0, first=_LEFT_OUT, last_start=stretches["end"])
        write_frame(blocks, folder, f"index.{name}-left_out", number)


def _counting(counts: Ints) -> Ints:
    """Count from 0 up to each of these, one after the other."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


class Batches:
    def __init__(self, folders: Sequence[Path], name: str) -> None:
        self._folders = folders
        self._name = name

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """lane, batch, file, first, count, start, last_start and end."""
        blocks, batch = read_frames(self._folders, f"index.{self._name}")
        if blocks.empty:
            blocks = pd.DataFrame(0, [], ["file", "first", "count", "start", "last_start", "end"])
            blocks["lane"] = pd.Categorical([])
        return blocks.assign(batch=batch)

    @cached_property
    def _files(self) -> ColumnFiles:
        return ColumnFiles(files_of(self._folders, self._name))

    @cached_property
    def _files_by_end(self) -> list[tuple[float, int, int]]:
        ends = self.blocks[self.blocks["first"] != _LEFT_OUT].groupby(["batch", "file"], as_index=False)["end"].max()
        return sorted(zip(ends["end"], ends["batch"], ends["file"], strict=True), reverse=True)

    def delete_before(self, time: float) -> None:
        """Delete the files whose blocks all end before this time."""
        while self._files_by_end and self._files_by_end[-1][0] < time:
            _, batch, file = self._files_by_end.pop()
            self._files.delete(batch, file)

    @cached_property
    def _by_start(self) -> tuple[Ints, Ints, Floats, Floats]:
        """The blocks in order of lane and start, with those two, and the latest end so far in the lane."""
        lane, start = self.blocks["lane"].array.codes, self.blocks["start"].to_numpy(float)
        order = lane_order(lane, start)
        reached = self.blocks["end"].take(order).groupby(lane[order]).cummax().to_numpy(float, copy=True)
        return order, lane[order].astype(np.int32), start[order], reached

    def touching(self, low: Floats, high: Floats) -> pd.DataFrame:
        """Return the blocks that end after `low` and begin by `high`. These are by category of the lanes."""
        order, lane, start, reached = self._by_start
        lanes = np.arange(len(low))
        first, last = first_at_or_after(lane, reached, lanes, low), last_at_or_before(lane, start, lanes, high)
        counts = np.where(first >= 0, last + 1 - first, 0).clip(0)
        blocks = self.blocks.take(np.sort(order[np.repeat(first, counts) + _counting(counts)]))
        return blocks[blocks["end"].to_numpy() > low[blocks["lane"].array.codes]]

    def take(self, blocks: pd.DataFrame, without: Sequence[str] = ()) -> pd.DataFrame:
        """Return the rows of these blocks, which are in the order of the index."""
        wanted = Blocks._make(blocks[name].to_numpy() for name in ("batch", "file", "first", "count"))
        if (wanted.first == _LEFT_OUT).any():
            raise LeftOutError(_WIDER_SHARE * (self.blocks["end"].max() - self.blocks["start"].min()))
        return self._files.read(wanted, without)


def portions(blocks: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield as many of the blocks at a time as may be read at once."""
    portion = blocks["count"].to_numpy().cumsum() // ROWS_AT_ONCE
    return (blocks[portion == number] for number in np.unique(portion))
