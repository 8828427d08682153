"""From the files of one MPI job to a table for each kind of record."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.readers.recording import format as raw
from trimtab.readers.recording.folder import call_files
from trimtab.readers.recording.format import Record
from trimtab.storage.files import reading
from trimtab.support.jit import inlined, lean

MAX_RANKS = 1 << 22
_TAGS = max(Record) + 1
_PLACE = ["position", "call"]
"""The number of a record in the job, and that of the next CALL record of its file, or -1."""
_DESCRIBING = {
    *(Record.TEXT, Record.PROCESS, Record.THREAD, Record.MODULE, Record.SITE, Record.COMMUNICATOR),
    *(Record.OFFSET, Record.THREAD_TIME),
}
_FIELD_COUNT = np.array([0, *(len(raw.fields_of(record)) for record in Record)])
_CHAIN = np.full((_TAGS, _FIELD_COUNT.max()), raw.NO_CHAIN)
for _record in Record:
    _CHAIN[_record, : _FIELD_COUNT[_record]] = [raw.chain_of(field) for field in raw.fields_of(_record)]


@dataclass(frozen=True)
class Streams:
    """Each table has its record's fields, the columns of _PLACE, and `file`: the row of `files` that it is from."""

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
        data = _content(path)
        values, firsts, counts, end = _decoded(data, records, 0 if thinned else calls)
        records += int(counts.sum())
        own = {}
        for record in Record:
            width = _FIELD_COUNT[record] + len(_PLACE)
            own[record] = values[firsts[record] :][: counts[record] * width].reshape(-1, width)
        own = _thinned(own, calls) if thinned else own
        calls += len(own[Record.CALL])
        for record, table in own.items():
            if record == Record.TEXT:  # its second column is where the text is
                texts += [data[at : at + length].tobytes().decode(errors="replace") for _, at, length in table.tolist()]
            else:
                table[table[:, 1] == calls, 1] = -1
            parts[record].append(table)
        errno = data[len(raw.MAGIC) + 1] if len(data) >= raw.HEADER_BYTES else 0
        files.append((path, _rank_of(path), int(errno), bool(data[end:].any())))
    tables = {record: _joined(record, parts.pop(record)) for record in Record}
    return Streams(job, pd.DataFrame(files, columns=["path", "rank", "errno", "is_damaged"]), tables, texts)


def _thinned(tables: dict[Record, Ints], calls_before: int) -> dict[Record, Ints]:
    """Keep a file's first and last call at each site and reading, each address once, and no message."""
    site = tables[Record.CALL][:, len(_PLACE)]
    made = tables[Record.COMMUNICATOR][:, 1]
    is_kept = ~pd.Series(site).duplicated().to_numpy() | ~pd.Series(site).duplicated("last").to_numpy()
    is_kept[made[made < len(site)]] = True
    calls = np.flatnonzero(is_kept)
    kept: dict[Record, Ints | slice] = {record: slice(None if record in _DESCRIBING else 0) for record in Record}
    kept[Record.CALL] = calls
    kept[Record.READING] = np.unique([0, len(tables[Record.READING]) - 1])[: len(tables[Record.READING])]
    for record, addresses in ((Record.SAMPLE, 1), (Record.BLOCKED, 2)):
        table = tables[record]
        modules_before = np.searchsorted(tables[Record.MODULE][:, 0], table[:, 0])
        kept[record] = np.flatnonzero(~pd.DataFrame(table[:, -addresses:]).assign(of=modules_before).duplicated())
    position = tables[Record.RUN][:, 0]
    described = np.append(tables[Record.PROCESS][:, 0], tables[Record.COMMUNICATOR][:, 0])
    kept[Record.RUN] = np.flatnonzero(np.isin(_followers(position), described))
    thinned = {record: table[kept[record]].copy() for record, table in tables.items()}
    for record, table in thinned.items():
        if record != Record.TEXT:
            table[:, 1] = calls_before + np.searchsorted(calls, table[:, 1])
    return thinned


def _followers(position: Ints) -> Ints:
    """Return the position of the first other record after each of these RUN records."""
    is_last = np.diff(position, append=np.iinfo(np.int64).max) > 1
    return (position[is_last] + 1)[np.cumsum(is_last) - is_last]


def with_other_texts(path: Path, change: Callable[[str], str]) -> bytes:
    """Return a thread's file with each of its texts changed, such as the node's name and the paths of libraries."""
    data = _content(path)
    values, firsts, counts, _ = _decoded(data, 0, 0)
    content = data.tobytes()
    pieces = []
    done = 0
    for _, at, length in values[firsts[Record.TEXT] :][: 3 * counts[Record.TEXT]].reshape(-1, 3).tolist():
        text = os.fsencode(change(os.fsdecode(content[at : at + length])))
        pieces += [content[done : at - len(_varint(length))], _varint(len(text)), text]
        done = at + length
    return b"".join([*pieces, content[done:]])


