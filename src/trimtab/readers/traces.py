"""Recognising a trace's format, and reading it."""

from pathlib import Path

from trimtab.errors import InputError
from trimtab.model.loads import Loads
from trimtab.model.trace import Tasks
from trimtab.readers.reader import Reader, ReadOptions, Trace, all_readers
from trimtab.readers.tables.headers import closest_header, missing_columns
from trimtab.readers.tables.schemas import OBJECTS, TASKS
from trimtab.readers.uses import Use, read_for, refuse_other_use
from trimtab.storage.files import reading
from trimtab.support.room import require_memory

_HELD_BYTES = 20
"""For a row of tasks, at the least."""


def recognise(path: Path, asked: str | None = None, wanted: type[Trace] | None = None) -> Reader:
    """Return the reader that was asked for, or else the one that fits. `wanted` decides between the two tables."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    readers = all_readers()
    choices = ", ".join(readers)
    if asked is not None:
        name = asked.lower().replace("-", "_")
        if name not in readers:
            raise InputError(f"unknown format {asked!r}; choose from {choices}")
        return readers[name]
    with read_for(Use.LOADS if wanted is Loads else Use.TASKS, path), reading(path):
        for reader in readers.values():
            if reader.recognises(path):
                return reader
        if path.is_dir():
            raise InputError(f"{path}: no trace is recognised in this folder; name a file, or a --format: {choices}")
        for reader in readers.values():
            if path.name.lower().endswith(reader.suffixes):
                return reader
        return readers[_closest_table(path, wanted)]


def _closest_table(path: Path, wanted: type[Trace] | None) -> str:
    """Choose loads or tasks. If neither table fits, the chosen reader names the columns that are missing."""
    if wanted is not None:
        return "loads" if wanted is Loads else "tasks"
    lacks_for_tasks = len(missing_columns(closest_header(path, TASKS), TASKS))
    lacks_for_loads = len(missing_columns(closest_header(path, OBJECTS), OBJECTS))
    return "loads" if lacks_for_loads < lacks_for_tasks else "tasks"


def loads_reader(path: Path, trace_format: str | None = None) -> Reader:
    return _reader_that_gives(Loads, Use.LOADS, "loads to balance", path, trace_format)


def tasks_reader(path: Path, trace_format: str | None = None) -> Reader:
    return _reader_that_gives(Tasks, Use.TASKS, "timed tasks", path, trace_format)


def _reader_that_gives(wanted: type[Trace], use: Use, what: str, path: Path, trace_format: str | None) -> Reader:
    reader = recognise(path, trace_format, wanted)
    if use not in reader.kind.uses:
        refuse_other_use(use, path)
        names = ", ".join(name for name, other in all_readers().items() if other.gives is wanted)
        raise InputError(
            f"{path}: read in the {reader.name} format, this has no {what}; "
            f"the formats that do are {names} (see --format)"
        )
    return reader


def refuse_other_options(reader: Reader, path: Path, options: ReadOptions) -> None:
    for option, value in vars(options).items():
        if value and option != "scratch" and option not in reader.options:
            takers = [name for name, other in all_readers().items() if option in other.options]
            raise InputError(
                f"{path}: the option {option.replace('_', '-')} applies to {' and '.join(takers)} traces only, "
                f"and this is {reader.name}"
            )


def _require_room(reader: Reader, path: Path) -> None:
    if reader.in_pieces:
        size: float = _HELD_BYTES * reader.in_pieces.expected_rows(path)
    else:
        files = reader.files(path) if reader.memory_for_a_byte else []
        size = reader.memory_for_a_byte * sum(file.stat().st_size for file in files if file.is_file())
    require_memory(size, f"{path}: reading it whole", "use a larger machine, or a shorter trace")


def read_trace(reader: Reader, path: Path, options: ReadOptions) -> Trace:
    refuse_other_options(reader, path, options)
    with read_for(reader.kind.uses[0], path):
        _require_room(reader, path)
        return reader.read(path, options)


def read_loads(path: Path, trace_format: str | None = None) -> Loads:
    """Read a trace of loads in any format."""
    reader = loads_reader(path, trace_format)
    loads = read_trace(reader, path, ReadOptions())
    if not isinstance(loads, Loads):
        raise reader.too_large_error(path)
    return loads


def read_tasks(
    path: Path, trace_format: str | None = None, time_unit: str | None = None, state_type: str | None = None
) -> Tasks:
    """Read a trace of timed tasks in any format."""
    reader = tasks_reader(path, trace_format)
    tasks = read_trace(reader, path, ReadOptions(time_unit, state_type))
    if not isinstance(tasks, Tasks):
        raise reader.too_large_error(path)
    return tasks
