"""From Paje states to Tasks: which state type holds the work, its unit, and which states are idle."""

import re
from array import array
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trimtab.errors import InputError
from trimtab.model.calls import Library
from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.readers.paje_links import LinkEnds, inside, messages_of
from trimtab.readers.ranks import calls_of, resources_with, with_work_between_calls
from trimtab.readers.tasks_table import WAITING, assemble, roles_by_name

WORKER_STATE = "Worker State"
MS_PER_UNIT = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
RUNTIME_STATE = re.compile(
    WAITING.pattern + "|Building task|Callback|Deinitializing|Executing|execute_on_all_wrapper|FetchingInput"
    "|HandleRequests|Initializing|Overhead|Progressing|PushingOutput|Scheduling|Submitt?ing task|Waiting all tasks",
    re.IGNORECASE,
)
_MAX_EXPONENT = 20  # an epoch time in nanoseconds has 18
_EPOCH = 10**9  # in any unit, a first state this late has an origin outside the run


def parse_time(text: str) -> Decimal:
    try:
        time = Decimal(text)
    except InvalidOperation:
        time = Decimal("NaN")
    if not time.is_finite() or time.adjusted() > _MAX_EXPONENT:
        raise ValueError(f"the time {text[:40]!r} is not a number")
    return time


class States:
    """Collects states in compact columns."""

    def __init__(self) -> None:
        self.containers: dict[str, tuple[str, str]] = {}
        self.origin: Decimal | None = None
        self.created: dict[str, Decimal] = {}
        self.links: list[tuple[bool, str, Decimal, str, str, int]] = []
        self._labels: dict[tuple[str, str, str], int] = {}
        self._label = array("i")
        self._start = array("d")
        self._end = array("d")

    def add_container(self, name: str, container_type: str, parent: str) -> str:
        """Returns a name that no other container has."""
        if name in self.containers:
            name = f"{name} ({len(self.containers)})"
        self.containers[name] = container_type, parent
        return name

    def open(self, container: str, state_type: str, value: str, time: Decimal) -> int:
        if self.origin is None:
            self.origin = time if time > _EPOCH else Decimal(0)
        self._label.append(self._labels.setdefault((container, state_type, value), len(self._labels)))
        self._start.append(float(time - self.origin))
        self._end.append(0.0)
        return len(self._label) - 1

    def close(self, state: int, time: Decimal) -> None:
        self._end[state] = float(time - (self.origin or 0))
        if self._end[state] < self._start[state]:
            raise ValueError("a state ends before its start; sort the events by time")

    def tasks(self, path: Path, time_unit: str | None, state_type: str | None, from_first: bool = False) -> Tasks:
        labels = pd.DataFrame(list(self._labels), columns=["resource", "type", "kind"], dtype="category")
        types = list(labels["type"].cat.categories)
        chosen = _choose_type(path, types, state_type)
        is_starpu = WORKER_STATE in types
        unit = time_unit or ("ms" if is_starpu else "s")
        rows = labels.take(np.asarray(self._label)).reset_index(drop=True)
        rows = rows.assign(start_ms=np.asarray(self._start), end_ms=np.asarray(self._end))
        rows = rows[rows.pop("type") == chosen]
        # StarPU sets a task's state twice at one instant, the second time with its details.
        restated = rows.duplicated(["resource", "kind", "start_ms"], keep="last") & ~calls_of(rows, Library.MPI)
        rows = rows[~(restated & (rows["end_ms"] == rows["start_ms"]))]
        shift = rows["start_ms"].min() if from_first or self.origin else 0.0
        rows[["start_ms", "end_ms"]] -= shift
        rows[["start_ms", "end_ms"]] *= MS_PER_UNIT[unit]
        rows["role"] = roles_by_name(rows["kind"].array, RUNTIME_STATE if is_starpu else WAITING)
        callers = resources_with(rows, calls_of(rows, Library.MPI))
        ranks = None
        if len(callers) and not is_starpu:

            def in_ms(time: Decimal) -> float:
                return (float(time - (self.origin or 0)) - shift) * MS_PER_UNIT[unit]

            links = [link for link in self.links if link[1] in callers and link[3] != "MIGRATE_LINK"]
            calls = [inside(kind) for kind in labels["kind"]]
            ends = LinkEnds(
                np.array([link[0] for link in links], bool),
                callers.get_indexer([link[1] for link in links]),
                np.array([in_ms(link[2]) for link in links]),
                pd.factorize(np.array([link[3] for link in links]))[0],
                pa.chunked_array([[link[4] for link in links]], pa.string()),
                np.array([calls[self._label[link[5]]] if link[5] >= 0 else 0 for link in links]),
            )
            ranks = Ranks(pd.Series(callers, callers), *messages_of(ends, callers))
            created = pd.Series({name: max(0, in_ms(time)) for name, time in self.created.items()})
            rows = with_work_between_calls(rows, ranks.of_resource, created)
        rows = self._with_idle_containers(rows)
        names = rows["resource"].astype("category").cat.categories
        described = [_starpu_worker(name) if is_starpu else self.containers.get(name, ("all", "0")) for name in names]
        notes = []
        if len(types) > 1:
            notes.append(f"Tasks are the states of type {chosen!r}.")
        if not time_unit:
            notes.append(f"Paje states no time unit; times were read as {unit} (see the time unit option).")
        return replace(
            assemble(path, rows, pd.DataFrame(described, names, ["resource_type", "node"]), notes), ranks=ranks
        )

    def _with_idle_containers(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A declared worker that never has a state is idle, not absent."""
        working = set(rows["resource"].unique())
        types = {self.containers[name][0] for name in working & self.containers.keys()}
        idle = [name for name, (kind, _) in self.containers.items() if kind in types and name not in working]
        instant = dict.fromkeys(["start_ms", "end_ms"], rows["start_ms"].min())
        marks = pd.DataFrame({"resource": idle, "kind": "Idle", **instant, "role": np.int8(Role.IDLE)})
        return pd.concat([rows, marks]) if idle else rows


def _choose_type(path: Path, types: list[str], asked: str | None) -> str:
    if not types:
        raise InputError(f"{path}: the trace holds no state; check that tracing was on and the file is whole")
    chosen = asked or (types[0] if len(types) == 1 else WORKER_STATE)
    if chosen not in types:
        raise InputError(f"{path}: name the state type that holds the tasks (--state-type): {', '.join(types)}")
    return chosen


def _starpu_worker(name: str) -> tuple[str, str]:
    """The type and node in a name such as CPU3 or 1_CUDA0_0."""
    node, worker = name.split("_", 1) if re.match(r"\d+_\D", name) else ("0", name)
    return re.sub(r"[\d_]", "", worker) or "all", node
