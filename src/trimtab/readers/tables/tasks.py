"""The Tasks table and the roster, and the assembly of Tasks that every trace reader shares."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.model.trace import READINGS, Role, Tasks
from trimtab.readers.kinds import Use
from trimtab.readers.ranks import is_mpi_call
from trimtab.readers.reader import InPieces, Reader
from trimtab.readers.tables.headers import has_columns
from trimtab.readers.tables.parsing import expected_rows
from trimtab.readers.tables.ranks import Converted, read_messages, with_ranks
from trimtab.readers.tables.schemas import ROSTER, TASKS, TASKS_TABLE, read_table_for
from trimtab.readers.tables.source import OR_RENAME, Frame, TableSource
from trimtab.readers.tables.table import InputTable, read_table, summary_beside, table_files, table_in
from trimtab.storage.files import numbered_lines
from trimtab.storage.folders import SUMMARY
from trimtab.storage.results import read_summary, read_tables
from trimtab.support.grouping import looked_up

UNNAMED_KIND = "task"
WAITING = re.compile(r"idle|sleeping|p?mpi_\w+(\(.*)?", re.IGNORECASE)


def roles_by_name(kinds: pd.Categorical, idle: re.Pattern[str] = WAITING) -> Ints:
    is_idle = np.array([bool(idle.fullmatch(name)) or is_mpi_call(name) for name in kinds.categories], bool)
    return looked_up(np.where(is_idle, Role.IDLE, Role.BUSY).astype(np.int8), kinds.codes)


def assemble(path: Path, rows: pd.DataFrame, resources: pd.DataFrame, notes: Sequence[str] = ()) -> Tasks:
    """Make Tasks from a reader's rows. An inner task must follow an outer one with the same times."""
    if rows.empty:
        raise InputError(f"{path}: the trace holds no task; check that tracing was on and the file is whole")
    rows = rows.astype({"resource": "category", "kind": "category"}).reset_index(drop=True)
    if "role" not in rows:
        rows["role"] = roles_by_name(rows["kind"].array)
    names = rows["resource"].array
    rows["resource"] = names.set_categories(
        names.categories[np.bincount(names.codes, minlength=len(names.categories)) > 0]
    )
    resources = resources.loc[rows["resource"].cat.categories]
    return Tasks(rows, resources, notes=list(notes))


def read_tasks_table(path: TableSource, messages: Frame | None = None) -> Tasks:
    """Read a Tasks table. A file's messages are found beside it."""
    path = tasks_file(path) if isinstance(path, Path) else path
    table = read_table_for(Use.TASKS, path, TASKS)
    has_nodes = "node" in table.rows
    source, converted = beside(path) if isinstance(path, Path) else (messages, _converted(path.summary, path))
    notes: list[str] = []
    read = read_messages(source, table.origin, notes) if source else None
    return with_ranks(replace(checked_tasks(table), notes=notes), read, has_nodes, converted)


def tasks_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    read_summary(path)  # refuses a folder that a newer release wrote
    return table_in(path, "tasks") or path / "tasks.csv"


def beside(file: Path) -> tuple[Path | None, Converted]:
    """Return the table of a file's messages, and what `convert` said of it."""
    if not _stands_for_its_folder(file):
        return None, Converted()
    summary = summary_beside(file, "tasks")
    converted = _converted(summary, file.parent / SUMMARY)
    if names := [table.stem for table in _of_a_recording(file.parent)]:
        converted = replace(converted, tables=read_tables(file.parent, summary, names))
    return table_in(file.parent, "messages"), converted


def _of_a_recording(folder: Path) -> list[Path]:
    """Return the further tables that `convert` wrote. Without them, a rank's other threads would go unnoticed."""
    if not summary_beside(folder / SUMMARY, "tasks").get("ranks"):
        return []
    return [file for file in (folder / "processes.csv", folder / "threads.csv") if file.is_file()]


def checked_tasks(table: InputTable) -> Tasks:
    """Return the tasks with no ranks. Their rows may still have the column rank."""
    rows = table.rows
    table.refuse(
        rows["end_ms"] < rows["start_ms"],
        lambda row: f"the task ends {row['start_ms'] - row['end_ms']:g} ms before its start; mend or remove the row",
    )
    if "duration_ms" in rows:
        table.refuse(rows["duration_ms"] < 0, "the duration is negative")
    for name in rows.columns.intersection(READINGS):
        table.refuse(rows[name] < 0, f"{name} is negative; {OR_RENAME}")
    kinds = _task_kinds(rows)
    rows["role"] = _stated_roles(table) if "role" in rows else roles_by_name(kinds)
    rows["kind"] = kinds
    resources = pd.DataFrame({"resource_type": "all", "node": "0"}, index=rows["resource"].cat.categories)
    for name in ("resource_type", "node"):
        if name in rows:
            resources[name] = _of_each_resource(table, name)
            del rows[name]
    return Tasks(rows, resources, table.origin)


