"""Turning Paje states into Tasks: the state type that holds the work, its unit, the idle states and the ranks."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Library
from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.readers.paje.links import LinkEnds, messages_of
from trimtab.readers.paje.words import EPOCH, BadLine, since
from trimtab.readers.ranks import WORK_BETWEEN_CALLS, calls_of, is_mpi_call, resources_with, with_work_between_calls
from trimtab.readers.tables.tasks import WAITING, assemble, roles_by_name

WORKER_STATE = "Worker State"
MS_PER_UNIT = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
RUNTIME_STATE = re.compile(
    WAITING.pattern + "|Building task|Callback|Deinitializing|Executing|execute_on_all_wrapper|FetchingInput"
    "|HandleRequests|Initializing|Overhead|Progressing|PushingOutput|Scheduling|Submitt?ing task|Waiting all tasks",
    re.IGNORECASE,
)
MAX_BACKWARD_SHARE = 0.01
"""More states than this that end before they start are no odd events, but a file out of order."""
_TIMES = ["start_ms", "end_ms"]


class Container(NamedTuple):
    resource_type: str = "all"
    node: str = "0"
    created: Decimal | None = None


class Containers(dict[str, Container]):
    def add(self, name: str, container_type: str, parent: str, created: Decimal | None) -> str:
        """Add a container, and return a name that no other has."""
        if name in self:
            name = f"{name} ({len(self)})"
        self[name] = Container(container_type, parent, created)
        return name


@dataclass(frozen=True)
class States:
    """The states of the chosen type, in the order in which they began. Times are in the file's unit, from `origin`."""

    rows: pd.DataFrame
    containers: Containers
    types: Collection[str]
    chosen: str
    origin: int
    notes: list[str]
    links: LinkEnds | None = None
    """Their resources are positions among the categories of the rows' resources."""

    def tasks(self, path: Path, time_unit: str | None, from_first: bool = False) -> Tasks:
        is_starpu = WORKER_STATE in self.types
        unit = time_unit or ("ms" if is_starpu else "s")
        notes = []
        if len(self.types) > 1:
            notes.append(f"Tasks are the states of type {self.chosen!r}.")
        if not time_unit:
            notes.append(f"Paje states no time unit; times were read as {unit}. If that is wrong, set --time-unit.")
        rows = _without_restated(self.rows)
        rows = rows.assign(role=roles_by_name(rows["kind"].array, RUNTIME_STATE if is_starpu else WAITING))
        idle = self._without_states(rows)
        ranks = None if is_starpu else self._ranks(rows, idle)
        if ranks:
            recorded = len(rows)
            rows = with_work_between_calls(rows, ranks.of_resource, self._created())
            if len(rows) > recorded:
                notes.append(WORK_BETWEEN_CALLS)
        zero = rows["start_ms"].min() if from_first or self.origin else 0.0
        for name in _TIMES:
            rows[name] = (rows[name] - zero) * MS_PER_UNIT[unit]
        if ranks:
            for name in ("send_ms", "receive_ms"):
                ranks.messages[name] = (ranks.messages[name] - zero) * MS_PER_UNIT[unit]
        rows = _with_idle_marks(rows, idle)
        return replace(assemble(path, rows, self._described(rows, is_starpu), [*notes, *self.notes]), ranks=ranks)

    def _described(self, rows: pd.DataFrame, is_starpu: bool) -> pd.DataFrame:
        names = rows["resource"].astype("category").cat.categories
        found = [_starpu_worker(name) if is_starpu else self.containers.get(name, Container()) for name in names]
        return pd.DataFrame([(each.resource_type, each.node) for each in found], names, ["resource_type", "node"])

    def _without_states(self, rows: pd.DataFrame) -> list[str]:
        """Return the declared containers that never have a state, while others of their type do."""
        working = set(resources_with(rows, np.ones(len(rows), bool)))
        types = {self.containers[name].resource_type for name in working & self.containers.keys()}
        return [name for name, each in self.containers.items() if each.resource_type in types and name not in working]

    def _ranks(self, rows: pd.DataFrame, idle: list[str]) -> Ranks | None:
        callers = resources_with(rows, calls_of(rows, Library.MPI))
        if callers.empty:
            return None
        types = {self.containers.get(name, Container()).resource_type for name in callers}
        missing = [name for name in idle if self.containers[name].resource_type in types]
        ranks = Ranks(pd.Series(callers, callers), missing=missing)
        if self.links is None:
            return ranks
        rank = callers.get_indexer(rows["resource"].cat.categories).astype(np.int32)[self.links.resource]
        messages, unmatched = messages_of(self.links._replace(resource=rank).where(rank >= 0), callers)
        return replace(ranks, messages=messages, unmatched_messages=unmatched)

    def _created(self) -> pd.Series:
        """Return when each container was created. A tracer with an epoch clock may say 0, which is left out."""
        created = {
            name: since(each.created, self.origin)
            for name, each in self.containers.items()
            if each.created is not None and (each.created > EPOCH or not self.origin)
        }
        return pd.Series(created, dtype=float)


