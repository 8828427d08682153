"""Finding MPI calls and the work between them, for every reader of traces of ranks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints, lane_order
from trimtab.model.calls import Library, Operation, call_named
from trimtab.model.trace import Ranks, Role, Tasks

COMPUTING = "computing"
WORK_BETWEEN_CALLS = f"Where only MPI calls were recorded, the time between them counts as work, {COMPUTING!r}."


def is_mpi_call(kind: str) -> bool:
    return call_named(kind).library == Library.MPI


def calls_of(rows: pd.DataFrame, *libraries: Library) -> Flags:
    kinds = rows["kind"].array
    return np.array([call_named(kind).library in libraries for kind in kinds.categories], bool)[kinds.codes]


def operations(rows: pd.DataFrame) -> Ints:
    kinds = rows["kind"].array
    return np.array([call_named(kind).operation for kind in kinds.categories], np.int8)[kinds.codes]


def resources_with(rows: pd.DataFrame, chosen: Flags) -> pd.Index:
    resources = rows["resource"].array
    return resources.categories[np.bincount(resources.codes[chosen], minlength=len(resources.categories)) > 0]


def of_ranks(tasks: Tasks, ranks: Ranks) -> Tasks:
    """Return the tasks with these ranks, and with the work between their calls."""
    rows = with_work_between_calls(tasks.rows, ranks.of_resource)
    notes = [*tasks.notes, WORK_BETWEEN_CALLS] if len(rows) > len(tasks.rows) else tasks.notes
    return replace(tasks, rows=rows, notes=notes, ranks=ranks)


def with_work_between_calls(
    rows: pd.DataFrame, of_resource: pd.Series, created_ms: pd.Series | None = None
) -> pd.DataFrame:
    """Add a `computing` row for each gap between the MPI calls of a rank that has no busy row.

    `rows` are those of Tasks, and keep their order. `of_resource` is that of Ranks. The work begins at the end of
    MPI_Init; failing that at the resource's `created_ms`; failing that at its first call.
    """
    working = of_resource.reindex(resources_with(rows, rows["role"].to_numpy() == Role.BUSY)).dropna()
    callers = resources_with(rows, calls_of(rows, Library.MPI))
    bare = callers.intersection(of_resource.index[~of_resource.isin(working)])
    if bare.empty:
        return rows
    is_waiting = rows["resource"].isin(bare).to_numpy() & (rows["role"].to_numpy() == Role.IDLE)
    following, start = _gaps_between_calls(rows, np.flatnonzero(is_waiting), created_ms)
    return _with_work_before(rows, following, start) if len(following) else rows


def _gaps_between_calls(rows: pd.DataFrame, calls: Ints, created_ms: pd.Series | None) -> tuple[Ints, Floats]:
    """Return the calls that follow a gap, and when each gap began."""
    resources = rows["resource"].array
    calls = calls[lane_order(resources.codes[calls], rows["start_ms"].to_numpy()[calls])]
    resource = resources.codes[calls]
    start = rows["start_ms"].to_numpy()[calls]
    end = rows["end_ms"].to_numpy()[calls]
    free_since = np.roll(pd.Series(end).groupby(resource).cummax().to_numpy(), 1)
    is_first = np.diff(resource, prepend=-1) > 0
    created = pd.Series(created_ms, dtype=float).reindex(resources.categories).to_numpy()
    free_since[is_first] = created[resource[is_first]]

    operation = operations(rows)[calls]
    run_begins = np.full(len(created), -np.inf)
    np.maximum.at(run_begins, resource[operation == Operation.INIT], end[operation == Operation.INIT])
    run_ends = np.full(len(created), np.inf)
    np.minimum.at(run_ends, resource[operation == Operation.FINALIZE], start[operation == Operation.FINALIZE])
    is_gap = (free_since < start) & (run_begins[resource] <= free_since) & (start <= run_ends[resource])
    return calls[is_gap], free_since[is_gap]


def _with_work_before(rows: pd.DataFrame, following: Ints, start: Floats) -> pd.DataFrame:
    """Insert a row of work before each of the `following` rows, as a changed copy of it."""
    copies = np.ones(len(rows), np.int8)
    copies[following] = 2
    work = np.cumsum(copies)[following] - 2
    end = rows["start_ms"].to_numpy()[following]
    rows = rows.take(np.repeat(np.arange(len(rows)), copies)).reset_index(drop=True)
    if COMPUTING not in rows["kind"].cat.categories:
        rows["kind"] = rows["kind"].cat.add_categories(COMPUTING)
    cells = {
        "kind": COMPUTING,
        "role": np.int8(Role.BUSY),
        "start_ms": start,
        "end_ms": end,
        "duration_ms": end - start,
        "communicator": None,
        "root": None,
    }
    for name in rows.columns.intersection(list(cells)):
        rows.iloc[work, rows.columns.get_loc(name)] = cells[name]
    return rows
