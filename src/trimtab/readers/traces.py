"""Recognising a trace's format, and reading it."""

from functools import cache
from importlib import import_module
from pathlib import Path

from trimtab import readers
from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.loads import Loads
from trimtab.model.trace import Tasks
from trimtab.readers.alibaba import too_large_to_hold_error
from trimtab.readers.reader import Reader, ReadOptions, Trace
from trimtab.readers.tables.loads import OBJECTS
from trimtab.readers.tables.table import closest_header, missing_columns
from trimtab.readers.tables.tasks import TASKS
from trimtab.readers.uses import Use, read_for, refuse_other_use
from trimtab.storage.files import reading

_USES = {Tasks: Use.TASKS, Loads: Use.LOADS, Cluster: Use.CLUSTER}


@cache
def all_readers() -> dict[str, Reader]:
    """Each module of this package that declares a READER."""
    folder = Path(readers.__file__).parent
    files = [file.relative_to(folder) for file in folder.rglob("*.py") if b"\nREADER = " in file.read_bytes()]
    names = [".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files]
    declared = [import_module(f"{readers.__name__}.{name}").READER for name in names]
    return {reader.name: reader for reader in sorted(declared, key=lambda reader: reader.order)}


def recognise(path: Path, asked: str | None = None, wanted: type[Trace] | None = None) -> Reader:
    """`wanted` only decides between the two tables."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    choices = ", ".join(all_readers())
    if asked is not None:
        name = asked.lower().replace("-", "_")
        if name not in all_readers():
            raise InputError(f"unknown format {asked!r}; choose from {choices}")
        return all_readers()[name]
    with read_for(_USES[wanted or Tasks], path), reading(path):
        for reader in all_readers().values():
            if reader.recognises(path):
                return reader
        if path.is_dir():
            raise InputError(f"{path}: no trace is recognised in this folder; name a file, or a --format: {choices}")
        return all_readers()[_closest_table(path, wanted)]


def _closest_table(path: Path, wanted: type[Trace] | None) -> str:
    """Where neither table fits, the reader that is chosen names the columns that are missing."""
    if wanted is not None:
        return "loads" if wanted is Loads else "tasks"
    lacks_for_tasks = len(missing_columns(closest_header(path, TASKS), TASKS))
    lacks_for_loads = len(missing_columns(closest_header(path, OBJECTS), OBJECTS))
    return "loads" if lacks_for_loads < lacks_for_tasks else "tasks"


def loads_reader(path: Path, trace_format: str | None = None) -> Reader:
    reader = recognise(path, trace_format, wanted=Loads)
    if reader.gives is Tasks:
        refuse_other_use(Use.LOADS, path)
        raise InputError(f"{path}: read in the {reader.name} format, this has no loads to balance; {_name_one(Loads)}")
    return reader


def tasks_reader(path: Path, trace_format: str | None = None) -> Reader:
    reader = recognise(path, trace_format, wanted=Tasks)
    if reader.gives is Loads:
        refuse_other_use(Use.TASKS, path)
        raise InputError(f"{path}: read in the {reader.name} format, this has no timed tasks; {_name_one(Tasks)}")
    return reader


def _name_one(gives: type[Trace]) -> str:
    names = [name for name, reader in all_readers().items() if reader.gives is gives]
    return f"the formats that do are {', '.join(names)} (see --format)"


def read_trace(reader: Reader, path: Path, options: ReadOptions) -> Trace:
    if (options.time_unit or options.state_type) and reader.gives is Tasks and not reader.has_states:
        raise InputError(f"{path}: a time unit or state type applies to Paje traces only, and this is {reader.name}")
    if options.machine_memory_bytes and reader.gives is not Cluster:
        raise InputError("the option machine-memory-bytes applies to the Alibaba trace only")
    with read_for(_USES[reader.gives], path):
        return reader.read(path, options)


def read_loads(path: Path, trace_format: str | None = None) -> Loads:
    """A Loads table, Charm++ dumps or vt files."""
    loads = read_trace(loads_reader(path, trace_format), path, ReadOptions())
    if not isinstance(loads, Loads):
        raise too_large_to_hold_error(path)
    return loads


def read_tasks(
    path: Path, trace_format: str | None = None, time_unit: str | None = None, state_type: str | None = None
) -> Tasks:
    """A Tasks table, or a Paje, pj_dump, Chrome or OTF2 trace."""
    tasks = read_trace(tasks_reader(path, trace_format), path, ReadOptions(time_unit, state_type))
    if not isinstance(tasks, Tasks):
        raise too_large_to_hold_error(path)
    return tasks
