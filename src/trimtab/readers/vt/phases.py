"""The ranks' documents, gathered into phases."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.loads import Loads, ObjectMessages, Pes, Phase
from trimtab.readers.tables.loads import messages_note
from trimtab.readers.vt.documents import (
    JsonObject,
    amount,
    end_name,
    errors_at,
    is_placeholder,
    marked,
    names_without_home,
    object_name,
    phases_of,
    rank_files,
    read_rank,
)
from trimtab.readers.vt.memory import MemoryFields, if_any_known


@dataclass
class _Gathered:
    """One phase, as the ranks' files add to it."""

    memory: MemoryFields
    ranks: set[int] = field(default_factory=set)
    homes: dict[str, int] = field(default_factory=dict)  # by object, in the order of the two lists below
    loads: list[float] = field(default_factory=list)
    migratable: list[bool] = field(default_factory=list)
    placeholders: int = 0
    messages: list[tuple[str, str, float, float]] = field(default_factory=list)

    def add_message(self, message: JsonObject) -> None:
        sender = end_name(message["from"])
        receiver = end_name(message["to"])
        size = amount(message["bytes"], "bytes")
        count = amount(message.get("messages", 1), "messages")
        self.messages.append((sender, receiver, size, count))

    def add_task(self, task: JsonObject, rank: int) -> None:
        if is_placeholder(task):
            self.placeholders += 1
            return
        name = object_name(task["entity"])
        if name in self.homes:
            raise ValueError(f"object {name} is a duplicate; rank {self.homes[name]} has it too")
        if task.get("node", rank) != rank:
            raise ValueError(f"it names the unknown or wrong PE {task['node']!r:.40} in the file of rank {rank}")
        migratable = task["entity"].get("migratable", True)
        if not isinstance(migratable, bool):
            raise ValueError("migratable must be true or false")
        self.homes[name] = rank
        self.migratable.append(migratable)
        self.memory.add(task, rank)
        self.loads.append(amount(task["time"], "the load (time)"))


def read_vt(path: Path) -> Loads:
    paths = rank_files(path)
    gathered: dict[int, _Gathered] = defaultdict(lambda: _Gathered(MemoryFields(len(paths))))
    skipped: set[int] = set()
    working_ranks = set()
    alphas = []
    for rank, file in enumerate(paths):
        document = read_rank(file)
        with errors_at(file, "metadata"):
            skipped_here = marked(document, "skipped")
            _check_rank(document.get("metadata", {}), rank, len(paths))
            alphas.append(_alpha(document.get("metadata", {})))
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
    pes = replace(Pes.plain(np.arange(len(paths))), speed=1 / np.array(alphas))
    phases = [_phase_of_ranks(phase_id, phase, pes) for phase_id, phase in kept.items()]
    notes = []
    if skipped:
        notes.append(f"{len(skipped):,} phases are marked as skipped on some rank, and left out.")
    if placeholders := sum(phase.placeholders for phase in kept.values()):
        notes.append(f"vt's placeholder tasks, with id 0 and no time, are left out: {placeholders:,} in all.")
    if lacks_a_size := any(phase.memory.has_block_without_size for phase in kept.values()):
        notes.append("Some blocks have a shared_id but no shared_bytes, so nothing is said of memory.")
    if (pes.speed != 1).any():
        notes.append("A task's load is its time multiplied by the rank_alpha of the rank that it is on, as in LBAF.")
    recorded = sum(len(phase.messages) for phase in kept.values())
    usable = sum(len(phase.messages) for phase in phases if phase.messages)
    notes += messages_note(recorded - usable)
    return replace(Loads.of(phases, notes=notes), may_be_charm=False, has_block_without_size=lacks_a_size)


def _gather(path: Path, rank: int, phase_id: int, record: JsonObject, into: _Gathered) -> None:
    into.ranks.add(rank)
    with errors_at(path, f"phase {phase_id}"):
        tasks = list(record.get("tasks") or [])
        for message in record.get("communications") or []:
            into.add_message(message)
    for number, task in enumerate(tasks):
        with errors_at(path, f"phase {phase_id}, task {number}"):
            into.add_task(task, rank)


def _alpha(metadata: JsonObject) -> float:
    alpha = amount(metadata.get("rank_alpha", 1), "rank_alpha")
    if alpha == 0 or math.isinf(1 / alpha):
        raise ValueError("rank_alpha must be above 0; it is 1 / speed")
    return alpha


def _check_rank(metadata: JsonObject, rank: int, ranks: int) -> None:
    if metadata.get("rank", rank) != rank:
        raise ValueError(f"it says rank {metadata['rank']!r:.40}, but the file's name says {rank}")
    node = metadata.get("shared_node") or {}
    # Nodes may differ in size, so the total is only known for a run on one node.
    if node.get("num_nodes") == 1 and node.get("size", 0) > ranks:
        raise ValueError(f"the run had {node['size']} ranks, but the file of rank {ranks} is missing")


def _phase_of_ranks(phase_id: int, gathered: _Gathered, pes: Pes) -> Phase:
    objects = pd.Index(list(gathered.homes), dtype="str")
    home = np.array(list(gathered.homes.values()), np.int32)
    memory = gathered.memory
    records = pd.DataFrame(gathered.messages, columns=["src_object", "dst_object", "bytes", "messages"])
    if len(records) and (full_names := names_without_home(gathered.homes)):
        for end in ("src_object", "dst_object"):
            records[end] = [full_names.get(name, name) for name in records[end]]
    return Phase(
        id=phase_id,
        objects=objects,
        home=home,
        load=np.array(gathered.loads, float) / pes.speed[home],
        migratable=np.array(gathered.migratable, bool),
        pes=replace(pes, working_memory=memory.working_by_rank()),
        memory=if_any_known(memory.serialized, otherwise=math.nan),
        messages=ObjectMessages.between(objects, records) if len(records) else None,
        footprint=if_any_known(memory.footprint),
        working_memory=if_any_known(memory.working),
        blocks=memory.shared_blocks(),
    )
