"""Named tuples of arrays in Arrow files. They are mapped, so only the arrays that are used are read."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

from trimtab.model.long_trace import Value
from trimtab.storage.arrow_files import mapped_table, write_table
from trimtab.support.room import require_disk

_FLAGS = b"flags"
"""Marks a column of bytes that stand for booleans, which Arrow would pack into bits."""


class FolderShelf:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folder = folders[0]
        self._files = {int(file.stem): file for folder in folders for file in folder.glob("*.arrow")}

    def require_room(self, size_bytes: float) -> None:
        require_disk(self._folder, size_bytes, "keeping the trace's windows")

    def numbers(self) -> list[int]:
        return sorted(self._files)

    def put(self, number: int, value: tuple[object, ...]) -> None:
        columns = {}
        same_as: dict[str, str] = {}
        name_of: dict[int, str] = {}
        for name, leaf in _leaves("", value):
            if isinstance(leaf, np.ndarray) and name_of.setdefault(id(leaf), name) != name:
                same_as[name] = name_of[id(leaf)]
                continue
            array = np.atleast_1d(leaf)
            is_flags = array.dtype == bool
            column = pa.LargeListArray.from_arrays([0, len(array)], array.view(np.uint8) if is_flags else array)
            columns[pa.field(name, column.type, metadata={_FLAGS: b""} if is_flags else None)] = column
        file = self._folder / f"{number}.arrow"
        write_table(pa.table(list(columns.values()), schema=pa.schema(list(columns), same_as)), file)
        self._files[number] = file

    def get(self, number: int, kind: type[Value]) -> Value:
        table = mapped_table(self._files[number])
        arrays = {}
        for field, column in zip(table.schema, table.columns, strict=True):
            array = column.chunk(0).values.to_numpy()
            arrays[field.name] = array.view(bool) if field.metadata else array
        arrays |= {name.decode(): arrays[other.decode()] for name, other in (table.schema.metadata or {}).items()}
        return _rebuilt("", kind, arrays)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple | dict):
        for key, part in (value if isinstance(value, dict) else value._asdict()).items():  # type: ignore[attr-defined]
            yield from _leaves(f"{name}/{key}", part)
    else:
        yield name, value


_fields_of = cache(get_type_hints)


def _rebuilt(name: str, kind: Any, arrays: dict[str, np.ndarray]) -> Any:
    if kind in (int, float, bool):
        return kind(arrays[name][0])
    if get_origin(kind) is dict:
        return {key.rpartition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")}
    if name in arrays:
        return arrays[name]
    return kind(*(_rebuilt(f"{name}/{key}", part, arrays) for key, part in _fields_of(kind).items()))
