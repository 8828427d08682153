"""From the files of one MPI job to a table for each kind of record."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.readers.recording import format as raw
from trimtab.readers.recording.folder import call_files
from trimtab.readers.recording.format import Record
from trimtab.storage.files import reading
from trimtab.support.jit import inlined, kernel, lean

MAX_RANKS = 1 << 22
_TAGS = max(Record) + 1
_PLACE = ["position", "call"]
"""The number of a record in the job, and that of the next CALL record of its file, or -1."""
_OUTLINED = {
    *(Record.TEXT, Record.PROCESS, Record.THREAD, Record.MODULE, Record.SITE, Record.COMMUNICATOR),
    *(Record.OFFSET, Record.THREAD_TIME, Record.RUN, Record.CALL, Record.READING, Record.SAMPLE, Record.BLOCKED),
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
        own, its_records, end = _decoded(data, records, 0 if thinned else calls, _OUTLINED if thinned else Record)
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
    site = tables[Record.CALL][len(_PLACE)]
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


def with_other_texts(path: Path, change: Callable[[str], str]) -> bytes:
    """Return a thread's file with each of its texts changed, such as the node's name and the paths of libraries."""
    data = _content(path)
    texts = _decoded(data, 0, 0, [Record.TEXT])[0][Record.TEXT]
    content = data.tobytes()
    pieces = []
    done = 0
    for _, at, length in texts.T.tolist():
        text = os.fsencode(change(os.fsdecode(content[at : at + length])))
        pieces += [content[done : at - len(_varint(length))], _varint(len(text)), text]
        done = at + length
    return b"".join([*pieces, content[done:]])


def _varint(length: int) -> bytes:
    groups = [2 * length >> shift & 127 for shift in range(0, length.bit_length() + 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def _decoded(data: Ints, records: int, calls: int, wanted: Iterable[Record]) -> tuple[dict[Record, Ints], int, int]:
    """Return the wanted kinds as arrays of fields x records, the number of records, and where the sound data ends."""
    counts = np.zeros(_TAGS, np.int64)
    end = _count(data, _FIELD_COUNT, counts)
    kept = counts * np.isin(np.arange(_TAGS), list(wanted))
    widths = _FIELD_COUNT + len(_PLACE)
    firsts = np.cumsum(kept * widths) - kept * widths
    values = np.empty(kept @ widths, np.int64)
    memory = np.zeros(_CHAINS, np.int64), np.zeros((_HANDLE_CHAINS, _RECENT_HANDLES), np.int64)
    _decode(data[:end], _FIELD_COUNT, _CHAIN, firsts.copy(), kept, values, records, calls, *memory)
    tables = {one: values[firsts[one] :][: kept[one] * widths[one]].reshape(widths[one], -1) for one in Record}
    return tables, int(counts.sum()), end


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
    columns = dict(zip(names, np.concatenate(parts, axis=1) if parts[1:] else parts[0], strict=True))
    file = np.repeat(np.arange(len(parts), dtype=np.int32), [part.shape[1] for part in parts])
    return pd.DataFrame({**columns, "file": file}, copy=False)


_HEADER_BYTES = raw.HEADER_BYTES
_CHAINS = len(raw.CHAINS)
_HANDLE_CHAINS = raw.HANDLE_CHAINS
_RECENT_HANDLES = raw.RECENT_HANDLES
_LONGEST_FIELD = 10
_TEXT = Record.TEXT.value
_CALL = Record.CALL.value


@lean
def _count(data: Ints, field_count: Ints, counts: Ints) -> int:
    """Count the whole records of each kind, and return where they end."""
    end = _HEADER_BYTES
    while end < len(data) and 0 < data[end] < len(field_count):
        tag = np.int64(data[end])
        at = end + 1
        fields_left = field_count[tag]
        while fields_left and at < len(data):
            fields_left -= data[at] < 128
            at += 1
        if fields_left or at - end > _LONGEST_FIELD * field_count[tag] + 1:
            return end
        if tag == _TEXT:
            length = _field(data, end + 1)[0]
            if not 0 <= length <= len(data) - at:
                return end
            at += length
        counts[tag] += 1
        end = at
    return end


@lean
def _decode(
    data: Ints,
    field_count: Ints,
    chain: Ints,
    next_value: Ints,
    kept: Ints,
    values: Ints,
    position: int,
    call: int,
    last: Ints,
    recent: Ints,
) -> None:
    """Fill `values` from whole records. A kind's fields lie `kept` apart. The last two arrays begin as zeros."""
    at = _HEADER_BYTES
    while at < len(data):
        tag = np.int64(data[at])
        at += 1
        row, stride = next_value[tag], kept[tag]
        next_value[tag] += 1
        value = 0
        for field in range(field_count[tag]):
            value, at = _field(data, at)
            if chain[tag, field] >= 0:
                value = _unchained(value, chain[tag, field], last, recent)
            if stride:
                values[row + (2 + field) * stride] = value
        if stride:
            values[row] = position
            values[row + stride] = at if tag == _TEXT else call
        at += value if tag == _TEXT else 0
        position += 1
        call += tag == _CALL


@inlined
def _field(data: Ints, at: int) -> tuple[Any, int]:
    """Return a zigzag varint, and where it ends."""
    number = np.uint64(0)
    shift = 0
    while True:
        byte = np.int64(data[np.uint64(at)])
        number |= np.uint64(byte & 127) << np.uint64(shift & 63)
        at += 1
        shift += 7
        if byte < 128:
            return np.int64(number >> np.uint64(1)) ^ -np.int64(number & np.uint64(1)), at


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