def _varint(length: int) -> bytes:
    groups = [2 * length >> shift & 127 for shift in range(0, length.bit_length() + 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def _decoded(data: Ints, records: int, calls: int) -> tuple[Ints, Ints, Ints, int]:
    """Return the fields of all records, kind by kind, each kind's start and count, and where the sound data ends."""

    def decode(data: Ints, next_value: Ints, values: Ints) -> tuple[Ints, int]:
        counts = np.zeros(_TAGS, np.int64)
        memory = (np.zeros(size, np.int64) for size in (_CHAINS, (_HANDLE_CHAINS, _RECENT_HANDLES), _CHAIN.shape[1]))
        return counts, _decode(data, _FIELD_COUNT, _CHAIN, next_value, values, records, calls, counts, *memory)

    counts, end = decode(data, np.zeros(_TAGS, int), np.empty(0, int))
    sizes = counts * (_FIELD_COUNT + len(_PLACE))
    firsts = np.cumsum(sizes) - sizes
    values = np.empty(sizes.sum(), int)
    decode(data[:end], firsts.copy(), values)
    return values, firsts, counts, end


def _content(path: Path) -> Ints:
    with reading(path):
        data = np.fromfile(path, np.uint8)
    if not raw.MAGIC.startswith(data[: len(raw.MAGIC)].tobytes()):
        raise InputError(f"{path}: not a file of trimtab's recorder, or its start is damaged")
    if len(data) > len(raw.MAGIC) and data[len(raw.MAGIC)] != raw.VERSION:
        raise InputError(f"{path}: format version {data[len(raw.MAGIC)]} needs a newer trimtab")
    return data


def _rank_of(path: Path) -> int:
    rank = path.name.removeprefix("rank-").partition(".")[0]
    if not rank.isdecimal() or int(rank) >= MAX_RANKS:
        raise InputError(f"{path}: the name holds no rank; give the file its own name back, or move it away")
    return int(rank)


def _joined(record: Record, parts: list[Ints]) -> pd.DataFrame:
    names = [*_PLACE, *raw.fields_of(record)]
    columns = {name: np.concatenate([part[:, at] for part in parts]) for at, name in enumerate(names)}
    file = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
    return pd.DataFrame({**columns, "file": file}, copy=False)


_HEADER_BYTES = raw.HEADER_BYTES
_CHAINS = len(raw.CHAINS)
_HANDLE_CHAINS = raw.HANDLE_CHAINS
_RECENT_HANDLES = raw.RECENT_HANDLES
_TEXT = Record.TEXT.value
_CALL = Record.CALL.value


@lean
def _decode(
    data: Ints,
    field_count: Ints,
    chain: Ints,
    next_value: Ints,
    values: Ints,
    position: int,
    call: int,
    counts: Ints,
    last: Ints,
    recent: Ints,
    fields: Ints,
) -> int:
    """Count the whole records of each kind, and return where they end. Unless `values` is empty, fill it too.

    The last four arrays begin as zeros.
    """
    end = _HEADER_BYTES
    while end < len(data) and 0 < data[end] < len(field_count):
        tag = np.int64(data[end])
        at = end + 1
        for field in range(field_count[tag]):
            number = np.uint64(0)
            shift = 0
            while True:
                if at == len(data) or shift > 63:
                    return end
                byte = np.int64(data[at])
                number |= np.uint64(byte & 127) << np.uint64(shift)
                at += 1
                shift += 7
                if byte < 128:
                    break
            fields[field] = np.int64(number >> np.uint64(1)) ^ -np.int64(number & np.uint64(1))
            if len(values) and chain[tag, field] >= 0:
                fields[field] = _unchained(fields[field], chain[tag, field], last, recent)
        if tag == _TEXT and not 0 <= fields[0] <= len(data) - at:
            return end
        if len(values):
            row = next_value[tag]
            values[row] = position
            values[row + 1] = at if tag == _TEXT else call
            for field in range(field_count[tag]):
                values[row + 2 + field] = fields[field]
            next_value[tag] = row + 2 + field_count[tag]
        end = at + fields[0] if tag == _TEXT else at
        counts[tag] += 1
        position += 1
        call += tag == _CALL
    return end


@inlined
def _unchained(stored: int, chain: int, last: Ints, recent: Ints) -> int:
    if chain >= _HANDLE_CHAINS:
        last[chain] += stored
    elif stored & 1:
        last[chain] = recent[chain, (stored >> 1) % _RECENT_HANDLES]
    else:
        last[chain] += stored >> 1
        recent[chain, np.uint64(last[chain]) % np.uint64(_RECENT_HANDLES)] = last[chain]
    return last[chain]
