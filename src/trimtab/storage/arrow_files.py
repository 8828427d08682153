"""Opening files for pyarrow, which takes a path only if it is UTF-8."""

import os
from pathlib import Path
from typing import Literal

import pyarrow as pa


def arrow_file(path: Path, mode: Literal["rb", "wb"] = "rb") -> pa.NativeFile:
    """Open a file. It is closed when nothing refers to it."""
    return pa.OSFile(os.fsencode(path), mode)


def write_table(table: pa.Table, path: Path) -> None:
    """Write a table in Arrow's own format, uncompressed, so that it can be mapped."""
    with arrow_file(path, "wb") as sink, pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)


def mapped_table(path: Path) -> pa.Table:
    """Return a table that takes no memory until it is used, and none once nothing refers to it."""
    with pa.memory_map(os.fsencode(path)) as source:
        return pa.ipc.open_file(source).read_all()


def offsets_in(path: Path) -> tuple[pa.Schema, dict[str, int]]:
    """Return where each column's values begin in a file of one batch of plain numbers."""
    with pa.memory_map(os.fsencode(path)) as source:
        content = source.read_buffer()
    table = pa.ipc.open_file(content).read_all()
    chunks = {name: table[name].chunk(0) for name in table.column_names if len(table)}
    return table.schema, {name: chunk.buffers()[1].address - content.address for name, chunk in chunks.items()}
