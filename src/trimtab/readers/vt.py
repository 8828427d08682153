"""vt's LB data files: one JSON document for each rank, plain or Brotli."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import brotli
import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.loads import Loads, Messages, Pes, Phase
from trimtab.readers import files
from trimtab.readers.chrome import has_events
from trimtab.readers.loads_table import messages_note
from trimtab.readers.reader import Reader

MAX_REPEATED_PHASES = 100_000
MAX_REPEATED_TASKS = 2_000_000
_NAME = re.compile(r"(?P<stem>.+)\.(?P<rank>[0-9]{1,9})\.json(\.br)?", re.IGNORECASE)


@dataclass
class _Gathered:
    """One phase, as the ranks' files add to it."""

    ranks: set[int] = field(default_factory=set)
    objects: dict[str, tuple[int, float, bool, float]] = field(default_factory=dict)
    messages: list[tuple[str, str, float, float]] = field(default_factory=list)


def has_rank_files(path: Path) -> bool:
    return any(_NAME.fullmatch(file.name) for file in (path.iterdir() if path.is_dir() else [path]))


def rank_files(path: Path) -> list[Path]:
    """The files of the run, by rank. One rank's file stands for its whole run."""
    folder, named = (path, None) if path.is_dir() else (path.parent, _NAME.fullmatch(path.name))
    matches = [match for file in sorted(folder.iterdir()) if (match := _NAME.fullmatch(file.name))]
    matches = [match for match in matches if path.is_dir() or (named and match["stem"] == named["stem"])]
    stems = sorted({match["stem"] for match in matches})
    if not stems:
        raise InputError(f"{path}: no vt files here; they are named like data.0.json or data.0.json.br")
    if len(stems) > 1:
        raise InputError(f"{path}: holds several runs ({', '.join(stems)}); name one of a run's files")
    matches.sort(key=lambda match: int(match["rank"]))
    for rank, match in enumerate(matches):
        if int(match["rank"]) > rank:
            raise InputError(f"{folder}: the file of rank {rank} is missing ({stems[0]}.{rank}.json)")
        if int(match["rank"]) < rank:
            raise InputError(f"{folder}: rank {match['rank']} has two files")
    return [folder / match.string for match in matches]


def _document(path: Path) -> dict[str, Any]:
    data = files.read_document(path)
    if not data.strip():
        raise InputError(f"{path}: the file is empty; an idle rank's file still holds a list of phases")
    # Brotli has no magic number, and published sets keep it under plain .json.
    is_plain = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"[ -~]+?"\s*:', data)
    document = files.parse_json(data if is_plain else _unpacked(data, path), path)
    if not isinstance(document, dict) or not isinstance(document.get("phases"), list):
        raise InputError(f"{path}: not a vt LB data file; it has no list of phases")
    return document


def _unpacked(data: bytes, path: Path) -> bytearray:
    decompressor, text = brotli.Decompressor(), bytearray()
    try:
        while piece := decompressor.process(b"" if text else data, output_buffer_limit=1 << 22):
            text += piece
            if len(text) > files.MAX_DOCUMENT_BYTES:
                raise files.too_large_error(path)
            if decompressor.is_finished():
                return text
    except brotli.error:
        pass
    raise InputError(f"{path}: neither a JSON object nor complete Brotli data; it may be truncated")


@contextmanager
def _at(path: Path, place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}, {place}: the field {error} is missing") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}, {place}: {error}") from None


def _whole(value: Any, name: str) -> int:
    if type(value) is not int or not 0 <= value < 2**64:
        raise ValueError(f"{name} is {value!r:.40}, not a whole number from 0 to 2^64")
    return value


