"""A batch of rows in an Arrow file, from which any runs of rows can be read.

A window takes a short run from each of hundreds of files. Mapping them cost ten times as much as reading does.
"""

import json
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trimtab.model.arrays import Ints
from trimtab.storage.arrow_files import Values, layout_of, write_table

_ABOUT = b"about"


class Column(NamedTuple):
    dtype: str
    """As it was written; for words, that of their codes."""
    words: list[str] | None
    constant: Any
    """The value of all rows, which then takes no room; or None."""


def write_columns(rows: pd.DataFrame, file: Path) -> None:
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
    write_table(pa.table(arrays, metadata={_ABOUT: json.dumps(about)}), file)


def _is_constant(values: np.ndarray) -> bool:
    bits = values.view(f"u{values.itemsize}")  # so that NaN equals NaN
    return bool(len(bits) and bits[0] == bits[len(bits) // 2] == bits[-1] and (bits == bits[0]).all())


def _narrow(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i" and len(values):
        least, most = int(values.min()), int(values.max())
        return values.astype(np.min_scalar_type(min(least, -most - 1) if least < 0 else most), copy=False)
    return values.view(np.uint8) if values.dtype == bool else values  # Arrow would pack flags into bits


class ColumnFiles:
    """The columns of all files together. Where a file lacks one, it is empty."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._files = files
        self._stored: list[dict[str, Values]] = []
        self._columns: list[dict[str, Column]] = []
        self._codes: list[dict[str, Ints]] = []
        words: dict[str, dict[str, int]] = {}
        self._dtypes: dict[str, np.dtype] = {}
        for file in files:
            metadata, stored = layout_of(file)
            self._stored.append(stored)
            self._columns.append({})
            self._codes.append({})
            for name, fields in json.loads(metadata[_ABOUT]).items():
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

    def read(self, file: Ints, first: Ints, count: Ints, without: Sequence[str] = ()) -> pd.DataFrame:
        """Return these runs of rows, one after the other."""
        columns = {name: np.empty(count.sum(), dtype) for name, dtype in self._dtypes.items() if name not in without}
        changes = np.flatnonzero(np.diff(file, prepend=-1, append=-1)).tolist()
        done = 0
        for low, high in pairwise(changes):
            runs = list(zip(first[low:high].tolist(), count[low:high].tolist(), strict=True))
            rows = sum(count for _, count in runs)
            self._fill({name: cells[done : done + rows] for name, cells in columns.items()}, file[low], runs)
            done += rows
        words = {
            name: pd.Categorical.from_codes(columns[name], dtype=dtype, validate=False)
            for name, dtype in self._words.items()
            if name in columns
        }
        return pd.DataFrame(columns | words, copy=False)

    def _fill(self, columns: dict[str, np.ndarray], file: int, runs: list[tuple[int, int]]) -> None:
        with self._files[file].open("rb", buffering=0) as source:
            for name, cells in columns.items():
                codes = self._codes[file].get(name)
                if name not in self._columns[file]:
                    cells[:] = -1 if name in self._words else np.nan
                elif (constant := self._columns[file][name].constant) is not None:
                    cells[:] = constant if codes is None else codes[constant]
                else:
                    dtype, _, offset = self._stored[file][name]
                    values = cells if dtype == cells.dtype and codes is None else np.empty(len(cells), dtype)
                    memory = values.data
                    done = 0
                    for first, count in runs:
                        os.preadv(source.fileno(), [memory[done : done + count]], offset + first * dtype.itemsize)
                        done += count
                    if values is not cells:
                        cells[:] = values if codes is None else codes.take(values)