def _without_restated(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the first of two equal states at one instant. StarPU sets a task's state again with its details."""
    is_instant = (rows["end_ms"] == rows["start_ms"]) & ~calls_of(rows, Library.MPI)
    if not is_instant.any():
        return rows
    return rows[~(is_instant & rows.duplicated(["resource", "kind", "start_ms"], keep="last"))]


def _with_idle_marks(rows: pd.DataFrame, idle: list[str]) -> pd.DataFrame:
    """Add an instant of idleness for each declared worker that never has a state, so that it is not absent."""
    if not idle:
        return rows
    instant = dict.fromkeys(_TIMES, rows["start_ms"].min())
    return pd.concat([rows, pd.DataFrame({"resource": idle, "kind": "Idle", **instant, "role": np.int8(Role.IDLE)})])


def choose_type(path: Path, kinds_by_type: Mapping[str, Collection[str]], asked: str | None) -> str:
    types = sorted(kinds_by_type)
    if not types:
        raise InputError(f"{path}: the trace holds no state; check that tracing was on and the file is whole")
    chosen = asked or _evident_type(kinds_by_type)
    if chosen is None or chosen not in types:
        raise InputError(f"{path}: name the state type that holds the tasks (--state-type): {', '.join(types)}")
    return chosen


def _evident_type(kinds_by_type: Mapping[str, Collection[str]]) -> str | None:
    """Return StarPU's workers' type, or the only type, or the only one with MPI calls."""
    if WORKER_STATE in kinds_by_type:
        return WORKER_STATE
    types = list(kinds_by_type)
    if len(types) > 1:
        types = [name for name in types if any(map(is_mpi_call, kinds_by_type[name]))]
    return types[0] if len(types) == 1 else None


def is_forward(start: Floats, end: Floats, line: Ints, notes: list[str]) -> Flags:
    """Flag the states that do not end before their start. Note the others, or refuse them if they are many."""
    backward = line[end < start]
    if len(backward) > max(1, MAX_BACKWARD_SHARE * len(line)):
        raise BadLine(backward.min(), "a state ends before its start; sort each container's events by time")
    notes += odd_events_note(backward, "States that end before their start are left out")
    return end >= start


def odd_events_note(lines: Ints, treatment: str) -> list[str]:
    if not len(lines):
        return []
    count = f"{len(lines):,}, the first" if len(lines) > 1 else "one,"
    return [f"{treatment}: {count} on line {lines.min()}."]


def cut_short_note(line: int | None) -> str:
    return f"The last line ({line}) is cut short and is left out; the run may have gone on."


def _starpu_worker(name: str) -> Container:
    """Return the type and node in a name such as CPU3 or 1_CUDA0_0."""
    node, worker = name.split("_", 1) if re.match(r"\d+_\D", name) else ("0", name)
    return Container(re.sub(r"[\d_]", "", worker) or "all", node)
