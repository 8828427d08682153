"""From the files of one MPI job to a table for each kind of record."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.readers.recording import format as raw
from trimtab.readers.recording.decoding import PLACE, Tables, content_of, decoded
from trimtab.readers.recording.folder import call_files
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.thinning import OUTLINED, Thinned, followers, outline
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
    stands_for: pd.Series
    """These two are those of `Thinned`: one with `file`, and one by position."""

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

    def require(self, holds: np.ndarray | pd.Series | bool) -> None:
        if not np.all(holds):
            raise InputError(f"{self.job}: these raw records are damaged, and contradict themselves; restore them")


def numbers_in(runs: tuple[tuple[int, int, int], ...]) -> Ints:
    return np.concatenate([np.empty(0, int), *(first + stride * np.arange(count) for first, stride, count in runs)])


class Gatherer:
    """Reads some of a job's files, one by one."""

    def __init__(self, job: Path, wanted: Iterable[Record] = Record) -> None:
        self._job = job
        self._wanted = wanted
        self._parts: list[Thinned] = []
        self._files: list[tuple[Path, int, int, bool]] = []
        self._texts: list[str] = []
        self._records = self._calls = 0

    def add(self, path: Path, thinned: Callable[[Tables], Thinned] = Thinned) -> float:
        """Return the share of the file's calls that is kept."""
        data = content_of(path)
        tables, records, end = decoded(data, self._records, self._wanted)
        part = thinned(tables)
        calls = part.tables[Record.CALL].shape[1]
        for record, table in part.tables.items():
            if table.size and record not in (Record.TEXT, Record.CALL):
                past = np.searchsorted(table[1], calls)
                table[1, :past] += self._calls
                table[1, past:] = -1
        for _, at, length in tables[Record.TEXT].T.tolist():  # its second field is where the text is
            self._texts.append(data[at : at + length].tobytes().decode(errors="replace"))
        errno = data[len(raw.MAGIC) + 1] if len(data) >= raw.HEADER_BYTES else 0
        self._files.append((path, _rank_of(path), int(errno), bool(data[end:].any())))
        self._parts.append(part)
        self._records += records
        self._calls += calls
        return calls / max(1, tables[Record.CALL].shape[1])

    def streams(self) -> Streams:
        parts, self._parts = self._parts, []
        position, count = np.concatenate([part.stands_for for part in parts]).T
        return Streams(
            self._job,
            pd.DataFrame(self._files, columns=["path", "rank", "errno", "is_damaged"]),
            {one: _joined([*PLACE, *raw.fields_of(one)], [part.tables[one] for part in parts]) for one in Record},
            self._texts,
            _joined(["start", "end", "calls"], [part.left_out.T for part in parts]),
            pd.Series(count, position),
        )


def read_streams(job: Path) -> Streams:
    gatherer = Gatherer(job)
    for path in call_files(job):
        gatherer.add(path)
    return gatherer.streams()


def skimmed(job: Path) -> Streams:
    """Read only what describes the job."""
    files = call_files(job)
    gatherer = Gatherer(job, OUTLINED)
    with progress("skimming", len(files)) as advance:
        for path in files:
            gatherer.add(path, outline)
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
