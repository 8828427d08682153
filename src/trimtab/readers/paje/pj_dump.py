"""The output of pj_dump, and StarVZ's paje.worker_state.csv, which is cut from it."""

import re
from array import array
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints, lane_time_keys
from trimtab.model.trace import Tasks
from trimtab.readers.paje.links import Inside, LinkEnds, carries_messages, has_simgrid_key, inside
from trimtab.readers.paje.states import Containers, States, choose_type, cut_short_note, is_forward
from trimtab.readers.paje.words import EPOCH, BadLine, origin_for, parse_time, since
from trimtab.readers.reader import Reader
from trimtab.readers.tables.table import table_in
from trimtab.storage.files import head_of_text, numbered_lines, only_file

RECORDS = ("State", "Container", "Event", "Variable", "Link", "Nature")
_FIRST_FIELD_CHARS = len("Container, ")
_CONTAINER_FIELDS = 7
_STATE_FIELDS = 8
_LINK_FIELDS = 9


def read_pj_dump(path: Path, time_unit: str | None = None, state_type: str | None = None) -> Tasks:
    try:
        dump = _Dump(path)
        if dump.with_job.origin is None:
            return _with_links(dump.others.states(path, state_type, dump.containers), dump, path, time_unit)
        tasks = dump.with_job.states(path, state_type, Containers()).tasks(path, time_unit, from_first=True)
    except BadLine as bad:
        raise InputError(f"{path}, line {bad.line}: {bad.cause}") from None
    left_out = len(dump.others.line)
    note = f"Tasks are the rows with a JobId ({left_out:,} runtime rows have none); time 0 is the first task's start."
    return replace(tasks, notes=[*tasks.notes, note, *dump.notes])


class _StateRows:
    """Collects states in compact columns."""

    def __init__(self) -> None:
        self.origin: int | None = None
        self.labels: dict[tuple[str, str, str], int] = {}
        self.label = array("i")
        self.line = array("q")
        self.start = array("d")
        self.end = array("d")

    def add(self, fields: list[str], line: int) -> None:
        _, container, state_type, start, end, _, _, value = fields[:_STATE_FIELDS]
        # Nothing is quoted, so a name such as f(int, int) runs on until its brackets close.
        for more in fields[_STATE_FIELDS:]:
            if sum(map(value.count, "(<[")) <= sum(map(value.count, ")>]")):
                break
            value += ", " + more
        began = parse_time(start)
        ended = parse_time(end)
        if self.origin is None:
            self.origin = origin_for(began)
        self.label.append(self.labels.setdefault((container, state_type, value), len(self.labels)))
        self.line.append(line)
        self.start.append(since(began, self.origin))
        self.end.append(since(ended, self.origin))

    def states(self, path: Path, state_type: str | None, containers: Containers) -> States:
        kinds_by_type: dict[str, set[str]] = {}
        for _, name, kind in self.labels:
            kinds_by_type.setdefault(name, set()).add(kind)
        chosen = choose_type(path, kinds_by_type, state_type)
        labels = pd.DataFrame(list(self.labels), columns=["resource", "type", "kind"], dtype="category")
        rows = labels.take(np.asarray(self.label)).reset_index(drop=True)
        rows = rows.assign(start_ms=np.asarray(self.start), end_ms=np.asarray(self.end))
        rows = rows[rows.pop("type") == chosen]
        notes: list[str] = []
        lines = np.asarray(self.line)[rows.index]
        rows = rows[is_forward(rows["start_ms"].to_numpy(), rows["end_ms"].to_numpy(), lines, notes)]
        return States(rows, containers, kinds_by_type.keys(), chosen, self.origin or 0, notes)


class _Link(NamedTuple):
    sender: str
    receiver: str
    start: Decimal
    end: Decimal
    key: str


