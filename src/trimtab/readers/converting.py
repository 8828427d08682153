"""Turning a trace into plain tables."""

import tempfile
from pathlib import Path

from trimtab.model.loads import Loads
from trimtab.model.long_trace import ALL
from trimtab.model.result import Result
from trimtab.model.trace import Tasks
from trimtab.readers.long_traces import TraceFiles
from trimtab.readers.reader import Reader, ReadOptions
from trimtab.readers.tables.loads_as_tables import loads_as_tables
from trimtab.readers.tables.tasks_as_tables import long_trace_as_tables, tasks_as_tables
from trimtab.readers.traces import read_trace, refuse_other_options
from trimtab.readers.uses import read_for
from trimtab.storage.folders import staged
from trimtab.storage.results import write_into, write_result
from trimtab.support.room import require_disk

_WRITTEN_BYTES = 50
"""For a row or a message, at the least."""


def convert_trace(reader: Reader, path: Path, options: ReadOptions, out: Path) -> Result | None:
    """Write the trace into `out` as tables, and return them. A reader that converts by itself returns none."""
    if reader.convert:
        refuse_other_options(reader, path, options)
        with read_for(reader.kind.uses[0], path), staged(out, [path]) as stage:
            reader.convert(path, stage, options)
        return None
    if reader.in_pieces and (files := TraceFiles(reader, path, options)).is_long:
        return _convert_in_portions(files, out)
    trace = read_trace(reader, path, options)
    assert isinstance(trace, Loads | Tasks)
    result = loads_as_tables(trace) if isinstance(trace, Loads) else tasks_as_tables(trace)
    write_result(result, out, [path])
    return result


def _convert_in_portions(files: TraceFiles, out: Path) -> Result:
    with tempfile.TemporaryDirectory(prefix="trimtab-") as scratch, staged(out, [files.path]) as stage:
        rows, messages = Path(scratch, "rows"), Path(scratch, "messages")
        files.store_rows(ALL, rows)
        files.store_messages(ALL, [rows], messages)
        trace = files.opened([rows, messages])
        size = _WRITTEN_BYTES * (trace.rows + trace.messages)
        require_disk(stage, size, f"writing {trace.rows:,} rows", "choose a folder on a larger disk")
        result = long_trace_as_tables(trace)
        write_into(result, stage)
    return result
