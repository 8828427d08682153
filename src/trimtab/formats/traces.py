"""Recognising a trace's format, and the reader for each. A new reader is added to the tables here."""

import re
from collections.abc import Callable
from pathlib import Path

from trimtab.errors import InputError
from trimtab.formats import charm, chrome, otf2_trace, paje, pj_dump, vt
from trimtab.formats.alibaba import converted, source
from trimtab.formats.files import head, reading
from trimtab.formats.loads_table import OBJECTS, read_loads_table
from trimtab.formats.table import closest_header, missing_columns, table_in
from trimtab.formats.tasks_table import TASKS, read_tasks_table
from trimtab.tables import Loads, Tasks

ALIBABA = "alibaba"
LOAD_READERS: dict[str, Callable[[Path], Loads]] = {
    "loads": read_loads_table,
    "charm": charm.read_charm,
    "vt": vt.read_vt,
}
TASK_READERS: dict[str, Callable[[Path], Tasks]] = {
    "tasks": read_tasks_table,
    "chrome": chrome.read_chrome,
    "otf2": otf2_trace.read_otf2,
}
PAJE_READERS: dict[str, Callable[[Path, str | None, str | None], Tasks]] = {
    "paje": paje.read_paje,
    "pj_dump": pj_dump.read_pj_dump,
}
FORMATS = [*LOAD_READERS, *TASK_READERS, *PAJE_READERS, ALIBABA]
_WORKER_STATES = "paje.worker_state"


def recognise(path: Path, asked: str | None = None) -> str:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if asked is not None:
        if (name := asked.lower().replace("-", "_")) not in FORMATS:
            raise InputError(f"unknown format {asked!r}; choose from {', '.join(FORMATS)}")
        return name
    with reading(path):
        found = _of_folder(path) if path.is_dir() else _of_file(path)
    if found is None:
        raise InputError(
            f"{path}: no trace is recognised in this folder; name a file, or a --format: {', '.join(FORMATS)}"
        )
    return found


def _is_chrome(path: Path) -> bool:
    start = head(path)
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*[\[{]", start) and re.search(rb'"(traceEvents|ph)"\s*:', start))


def _of_folder(folder: Path) -> str | None:
    json_files = chrome.trace_files(folder)
    tests: dict[str, Callable[[], object]] = {
        ALIBABA: lambda: converted.is_converted(folder) or source.has_tables(folder),
        "charm": lambda: charm.dump_files(folder),
        "loads": lambda: table_in(folder, "objects"),
        "tasks": lambda: table_in(folder, "tasks"),
        "pj_dump": lambda: table_in(folder, _WORKER_STATES),
        "otf2": lambda: otf2_trace.anchor_file(folder),
        "chrome": lambda: any(map(_is_chrome, json_files)),
        "vt": lambda: vt.has_rank_files(folder),
    }
    return next((name for name, test in tests.items() if test()), None)


def _of_file(path: Path) -> str:
    start = head(path).removeprefix(b"\xef\xbb\xbf")
    tests: dict[str, Callable[[], object]] = {
        ALIBABA: lambda: source.has_tables(path),
        "charm": lambda: start.startswith(charm.MAGIC),
        "otf2": lambda: otf2_trace.anchor_file(path),
        "paje": lambda: re.search(rb"^%\s*EventDef", start, re.MULTILINE),
        "pj_dump": lambda: re.match(
            rb"\s*(Nature|Container|State|Variable|Event|Link), ?[^\n]*(\d\.\d|, 0, |ResourceId)", start
        ),
        "vt": lambda: vt.has_rank_files(path) and not _is_chrome(path),
        "chrome": lambda: _is_chrome(path) or chrome.trace_files(path.parent).count(path),
    }
    if found := next((name for name, test in tests.items() if test()), None):
        return found
    lacks = {
        name: len(missing_columns(closest_header(path, columns), columns))
        for name, columns in (("tasks", TASKS), ("loads", OBJECTS))
    }
    return min(lacks, key=lacks.__getitem__)


def read_loads(path: Path, trace_format: str | None = None) -> Loads:
    """A Loads table, Charm++ dumps or vt files."""
    name = recognise(path, trace_format)
    if (
        name == "tasks"
        and trace_format is None
        and path.is_file()
        and missing_columns(closest_header(path, TASKS), TASKS)
    ):
        name = "loads"  # neither table fits: name what this one lacks
    if name not in LOAD_READERS:
        raise InputError(
            f"{path}: a trace of the {name} format has no object loads to balance; try `trimtab imbalance`"
        )
    return LOAD_READERS[name](path)


def read_tasks(
    path: Path, trace_format: str | None = None, time_unit: str | None = None, state_type: str | None = None
) -> Tasks:
    """A Tasks table, or a Paje, pj_dump, Chrome or OTF2 trace."""
    name = recognise(path, trace_format)
    if name in PAJE_READERS:
        return PAJE_READERS[name](
            (table_in(path, _WORKER_STATES) if path.is_dir() else None) or path, time_unit, state_type
        )
    if time_unit or state_type:
        raise InputError(f"{path}: a time unit or state type applies to Paje traces only, and this is {name}")
    if name not in TASK_READERS:
        raise InputError(
            f"{path}: a trace of the {name} format has no timed tasks; `trimtab replay` gives its imbalance by phase"
        )
    return TASK_READERS[name](path)