def _stands_for_its_folder(path: Path) -> bool:
    return path.name.lower().startswith("tasks.")


def _converted(summary: Mapping[str, Any], source: object) -> Converted:
    unmatched = summary.get("unmatched_messages", 0)
    missing = summary.get("missing_ranks", [])
    copies = summary.get("copied_ranks", 0)
    clock_error_ms = summary.get("clock_error_ms")
    are_counts = isinstance(unmatched, int) and isinstance(copies, int)
    untimed_ms = [summary.get(key, 0.0) for key in ("untimed_polls_ms", "untimed_bursts_ms")]
    are_times = isinstance(clock_error_ms, int | float | None) and all(isinstance(ms, int | float) for ms in untimed_ms)
    notes = summary.get("notes", [])
    if not are_counts or not isinstance(missing, list) or not isinstance(notes, list) or not are_times:
        raise InputError(f"{source}: changed since trimtab wrote it; convert the trace again")
    counts_kernel = summary.get("counts_kernel") is not False
    missing = [str(name) for name in missing]
    is_old = (summary.get("table") == "tasks" and "ranks" not in summary) or summary.get("is_old_conversion") is True
    converted = Converted(
        summary.get("ranks") == 0, unmatched, missing, copies, clock_error_ms, counts_kernel, is_old, *untimed_ms
    )
    return replace(converted, notes=[str(note) for note in notes])


def _tasks_files(path: Path) -> list[Path]:
    if path.is_file() and _stands_for_its_folder(path):
        return [path, *table_files(path.parent, "messages"), *_of_a_recording(path.parent)]
    return [*table_files(path, "tasks", "messages"), *(_of_a_recording(path) if path.is_dir() else [])]


def _task_kinds(rows: pd.DataFrame) -> pd.Categorical:
    if "kind" not in rows:
        return pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [UNNAMED_KIND])
    kinds = rows["kind"].array
    if kinds.isna().any():
        return kinds.set_categories(kinds.categories.union([UNNAMED_KIND])).fillna(UNNAMED_KIND)
    return kinds


def _stated_roles(table: InputTable) -> Ints:
    words = table.rows["role"].cat
    unknown = -1
    roles = np.array([Role.__members__.get(word.upper(), unknown) for word in words.categories], np.int8)[words.codes]
    table.refuse(roles == unknown, f"role must be busy, idle or annotation; {OR_RENAME}")
    return roles


def _of_each_resource(table: InputTable, column: str) -> pd.Index:
    """Return the one value that each resource has in a column."""
    resources = table.rows["resource"].cat
    values = table.rows[column].cat
    first_rows = table.rows.drop_duplicates("resource")
    own = np.zeros(len(resources.categories), np.int32)
    own[first_rows["resource"].cat.codes] = first_rows[column].cat.codes
    table.refuse(
        own[resources.codes] != values.codes,
        lambda row: f"{row['resource']} has a second {column}; give each resource a name of its own or, {OR_RENAME}",
    )
    return values.categories[own]


def read_roster(path: TableSource) -> pd.DataFrame:
    """Read a table of resource, [resource_type, node], or a bare list of names, one a line."""
    if isinstance(path, Frame) or has_columns(path, ROSTER):
        table = read_table(path, ROSTER)
        table.refuse(table.rows["resource"].duplicated(), lambda row: f"{row['resource']} is listed twice")
        return table.rows.astype("str").set_index("resource")
    names = {number: line.strip().strip('"') for number, line in numbered_lines(path) if line.strip()}
    for number, name in names.items():
        if re.search(r"[,;\t]", name):
            raise InputError(f"{path}, line {number}: list one name a line, or add a header with a resource column")
    return pd.DataFrame(index=pd.Index(list(dict.fromkeys(names.values())), dtype="str"))


READER = Reader(
    "tasks",
    Tasks,
    recognises=lambda path: path.is_dir() and table_in(path, "tasks") is not None,
    files=_tasks_files,
    read=lambda path, _: read_tasks_table(path),
    order=40,
    in_pieces=InPieces(lambda path: expected_rows(tasks_file(path)), f"{__package__}.tasks_in_pieces"),
    description=TASKS_TABLE.description,
)
