"""Calls that are found by how they behave, whatever their names, and the ranks that make them."""

import re
from collections import ChainMap
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Library, Operation, call_named
from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.habits import UNNAMED_CALLS
from trimtab.studies.imbalance.causes.model.rows import ANY_WORK, RankRows
from trimtab.support.lanes import first_at_or_after, last_at_or_before

FEWEST_STEPS = 5
TOGETHER = 0.2
"""A barrier's ends lie at most this share as far apart as its beginnings."""
LEAST_WAIT = 0.01
"""Its beginnings lie this share of a step apart, and it takes this share of the run. Less may be chance."""
AT_ONCE = 0.1
"""A call that need not wait takes at most this share of a typical row's time."""
LEAST_LEAD = 0.1
OFTEN = 0.25
MOST_KINDS = 50
MOST_ROWS_IN_A_STEP = 8
STEPS_SEARCHED = 100
_TRACE_FILE = re.compile(r"\.json(\.gz)?$", re.IGNORECASE)


def rank_rows(tasks: Tasks, role: Ints, with_start_up: bool, searches: bool = True) -> RankRows | None:
    """Return the rows by rank. Without known calls, ranks are resources that are seen to wait for each other."""
    if not searches:
        return RankRows(tasks, tasks.ranks, role, with_start_up=with_start_up) if tasks.ranks else None
    tasks = _with_waits_told_apart(tasks)
    if tasks.ranks is None:
        search = _Search(tasks, role, np.ones(len(role), bool))
        in_step = search.in_step
        calls = replace(search, is_searched=np.isin(search.resource, in_step)).calls(None) if len(in_step) > 1 else {}
        members = tasks.rows["resource"].cat.categories[in_step]
        return RankRows(tasks, _as_ranks(tasks, members), role, calls, with_start_up) if calls else None
    return with_unnamed_calls(RankRows(tasks, tasks.ranks, role, with_start_up=with_start_up))


def with_unnamed_calls(rows: RankRows) -> RankRows:
    def found() -> dict[str, Operation]:
        if rows.is_gpu_rank.all():
            return _Search(rows.tasks, rows.role, rows.is_kernel | rows.is_overlapped_call, rows.rank).barriers()
        if rows.overlaps_its_calls.any():
            return {}
        return _Search(rows.tasks, rows.role, rows.is_on_main_thread).calls(rows.ranks.messages)

    if len(rows.names) < 2 or rows.ranks.is_exact:
        return rows
    calls = rows.habits.of(UNNAMED_CALLS, found, lambda samples: dict(ChainMap(*samples)))
    return replace(rows, unnamed_calls=calls) if calls else rows


