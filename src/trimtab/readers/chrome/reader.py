"""Chrome trace JSON, as PyTorch's profiler and many others write it: one file, or a folder of the ranks' files."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.model.calls import COLLECTIVES, Call, Library
from trimtab.model.trace import Ranks, Tasks
from trimtab.readers.chrome.cycles import follow_each_other, join_cycles, of_incomplete_cycles
from trimtab.readers.chrome.events import Label
from trimtab.readers.chrome.file import TraceFile, read_file
from trimtab.readers.chrome.processes import bystanders, communicates, cycles_without_rank, ranks_by_process
from trimtab.readers.ranks import of_ranks
from trimtab.readers.reader import Reader
from trimtab.storage.files import entries, head_of_text
from trimtab.storage.folders import listed_files
from trimtab.support.names import listed

MAX_MISSING_RANKS = 200_000
"""Each is listed by name, and one number in a small file can ask for any number of them."""
_OPENS_AS_JSON = re.compile(rb"\s*[\[{]")
_KEY_OF_A_TRACE = re.compile(rb'"(traceEvents|ph)"\s*:')
_SUFFIXES = (".json", ".json.gz", ".pfw", ".pfw.gz")
_DEFAULT_GROUP = "0"  # PyTorch's name for the group of all ranks


class _NamedFile(NamedTuple):
    """A file, and how its resources are named."""

    file: TraceFile
    node: str
    prefix: str
    rank: str | None


def trace_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    ours = listed_files(path)
    return [file for file in entries(path) if file.name.lower().endswith(_SUFFIXES) and file not in ours]


def read_chrome(path: Path) -> Tasks:
    paths = trace_files(path)
    if not paths:
        raise InputError(f"{path}: the folder holds no .json or .json.gz file, nor DFTracer's .pfw")
    files = [read_file(file) for file in paths]
    stated: dict[str, list[TraceFile]] = defaultdict(list)
    for file in files:
        if file.header.rank is not None:
            stated[f"rank{file.header.rank}"].append(file)
    distinct = {rank: own for rank, own in stated.items() if follow_each_other(own)}
    apart = {file.path for file in bystanders(files)}
    cycles = {own[0].path.name: own for own in cycles_without_rank(files)}
    incomplete = {file.path for file in of_incomplete_cycles(distinct | cycles)}
    files = [file for file in files if file.path not in incomplete]
    distinct, cycles = (
        {name: [file for file in own if file.path not in incomplete] for name, own in by_name.items()}
        for by_name in (distinct, cycles)
    )
    sources = _name_files(files, distinct, cycles, apart)
    notes = join_cycles(distinct | cycles)
    if incomplete:
        names = [path.name for path in paths if path in incomplete]
        notes.append(f"Left out, since another rank has no file of their profiling cycle: {listed(names)}.")
    if apart:
        notes.append(
            "These state no rank, do not communicate and do other work than the ranks, so they are no ranks: "
            f"{listed([file.name for file in apart])}."
        )
    if copied := [rank for rank in stated if rank not in distinct]:
        notes.append(f"Files of {listed(copied)} overlap in time, so each is taken as a rank of its own.")
    if len(files) == 1 and stated:
        notes.append(
            "This is one rank's file, so only its threads and streams are compared. "
            "To compare ranks, name a folder with a file for each."
        )
    rows = _task_rows(sources)
    resources = _resource_table(sources).loc[rows["resource"].cat.categories]
    tasks = Tasks(rows, resources, notes=[*(note for file in files for note in file.notes), *notes])
    rank_of_resource = {name: rank for source in sources for name, rank in _ranks_in(source).items()}
    if not rank_of_resource:
        return tasks
    world_size = max(file.header.world_size for file in files) if stated else 0
    if world_size - len(stated) > MAX_MISSING_RANKS:
        raise InputError(
            f"{path}: its world_size is {world_size:,}, so more than {MAX_MISSING_RANKS:,} ranks are missing, the "
            "limit; add their files, or lower world_size in these"
        )
    missing = [f"rank{number}" for number in range(world_size) if f"rank{number}" not in stated]
    copies = sum(len(stated[rank]) - 1 for rank in copied)
    return of_ranks(tasks, Ranks(pd.Series(rank_of_resource, dtype="str"), missing=missing, copies=copies))


def _name_files(
    files: list[TraceFile], distinct: dict[str, list[TraceFile]], cycles: dict[str, list[TraceFile]], apart: set[Path]
) -> list[_NamedFile]:
    """Give each file its node and rank.

    `distinct` has the ranks that the metadata names, without copies; `cycles` the other processes with several files.
    The files in `apart` are no ranks.
    """
    stated_rank = {file.path: rank for rank, own in distinct.items() for file in own}
    first_cycle = {file.path: own[0].path for own in cycles.values() for file in own}
    is_by_rank = len(stated_rank) + len(apart) == len(files)
    is_one_process = len({first_cycle.get(file.path, file.path) for file in files}) == 1
    has_ranks = bool(distinct) or any(map(communicates, files))
    has_ranks |= is_one_process and len({one for file in files for one in file.resource_types().values()}) > 1
    unstated = {first_cycle.get(file.path, file.path) for file in files if file.path not in stated_rank}
    takers = Counter([*distinct, *map(_stem, unstated)])
    sources = []
    for file in files:
        path = first_cycle.get(file.path, file.path)
        rank = stated_rank.get(path)
        node = rank if rank and (is_by_rank or len(distinct[rank]) > 1) else path.name
        if rank is None and file.path not in apart and (has_ranks or file.header.rank is not None):
            rank = _stem(path) if takers[_stem(path)] == 1 else path.name
        sources.append(_NamedFile(file, node, "" if is_one_process else f"{node}/", rank))
    return sources


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _ranks_in(source: _NamedFile) -> dict[str, str]:
    """Return each resource's rank. A file is one rank, unless several of its processes are."""
    file = source.file
    if source.rank is None:
        return {}
    rank_of = ranks_by_process(file)
    if not rank_of:
        return {source.prefix + label.resource: source.rank for label in file.labels}
    rank_prefix = f"{source.rank}/" if source.prefix else ""
    return {source.prefix + at.resource: rank_prefix + rank_of[at.pid] for at in file.labels if at.pid in rank_of}


