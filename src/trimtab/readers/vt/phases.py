"""The ranks' documents, gathered into phases."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.loads import Loads, Messages, Pes, Phase
from trimtab.readers.loads_table import messages_note
from trimtab.readers.vt.documents import (
    JsonObject,
    amount,
    errors_at,
    marked,
    object_name,
    phases_of,
    rank_files,
    read_rank,
)


@dataclass
class _Gathered:
    """One phase, as the ranks' files add to it."""

    ranks: set[int] = field(default_factory=set)
    homes: dict[str, int] = field(default_factory=dict)  # by object, in the order of the three lists below
    loads: list[float] = field(default_factory=list)
    migratable: list[bool] = field(default_factory=list)
    memory: list[float] = field(default_factory=list)
    messages: list[tuple[str, str, float, float]] = field(default_factory=list)

    def add_message(self, message: JsonObject) -> None:
        sender = object_name(message["from"])
        receiver = object_name(message["to"])
        size = amount(message["bytes"], "bytes")
        count = amount(message.get("messages", 1), "messages")
        self.messages.append((sender, receiver, size, count))

    def add_task(self, task: JsonObject, rank: int) -> None:
        name = object_name(task["entity"])
        if name in self.homes:
            raise ValueError(f"object {name} is a duplicate; rank {self.homes[name]} has it too")
        if task.get("node", rank) != rank:
            raise ValueError(f"it names the unknown or wrong PE {task['node']!r:.40} in the file of rank {rank}")
        migratable = task["entity"].get("migratable", True)
        if not isinstance(migratable, bool):
            raise ValueError("migratable must be true or false")
        size = (task.get("user_defined") or {}).get("task_serialized_bytes")
        self.homes[name] = rank
        self.migratable.append(migratable)
        self.memory.append(math.nan if size is None else amount(size, "task_serialized_bytes"))
        self.loads.append(amount(task["time"], "the load (time)"))


def read_vt(path: Path) -> Loads:
    paths = rank_files(path)
    gathered: dict[int, _Gathered] = defaultdict(_Gathered)
    skipped: set[int] = set()
    working_ranks = set()
    for rank, file in enumerate(paths):
        document = read_rank(file)
        with errors_at(file, "metadata"):
            skipped_here = marked(document, "skipped")
            _check_rank(document.get("metadata", {}), rank, len(paths))
        skipped |= skipped_here
        if document["phases"] or skipped_here:
            working_ranks.add(rank)
        for phase_id, record in phases_of(file, document).items():
            _gather(file, rank, phase_id, record, gathered[phase_id])
    kept = {phase_id: phase for phase_id, phase in gathered.items() if phase_id not in skipped}
    if not any(phase.homes for phase in kept.values()):
        raise InputError(f"{path}: the files hold no task")
    for phase_id, phase in kept.items():
        if absent := working_ranks - phase.ranks:
            raise InputError(f"{paths[min(absent)]}: phase {phase_id} is missing, and not marked as skipped")
    pes = Pes.plain(np.arange(len(paths)))
    phases = [_phase(phase_id, phase, pes) for phase_id, phase in kept.items()]
    notes = []
    if skipped:
        notes.append(f"{len(skipped):,} phases are marked as skipped on some rank, and left out.")
    recorded = sum(len(phase.messages) for phase in kept.values())
    usable = sum(len(phase.messages) for phase in phases if phase.messages)
    notes += messages_note(recorded - usable)
    return replace(Loads.of(phases, notes=notes), may_be_charm=False)


def _gather(path: Path, rank: int, phase_id: int, record: JsonObject, into: _Gathered) -> None:
    into.ranks.add(rank)
    with errors_at(path, f"phase {phase_id}"):
        tasks = list(record.get("tasks") or [])
        for message in record.get("communications") or []:
            into.add_message(message)
    for number, task in enumerate(tasks):
        with errors_at(path, f"phase {phase_id}, task {number}"):
            into.add_task(task, rank)


def _check_rank(metadata: JsonObject, rank: int, ranks: int) -> None:
    if metadata.get("rank", rank) != rank:
        raise ValueError(f"it says rank {metadata['rank']!r:.40}, but the file's name says {rank}")
    node = metadata.get("shared_node") or {}
    # Nodes may differ in size, so the total is only known for a run on one node.
    if node.get("num_nodes") == 1 and node.get("size", 0) > ranks:
        raise ValueError(f"the run had {node['size']} ranks, but the file of rank {ranks} is missing")


def _phase(phase_id: int, gathered: _Gathered, pes: Pes) -> Phase:
    objects = pd.Index(list(gathered.homes), dtype="str")
    memory = np.array(gathered.memory, float)
    records = pd.DataFrame(gathered.messages, columns=["src_object", "dst_object", "bytes", "messages"])
    return Phase(
        id=phase_id,
        objects=objects,
        home=np.array(list(gathered.homes.values()), np.int32),
        load=np.array(gathered.loads, float),
        migratable=np.array(gathered.migratable, bool),
        pes=pes,
        memory=None if np.isnan(memory).all() else memory,
        messages=Messages.between(objects, records) if len(records) else None,
    )