def _with_waits_told_apart(tasks: Tasks) -> Tasks:
    """Where all rows have one name, give another to those whose place in each step behaves as a barrier."""
    table = tasks.rows
    kinds = table["kind"].cat.categories
    resource = table["resource"].cat.codes.to_numpy()
    counts = np.bincount(resource)
    if len(kinds) > 1 or len(counts) < 2 or np.ptp(counts) > MOST_ROWS_IN_A_STEP:
        return tasks
    start, end = table["start_ms"].to_numpy(), table["end_ms"].to_numpy()
    by_time = np.lexsort((end, start, resource))
    last = by_time[np.cumsum(counts)[:, None] - np.arange(counts.min(), 0, -1)]
    for period in range(2, min(MOST_ROWS_IN_A_STEP, counts.min() // FEWEST_STEPS) + 1):
        for waits in (last[:, place::period] for place in range(period)):
            if _end_together(start[waits[:, :STEPS_SEARCHED]], end[waits[:, :STEPS_SEARCHED]], 0):
                code = np.zeros(len(table), np.int8)
                code[waits] = 1
                kind = pd.Categorical.from_codes(code, [kinds[0], f"{kinds[0]} that ends together"])
                return replace(tasks, rows=table.assign(kind=kind))
    return tasks


def _as_ranks(tasks: Tasks, members: pd.Index) -> Ranks:
    """Make a rank of each member. One that has a file to itself is named after it, and has that file's threads."""
    nodes = tasks.resources["node"]
    is_of_a_file = all(member.startswith(f"{nodes[member]}/") for member in members) and nodes[members].is_unique
    if not is_of_a_file:
        return Ranks(pd.Series(members, members))
    return Ranks(nodes[nodes.isin(nodes[members])].str.replace(_TRACE_FILE, "", regex=True))


@dataclass(frozen=True)
class _Search:
    tasks: Tasks
    role: Ints
    is_searched: Flags
    rank: Ints | None = None
    """By row. If it is given, a rank's streams count as one resource."""

    @cached_property
    def kinds(self) -> pd.Index:
        return self.tasks.rows["kind"].cat.categories

    @cached_property
    def kind(self) -> Ints:
        return self.tasks.rows["kind"].cat.codes.to_numpy()

    @cached_property
    def resource(self) -> Ints:
        return self.tasks.rows["resource"].cat.codes.to_numpy() if self.rank is None else self.rank

    @cached_property
    def times(self) -> tuple[Floats, Floats]:
        return self.tasks.rows["start_ms"].to_numpy(), self.tasks.rows["end_ms"].to_numpy()

    @cached_property
    def is_known(self) -> Flags:
        is_call = np.array([call_named(name).library != Library.NONE for name in self.kinds], bool)
        return self.is_searched & (is_call[self.kind] | (self.role == Role.IDLE))

    @cached_property
    def is_work(self) -> Flags:
        return self.is_searched & ~self.is_known & (self.role == Role.BUSY)

    @cached_property
    def candidates(self) -> dict[int, Ints]:
        """The rows of the frequent kinds, by resource and time. The kind with the most time is first."""
        start, end = self.times
        kind = self.kind[self.is_work]
        total_ms = pd.Series(np.bincount(kind, (end - start)[self.is_work], len(self.kinds)))
        is_frequent = (np.bincount(kind, minlength=len(self.kinds)) >= FEWEST_STEPS) & ~self.kinds.isin(ANY_WORK)
        if is_frequent.sum() < 2 and not self.kinds.isin(ANY_WORK).any():  # nothing else would be left as the work
            return {}
        found = {}
        for one in total_ms[is_frequent].nlargest(MOST_KINDS).index:
            found[one] = self._in_order(self.is_work & (self.kind == one))
        return found

    def _in_order(self, chosen: Flags) -> Ints:
        rows = np.flatnonzero(chosen)
        return rows[np.lexsort((self.times[0][rows], self.resource[rows]))]

    @cached_property
    def in_step(self) -> Ints:
        """The most resources that run a kind equally often, as ranks do and the workers of a pool do not."""
        start, end = self.times
        resources = self.resource.max() + 1
        cells = pd.Series((self.kind.astype(np.int64) * resources + self.resource)[self.is_work]).value_counts()
        by_kind = cells.groupby(cells.index // resources).agg(["size", "min", "max"])
        steady = by_kind[(by_kind["max"] - by_kind["min"] <= 1) & (by_kind["min"] >= FEWEST_STEPS)]
        members = (cells.index % resources)[
            cells.index // resources == (steady["size"].idxmax() if len(steady) else -1)
        ]
        work_ms = np.bincount(self.resource, (end - start) * self.is_work)
        # They must also do most of the work, in kinds that come equally often.
        steady_ms = ((end - start) * (self.is_work & np.isin(self.kind, steady.index))).sum()
        is_most = work_ms[members].sum() >= work_ms.sum() / 2 and steady_ms >= OFTEN * work_ms.sum()
        return np.sort(members) if is_most else np.empty(0, int)

    def barriers(self) -> dict[str, Operation]:
        return {
            self.kinds[one]: Operation.ALL_TO_ALL for one, rows in self.candidates.items() if self._is_a_barrier(rows)
        }

    def calls(self, messages: pd.DataFrame | None) -> dict[str, Operation]:
        """Return the kinds that are calls. A function around a wait behaves as one too; only the innermost counts."""
        start, end = self.times
        found = dict.fromkeys(self._fillers(), Operation.WAIT_ALL)
        found |= {one: Operation.ALL_TO_ALL for one, rows in self.candidates.items() if self._is_a_barrier(rows)}
        if messages is not None and len(messages):
            found |= self._with_messages(messages)
        is_wait = self.is_known.copy()
        for one in [one for one in reversed(self.candidates) if one in found]:
            waits = self._in_order(is_wait & (end > start))
            own = self.candidates[one]
            inner = first_at_or_after(self.resource[waits], start[waits], self.resource[own], start[own])
            if (np.append(end[waits], np.inf)[inner] <= end[own]).any():
                del found[one]
            else:
                is_wait[own] = True
        if found:  # where the frequent calls have other names, so have the rare ones
            found = dict.fromkeys(self._rare_waits(), Operation.WAIT_ALL) | found
        return {self.kinds[one]: operation for one, operation in found.items()}

    def _rare_waits(self) -> list[int]:
        """Return the kinds that each rank runs once, in which all wait until the last has come."""
        start, end = self.times
        counts = np.bincount(self.kind[self.is_work], minlength=len(self.kinds))
        once = self.is_work & (counts == len(self._searched))[self.kind]
        length = pd.Series((end - start)[once]).groupby(self.kind[once]).agg(["min", "max"])
        ends = pd.Series(end[once]).groupby(self.kind[once]).agg(np.ptp)
        is_wait = (length["min"] < AT_ONCE * length["max"]) & (ends < TOGETHER * length["max"])
        return length.index[is_wait].to_list()

    def _is_a_barrier(self, rows: Ints) -> bool:
        """Tell whether they begin apart and end together, step after step. A trace may begin inside the first."""
        counts = np.bincount(self.resource[rows])
        counts = counts[counts > 0]
        if len(counts) < len(self._searched) or np.ptp(counts) > 1 or counts.min() < FEWEST_STEPS:
            return False
        start, end = self.times
        if (end[rows] - start[rows]).sum() < LEAST_WAIT * len(counts) * (end.max() - start.min()):
            return False
        last = rows[np.cumsum(counts)[:, None] - np.arange(counts.min(), 0, -1)]
        return _end_together(start[last], end[last], 0 if self._waits_by_name(rows) else TOGETHER)

    def _waits_by_name(self, rows: Ints) -> bool:
        """Tell whether known calls come about as often. Then work that happens to end together is the likelier."""
        return bool(self.is_known.sum() > len(rows) / 2)

    @cached_property
    def _searched(self) -> Ints:
        return np.flatnonzero(np.bincount(self.resource[self.is_searched]))

    @cached_property
    def _can_be_instant(self) -> list[int]:
        """The kinds that at times take next to no time."""
        start, end = self.times
        lengths = [end[rows] - start[rows] for rows in self.candidates.values()]
        typical_ms = max((np.median(length) for length in lengths), default=0)
        return [
            one for one, length in zip(self.candidates, lengths, strict=True) if length.min() < AT_ONCE * typical_ms
        ]

    def _with_messages(self, messages: pd.DataFrame) -> dict[int, Operation]:
        """Return the kinds in which messages often begin or end. One that always takes long must end with them."""
        start, end = self.times
        names = self.tasks.rows["resource"].cat.categories
        found = {}
        for one, own in self.candidates.items():
            holds = []
            for peer, column in (("sender", "send_ms"), ("receiver", "receive_ms")):
                resource, time = names.get_indexer(messages[peer]), messages[column].to_numpy()
                at = last_at_or_before(self.resource[own], start[own], resource, time)
                is_inside = (at >= 0) & (time <= end[own][at])
                if one not in self._can_be_instant:
                    is_late = messages["send_ms"].to_numpy() > (end - OFTEN * (end - start))[own][at]
                    is_inside &= is_late & (time < end[own][at]) & (peer == "receiver")
                holds.append(len(np.unique(at[is_inside])) >= OFTEN * len(own))
            if any(holds):
                found[one] = Operation.EXCHANGE if all(holds) else Operation.SEND if holds[0] else Operation.RECEIVE
        return found

    def _fillers(self) -> list[int]:
        """Return the kinds that take next to no time on a rank that is slow in another kind, and as long on others.

        That must hold on most ranks, or else they must end when the slow rank is done.
        """
        start, end = self.times
        totals = {
            one: np.bincount(self.resource[rows], end[rows] - start[rows], self._searched[-1] + 1)[self._searched]
            for one, rows in self.candidates.items()
        }
        fillers = []
        for one, other in product(self._can_be_instant, totals):
            slow = totals[other].argmax()
            lead_ms = totals[other][slow] - np.median(np.delete(totals[other], slow))
            is_on_all = len(np.unique(self.resource[self.candidates[one]])) == len(self._searched)
            if not (is_on_all and totals[other].min() > 0 and lead_ms > LEAST_LEAD * totals[other][slow]):
                continue
            fills = np.abs(np.delete(totals[one], slow) - lead_ms) < lead_ms / 2
            if totals[one][slow] < AT_ONCE * lead_ms and fills.any():
                done = end[self.candidates[other][self.resource[self.candidates[other]] == self._searched[slow]]]
                is_on_most = fills.mean() > 1 / 2 and not self._waits_by_name(self.candidates[one])
                if is_on_most or self._end_just_after(self.candidates[one], np.sort(done)):
                    fillers.append(one)
        return fillers

    def _end_just_after(self, rows: Ints, instants: Floats) -> bool:
        start, end = (times[rows] for times in self.times)
        lag = end - np.append(instants, -np.inf)[np.searchsorted(instants, end, side="right") - 1]
        return bool(np.average(lag < AT_ONCE * (end - start), weights=end - start) > 1 - AT_ONCE)


def _end_together(start: Floats, end: Floats, early_share: float) -> bool:
    """Tell from the times, as arrays of resources x steps. The clocks may disagree, by a steady amount."""
    step_ms = np.median(np.diff(end, axis=1))
    if np.median((end - start).min(axis=0)) > step_ms / 2:  # the last to come has nobody to wait for
        return False
    # Ends that scatter far less than the beginnings are together, whatever the clocks say.
    begins_ms, ends_ms = (_apart_ms(times - _steady_lag(times)) for times in (start, end))
    if begins_ms > LEAST_WAIT**2 * step_ms and ends_ms < TOGETHER * begins_ms:
        start, end = start - _steady_lag(end), end - _steady_lag(end)
    nobody_leaves_early = start.max(axis=0) <= end.min(axis=0) + early_share * np.ptp(start, axis=0) + TOLERANCE_MS
    end_together = _apart_ms(start) > LEAST_WAIT * step_ms and _apart_ms(end) < TOGETHER * _apart_ms(start)
    return bool(end_together and nobody_leaves_early.mean() >= 1 - TOGETHER)


def _steady_lag(times: Floats) -> Floats:
    return np.median(times - times[0], axis=1, keepdims=True)


def _apart_ms(times: Floats) -> float:
    return float(np.ptp(times, axis=0).mean())
