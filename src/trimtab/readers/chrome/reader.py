"""Chrome trace JSON, as PyTorch's profiler and many others write it: one file, or a folder of the ranks' files."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.model.calls import STEP
from trimtab.model.trace import Ranks, Tasks
from trimtab.readers.chrome.communication import (
    communicators_by_label,
    with_communication_named,
    with_messages_by_order,
)
from trimtab.readers.chrome.cycles import follow_each_other, join_cycles, of_incomplete_cycles
from trimtab.readers.chrome.events import NO_NUMBER
from trimtab.readers.chrome.file import NoTraceError, TraceFile, read_file
from trimtab.readers.chrome.launches import launch_times
from trimtab.readers.chrome.processes import (
    bystanders,
    communicates,
    cycles_without_rank,
    ranks_by_process,
    refuse_several_runs,
)
from trimtab.readers.chrome.timers import is_of_timers, timers_as_tasks
from trimtab.readers.chrome.times import NO_TIME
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


class _NamedFile(NamedTuple):
    """A file, and how its resources are named."""

    file: TraceFile
    node: str
    prefix: str
    rank: str | None


def trace_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    own = _files_in(path)
    if any(map(_starts_as_a_trace, own)):
        return own
    folders = [entry for entry in entries(path) if entry.is_dir() and not entry.name.startswith(".")]
    below = [file for folder in folders for file in _files_in(folder)]
    return below if any(map(_starts_as_a_trace, below)) else own


def _files_in(folder: Path) -> list[Path]:
    ours = listed_files(folder)
    named = [file for file in entries(folder) if file.name.lower().endswith(_SUFFIXES)]
    return [file for file in named if file not in ours and not file.is_dir()]


def _read_files(path: Path) -> tuple[list[TraceFile], list[str]]:
    """Return the traces, and the names of the other JSON files beside them."""
    paths = trace_files(path)
    if not paths:
        raise InputError(f"{path}: the folder holds no .json or .json.gz file, nor DFTracer's .pfw")
    files = []
    others: dict[str, NoTraceError] = {}
    for file in paths:
        name = str(file.relative_to(path)) if path.is_dir() else file.name
        try:
            files.append(with_communication_named(read_file(file, name)))
        except NoTraceError as error:
            others[name] = error
    if not files:
        raise next(iter(others.values()))
    return files, list(others)


def read_chrome(path: Path) -> Tasks:
    files, others = _read_files(path)
    if len(files) == 1 and is_of_timers(files[0]):
        tasks = timers_as_tasks(files[0])
    else:
        refuse_several_runs(path, files)
        tasks = _tasks_of(path, files)
    notes = [f"These are no Chrome traces, and are not read: {listed(others)}."] if others else []
    return replace(tasks, notes=[*tasks.notes, *notes])


def _tasks_of(path: Path, files: list[TraceFile]) -> Tasks:
    name_of = {file.path: file.name for file in files}
    stated: dict[str, list[TraceFile]] = defaultdict(list)
    for file in files:
        if file.header.rank is not None:
            stated[f"rank{file.header.rank}"].append(file)
    distinct = {rank: own for rank, own in stated.items() if follow_each_other(own)}
    apart = {file.path for file in bystanders(files)}
    cycles = {own[0].name: own for own in cycles_without_rank(files)}
    incomplete = {file.path for file in of_incomplete_cycles(distinct | cycles)}
    files = [file for file in files if file.path not in incomplete]
    distinct, cycles = (
        {name: [file for file in own if file.path not in incomplete] for name, own in by_name.items()}
        for by_name in (distinct, cycles)
    )
    sources = _name_files(files, distinct, cycles, apart)
    notes = join_cycles(distinct | cycles)
    if incomplete:
        names = [name for file, name in name_of.items() if file in incomplete]
        notes.append(f"Left out, since another rank has no file of their profiling cycle: {listed(names)}.")
    if apart:
        notes.append(
            "These state no rank, do not communicate and do other work than the ranks, so they are no ranks: "
            f"{listed([name_of[file] for file in apart])}."
        )
    if copied := [rank for rank in stated if rank not in distinct]:
        notes.append(f"Files of {listed(copied)} overlap in time, so each is taken as a rank of its own.")
    if len(files) == 1 and stated:
        notes.append("This is one rank's file. To compare ranks, name a folder with a file for each.")
    rows = _task_rows(sources)
    resources = _resource_table(sources).loc[rows["resource"].cat.categories]
    peers = rows.pop("peer") if "peer" in rows else None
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
    ranks = Ranks(pd.Series(rank_of_resource, dtype="str"), missing=missing, copies=copies)
    if peers is not None and _have_the_same_steps(distinct):
        ranks = with_messages_by_order(ranks, rows, peers)
    return of_ranks(tasks, ranks)


def _have_the_same_steps(files_of_rank: dict[str, list[TraceFile]]) -> bool:
    steps = [
        frozenset(label.kind for file in own for label in file.labels if STEP.fullmatch(label.kind))
        for own in files_of_rank.values()
    ]
    return len(set(steps)) == 1


def _name_files(
    files: list[TraceFile], distinct: dict[str, list[TraceFile]], cycles: dict[str, list[TraceFile]], apart: set[Path]
) -> list[_NamedFile]:
    """Give each file its node and rank.

    `distinct` has the ranks that the metadata names, without copies; `cycles` the other processes with several files.
    The files in `apart` are no ranks.
    """
    stated_rank = {file.path: rank for rank, own in distinct.items() for file in own}
    first_cycle = {file.path: own[0].name for own in cycles.values() for file in own}
    is_by_rank = len(stated_rank) + len(apart) == len(files)
    is_one_process = len({first_cycle.get(file.path, file.name) for file in files}) == 1
    has_ranks = bool(distinct) or any(map(communicates, files))
    has_ranks |= is_one_process and any("GPU" in file.resource_types().values() for file in files)
    unstated = {first_cycle.get(file.path, file.name) for file in files if file.path not in stated_rank}
    takers = Counter([*distinct, *map(_stem, unstated)])
    sources = []
    for file in files:
        name = first_cycle.get(file.path, file.name)
        rank = stated_rank.get(file.path)
        node = rank if rank and (is_by_rank or len(distinct[rank]) > 1) else name
        if rank is None and file.path not in apart and (has_ranks or file.header.rank is not None):
            rank = _stem(name) if takers[_stem(name)] == 1 else name
        sources.append(_NamedFile(file, node, "" if is_one_process else f"{node}/", rank))
    return sources


def _stem(name: str) -> str:
    return re.sub(r"\.[^./]+(\.gz)?$", "", name, count=1, flags=re.IGNORECASE)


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
    if any(communicators := communicators_by_label(files)):
        columns["communicator"] = _by_row(communicators, label)
    if any(peers := [None if at.peer is None else f"rank{at.peer}" for file in files for at in file.labels]):
        columns["peer"] = _by_row(peers, label)
    if any(len(file.stated["correlation"]) for file in files):
        launched = np.concatenate([launch_times(file) for file in files])
        columns["launched_ms"] = np.where(launched == NO_TIME, np.nan, (launched - origin) / 1e6)
    if any(communicators) and any(len(file.stated["sequence"]) for file in files):
        number = np.concatenate([file.numbers("sequence") for file in files])
        is_stated = (number != NO_NUMBER) & columns["communicator"].notna()
        columns["collective_number"] = np.where(is_stated, number, np.nan)
    return pd.DataFrame(columns, copy=False)


def _by_row(of_label: list[str] | list[str | None], label: Ints) -> pd.Categorical:
    return pd.Categorical(pd.array(of_label, dtype="str"))[label]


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
    return any(map(_starts_as_a_trace, trace_files(path)))


def _starts_as_a_trace(file: Path) -> bool:
    start = head_of_text(file)
    return bool(_OPENS_AS_JSON.match(start) and _KEY_OF_A_TRACE.search(start))


READER = Reader(
    "chrome",
    Tasks,
    recognises=has_events,
    files=trace_files,
    read=lambda path, _: read_chrome(path),
    order=80,
    memory_for_a_byte=0.1,
    description="a Chrome trace",
    suffixes=_SUFFIXES,
)