def _amount(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError(f"{name} is {value!r:.40}, which is negative or not a number")
    return float(value)


def _object_name(entity: dict[str, Any]) -> str:
    if entity.get("type") == "node":
        return ""
    if "id" in entity or "seq_id" not in entity:
        return str(_whole(entity["id"], "id"))
    group = entity.get("collection_id", entity.get("objgroup_id", ""))
    return f"{entity['home']}:{group}:{_whole(entity['seq_id'], 'seq_id')}"


def _marked(document: dict[str, Any], mark: str) -> set[int]:
    listed = document.get("metadata", {}).get("phases", {}).get(mark) or {}
    ranges = [range(_whole(low, mark), _whole(high, mark) + 1) for low, high in listed.get("range") or []]
    if sum(map(len, ranges)) > MAX_REPEATED_PHASES:
        raise ValueError(f"more than {MAX_REPEATED_PHASES:,} phases are marked {mark}")
    return {_whole(phase, mark) for phase in listed.get("list") or []}.union(*ranges)


def _phases_of(path: Path, document: dict[str, Any]) -> dict[int, dict[str, Any]]:
    """The rank's phases by id, those identical to an earlier one included."""
    with _at(path, "list of phases"):
        written = {_whole(phase["id"], "a phase id"): phase for phase in document["phases"]}
        if len(written) < len(document["phases"]):
            raise ValueError("two phases have the same id")
        phases: dict[int, dict[str, Any]] = {}
        last = None
        for phase_id in sorted(written.keys() | _marked(document, "identical_to_previous")):
            last = written.get(phase_id, last)
            if last is None or phase_id >= 2**63:
                raise ValueError(f"phase {phase_id} is out of range, or repeats a phase that was never written")
            phases[phase_id] = last
        repeats = (phase for phase_id, phase in phases.items() if phase_id not in written)
        if sum(len(phase.get("tasks") or []) for phase in repeats) > MAX_REPEATED_TASKS:
            raise ValueError(f"its repeated phases come to more than {MAX_REPEATED_TASKS:,} tasks")
        return phases


def _gather(path: Path, rank: int, phase_id: int, record: dict[str, Any], into: _Gathered) -> None:
    into.ranks.add(rank)
    with _at(path, f"phase {phase_id}"):
        tasks = list(record.get("tasks") or [])
        for message in record.get("communications") or []:
            ends = _object_name(message["from"]), _object_name(message["to"])
            size, count = _amount(message["bytes"], "bytes"), _amount(message.get("messages", 1), "messages")
            into.messages.append((*ends, size, count))
    for number, task in enumerate(tasks):
        with _at(path, f"phase {phase_id}, task {number}"):
            name, migratable = _object_name(task["entity"]), task["entity"].get("migratable", True)
            if name in into.objects:
                raise ValueError(f"object {name} is a duplicate; rank {into.objects[name][0]} has it too")
            if task.get("node", rank) != rank:
                raise ValueError(f"it names the unknown or wrong PE {task['node']!r:.40} in the file of rank {rank}")
            if not isinstance(migratable, bool):
                raise ValueError("migratable must be true or false")
            stated = (task.get("user_defined") or {}).get("task_serialized_bytes")
            memory = math.nan if stated is None else _amount(stated, "task_serialized_bytes")
            into.objects[name] = rank, _amount(task["time"], "the load (time)"), migratable, memory


def read_vt(path: Path) -> Loads:
    paths = rank_files(path)
    gathered: dict[int, _Gathered] = defaultdict(_Gathered)
    skipped: set[int] = set()
    idle = set()
    for rank, file in enumerate(paths):
        document = _document(file)
        with _at(file, "metadata"):
            skipped |= (skipped_here := _marked(document, "skipped"))
            _check_rank(document.get("metadata", {}), rank, len(paths))
        if not document["phases"] and not skipped_here:
            idle.add(rank)
        for phase_id, record in _phases_of(file, document).items():
            _gather(file, rank, phase_id, record, gathered[phase_id])
    kept = {phase_id: phase for phase_id, phase in gathered.items() if phase_id not in skipped}
    if not any(phase.objects for phase in kept.values()):
        raise InputError(f"{path}: the files hold no task")
    pes = Pes.plain(np.arange(len(paths)))
    for phase_id, phase in kept.items():
        if absent := set(range(len(paths))) - phase.ranks - idle:
            raise InputError(f"{paths[min(absent)]}: phase {phase_id} is missing, and not marked as skipped")
    phases = [_phase(phase_id, phase, pes) for phase_id, phase in kept.items()]
    left_out = sum(len(kept[phase.id].messages) - len(phase.messages or ()) for phase in phases)
    notes = [f"{len(skipped):,} phases are marked as skipped on some rank, and left out."] if skipped else []
    return replace(Loads.of(phases, notes=notes + messages_note(left_out)), may_be_charm=False)


def _check_rank(metadata: dict[str, Any], rank: int, ranks: int) -> None:
    if metadata.get("rank", rank) != rank:
        raise ValueError(f"it says rank {metadata['rank']!r:.40}, but the file's name says {rank}")
    node = metadata.get("shared_node") or {}
    # Nodes may differ in size, so the total is only known for a run on one node.
    if node.get("num_nodes") == 1 and node.get("size", 0) > ranks:
        raise ValueError(f"the run had {node['size']} ranks, but the file of rank {ranks} is missing")


def _phase(phase_id: int, gathered: _Gathered, pes: Pes) -> Phase:
    objects = pd.Index(list(gathered.objects), dtype="str")
    home, load, migratable, memory = np.array(list(gathered.objects.values()), float).reshape(-1, 4).T.copy()
    records = pd.DataFrame(gathered.messages, columns=["src_object", "dst_object", "bytes", "messages"])
    return Phase(
        phase_id,
        objects,
        home.astype(np.int32),
        load,
        migratable != 0,
        pes,
        memory=None if np.isnan(memory).all() else memory,
        messages=Messages.between(objects, records) if len(records) else None,
    )


def write_vt(source: Path, mapping: pd.DataFrame, phase_ids: Sequence[int], folder: Path) -> None:
    """The source's files again, for these phases, with each task on its new rank.

    Every field of a task is kept. A message record follows the end whose rank recorded it.
    """
    ranks_by_phase: Mapping[int, dict[str, int]] = {
        phase_id: dict(zip(rows["object"], rows["pe"].tolist(), strict=True))
        for phase_id, rows in mapping.groupby("phase")
    }
    paths = rank_files(source)
    documents = [_document(path) for path in paths]
    recorded = [_phases_of(path, document) for path, document in zip(paths, documents, strict=True)]
    for document in documents:
        document["phases"] = []
        document.get("metadata", {}).pop("phases", None)
    for phase_id in phase_ids:
        before = [phases.get(phase_id, {}) for phases in recorded]
        after = [{**record, "id": int(phase_id), "tasks": [], "communications": []} for record in before]
        for old_rank, record in enumerate(before):
            after[old_rank].pop("lb_iterations", None)
            moved = {}
            for task in record.get("tasks") or []:
                name = _object_name(task["entity"])
                moved[name] = ranks_by_phase[phase_id][name]
                after[moved[name]]["tasks"].append({**task, "node": moved[name]})
            for message in record.get("communications") or []:
                sender, receiver = _object_name(message["from"]), _object_name(message["to"])
                after[moved.get(receiver, moved.get(sender, old_rank))]["communications"].append(message)
        for document, record in zip(documents, after, strict=True):
            document["phases"].append(record)
    folder.mkdir()
    for path, document in zip(paths, documents, strict=True):
        (folder / path.name.removesuffix(".br")).write_text(json.dumps(document), encoding="utf-8")


READER = Reader(
    "vt",
    Loads,
    recognises=lambda path: has_rank_files(path) and not has_events(path),
    files=rank_files,
    read=lambda path, _: replace(read_vt(path), write_vt=partial(write_vt, path)),
    order=70,
)
