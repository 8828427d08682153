"""The bytes of a thread's file as arrays of records."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.readers.recording import format as raw
from trimtab.readers.recording.format import Record
from trimtab.storage.files import reading
from trimtab.support.jit import inlined, lean

_TAGS = max(Record) + 1
PLACE = ["position", "call"]
"""The number of a record in the job, and that of the next CALL record of its file, or -1."""
POSITION, CALL, AT = range(3)
"""The first two are the rows of PLACE. A decoder's state has all three, with its next byte, and then its chains."""
WITHOUT_A_CALL = (Record.TEXT, Record.CALL)
"""A text has its first byte there, and a call its own number in the file."""
_FIELD_COUNT = np.array([0, *(len(raw.fields_of(record)) for record in Record)])
_CHAIN = np.full((_TAGS, _FIELD_COUNT.max()), raw.NO_CHAIN)
for _record in Record:
    _CHAIN[_record, : _FIELD_COUNT[_record]] = [raw.chain_of(name) for name in raw.fields_of(_record)]
_WIDTHS = _FIELD_COUNT + len(PLACE)
_CHAINS = len(raw.CHAINS)
_HANDLE_CHAINS = raw.HANDLE_CHAINS
_RECENT_HANDLES = raw.RECENT_HANDLES
_STATE = AT + 1 + _CHAINS + _HANDLE_CHAINS * _RECENT_HANDLES
_ALL_CALLS = np.iinfo(np.int64).max
_LONGEST_FIELD = 10
_TEXT = Record.TEXT.value
_CALL = Record.CALL.value


Tables = dict[Record, Ints]
"""An array for each kind, with a row for each of PLACE and of its fields."""


def field(tables: Tables, record: Record, name: str) -> Ints:
    return tables[record][len(PLACE) + raw.fields_of(record).index(name)]


def beginning() -> Ints:
    state = np.zeros(_STATE, np.int64)
    state[AT] = raw.HEADER_BYTES
    return state


def decoded(data: Ints, state: Ints, wanted: Iterable[Record]) -> tuple[Tables, int, int]:
    """Return the wanted kinds from this state on, the number of records, and where the sound data ends."""
    counts = np.zeros(_TAGS, np.int64)
    rest = data[state[AT] :]
    length = _count(rest, _FIELD_COUNT, counts)
    kept = np.zeros(_TAGS, np.int64)
    kept[list(wanted)] = counts[list(wanted)]
    sizes = kept * _WIDTHS
    firsts = np.cumsum(sizes) - sizes
    values = np.empty(sizes.sum(), np.int64)
    _decode(rest[:length], _FIELD_COUNT, _CHAIN, firsts.copy(), kept, values, _ALL_CALLS, *_parts(state.copy()))
    layout = zip(Record, firsts[1:].tolist(), sizes[1:].tolist(), _WIDTHS[1:].tolist(), strict=True)
    tables = {record: values[first : first + size].reshape(width, -1) for record, first, size, width in layout}
    return tables, int(counts.sum()), int(state[AT] + length)


def states_before(sound: Ints, calls: Ints) -> Ints:
    """Return the decoder's state before the records of each of these calls, and at the end."""
    state, none = beginning(), np.zeros(_TAGS, np.int64)
    states = np.empty((len(calls) + 1, _STATE), np.int64)
    ignored, parts = none.copy(), _parts(state)
    for row, call in enumerate([*calls.tolist(), _ALL_CALLS]):
        _decode(sound[state[AT] :], _FIELD_COUNT, _CHAIN, ignored, none, ignored, call, *parts)
        states[row] = state
    return states


def _parts(state: Ints) -> tuple[Ints, Ints, Ints]:
    chains = state[AT + 1 :]
    return state[: AT + 1], chains[:_CHAINS], chains[_CHAINS:].reshape(_HANDLE_CHAINS, _RECENT_HANDLES)


def content_of(path: Path) -> Ints:
    with reading(path):
        data = np.fromfile(path, np.uint8)
    if not raw.MAGIC.startswith(data[: len(raw.MAGIC)].tobytes()):
        raise InputError(f"{path}: not a file of trimtab's recorder, or its start is damaged")
    if len(data) > len(raw.MAGIC) and data[len(raw.MAGIC)] != raw.VERSION:
        raise InputError(f"{path}: format version {data[len(raw.MAGIC)]} needs a newer trimtab")
    return data


def with_other_texts(path: Path, change: Callable[[str], str]) -> bytes:
    """Return a thread's file with each of its texts changed, such as the node's name and the paths of libraries."""
    data = content_of(path)
    texts = decoded(data, beginning(), [Record.TEXT])[0][Record.TEXT]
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


@lean
def _count(data: Ints, field_count: Ints, counts: Ints) -> int:
    """Count the whole records of each kind, and return where they end."""
    end = 0
    while end < len(data):
        tag = np.uint64(data[np.uint64(end)])
        if not 0 < data[np.uint64(end)] < len(field_count):
            break
        at = end + 1
        fields_left = field_count[tag]
        while fields_left and at < len(data):
            fields_left -= data[np.uint64(at)] < 128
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
    until_call: int,
    place: Ints,
    last: Ints,
    recent: Ints,
) -> None:
    """Fill `values` from whole records, and move the state on. A kind's fields lie `kept` apart."""
    position, call, first_byte = place[POSITION], place[CALL], place[AT]
    at = 0
    while at < len(data) and call < until_call:
        tag = data[np.uint64(at)]
        at += 1
        row, stride = next_value[tag], kept[tag]
        next_value[tag] += 1
        value = 0
        cell = row + 2 * stride
        for nth in range(np.uint64(field_count[tag])):
            value, at = _field(data, at)
            if chain[tag, nth] >= 0:
                value = _unchained(value, np.uint64(chain[tag, nth]), last, recent)
            if stride:
                values[np.uint64(cell)] = value
                cell += stride
        if stride:
            values[np.uint64(row)] = position
            values[np.uint64(row + stride)] = first_byte + at if tag == _TEXT else call
        at += value if tag == _TEXT else 0
        position += 1
        call += tag == _CALL
    place[POSITION], place[CALL], place[AT] = position, call, first_byte + at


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
        last[chain] = recent[chain, np.uint64((stored >> 1) % _RECENT_HANDLES)]
    else:
        last[chain] += stored >> 1
        recent[chain, np.uint64(last[chain]) % np.uint64(_RECENT_HANDLES)] = last[chain]
    return last[chain]
