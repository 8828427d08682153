"""From the files of one MPI job to a table for each kind of record."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.readers.recording import format as raw
from trimtab.readers.recording.decoding import PLACE, content_of, decoded
from trimtab.readers.recording.folder import call_files
from trimtab.readers.recording.format import Record
from trimtab.support.jit import kernel

MAX_RANKS = 1 << 22
_OUTLINED = {
    *(Record.TEXT, Record.PROCESS, Record.THREAD, Record.MODULE, Record.SITE, Record.COMMUNICATOR),
    *(Record.OFFSET, Record.THREAD_TIME, Record.RUN, Record.CALL, Record.READING, Record.SAMPLE, Record.BLOCKED),
}


@dataclass(frozen=True)
class Streams:
    """Each table has its record's fields, the columns of PLACE, and `file`: the row of `files` that it is from."""

    job: Path
    files: pd.DataFrame
    """path, rank, errno (why the writing stopped, or 0) and is_damaged."""
    tables: dict[Record, pd.DataFrame]
    texts: list[str]

    def __getitem__(self, record: Record) -> pd.DataFrame:
        return self.tables[record]

    def text_before(self, record: Record) -> list[str]:
        found = np.searchsorted(self[Record.TEXT]["position"], self[record]["position"]) - 1
        self.require(found >= 0)
        return [self.texts[at] for at in found]

    def runs_before(self, record: Record) -> dict[int, tuple[tuple[int, int, int], ...]]:
        """Return the runs of numbers that come straight before records of this kind, by those records' rows."""
        runs = self[Record.RUN]
        owner = pd.Index(self[record]["position"]).get_indexer(_followers(runs["position"].to_numpy()))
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


def read_streams(job: Path, paths: Iterable[Path] | None = None, thinned: bool = False) -> Streams:
    """Read these files of a job, or all. If `thinned`, keep only what describes the job: see `_thinned`."""
    parts: dict[Record, list[Ints]] = {record: [] for record in Record}
    files = []
    texts = []
    records = calls = 0
    for path in call_files(job) if paths is None else paths:
        data = content_of(path)
        own, its_records, end = decoded(data, records, 0 if thinned else calls, _OUTLINED if thinned else Record)
        records += its_records
        own = _thinned(own, calls) if thinned else own
        calls += own[Record.CALL].shape[1]
        for record, table in own.items():
            if record == Record.TEXT:  # its second field is where the text is
                texts += [
                    data[at : at + length].tobytes().decode(errors="replace") for _, at, length in table.T.tolist()
                ]
            else:
                table[1, np.searchsorted(table[1], calls) :] = -1
            parts[record].append(table)
        errno = data[len(raw.MAGIC) + 1] if len(data) >= raw.HEADER_BYTES else 0
        files.append((path, _rank_of(path), int(errno), bool(data[end:].any())))
    tables = {record: _joined(record, parts.pop(record)) for record in Record}
    return Streams(job, pd.DataFrame(files, columns=["path", "rank", "errno", "is_damaged"]), tables, texts)


def _thinned(tables: dict[Record, Ints], calls_before: int) -> dict[Record, Ints]:
    """Keep a file's first and last call at each site and reading, each address once, and no message."""
    site = tables[Record.CALL][len(PLACE)]
    made = tables[Record.COMMUNICATOR][1]
    calls = np.union1d(_first_and_last(site, tables[Record.SITE].shape[1]), made[made < len(site)])
    kept: dict[Record, Ints | slice] = dict.fromkeys(Record, slice(None))
    kept[Record.CALL] = calls
    readings = tables[Record.READING].shape[1]
    kept[Record.READING] = np.unique([0, readings - 1])[:readings]
    for record, addresses in ((Record.SAMPLE, 1), (Record.BLOCKED, 2)):
        table = tables[record]
        modules_before = np.searchsorted(tables[Record.MODULE][0], table[0])
        kept[record] = np.flatnonzero(~pd.DataFrame(table[-addresses:].T).assign(of=modules_before).duplicated())
    described = np.append(tables[Record.PROCESS][0], tables[Record.COMMUNICATOR][0])
    kept[Record.RUN] = np.flatnonzero(np.isin(_followers(tables[Record.RUN][0]), described))
    thinned = {record: table[:, kept[record]].copy() for record, table in tables.items()}
    for record, table in thinned.items():
        if record != Record.TEXT:
            table[1] = calls_before + np.searchsorted(calls, table[1])
    return thinned


@kernel
def _first_and_last(site: Ints, sites: int) -> Ints:
    """Return each site's first and last call. A site that the file does not name counts as one more."""
    found = np.full((sites + 1, 2), -1)
    for call in range(len(site)):
        own = site[call] if 0 <= site[call] < sites else sites
        if found[own, 0] < 0:
            found[own, 0] = call
        found[own, 1] = call
    return found.ravel()[found.ravel() >= 0]


def _followers(position: Ints) -> Ints:
    """Return the position of the first other record after each of these RUN records."""
    is_last = np.diff(position, append=np.iinfo(np.int64).max) > 1
    return (position[is_last] + 1)[np.cumsum(is_last) - is_last]


def _rank_of(path: Path) -> int:
    rank = path.name.removeprefix("rank-").partition(".")[0]
    if not rank.isdecimal() or int(rank) >= MAX_RANKS:
        raise InputError(f"{path}: the name holds no rank; give the file its own name back, or move it away")
    return int(rank)


def _joined(record: Record, parts: list[Ints]) -> pd.DataFrame:
    names = [*PLACE, *raw.fields_of(record)]
    columns = dict(zip(names, np.concatenate(parts, axis=1) if parts[1:] else parts[0], strict=True))
    file = np.repeat(np.arange(len(parts), dtype=np.int32), [part.shape[1] for part in parts])
    return pd.DataFrame({**columns, "file": file}, copy=False)
