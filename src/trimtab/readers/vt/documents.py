"""A run's files, and the checked values of the JSON document in each."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import brotli

from trimtab.errors import InputError
from trimtab.storage import files

MAX_REPEATED_PHASES = 100_000
MAX_REPEATED_TASKS = 2_000_000
"""A few bytes can mark any number of phases as repeats, so what they unfold to is limited."""
MAX_PHASE_ID = 2**63 - 1
_UNPACKED_AT_ONCE = 1 << 22
_NAME = re.compile(r"(?P<stem>.+)\.(?P<rank>[0-9]{1,9})\.json(\.br)?", re.IGNORECASE)

JsonObject = dict[str, Any]


def has_rank_files(path: Path) -> bool:
    return any(_NAME.fullmatch(file.name) for file in files.entries(path))


def rank_files(path: Path) -> list[Path]:
    """List the files of the run, by rank. One rank's file stands for its whole run."""
    folder = path if path.is_dir() else path.parent
    matches = [match for file in files.entries(folder) if (match := _NAME.fullmatch(file.name))]
    if not path.is_dir():
        named = _NAME.fullmatch(path.name)
        matches = [match for match in matches if named and match["stem"] == named["stem"]]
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


def read_rank(path: Path) -> JsonObject:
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
    decompressor = brotli.Decompressor()
    text = bytearray()
    try:
        while piece := decompressor.process(data, output_buffer_limit=_UNPACKED_AT_ONCE):
            data = b""  # the decompressor holds the rest
            text += piece
            if len(text) > files.MAX_DOCUMENT_BYTES:
                raise files.too_large_error(path)
            if decompressor.is_finished():
                return text
    except brotli.error:
        pass
    raise InputError(f"{path}: neither a JSON object nor complete Brotli data; it may be truncated")


@contextmanager
def errors_at(path: Path, place: str) -> Iterator[None]:
    """Turn a missing or ill-typed field into an InputError that names this place."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}, {place}: the field {error} is missing") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}, {place}: {error}") from None


def _unsigned_int(value: Any, name: str) -> int:
    if type(value) is not int or not 0 <= value < 2**64:
        raise ValueError(f"{name} is {value!r:.40}, not a whole number from 0 to 2^64")
    return value


def amount(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not 0 <= value < math.inf:
        raise ValueError(f"{name} is {value!r:.40}, which is negative or not a number")
    return float(value)


def object_name(entity: JsonObject) -> str:
    """Return an entity's name. It is empty for a rank, which can be an end of a message but is no object."""
    if entity.get("type") == "node":
        return ""
    if "id" in entity or "seq_id" not in entity:
        return str(_unsigned_int(entity["id"], "id"))
    group = entity.get("collection_id", entity.get("objgroup_id", ""))
    return f"{entity['home']}:{group}:{_unsigned_int(entity['seq_id'], 'seq_id')}"


def end_name(entity: JsonObject) -> str:
    """Name an end of a message. It may lack its home; `names_without_home` then tells which object it is."""
    return object_name(entity if "home" in entity else {**entity, "home": ""})


def names_without_home(names: Iterable[str]) -> dict[str, str]:
    """Map what `end_name` gives without a home to the object's name, unless two objects would share it."""
    shortened = {name: name[name.index(":") :] for name in names if ":" in name}
    uses = Counter(shortened.values())
    return {short: name for name, short in shortened.items() if uses[short] == 1}


def is_placeholder(task: JsonObject) -> bool:
    """vt 1.5 and 1.6 add this task, which is no object, to phase 0 of every rank."""
    entity = task["entity"]
    is_idle = task.get("time") == 0 and not task.get("user_defined")
    return entity.get("id") == 0 and entity.get("migratable") is False and is_idle


def marked(document: JsonObject, mark: str) -> set[int]:
    """Return the phases that the metadata lists under `mark`."""
    listed = document.get("metadata", {}).get("phases", {}).get(mark) or {}
    ranges = [range(_unsigned_int(low, mark), _unsigned_int(high, mark) + 1) for low, high in listed.get("range") or []]
    if sum(map(len, ranges)) > MAX_REPEATED_PHASES:
        raise ValueError(f"more than {MAX_REPEATED_PHASES:,} phases are marked {mark}")
    return {_unsigned_int(phase, mark) for phase in listed.get("list") or []}.union(*ranges)


def phases_of(path: Path, document: JsonObject) -> dict[int, JsonObject]:
    """Return the rank's phases by id, those identical to an earlier one included."""
    with errors_at(path, "list of phases"):
        written = {_unsigned_int(phase["id"], "a phase id"): phase for phase in document["phases"]}
        if len(written) < len(document["phases"]):
            raise ValueError("two phases have the same id")
        phases: dict[int, JsonObject] = {}
        last = None
        for phase_id in sorted(written.keys() | marked(document, "identical_to_previous")):
            last = written.get(phase_id, last)
            if last is None or phase_id > MAX_PHASE_ID:
                raise ValueError(f"phase {phase_id} is out of range, or repeats a phase that was never written")
            phases[phase_id] = last
        repeats = (phase for phase_id, phase in phases.items() if phase_id not in written)
        if sum(map(_record_count, repeats)) > MAX_REPEATED_TASKS:
            raise ValueError(f"its repeated phases come to more than {MAX_REPEATED_TASKS:,} tasks and messages")
        return phases


def _record_count(phase: JsonObject) -> int:
    return len(phase.get("tasks") or []) + len(phase.get("communications") or [])
