"""The output of pj_dump, and StarVZ's paje.worker_state.csv, which is cut from it."""

import re
from dataclasses import replace
from pathlib import Path

from trimtab.errors import InputError
from trimtab.model.trace import Tasks
from trimtab.readers.files import head, numbered_lines, only_file
from trimtab.readers.paje_states import States, parse_time
from trimtab.readers.reader import Reader
from trimtab.readers.table_folder import table_in

RECORDS = ("State", "Container", "Event", "Variable", "Link", "Nature")
_FIRST_FIELD_CHARS = len("Container, ")
_CONTAINER_FIELDS = 7
_STATE_FIELDS = 8


def read_pj_dump(path: Path, time_unit: str | None = None, state_type: str | None = None) -> Tasks:
    every = States()
    with_job = States()
    job_at = None
    left_out = 0
    for number, line in numbered_lines(path):
        separator = ", " if ", " in line[:_FIRST_FIELD_CHARS] else ","
        fields = [field.strip() for field in line.split(separator)]
        try:
            if fields[0] == "Nature":
                job_at = fields.index("JobId") if "JobId" in fields else None
            elif fields[0] == "Container" and len(fields) >= _CONTAINER_FIELDS:
                _, parent, container_type, _, _, _, name = fields[:_CONTAINER_FIELDS]
                every.add_container(name, container_type, parent)
            elif fields[0] == "State" and len(fields) >= _STATE_FIELDS:
                has_job = job_at is not None and len(fields) > job_at and fields[job_at] not in ("", "NA")
                if has_job:
                    _add(with_job, fields)
                else:
                    _add(every, fields)
                    left_out += 1
            elif fields[0] in ("State", "Container"):
                raise ValueError("the row has too few fields; the file may be truncated")
            elif line.strip() and fields[0] not in RECORDS and not line.startswith("#"):
                raise ValueError(f"{fields[0][:40]!r} is not a kind of pj_dump row")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if with_job.origin is None:
        return every.tasks(path, time_unit, state_type)
    tasks = with_job.tasks(path, time_unit, state_type, from_first=True)
    note = f"Tasks are the rows with a JobId ({left_out:,} runtime rows have none); time 0 is the first task's start."
    return replace(tasks, notes=[*tasks.notes, note])


def _add(states: States, fields: list[str]) -> None:
    _, container, state_type, start, end, _, _, value = fields[:_STATE_FIELDS]
    # Nothing is quoted, so a name such as f(int, int) runs on until its brackets close.
    for more in fields[_STATE_FIELDS:]:
        if sum(map(value.count, "(<[")) <= sum(map(value.count, ")>]")):
            break
        value += ", " + more
    states.close(states.open(container, state_type, value, parse_time(start)), parse_time(end))


_FIRST_LINE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(Nature|Container|State|Variable|Event|Link), ?[^\n]*(\d\.\d|, 0, |ResourceId)"
)


def _states_file(path: Path) -> Path:
    """StarVZ leaves a folder, with the workers' states in one file."""
    return (table_in(path, "paje.worker_state") if path.is_dir() else None) or path


def _recognises(path: Path) -> bool:
    return _states_file(path) != path if path.is_dir() else bool(_FIRST_LINE.match(head(path)))


READER = Reader(
    "pj_dump",
    Tasks,
    recognises=_recognises,
    files=lambda path: only_file(_states_file(path)),
    read=lambda path, options: read_pj_dump(_states_file(path), options.time_unit, options.state_type),
    order=50,
    has_states=True,
)
