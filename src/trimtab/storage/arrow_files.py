"""Opening files for pyarrow, which takes a path only if it is UTF-8."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa


def arrow_file(path: Path, mode: Literal["rb", "wb"] = "rb") -> pa.NativeFile:
    """Open a file. It is closed when nothing refers to it."""
    return pa.OSFile(os.fsencode(path), mode)


def write_table(table: pa.Table, path: Path) -> None:
    """Write a table in Arrow's own format, uncompressed, so that it can be mapped."""
    with arrow_file(path, "wb") as sink, pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)


def mapped(path: Path) -> pa.Buffer:
    """Return a file's bytes. They take no memory until they are used, and none once nothing refers to them."""
    with pa.memory_map(os.fsencode(path)) as source:
        return source.read_buffer()


class Values(NamedTuple):
    """Where a column's values lie in its file, as `np.frombuffer` takes it."""

    dtype: np.dtype
    length: int
    offset: int


def layout_of(path: Path) -> tuple[dict[bytes, bytes], dict[str, Values]]:
    """Return the metadata and the columns of a file with one batch, of plain numbers or of one list of them."""
    content = mapped(path)
    table = pa.ipc.open_file(content).read_all()
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = column.chunk(0) if len(table) else column.combine_chunks()
        values = values.values if pa.types.is_large_list(values.type) else values
        offset = values.buffers()[1].address - content.address if len(values) else 0
        columns[name] = Values(np.dtype(values.type.to_pandas_dtype()), len(values), offset)
    return table.schema.metadata, columns
