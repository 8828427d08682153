"""A placement, written as vt's own files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from trimtab.readers.vt.documents import (
    JsonObject,
    end_name,
    is_placeholder,
    names_without_home,
    object_name,
    phases_of,
    rank_files,
    read_rank,
)
from trimtab.readers.vt.memory import MemoryFields, block_id


def write_vt(
    source: Path, mapping: pd.DataFrame, phase_ids: Sequence[int], folder: Path, marks_homes: bool = False
) -> None:
    """Write the source's files again, for these phases, with each task on its new rank and all its fields.

    With `marks_homes`, each task also names its block's home, which a reader could no longer tell from its rank.
    """
    new_ranks = {
        phase_id: dict(zip(rows["object"], rows["pe"].tolist(), strict=True))
        for phase_id, rows in mapping.groupby("phase")
    }
    paths = rank_files(source)
    documents = [read_rank(path) for path in paths]
    recorded = [phases_of(path, document) for path, document in zip(paths, documents, strict=True)]
    for document in documents:
        document["phases"] = []
        document.get("metadata", {}).pop("phases", None)  # every phase is written out, so none is marked
    for phase_id in phase_ids:
        before = [phases.get(phase_id, {}) for phases in recorded]
        after = _rearranged(before, int(phase_id), new_ranks.get(phase_id, {}), marks_homes)
        for document, record in zip(documents, after, strict=True):
            document["phases"].append(record)
    folder.mkdir()
    for path, document in zip(paths, documents, strict=True):
        (folder / path.name.removesuffix(".br")).write_text(json.dumps(document), encoding="utf-8")


def _rearranged(
    before: Sequence[JsonObject], phase_id: int, new_ranks: Mapping[str, int], marks_homes: bool
) -> list[JsonObject]:
    """Return one phase's records, by rank. A message record follows the end whose rank recorded it."""
    after = [{**record, "id": phase_id, "tasks": [], "communications": []} for record in before]
    recorded = _Recorded(before, marks_homes)
    full_names = names_without_home(new_ranks)
    for old_rank, record in enumerate(before):
        after[old_rank].pop("lb_iterations", None)
        own = {}
        for task in record.get("tasks") or []:
            if is_placeholder(task):
                after[old_rank]["tasks"].append(task)
                continue
            name = object_name(task["entity"])
            own[name] = new_ranks[name]
            after[own[name]]["tasks"].append(recorded.placed(task, old_rank, own[name]))
        for message in record.get("communications") or []:
            sender = end_name(message["from"])
            receiver = end_name(message["to"])
            senders_rank = own.get(full_names.get(sender, sender), old_rank)
            rank = own.get(full_names.get(receiver, receiver), senders_rank)
            after[rank]["communications"].append(message)
    return after


class _Recorded:
    """The facts that the files tell only through the rank that a task is on, and would lose when it moves."""

    def __init__(self, records: Sequence[JsonObject], marks_homes: bool) -> None:
        self.marks_homes = marks_homes
        self.memory = MemoryFields(len(records))
        for rank, record in enumerate(records):
            for task in record.get("tasks") or []:
                self.memory.add(task, rank)
        self.rank_working = self.memory.working_by_rank()

    def placed(self, task: JsonObject, old_rank: int, rank: int) -> JsonObject:
        changed: dict[str, float] = {}
        if self.rank_working is not None and self.rank_working[rank] != self.rank_working[old_rank]:
            changed["rank_working_bytes"] = float(self.rank_working[rank])
        if self.marks_homes and (shared_id := block_id(task)) is not None:
            changed["home_rank"] = self.memory.blocks[shared_id].home
        if not changed:
            return {**task, "node": rank}
        return {**task, "node": rank, "user_defined": (task.get("user_defined") or {}) | changed}
