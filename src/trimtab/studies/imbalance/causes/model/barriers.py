"""Waits that are found by how they behave: events that begin apart on the ranks and end together, step after step."""

import re

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Library, call_named
from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.studies.imbalance.causes.model.intervals import first_at_or_after
from trimtab.studies.imbalance.causes.model.rows import RankRows

FEWEST_STEPS = 5
TOGETHER = 0.2
"""The ends lie at most this share as far apart as the beginnings."""
LEAST_WAIT = 0.01
"""The beginnings lie this share of a step apart. Less may be rounding."""
MOST_KINDS = 50
_TRACE_FILE = re.compile(r"\.json(\.gz)?$", re.IGNORECASE)


def rank_rows(tasks: Tasks, role: Ints, with_start_up: bool) -> RankRows | None:
    """Return the rows by rank. Without known calls, ranks are resources that are seen to wait for each other."""
    if tasks.ranks and tasks.ranks.of_resource.nunique() > 1:
        rows = RankRows(tasks, tasks.ranks, role, with_start_up=with_start_up)
        if tasks.ranks.is_exact or rows.overlaps_its_calls.any():
            return rows
        barriers = _barriers(tasks, rows.is_on_main_thread, role)[0]
        return RankRows(tasks, tasks.ranks, role, barriers, with_start_up) if barriers else rows
    if tasks.ranks:
        return None
    barriers, members = _barriers(tasks, np.ones(len(role), bool), role, is_for_all=False)
    return RankRows(tasks, _as_ranks(tasks, members), role, barriers, with_start_up) if barriers else None


def _as_ranks(tasks: Tasks, members: pd.Index) -> Ranks:
    """Make a rank of each member. One that has a file to itself is named after it, and has that file's threads."""
    nodes = tasks.resources["node"]
    is_of_a_file = all(member.startswith(f"{nodes[member]}/") for member in members) and nodes[members].is_unique
    if not is_of_a_file:
        return Ranks(pd.Series(members, members))
    return Ranks(nodes[nodes.isin(nodes[members])].str.replace(_TRACE_FILE, "", regex=True))


def _barriers(tasks: Tasks, is_searched: Flags, role: Ints, is_for_all: bool = True) -> tuple[frozenset[str], pd.Index]:
    """Return the kinds that behave as barriers among one set of resources, and those resources."""
    table = tasks.rows
    kinds, names = table["kind"].cat.categories, table["resource"].cat.categories
    kind, resource = (table[name].cat.codes.to_numpy() for name in ("kind", "resource"))
    start, end = table["start_ms"].to_numpy(), table["end_ms"].to_numpy()
    is_call = np.array([call_named(name).library != Library.NONE for name in kinds], bool)
    is_candidate = is_searched & ~is_call[kind] & (role == Role.BUSY)
    counts = pd.Series(kind[is_candidate].astype(np.int64) * len(names) + resource[is_candidate]).value_counts()
    by_kind = counts.groupby(counts.index // len(names)).agg(["size", "min", "max"])
    # Without ranks, a trace may also have helper threads.
    fewest = np.count_nonzero(np.bincount(resource[is_searched])) if is_for_all else 2
    is_regular = (by_kind["size"] >= fewest) & (by_kind["min"] == by_kind["max"]) & (by_kind["min"] >= FEWEST_STEPS)
    total_ms = pd.Series(np.bincount(kind, end - start, len(kinds)))
    found: dict[int, Ints] = {}
    for one in total_ms[by_kind.index[is_regular]].nlargest(MOST_KINDS).index:
        own: Ints = np.flatnonzero(is_candidate & (kind == one))
        own = own[np.lexsort((start[own], resource[own]))].reshape(by_kind.loc[one, "size"], -1)
        if _is_a_barrier(start[own], end[own]):
            found[one] = own
    most = max((resource[own[:, 0]] for own in found.values()), key=len, default=np.empty(0, int))
    found = {one: own.ravel() for one, own in found.items() if np.array_equal(resource[own[:, 0]], most)}
    if not found or not _does_most_of_the_work(resource, most, (end - start) * is_candidate):
        return frozenset(), names[:0]
    # A function around a wait ends together too. The innermost is the wait.
    is_wait = is_call[kind] | (role == Role.IDLE)
    for one in sorted(found, key=total_ms.get):
        waits = np.flatnonzero(is_wait & (end > start))
        waits = waits[np.lexsort((start[waits], resource[waits]))]
        own = found[one]
        inner = first_at_or_after(resource[waits], start[waits], resource[own], start[own])
        if (np.append(end[waits], np.inf)[inner] <= end[own]).any():
            del found[one]
        else:
            is_wait[own] = True
    return frozenset(kinds[list(found)]), names[most]


def _does_most_of_the_work(resource: Ints, members: Ints, length: Floats) -> bool:
    return bool(length[np.isin(resource, members)].sum() >= length.sum() / 2)


def _is_a_barrier(start: Floats, end: Floats) -> bool:
    """Tell from the times, as arrays of resources x steps. The clocks may disagree, by a steady amount."""
    step_ms = np.median(np.diff(end, axis=1))

    def end_together(begun: Floats, ended: Floats) -> bool:
        apart = np.ptp(begun, axis=0)
        return bool(apart.mean() > LEAST_WAIT * step_ms and np.ptp(ended, axis=0).mean() < TOGETHER * apart.mean())

    def unsteady_part(times: Floats) -> Floats:
        return times - np.median(times - times[0], axis=1, keepdims=True)

    offset = np.median(end - end[0], axis=1, keepdims=True)
    # Without its steady part, a slow rank's lead may be small. So that part counts once the rest shows a wait.
    is_shown_by_scatter = (
        np.ptp(unsteady_part(end), axis=0).mean() < TOGETHER * np.ptp(unsteady_part(start), axis=0).mean()
    )
    has_scatter = np.ptp(unsteady_part(start), axis=0).mean() > LEAST_WAIT * step_ms / 100
    if has_scatter and is_shown_by_scatter:
        start, end = start - offset, end - offset
    nobody_leaves_early = start.max(axis=0) <= end.min(axis=0) + TOGETHER * np.ptp(start, axis=0)
    return end_together(start, end) and bool(nobody_leaves_early.mean() >= 1 - TOGETHER)
