"""Charm++ load-database dumps (+LBDump), in the layouts of releases 6.10 and 8."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.loads import FOREIGN, Loads, Messages, Pes, Phase
from trimtab.readers.files import head, read_document
from trimtab.readers.loads_table import messages_note
from trimtab.readers.reader import Reader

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
_TO_PE, _TO_OBJECT, _MULTICAST = 1, 2, 3


class _Misfit(Exception):
    """The bytes do not fit the layout being tried."""

    def __init__(self, offset: int, cause: str) -> None:
        self.offset, self.cause = offset, cause


class _Cursor:
    def __init__(self, data: bytes, offset: int) -> None:
        self.data, self.offset = data, offset

    def expect(self, holds: Any, cause: str) -> None:
        if not holds:
            raise _Misfit(self.offset, cause)

    def _advance(self, size: int, what: str) -> int:
        # Checked before anything is built, so a corrupt length allocates nothing.
        self.expect(0 <= size <= len(self.data) - self.offset, f"the file ends inside {what}")
        self.offset += size
        return self.offset - size

    def fields(self, layout: str, what: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.data, self._advance(struct.calcsize(layout), what))

    def array(self, dtype: np.dtype[Any], count: int, what: str) -> Any:
        start = self._advance(count * dtype.itemsize, f"its {count:,} {what}")
        return np.frombuffer(self.data, dtype, count, start)

    def counted(self, dtype: np.dtype[Any], what: str) -> Any:
        return self.array(dtype, self.fields("<Q", f"the length of its {what}")[0], what)


@dataclass(frozen=True)
class _Body:
    pes: Any
    objects: Any
    homes: Any
    messages: pd.DataFrame


def dump_files(path: Path) -> list[Path]:
    """The dumps that `path` names: itself, or those in it."""
    candidates = sorted(path.glob("*.[0-9]*")) if path.is_dir() else [path]
    numbered = [file for file in candidates if file.is_file() and (file == path or _step(file) is not None)]
    stems = {file.stem for file in numbered if head(file, len(MAGIC)) == MAGIC}
    return [file for file in numbered if file.stem in stems]


def _step(path: Path) -> int | None:
    return int(path.suffix[1:]) if re.fullmatch(r"\.[0-9]{1,9}", path.suffix) else None


def read_charm(path: Path) -> Loads:
    files = dump_files(path)
    if not files:
        raise InputError(f"{path}: no Charm++ dump here; they are named like lb.dat.0 and start with {MAGIC.hex()}")
    if len(stems := sorted({file.stem for file in files})) > 1:
        raise InputError(f"{path}: holds dumps of several runs ({', '.join(stems)}); give each a folder")
    bodies = [(file, _parse(file)) for file in files]
    phases = [_phase(file, body) for file, body in bodies]
    left_out = sum(len(body.messages) for _, body in bodies) - sum(len(phase.messages or ()) for phase in phases)
    return Loads.of(phases, notes=messages_note(left_out))


def _parse(path: Path) -> _Body:
    data = read_document(path)
    if len(data) < 24 or data[:4] != MAGIC:
        raise InputError(f"{path}, byte {min(len(data), 24)}: truncated, or not a Charm++ dump")
    int_size, int_order, double_size, float_order, bool_size = (data[at] for at in (7, 10, 12, 13, 14))
    if (int_size, int_order, double_size, float_order, bool_size) != (4, 1, 8, 1, 1):
        raise InputError(f"{path}, byte 4: written with a byte order or type sizes other than x86-64's")
    version, pe_count = struct.unpack_from("<ii", data, 16)
    if version != 3:
        raise InputError(f"{path}, byte 16: dump format version {version}; only 3 is known")
    misfits = []
    # Both layouts call themselves version 3: the right one ends exactly at the end of the file.
    for layout in (_layout_v6, _layout_v8):
        try:
            return layout(_Cursor(data, 24), pe_count)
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
        raise _Misfit(24, "its two PE counts differ")
    pes = cursor.array(_PE, pe_count, "PE records")
    objects = cursor.array(_OBJECT_V6, count, "object records")
    cursor.expect((objects["pointer_width"] == 8).all(), "an object record has no pointer width")
    homes = cursor.array(np.dtype("<i4"), count, "homes")
    cursor.array(np.dtype("<i4"), count, "destinations")
    return _finish(cursor, pes, objects, homes, migratable, message_count)


def _layout_v8(cursor: _Cursor, pe_count: int) -> _Body:
    [migratable] = cursor.fields("<i", "its counts")
    pes = cursor.counted(_PE, "PE records")
    cursor.expect(len(pes) == pe_count, "its two PE counts differ")
    objects = cursor.counted(_OBJECT_V8, "object records")
    homes = cursor.counted(np.dtype("<i4"), "homes")
    cursor.expect(len(homes) == len(objects), "its objects and homes differ in number")
    [message_count] = cursor.fields("<Q", "the length of its message records")
    return _finish(cursor, pes, objects, homes, migratable, message_count)


def _finish(cursor: _Cursor, pes: Any, objects: Any, homes: Any, migratable: int, message_count: int) -> _Body:
    cursor.expect(len(pes) > 0, "it has no PE")
    cursor.expect(np.count_nonzero(objects["migratable"]) == migratable, "its migratable count is wrong")
    records = [record for _ in range(message_count) for record in _message(cursor)]
    cursor.expect(cursor.offset == len(cursor.data), "bytes are left after the last record")
    messages = pd.DataFrame(records, columns=["src_object", "dst_object", "messages", "bytes"])
    return _Body(pes, objects, homes, messages)


def _message(cursor: _Cursor) -> list[tuple[str, str, int, int]]:
    what = "a message record"
    sending_pe, manager, sender, kind = cursor.fields("<iiQB", what)
    cursor.expect(kind in (_TO_PE, _TO_OBJECT, _MULTICAST), f"a message has the unknown kind {kind}")
    if kind == _TO_PE:
        cursor.fields("<i", what)
        targets = [""]
    elif kind == _TO_OBJECT:
        targets = ["{}:{}".format(*cursor.fields("<iQi", what))]
    else:
        targets = ["{}:{}".format(*cursor.fields("<iQ", what)) for _ in range(cursor.fields("<i", what)[0])]
    count, size = cursor.fields("<ii", what)
    cursor.expect(count >= 0 and size >= 0, "a message count or size is negative")
    return [(f"{manager}:{sender}" if sending_pe == -1 else "", target, count, size) for target in targets]


def _phase(path: Path, body: _Body) -> Phase:
    def refuse(bad: Any, record: str, cause: str) -> None:
        if bad.any():
            raise InputError(f"{path}, {record} record {np.argmax(bad)}: {cause}")

    keys = zip(body.objects["manager"].tolist(), body.objects["id"].tolist(), strict=True)
    objects = pd.Index([f"{manager}:{number}" for manager, number in keys], dtype="str")
    load, migratable = body.objects["time"].copy(), body.objects["migratable"] != 0
    speed, background = body.pes["speed"].copy(), body.pes["background"].copy()
    refuse(~(np.isfinite(load) & (load >= 0)), "object", "the load is negative or not a number")
    refuse(objects.duplicated(), "object", "a duplicate of an earlier object")
    refuse((body.homes < FOREIGN) | (body.homes >= len(speed)), "object", "its home is an unknown PE")
    refuse((body.homes == FOREIGN) & ~migratable, "object", "a foreign object must be migratable")
    refuse(~(np.isfinite(speed) & (speed > 0)), "PE", "the speed is not a positive number")
    refuse(~(np.isfinite(background) & (background >= 0)), "PE", "the background is negative or not a number")
    pes = Pes(np.arange(len(speed)), speed, background, body.pes["available"] != 0)
    messages = Messages.between(objects, body.messages) if len(body.messages) else None
    return Phase(_step(path) or 0, objects, body.homes.copy(), load, migratable, pes, messages=messages)


def _recognises(path: Path) -> bool:
    return bool(dump_files(path)) if path.is_dir() else head(path, len(MAGIC)) == MAGIC


READER = Reader("charm", Loads, _recognises, dump_files, lambda path, _: read_charm(path), order=20)
