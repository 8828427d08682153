"""Profiling cycles: the files of one rank that follow each other in time."""

from collections import Counter
from itertools import pairwise

import numpy as np

from trimtab.errors import InputError
from trimtab.model.calls import Library
from trimtab.model.trace import Role
from trimtab.readers.chrome.events import Label
from trimtab.readers.chrome.file import TraceFile
from trimtab.support.names import listed, natural_key

Cycle = dict[str, list[TraceFile]]
"""By rank."""


def follow_each_other(files: list[TraceFile]) -> bool:
    return all(earlier[1] <= later[0] for earlier, later in pairwise(sorted(file.span for file in files)))


def of_incomplete_cycles(files_of_rank: dict[str, list[TraceFile]]) -> list[TraceFile]:
    """Return the files of each cycle that some rank has no file of. That rank would seem to have had no work."""
    cycles = _group_into_cycles(files_of_rank)
    incomplete = [cycle for cycle in cycles if len(cycle) < len(files_of_rank)]
    if cycles and len(incomplete) == len(cycles):
        absent = [rank for rank in files_of_rank if rank not in cycles[0]]
        raise InputError(
            f"{_files_of_cycle(cycles[0])[0].path}: no file of {listed(absent)} covers this time, and no other "
            "profiling cycle has every rank; give each rank's file of the same cycles"
        )
    return [file for cycle in incomplete for file in _files_of_cycle(cycle)]


def join_cycles(files_of_rank: dict[str, list[TraceFile]]) -> list[str]:
    """Move each cycle up to the end of the one before, and mark that end on every rank. Return notes."""
    if all(len(files) == 1 for files in files_of_rank.values()):
        return []
    ranks = {rank: sorted(files, key=lambda file: file.span) for rank, files in files_of_rank.items()}
    for files in ranks.values():
        _keep_thread_ids(files)
    cycles = _group_into_cycles(ranks)
    threads = {rank: _leading_thread(files) for rank, files in ranks.items()}
    closed_ns = 0
    ends = []
    for cycle, following in pairwise(cycles):
        _, end = _recorded_span(cycle)
        gap = max(0, _recorded_span(following)[0] - end)
        for rank in ranks:
            own_end = cycle[rank][-1].span[1]
            # Where cycles leave no gap, or clocks disagree, a rank resumes before the last one has ended.
            resumes = following[rank][0].span[0]
            ends.append((rank, own_end - closed_ns, min(end, resumes) - closed_ns))
        closed_ns += gap
        for file in _files_of_cycle(following):
            file.rows.start[:] -= closed_ns
            file.rows.end[:] -= closed_ns
    for rank, start, end in ends:
        ranks[rank][0].add_cycle_end(threads[rank], start, end)
    return [
        f"The files hold {len(cycles):,} profiling cycles. The {closed_ns / 1e6:,.6g} ms between them are left out."
    ]


def _files_of_cycle(cycle: Cycle) -> list[TraceFile]:
    return [file for files in cycle.values() for file in files]


def _recorded_span(cycle: Cycle) -> tuple[int, int]:
    """Return the cycle's start and end as they were before it was moved."""
    return min(file.span[0] for file in _files_of_cycle(cycle)), max(file.span[1] for file in _files_of_cycle(cycle))


def _group_into_cycles(files_of_rank: dict[str, list[TraceFile]]) -> list[Cycle]:
    """Group files by their order if every rank has as many, which needs no common clock; otherwise by time."""
    ranks = {rank: sorted(files, key=lambda file: file.span) for rank, files in files_of_rank.items()}
    if len({len(files) for files in ranks.values()}) == 1:
        return [
            {rank: [file] for rank, file in zip(ranks, together, strict=True)}
            for together in zip(*ranks.values(), strict=True)
        ]
    cycles: list[Cycle] = []
    reached = 0
    owned = [(rank, file) for rank, files in ranks.items() for file in files]
    for rank, file in sorted(owned, key=lambda pair: pair[1].span):
        begin, end = file.span
        if not cycles or begin >= reached:
            cycles.append({})
            reached = end
        cycles[-1].setdefault(rank, []).append(file)
        reached = max(reached, end)
    return cycles


def _leading_thread(files: list[TraceFile]) -> Label:
    """Return the thread with the most MPI calls, which is where the rank waits; failing that, the most tasks."""
    mpi_calls: Counter[str] = Counter()
    tasks: Counter[str] = Counter()
    for file in files:
        for label, call, role, rows in zip(
            file.labels, file.calls(), file.roles, np.bincount(file.rows.label), strict=True
        ):
            if call.library == Library.MPI:
                mpi_calls[label.resource] += rows
            if role != Role.ANNOTATION:
                tasks[label.resource] += rows
    return max(files[0].labels, key=lambda label: (mpi_calls[label.resource], tasks[label.resource]))


def _keep_thread_ids(files: list[TraceFile]) -> None:
    """Give new threads or streams the ids of those that are gone, where a cycle has as many of each."""
    known = files[0].resource_types()
    for file in files[1:]:
        own = file.resource_types()
        earlier_id: dict[str, str] = {}
        for resource_type in set(own.values()):
            gone = [name for name in known if known[name] == resource_type and name not in own]
            new = [name for name in own if own[name] == resource_type and name not in known]
            if len(gone) == len(new):
                earlier_id.update(zip(sorted(new, key=natural_key), sorted(gone, key=natural_key), strict=True))
        if earlier_id:
            file.labels = [at._replace(resource=earlier_id.get(at.resource, at.resource)) for at in file.labels]
            file.notes.append(
                f"{file.name}: {len(earlier_id):,} threads or streams have new ids, "
                "and are taken to go on from those that are gone, in order."
            )
        known = file.resource_types() | known
