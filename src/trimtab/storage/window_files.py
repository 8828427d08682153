"""Named tuples of arrays in Arrow files. They are mapped, so only the arrays that are used are read."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

from trimtab.model.long_trace import Value
from trimtab.storage.arrow_files import Values, layout_of, mapped, write_table
from trimtab.support.room import require_disk

_ABOUT = b"about"
"""The numbers; the columns of bytes that stand for booleans, which Arrow would pack; and those stored once."""


class WindowFiles:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folder = folders[0]
        self._files = {int(file.stem): file for folder in folders for file in folder.glob("*.arrow")}
        self._layouts: dict[int, tuple[dict[str, float], dict[str, Values]]] = {}

    def require_room(self, size_bytes: float) -> None:
        require_disk(self._folder, size_bytes, "keeping the trace's windows")

    def numbers(self) -> list[int]:
        return sorted(self._files)

    def put(self, number: int, value: tuple[object, ...]) -> None:
        columns = {}
        numbers = {}
        flags: list[str] = []
        same_as: dict[str, str] = {}
        name_of: dict[int, str] = {}
        for name, leaf in _leaves("", value):
            if not isinstance(leaf, np.ndarray):
                numbers[name] = float(leaf)
            elif id(leaf) in name_of:
                same_as[name] = name_of[id(leaf)]
            else:
                name_of[id(leaf)] = name
                values = leaf
                if leaf.dtype == bool:
                    flags.append(name)
                    values = leaf.view(np.uint8)
                columns[name] = pa.LargeListArray.from_arrays([0, len(values)], values)
        file = self._folder / f"{number}.arrow"
        write_table(pa.table(columns, metadata={_ABOUT: json.dumps([numbers, flags, same_as])}), file)
        self._files[number] = file
        self._layouts.pop(number, None)

    def get(self, number: int, kind: type[Value]) -> Value:
        if number not in self._layouts:  # the replays come back to each file some twenty times
            self._layouts[number] = _layout(self._files[number])
        numbers, columns = self._layouts[number]
        content = mapped(self._files[number])
        return _rebuilt("", kind, numbers | {name: np.frombuffer(content, *place) for name, place in columns.items()})


def _layout(file: Path) -> tuple[dict[str, float], dict[str, Values]]:
    metadata, columns = layout_of(file)
    numbers, flags, same_as = json.loads(metadata[_ABOUT])
    columns |= {name: columns[name]._replace(dtype=np.dtype(bool)) for name in flags}
    return numbers, columns | {name: columns[other] for name, other in same_as.items()}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple | dict):
        for key, part in (value if isinstance(value, dict) else value._asdict()).items():  # type: ignore[attr-defined]
            yield from _leaves(f"{name}/{key}", part)
    else:
        yield name, value


_fields_of = cache(get_type_hints)


def _rebuilt(name: str, kind: Any, arrays: dict[str, Any]) -> Any:
    if kind in (int, float, bool):
        return kind(arrays[name])
    if get_origin(kind) is dict:
        return {key.rpartition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")}
    if name in arrays:
        return arrays[name]
    return kind(*(_rebuilt(f"{name}/{key}", part, arrays) for key, part in _fields_of(kind).items()))