class _Dump:
    def __init__(self, path: Path) -> None:
        self.containers = Containers()
        self.with_job = _StateRows()
        self.others = _StateRows()
        self.links: list[_Link] = []
        self.notes: list[str] = []
        self._job_at: int | None = None
        for number, line in numbered_lines(path):
            try:
                self._read(line, number)
            except ValueError as error:
                if line.endswith("\n"):
                    raise BadLine(number, str(error)) from None
                self.notes.append(cut_short_note(number))

    def _read(self, line: str, number: int) -> None:
        separator = ", " if ", " in line[:_FIRST_FIELD_CHARS] else ","
        fields = [field.strip() for field in line.split(separator)]
        if fields[0] == "Nature":
            self._job_at = fields.index("JobId") if "JobId" in fields else None
        elif fields[0] == "Container" and len(fields) >= _CONTAINER_FIELDS:
            _, parent, container_type, created, _, _, name = fields[:_CONTAINER_FIELDS]
            self.containers.add(name, container_type, parent, _creation_time(created))
        elif fields[0] == "State" and len(fields) >= _STATE_FIELDS:
            rows = self.with_job if self._has_job(fields) else self.others
            rows.add(fields, number)
        elif fields[0] == "Link" and len(fields) >= _LINK_FIELDS:
            _, _, link_type, start, end, _, _, sender, receiver, *key = fields[: _LINK_FIELDS + 1]
            if carries_messages(link_type):
                self.links.append(_Link(sender, receiver, parse_time(start), parse_time(end), "".join(key)))
        elif fields[0] in ("State", "Container") or (fields[0] == "Link" and not line.endswith("\n")):
            raise ValueError("the row has too few fields; the file may be damaged")
        elif line.strip() and fields[0] not in RECORDS and not line.startswith("#"):
            raise ValueError(f"{fields[0][:40]!r} is not a kind of pj_dump row")

    def _has_job(self, fields: list[str]) -> bool:
        return self._job_at is not None and self._job_at < len(fields) and fields[self._job_at] not in ("", "NA")


def _creation_time(text: str) -> Decimal | None:
    """Parse a container's creation time, or give None for an epoch time, for which six digits are too few."""
    try:
        time = parse_time(text)
    except ValueError:
        return None
    return time if time <= EPOCH else None


def _with_links(states: States, dump: _Dump, path: Path, time_unit: str | None) -> Tasks:
    names = [name for link in dump.links for name in (link.sender, link.receiver)]
    resource = states.rows["resource"].cat.categories.get_indexer(names)
    time = np.array([since(time, states.origin) for link in dump.links for time in (link.start, link.end)])
    is_start = np.arange(len(names)) % 2 == 0
    keys = pa.chunked_array([np.repeat(np.arange(len(dump.links)), 2).astype(str)], pa.string())
    links = LinkEnds(is_start, resource, time, np.zeros(len(names), np.int8), keys, np.full(len(names), Inside.OTHER))
    is_kept = resource >= 0
    notes = [*states.notes, *dump.notes]

    kinds = states.rows["kind"].array
    exchanges = states.rows[np.array([inside(kind) == Inside.SENDRECV for kind in kinds.categories])[kinds.codes]]
    is_exchanged = _lie_in(exchanges, resource, time)
    is_simgrid = has_simgrid_key(pa.chunked_array([[link.key for link in dump.links]], pa.string())).all()
    # SimGrid's keys in MPI_Sendrecv do not pair up. pj_dump then loses some links, and joins others wrongly.
    lost = 0
    if is_simgrid and (is_exchanged & is_start).sum() < len(exchanges):
        is_kept &= ~np.repeat(is_exchanged[::2] | is_exchanged[1::2], 2)
        lost = 2 * len(exchanges)
        notes.append("This dump lacks the messages of MPI_Sendrecv; give trimtab the Paje file itself.")
    tasks = replace(states, links=links.where(is_kept), notes=notes).tasks(path, time_unit)
    if tasks.ranks is None:
        return tasks
    return replace(tasks, ranks=replace(tasks.ranks, unmatched_messages=tasks.ranks.unmatched_messages + lost))


def _lie_in(calls: pd.DataFrame, resource: Ints, time: Floats) -> Flags:
    """Flag each time that lies inside one of its resource's calls."""
    lane = calls["resource"].cat.codes.to_numpy()
    asked = lane_time_keys(resource, time)
    begun = np.searchsorted(np.sort(lane_time_keys(lane, calls["start_ms"].to_numpy())), asked, side="right")
    ended = np.searchsorted(np.sort(lane_time_keys(lane, calls["end_ms"].to_numpy())), asked, side="left")
    return begun > ended


_FIRST_LINE = re.compile(
    rb"\s*(Nature,[^\r\n]*ResourceId|(Container|State|Variable|Event|Link),[^\r\n]*(\d\.\d|, 0, ))"
)


def _states_file(path: Path) -> Path:
    """Return the file itself, or the file of the workers' states in a folder that StarVZ left."""
    if not path.is_dir():
        return path
    return table_in(path, "paje.worker_state") or path


def _is_pj_dump(path: Path) -> bool:
    return _states_file(path) != path if path.is_dir() else bool(_FIRST_LINE.match(head_of_text(path)))


READER = Reader(
    "pj_dump",
    Tasks,
    recognises=_is_pj_dump,
    files=lambda path: only_file(_states_file(path)),
    read=lambda path, options: read_pj_dump(_states_file(path), options.time_unit, options.state_type),
    order=50,
    memory_for_a_byte=1,
    description="pj_dump's output",
    options=("time_unit", "state_type"),
)
