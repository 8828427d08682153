"""Which files and processes are ranks. Each needs evidence: a stated rank, communication, or a rank's kind of work."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from trimtab.errors import InputError
from trimtab.model.arrays import Flags
from trimtab.model.calls import Library, Operation
from trimtab.model.trace import Role
from trimtab.readers.chrome.cycles import follow_each_other
from trimtab.readers.chrome.file import TraceFile
from trimtab.support.names import listed

MOST = 0.5
_STAND_IN_IDS = {"0", "1"}
"""What a tracer writes that has no process id to give."""


def communicates(file: TraceFile) -> bool:
    return any(call.library not in (Library.NONE, Library.PROFILER) for call in file.calls())


def bystanders(files: list[TraceFile]) -> list[TraceFile]:
    """Return the files beside those of ranks that state no rank, do not communicate, and do other work."""
    is_rank = [file.header.rank is not None or communicates(file) for file in files]
    if all(is_rank) or not any(is_rank):
        return []
    kinds = {label.kind for file, sure in zip(files, is_rank, strict=True) if sure for label in file.labels}
    return [file for file, sure in zip(files, is_rank, strict=True) if not sure and not _mostly_runs(file, kinds)]


def _mostly_runs(file: TraceFile, kinds: set[str]) -> bool:
    length = np.bincount(file.rows.label, file.rows.end - file.rows.start)
    return bool(length[[label.kind in kinds for label in file.labels]].sum() > MOST * length.sum())


def cycles_without_rank(files: list[TraceFile]) -> list[list[TraceFile]]:
    """Return each process's files, if every file is one of several that a process wrote one after another.

    Files that communicate are left alone: ranks in containers can have the same id, and clocks that are far apart.
    """
    if len(files) < 2 or any(file.header.rank is not None or communicates(file) for file in files):
        return []
    by_ids: dict[frozenset[str], list[TraceFile]] = defaultdict(list)
    for file in files:
        by_ids[_process_ids(file)].append(file)
    are_cycles = all(pids and len(own) > 1 and follow_each_other(own) for pids, own in by_ids.items())
    return list(by_ids.values()) if are_cycles else []


def _process_ids(file: TraceFile) -> frozenset[str]:
    types = file.resource_types()
    pids = {label.pid for label in file.labels if types[label.resource] == "CPU" and label.pid.isdecimal()}
    return frozenset(pids - _STAND_IN_IDS)


def refuse_several_runs(top: Path, files: list[TraceFile]) -> None:
    """Raise unless each subfolder holds one rank, or one profiling cycle of the same processes."""
    by_folder: dict[str, set[tuple[int | None, frozenset[str]]]] = defaultdict(set)
    for file in files:
        by_folder[file.path.parent.name].add((file.header.rank, _process_ids(file)))
    if len(by_folder) < 2:
        return
    processes = set().union(*by_folder.values())
    stated = [rank for rank, _ in processes if rank is not None]
    are_ranks = all(len(own) == 1 for own in by_folder.values()) and all(map(communicates, files))
    if len(set(stated)) < len(stated) or not (stated or are_ranks):
        raise InputError(f"{top}: its folders seem to hold different runs; name one of {listed(list(by_folder))}")


def ranks_by_process(file: TraceFile) -> dict[str, str]:
    """Return the rank of each process id that has one, in a file of several ranks. Otherwise return nothing."""
    if file.header.rank is not None:
        return {}
    callers: dict[Library, set[str]] = defaultdict(set)
    for label, call in zip(file.labels, file.calls(), strict=True):
        if label.category != "gpu_user_annotation":  # a thread's call, drawn again
            callers[call.library].add(label.pid)
    # One rank can call MPI in its process and NCCL on its GPU, so only one library tells the ranks apart.
    library = next((one for one in (Library.MPI, Library.NCCL, Library.GLOO) if callers[one]), None)
    if library is None or len(pids := callers[library]) < 2 or _are_lanes_of_one_process(file, pids):
        return {}
    names = {pid: f"pid{pid}" if pid.isdecimal() or library == Library.MPI else pid for pid in pids}
    stated = {pid: file.process_names[pid] for pid in pids if file.process_names.get(pid)}
    if library != Library.MPI and len(set(stated.values())) == len(pids):
        names = stated
    return _with_namesakes(names, {label.pid for label in file.labels})


def _with_namesakes(rank_of: dict[str, str], pids: set[str]) -> dict[str, str]:
    """Add the processes whose ids begin as just one rank's does. Merged files keep their ids apart by a prefix."""
    ranks_with: dict[str, list[str]] = defaultdict(list)
    for pid, rank in rank_of.items():
        ranks_with[pid.rstrip("0123456789")].append(rank)
    found = {pid: ranks_with[pid.rstrip("0123456789")] for pid in pids}
    return {pid: ranks[0] for pid, ranks in found.items() if len(ranks) == 1} | rank_of


def _are_lanes_of_one_process(file: TraceFile, pids: set[str]) -> bool:
    """Tell whether these ids only sort one process's events, as by tensor: they never meet, and are mostly empty.

    Either alone can be true of ranks, whose clocks may disagree and whose work may go unrecorded.
    """
    pid = np.unique([label.pid for label in file.labels], return_inverse=True)[1][file.rows.label]
    is_own = np.array([label.pid in pids for label in file.labels])[file.rows.label]
    is_busy = is_own & (np.array(file.roles) == Role.BUSY)[file.rows.label]
    is_meeting = is_own & np.array([call.operation == Operation.ALL_TO_ALL for call in file.calls()])[file.rows.label]
    if not is_busy.any() or not is_meeting.any() or _overlap(file, is_meeting):
        return False
    first, last = file.span
    filled = np.bincount(pid[is_busy], (file.rows.end - file.rows.start)[is_busy])
    return bool(filled.max() < MOST * (last - first))


def _overlap(file: TraceFile, chosen: Flags) -> bool:
    order = np.argsort(file.rows.start[chosen])
    return bool((file.rows.start[chosen][order][1:] <= file.rows.end[chosen][order][:-1]).any())
