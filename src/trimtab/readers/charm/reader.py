"""Charm++ load-database dumps (+LBDump), in the layouts of releases 6.10 and 8."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Ints
from trimtab.model.loads import FOREIGN, Loads, ObjectMessages, Pes, Phase
from trimtab.readers.reader import Reader
from trimtab.readers.tables.loads import messages_note
from trimtab.storage.files import head, read_document

MAGIC = bytes.fromhex("10eabdf9")
_PE = np.dtype(
    [
        ("total", "<f8"),
        ("idle", "<f8"),
        ("background", "<f8"),
        ("speed", "<f8"),
        ("available", "u1"),
        ("objects", "<i4"),
        ("id", "<i4"),
    ]
)
_OBJECT_FIELDS = [
    ("manager", "<i4"),
    ("manager_handle", "<i4"),
    ("id", "<u8"),
    ("handle", "<i4"),
    ("time", "<f8"),
    ("migratable", "u1"),
    ("asynchronous", "u1"),
    ("size_code", "<u2"),
]
_OBJECT_V8 = np.dtype(_OBJECT_FIELDS)
_OBJECT_V6 = np.dtype([("pointer_width", "<i4"), ("pointer", "V8"), *_OBJECT_FIELDS])
# The kinds of message.
_TO_PE = 1
_TO_OBJECT = 2
_MULTICAST = 3
_NOT_FROM_A_PE = -1

_VERSION = 3
_HEADER_BYTES = 24
_VERSION_AT = 16
_X86_64 = {
    7: 4,  # the byte at this offset is the size of an int
    10: 1,  # integers are little-endian
    12: 8,  # the size of a double
    13: 1,  # floats are little-endian
    14: 1,  # the size of a bool
}

_Records = NDArray[Any]


class _Misfit(Exception):
    """The bytes do not fit the layout being tried."""

    def __init__(self, offset: int, cause: str) -> None:
        self.offset = offset
        self.cause = cause


class _Cursor:
    def __init__(self, data: bytes, offset: int) -> None:
        self.data = data
        self.offset = offset

    def expect(self, holds: bool | np.bool_, cause: str) -> None:
        if not holds:
            raise _Misfit(self.offset, cause)

    def _advance(self, size: int, what: str) -> int:
        # Checked before anything is built, so a corrupt length allocates nothing.
        self.expect(0 <= size <= len(self.data) - self.offset, f"the file ends inside {what}")
        self.offset += size
        return self.offset - size

    def fields(self, layout: str, what: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.data, self._advance(struct.calcsize(layout), what))

    def array(self, dtype: np.dtype[Any], count: int, what: str) -> _Records:
        start = self._advance(count * dtype.itemsize, f"its {count:,} {what}")
        return np.frombuffer(self.data, dtype, count, start)

    def counted(self, dtype: np.dtype[Any], what: str) -> _Records:
        """Read an array that follows its length."""
        [count] = self.fields("<Q", f"the length of its {what}")
        return self.array(dtype, count, what)


@dataclass(frozen=True)
class _Body:
    pes: _Records
    objects: _Records
    homes: Ints
    messages: pd.DataFrame


def dump_files(path: Path) -> list[Path]:
    """Return the dumps that `path` names: itself, or those in it. One whole dump vouches for the others of its run."""
    if not path.is_dir():
        return [path] if path.is_file() and _starts_as_a_dump(path) else []
    numbered = [file for file in sorted(path.iterdir()) if _step_in_name(file) is not None and file.is_file()]
    runs = set()
    for file in numbered:
        if file.stem not in runs and _starts_as_a_dump(file):
            runs.add(file.stem)
    return [file for file in numbered if file.stem in runs]


def _starts_as_a_dump(path: Path) -> bool:
    return head(path, len(MAGIC)) == MAGIC


def _step_in_name(path: Path) -> int | None:
    return int(path.suffix[1:]) if re.fullmatch(r"\.[0-9]{1,9}", path.suffix) else None


def read_charm(path: Path) -> Loads:
    files = dump_files(path)
    if not files:
        raise InputError(f"{path}: no Charm++ dump here; +LBDump writes them, with names like lb.dat.0")
    if len(stems := sorted({file.stem for file in files})) > 1:
        raise InputError(f"{path}: holds dumps of several runs ({', '.join(stems)}); give each a folder")
    bodies = [(file, _parse_dump(file)) for file in files]
    phases = [_phase_of_dump(file, body) for file, body in bodies]
    recorded = sum(len(body.messages) for _, body in bodies)
    usable = sum(len(phase.messages) for phase in phases if phase.messages)
    return Loads.of(phases, notes=messages_note(recorded - usable))


def _parse_dump(path: Path) -> _Body:
    data = read_document(path)
    if len(data) < _HEADER_BYTES or not data.startswith(MAGIC):
        raise InputError(f"{path}, byte {min(len(data), _HEADER_BYTES)}: truncated, or not a Charm++ dump")
    if any(data[offset] != value for offset, value in _X86_64.items()):
        raise InputError(f"{path}, byte {len(MAGIC)}: written with a byte order or type sizes other than x86-64's")
    version, pe_count = struct.unpack_from("<ii", data, _VERSION_AT)
    if version != _VERSION:
        raise InputError(f"{path}, byte {_VERSION_AT}: dump format version {version}; only {_VERSION} is known")
    misfits = []
    # Both layouts call themselves version 3: the right one ends exactly at the end of the file.
    for layout in (_layout_v6, _layout_v8):
        try:
            return layout(_Cursor(data, _HEADER_BYTES), pe_count)
        except _Misfit as misfit:
            misfits.append(misfit)
    furthest = max(misfits, key=lambda misfit: misfit.offset)
    raise InputError(
        f"{path}, byte {furthest.offset}: {furthest.cause}. The dump is truncated or corrupt, "
        "or comes from a build with LB user data, CPU timers or single-precision times"
    )


def _layout_v6(cursor: _Cursor, pe_count: int) -> _Body:
    pes_again, count, migratable, message_count = cursor.fields("<iiii", "its counts")
    if pes_again != pe_count:
        raise _Misfit(_HEADER_BYTES, "its two PE counts differ")
    pes = cursor.array(_PE, pe_count, "PE records")
    objects = cursor.array(_OBJECT_V6, count, "object records")
    cursor.expect((objects["pointer_width"] == 8).all(), "an object record has no pointer width")
    homes = cursor.array(np.dtype("<i4"), count, "homes")
    cursor.array(np.dtype("<i4"), count, "destinations")
    return _finish_body(cursor, pes, objects, homes, migratable, message_count)


def _layout_v8(cursor: _Cursor, pe_count: int) -> _Body:
    [migratable] = cursor.fields("<i", "its counts")
    pes = cursor.counted(_PE, "PE records")
    cursor.expect(len(pes) == pe_count, "its two PE counts differ")
    objects = cursor.counted(_OBJECT_V8, "object records")
    homes = cursor.counted(np.dtype("<i4"), "homes")
    cursor.expect(len(homes) == len(objects), "its objects and homes differ in number")
    [message_count] = cursor.fields("<Q", "the length of its message records")
    return _finish_body(cursor, pes, objects, homes, migratable, message_count)


def _finish_body(
    cursor: _Cursor, pes: _Records, objects: _Records, homes: Ints, migratable: int, message_count: int
) -> _Body:
    cursor.expect(len(pes) > 0, "it has no PE")
    cursor.expect(np.count_nonzero(objects["migratable"]) == migratable, "its migratable count is wrong")
    records = [record for _ in range(message_count) for record in _read_message(cursor)]
    cursor.expect(cursor.offset == len(cursor.data), "bytes are left after the last record")
    messages = pd.DataFrame(records, columns=["src_object", "dst_object", "messages", "bytes"])
    return _Body(pes, objects, homes, messages)


def _read_message(cursor: _Cursor) -> list[tuple[str, str, int, int]]:
    """Read one record as sender, receiver, count and bytes for each receiver. A PE has an empty name."""
    what = "a message record"
    sending_pe, manager, sender, kind = cursor.fields("<iiQB", what)
    cursor.expect(kind in (_TO_PE, _TO_OBJECT, _MULTICAST), f"a message has the unknown kind {kind}")
    if kind == _TO_PE:
        cursor.fields("<i", what)
        targets = [""]
    elif kind == _TO_OBJECT:
        receivers_manager, receiver, _ = cursor.fields("<iQi", what)
        targets = [_object_name(receivers_manager, receiver)]
    else:
        [receivers] = cursor.fields("<i", what)
        targets = [_object_name(*cursor.fields("<iQ", what)) for _ in range(receivers)]
    count, size = cursor.fields("<ii", what)
    cursor.expect(count >= 0 and size >= 0, "a message count or size is negative")
    source = _object_name(manager, sender) if sending_pe == _NOT_FROM_A_PE else ""
    return [(source, target, count, size) for target in targets]


def _object_name(manager: int, number: int) -> str:
    return f"{manager}:{number}"


def _phase_of_dump(path: Path, body: _Body) -> Phase:
    def refuse(bad: Flags, record: str, cause: str) -> None:
        if bad.any():
            raise InputError(f"{path}, {record} record {np.argmax(bad)}: {cause}")

    keys = zip(body.objects["manager"].tolist(), body.objects["id"].tolist(), strict=True)
    objects = pd.Index([_object_name(manager, number) for manager, number in keys], dtype="str")
    load = body.objects["time"].copy()
    migratable = body.objects["migratable"] != 0
    speed = body.pes["speed"].copy()
    background = body.pes["background"].copy()
    refuse(~(np.isfinite(load) & (load >= 0)), "object", "the load is negative or not a number")
    refuse(objects.duplicated(), "object", "a duplicate of an earlier object")
    refuse((body.homes < FOREIGN) | (body.homes >= len(speed)), "object", "its home is an unknown PE")
    refuse((body.homes == FOREIGN) & ~migratable, "object", "a foreign object must be migratable")
    refuse(~(np.isfinite(speed) & (speed > 0)), "PE", "the speed is not a positive number")
    refuse(~(np.isfinite(background) & (background >= 0)), "PE", "the background is negative or not a number")
    pes = Pes(np.arange(len(speed)), speed, background, body.pes["available"] != 0)
    messages = ObjectMessages.between(objects, body.messages) if len(body.messages) else None
    return Phase(_step_in_name(path) or 0, objects, body.homes.copy(), load, migratable, pes, messages=messages)


READER = Reader(
    "charm",
    Loads,
    recognises=lambda path: bool(dump_files(path)),
    files=dump_files,
    read=lambda path, _: read_charm(path),
    order=20,
    description="a Charm++ dump of loads",
)
