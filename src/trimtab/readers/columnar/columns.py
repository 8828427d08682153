"""A batch of rows in Arrow files, from which any blocks of rows can be read.

A window takes a few blocks from each of hundreds of files. Mapping them cost ten times as much as reading does.
"""

import json
import os
from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trimtab.model.arrays import Ints
from trimtab.storage.arrow_files import layout_of, write_table

_ABOUT = b"about"
_MOST_BUFFERS = os.sysconf("SC_IOV_MAX")


class Column(NamedTuple):
    dtype: str
    """As it was written; for words, that of their codes."""
    words: list[str] | None
    constant: Any
    """The value of all rows, which then takes no room; or None."""


def write_columns(rows: pd.DataFrame, files: Sequence[Sequence[slice]], batch: Path) -> None:
    """Write a file for each list of blocks. `batch` is the first file. A column has one type in all of them."""
    about = {}
    arrays = {}
    for name, cells in rows.items():
        words = None
        if isinstance(cells.dtype, pd.CategoricalDtype):
            words, values = cells.cat.categories.astype("str").to_list(), cells.array.codes
        else:
            values = (
                cells.to_numpy()
                if isinstance(cells.dtype, np.dtype) and cells.dtype != object
                else cells.to_numpy(float, na_value=np.nan)
            )
        constant = values[0].item() if _is_constant(values) else None
        about[name] = Column(values.dtype.str, words, constant)
        if constant is None:
            arrays[name] = _narrow(values)
    metadata = {_ABOUT: json.dumps(about)}
    for file, blocks in enumerate(files):
        own = {name: np.concatenate([values[:0], *map(values.__getitem__, blocks)]) for name, values in arrays.items()}
        write_table(pa.table(own, metadata=metadata), _path(batch, file))


def _path(batch: Path, file: int) -> Path:
    return batch.with_name(f"{file}.{batch.name}") if file else batch


def _is_constant(values: np.ndarray) -> bool:
    bits = values.view(f"u{values.itemsize}")  # so that NaN equals NaN
    return bool(len(bits) and bits[0] == bits[len(bits) // 2] == bits[-1] and (bits == bits[0]).all())


def _narrow(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i" and len(values):
        least, most = int(values.min()), int(values.max())
        return values.astype(np.min_scalar_type(min(least, -most - 1) if least < 0 else most), copy=False)
    return values.view(np.uint8) if values.dtype == bool else values  # Arrow would pack flags into bits


class Blocks(NamedTuple):
    """`file` counts a batch's files, and `first` the rows of one."""

    batch: Ints
    file: Ints
    first: Ints
    rows: Ints


class _Read(NamedTuple):
    """Blocks that follow each other in a file, and where each belongs."""

    file: Path
    first: int
    places: list[slice]


class ColumnFiles:
    """The columns of all batches together. Where a batch lacks one, it is empty."""

    def __init__(self, batches: Sequence[Path]) -> None:
        self._path = cache(lambda batch, file: _path(batches[batch], file))
        self._layout_of = cache(lambda file: layout_of(file)[1])
        self._columns: list[dict[str, Column]] = []
        self._codes: list[dict[str, Ints]] = []
        words: dict[str, dict[str, int]] = {}
        self._dtypes: dict[str, np.dtype] = {}
        for batch in batches:
            self._columns.append({})
            self._codes.append({})
            for name, fields in json.loads(layout_of(batch)[0][_ABOUT]).items():
                column = Column(*fields)
                if column.words is not None:
                    known = words.setdefault(name, {})
                    codes = [known.setdefault(word, len(known)) for word in column.words]
                    self._codes[-1][name] = np.array([*codes, -1], np.int32)
                    column = column._replace(dtype=np.dtype(np.int32).str, words=None)
                self._columns[-1][name] = column
                self._dtypes[name] = np.promote_types(self._dtypes.get(name, column.dtype), column.dtype)
        self._words = {name: pd.CategoricalDtype(pd.Index(list(known), dtype="str")) for name, known in words.items()}
        for name in self._dtypes.keys() - words.keys():
            if not all(name in columns for columns in self._columns):
                self._dtypes[name] = np.promote_types(self._dtypes[name], np.float32)

    def delete(self, batch: int, file: int) -> None:
        self._path(batch, file).unlink()

    def read(self, blocks: Blocks, without: Sequence[str] = ()) -> pd.DataFrame:
        """Return these blocks, one after the other. They are in order of batch."""
        place = np.append(0, np.cumsum(blocks.rows))
        columns = {name: np.empty(place[-1], dtype) for name, dtype in self._dtypes.items() if name not in without}
        for low, high in pairwise(np.flatnonzero(np.diff(blocks.batch, prepend=-1, append=-1)).tolist()):
            own = {name: cells[place[low] : place[high]] for name, cells in columns.items()}
            self._fill(own, blocks.batch[low], self._reads(Blocks._make(column[low:high] for column in blocks)))
        words = {
            name: pd.Categorical.from_codes(columns[name], dtype=dtype, validate=False)
            for name, dtype in self._words.items()
            if name in columns
        }
        return pd.DataFrame(columns | words, copy=False)

    def _reads(self, blocks: Blocks) -> list[_Read]:
        ends = np.cumsum(blocks.rows).tolist()
        reads: list[_Read] = []
        reached = None
        for batch, file, first, rows, end in sorted(zip(*(column.tolist() for column in blocks), ends, strict=True)):
            if (file, first) != reached or len(reads[-1].places) == _MOST_BUFFERS:
                reads.append(_Read(self._path(batch, file), first, []))
            reads[-1].places.append(slice(end - rows, end))
            reached = file, first + rows
        return reads

    def _fill(self, columns: dict[str, np.ndarray], batch: int, reads: list[_Read]) -> None:
        stored = {}
        for name, (dtype, _, _) in self._layout_of(reads[0].file).items():
            if name in columns:
                is_as_stored = dtype == columns[name].dtype and name not in self._words
                stored[name] = columns[name] if is_as_stored else np.empty(len(columns[name]), dtype)
        for file, in_file in groupby(reads, attrgetter("file")):
            layout = self._layout_of(file)
            with file.open("rb", buffering=0) as source:
                for _, first, places in in_file:
                    for name, values in stored.items():
                        buffers = list(map(values.data.__getitem__, places))
                        os.preadv(source.fileno(), buffers, layout[name].offset + first * values.itemsize)
        for name, cells in columns.items():
            if name not in self._columns[batch]:
                cells[:] = -1 if name in self._words else np.nan
            elif (values := stored.get(name, self._columns[batch][name].constant)) is not cells:
                cells[:] = self._codes[batch][name].take(values) if name in self._words else values
