"""From the files of one MPI job to a table for each kind of record."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.readers.recording import format as raw
from trimtab.readers.recording.decoding import CALL, PLACE, POSITION, WITHOUT_A_CALL, content_of
from trimtab.readers.recording.folder import call_files
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.frames import picked
from trimtab.readers.recording.index import Index
from trimtab.readers.recording.thinning import LACKING, LEFT_OUT, POOLED, Content, all_records, followers
from trimtab.support.progress import progress

MAX_RANKS = 1 << 22


@dataclass(frozen=True)
class Streams:
    """Each table has its record's fields, the columns of PLACE, and `file`: the row of `files` that it is from."""

    job: Path
    files: pd.DataFrame
    """path, rank, errno (why the writing stopped, or 0) and is_damaged."""
    tables: dict[Record, pd.DataFrame]
    texts: list[str]
    left_out: pd.DataFrame
    lacking: pd.DataFrame
    pooled: pd.DataFrame
    """These three are those of `Content`, with `file`."""

    def __getitem__(self, record: Record) -> pd.DataFrame:
        return self.tables[record]

    def text_before(self, record: Record) -> list[str]:
        found = np.searchsorted(self[Record.TEXT]["position"], self[record]["position"]) - 1
        self.require(found >= 0)
        return [self.texts[at] for at in found]

    def runs_before(self, record: Record) -> dict[int, tuple[tuple[int, int, int], ...]]:
        """Return the runs of numbers that come straight before records of this kind, by those records' rows."""
        runs = self[Record.RUN]
        owner = pd.Index(self[record]["position"]).get_indexer(followers(runs["position"].to_numpy()))
        self.require(runs["count"].between(1, MAX_RANKS))
        found: dict[int, list[tuple[int, int, int]]] = {}
        for row, run in zip(owner[owner >= 0], runs.loc[owner >= 0, ["first", "stride", "count"]].values, strict=True):
            found.setdefault(int(row), []).append(tuple(run.tolist()))
        return {row: tuple(own) for row, own in found.items()}

    def lacking_around(self, position: pd.Series) -> tuple[Ints, Ints]:
        """Return how many like each of these records are left out before it, and after it."""
        if self.lacking.empty:
            return np.zeros(len(position), int), np.zeros(len(position), int)
        found = pd.Index(self.lacking["position"]).get_indexer(position)
        return picked(self.lacking["earlier"], found, 0), picked(self.lacking["later"], found, 0)

    def require(self, holds: np.ndarray | pd.Series | bool) -> None:
        if not np.all(holds):
            raise InputError(f"{self.job}: these raw records are damaged, and contradict themselves; restore them")


def numbers_in(runs: tuple[tuple[int, int, int], ...]) -> Ints:
    return np.concatenate([np.empty(0, int), *(first + stride * np.arange(count) for first, stride, count in runs)])


class Gatherer:
    """Reads some of a job's files, one by one."""

    def __init__(self, job: Path) -> None:
        self._job = job
        self._parts: list[Content] = []
        self._files: list[tuple[Path, int, int, bool]] = []
        self._texts: list[str] = []
        self._records = self._calls = 0

    def add(self, path: Path, data: Ints, part: Content) -> float:
        """Return the share of the file's calls that is kept."""
        calls = part.tables[Record.CALL].shape[1]
        for record, table in part.tables.items():
            if table.size and record not in WITHOUT_A_CALL:
                past = table[CALL].searchsorted(calls)
                table[CALL, :past] += self._calls
                table[CALL, past:] = -1
        for table in (*part.tables.values(), part.lacking, part.pooled):
            if table.size:
                table[POSITION] += self._records
        view, (_, firsts, lengths) = data.data, part.tables[Record.TEXT].tolist()
        self._texts += [str(view[at : at + size], "utf-8", "replace") for at, size in zip(firsts, lengths, strict=True)]
        errno = data[len(raw.MAGIC) + 1] if len(data) >= raw.HEADER_BYTES else 0
        self._files.append((path, _rank_of(path), int(errno), bool(data[part.end :].any())))
        self._parts.append(part)
        self._records += part.records
        self._calls += calls
        return calls / max(1, calls + part.left_out[LEFT_OUT.index("calls")].sum())

    def streams(self) -> Streams:
        parts, self._parts = self._parts, []
        return Streams(
            self._job,
            pd.DataFrame(self._files, columns=["path", "rank", "errno", "is_damaged"]),
            {one: _joined([*PLACE, *raw.fields_of(one)], [part.tables[one] for part in parts]) for one in Record},
            self._texts,
            _joined(LEFT_OUT, [part.left_out for part in parts]),
            _joined(LACKING, [part.lacking for part in parts]),
            _joined(POOLED, [part.pooled for part in parts]),
        )


def read_streams(job: Path) -> Streams:
    gatherer = Gatherer(job)
    for path in call_files(job):
        data = content_of(path)
        gatherer.add(path, data, all_records(data))
    return gatherer.streams()


def skimmed(index: Index) -> Streams:
    """Read only what describes the job."""
    files = call_files(index.job)
    gatherer = Gatherer(index.job)
    with progress("skimming", len(files)) as advance:
        for path in files:
            data = content_of(path)
            gatherer.add(path, data, index.outline(path, data))
            advance(1)
    return gatherer.streams()


def _rank_of(path: Path) -> int:
    rank = path.name.removeprefix("rank-").partition(".")[0]
    if not rank.isdecimal() or int(rank) >= MAX_RANKS:
        raise InputError(f"{path}: the name holds no rank; give the file its own name back, or move it away")
    return int(rank)


def _joined(names: list[str], parts: list[Ints]) -> pd.DataFrame:
    columns = dict(zip(names, np.concatenate(parts, axis=1) if parts[1:] else parts[0], strict=True))
    file = np.repeat(np.arange(len(parts), dtype=np.int32), [part.shape[1] for part in parts])
    return pd.DataFrame({**columns, "file": file}, copy=False)
