"""A placement, written as vt's own files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from trimtab.readers.vt.documents import JsonObject, object_name, phases_of, rank_files, read_rank


def write_vt(source: Path, mapping: pd.DataFrame, phase_ids: Sequence[int], folder: Path) -> None:
    """The source's files again, for these phases, with each task on its new rank. Every field of a task is kept."""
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
        after = _rearranged(before, int(phase_id), new_ranks.get(phase_id, {}))
        for document, record in zip(documents, after, strict=True):
            document["phases"].append(record)
    folder.mkdir()
    for path, document in zip(paths, documents, strict=True):
        (folder / path.name.removesuffix(".br")).write_text(json.dumps(document), encoding="utf-8")


def _rearranged(before: Sequence[JsonObject], phase_id: int, new_ranks: Mapping[str, int]) -> list[JsonObject]:
    """One phase's records, by rank. A message record follows the end whose rank recorded it."""
    after = [{**record, "id": phase_id, "tasks": [], "communications": []} for record in before]
    for old_rank, record in enumerate(before):
        after[old_rank].pop("lb_iterations", None)
        own = {}
        for task in record.get("tasks") or []:
            name = object_name(task["entity"])
            own[name] = new_ranks[name]
            after[own[name]]["tasks"].append({**task, "node": own[name]})
        for message in record.get("communications") or []:
            senders_rank = own.get(object_name(message["from"]), old_rank)
            rank = own.get(object_name(message["to"]), senders_rank)
            after[rank]["communications"].append(message)
    return after