def _task_rows(sources: list[_NamedFile]) -> pd.DataFrame:
    files = [source.file for source in sources]
    first_labels = np.cumsum([0, *(len(file.labels) for file in files[:-1])], dtype=np.int32)
    label = np.concatenate([file.rows.label + first for file, first in zip(files, first_labels, strict=True)])
    origin = min(file.rows.start.min() for file in files)
    columns = {
        "resource": _by_row([source.prefix + at.resource for source in sources for at in source.file.labels], label),
        "kind": _by_row([at.kind for file in files for at in file.labels], label),
        "role": np.array([role for file in files for role in file.roles], np.int8)[label],
        "start_ms": np.concatenate([(file.rows.start - origin) / 1e6 for file in files]),
        "end_ms": np.concatenate([(file.rows.end - origin) / 1e6 for file in files]),
    }
    communicators = [
        _communicator(file, at, call) for file in files for at, call in zip(file.labels, file.calls(), strict=True)
    ]
    if any(communicators):
        columns["communicator"] = _by_row(communicators, label)
    return pd.DataFrame(columns, copy=False)


def _by_row(of_label: list[str] | list[str | None], label: Ints) -> pd.Categorical:
    return pd.Categorical(pd.array(of_label, dtype="str"))[label]


def _communicator(file: TraceFile, label: Label, call: Call) -> str | None:
    # A call that copies to or from a GPU is drawn again on the GPU's row.
    if call.operation not in COLLECTIVES or label.category == "gpu_user_annotation":
        return None
    if label.group is None and file.header.group_count == 1 and call.library in (Library.GLOO, Library.NCCL):
        return _DEFAULT_GROUP
    return label.group


def _resource_table(sources: list[_NamedFile]) -> pd.DataFrame:
    described: dict[str, tuple[str, str, str]] = {}
    for source in sources:
        for resource, resource_type in source.file.resource_types().items():
            name = source.prefix + resource
            if name not in described:
                described[name] = resource_type, source.node, source.file.thread_names.get(resource, "")
    resources = pd.DataFrame(list(described.values()), list(described), ["resource_type", "node", "name"])
    return resources if (resources["name"] != "").any() else resources.drop(columns="name")


def has_events(path: Path) -> bool:
    """Tell whether the file, or one in the folder, starts as a Chrome trace does."""
    starts = map(head_of_text, trace_files(path))
    return any(_OPENS_AS_JSON.match(start) and _KEY_OF_A_TRACE.search(start) for start in starts)


READER = Reader(
    "chrome",
    Tasks,
    recognises=has_events,
    files=trace_files,
    read=lambda path, _: read_chrome(path),
    order=80,
    description="a Chrome trace",
    suffixes=_SUFFIXES,
)
