"""The replay: a model of the run with other amounts of work, or with no transfer times."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL, Dependencies, releasers
from trimtab.support.jit import kernel


class _Lists(NamedTuple):
    """For each key, the items from first[key] up to first[key + 1]."""

    first: Ints
    item: Ints


def _lists(key: Ints, item: Ints, keys: int) -> _Lists:
    first = np.append(0, np.cumsum(np.bincount(key, minlength=keys)))
    return _Lists(first.astype(np.int32), item[np.argsort(key, kind="stable")].astype(np.int32))


def _behind(times: Floats) -> Floats:
    return times - times.min()


class CallReplay:
    def __init__(self, calls: Calls, dependencies: Dependencies, stricter: "CallReplay | None" = None) -> None:
        """A `stricter` replay has these dependencies and perhaps more, so its order of the calls will do."""
        self.calls = calls
        self._gates = dependencies.gates
        self._joins = _lists(dependencies.member, dependencies.member_gate, len(calls))
        if stricter and not len(stricter.cut_calls):
            self._order: Ints = stricter._order
            is_cut = np.zeros(len(dependencies.waiter), bool)
        else:
            self._order, is_cut = self._in_order(dependencies)
        self.cut_calls: Ints = np.unique(dependencies.waiter[is_cut])
        """Those that stood in a cycle, and lost a dependency so that the replay could go on."""
        self.dependencies = dependencies._replace(
            waiter=dependencies.waiter[~is_cut],
            waiter_gate=dependencies.waiter_gate[~is_cut],
            wait=dependencies.wait[~is_cut],
        )
        self._awaits = _lists(self.dependencies.waiter, self.dependencies.waiter_gate, len(calls))
        self.releaser, self.wait = releasers(self.dependencies, calls.start)
        self.released = np.where(self.releaser == NO_CALL, calls.start, calls.start[self.releaser])
        self.transfer = calls.end - self.released
        """Negative where the clocks disagree. That keeps the replay of the unchanged run exact."""
        self._ends = np.flatnonzero(calls.is_last & calls.is_main)
        self.begin, end = calls.span
        self.run_ms = end - self.begin

    def _in_order(self, dependencies: Dependencies) -> tuple[Ints, Flags]:
        calls = self.calls
        entries = np.arange(len(dependencies.waiter))
        return _order(
            calls.is_first,
            calls.is_last,
            np.argsort(calls.end, kind="stable"),
            np.bincount(dependencies.member_gate, minlength=dependencies.gates),
            np.bincount(dependencies.waiter, minlength=len(calls)),
            dependencies.waiter,
            *self._joins,
            *_lists(dependencies.waiter_gate, entries, dependencies.gates),
        )

    def ends(self, work: Floats, transfer: Floats, not_before: Floats | None = None) -> Floats:
        """Return when each call ends, with this work before it, and no sooner than `not_before`."""
        calls = self.calls
        not_before = np.empty(0) if not_before is None else not_before
        arguments = (self._order, calls.is_first, calls.is_last, calls.start, work, transfer, not_before, self._gates)
        return _ends(*arguments, *self._joins, *self._awaits)

    def starts(self, work: Floats, ends: Floats) -> Floats:
        return np.where(self.calls.is_first, self.calls.start, np.roll(ends, 1) + work)

    def length_ms(self, ends: Floats) -> float:
        return float(ends[self._ends].max()) - self.begin

    def predicted_ms(self, work: Floats, transfer: Floats | None = None) -> float:
        """Return the run's length with this work before each call."""
        transfer = self.transfer if transfer is None else transfer
        ends = self.ends(work, transfer)
        if not self.is_in_mid_run:
            return self.length_ms(ends)
        # If the change lets a rank end its steps less far behind the others, it also begins the first one sooner.
        sooner_ms = (_behind(self.calls.end[self._ends]) - _behind(ends[self._ends])).clip(0, _behind(self._begins))
        return self.length_ms(self._starting_at(self.calls.start - sooner_ms[self.calls.rank]).ends(work, transfer))

    @cached_property
    def _begins(self) -> Floats:
        return self.calls.start[self.calls.is_first & self.calls.is_main]

    @cached_property
    def is_in_mid_run(self) -> bool:
        """Whether profiled steps catch the ranks as far apart at their start as at their end."""
        lengths = self.calls.end[self._ends] - self._begins
        return bool(np.ptp(lengths) < np.ptp(self._begins) / 2 and self.calls.rows.is_step.any())

    def _starting_at(self, start: Floats | float) -> "CallReplay":
        replay = copy(self)
        replay.calls = replace(self.calls, start=np.where(self.calls.is_first, start, self.calls.start))
        return replay

    def retimed(self, work: Floats, transfer: Floats, starts_together: bool) -> Calls:
        """Return the calls at the times that the replay gives them."""
        replay = self._starting_at(self.begin) if starts_together else self
        ends = replay.ends(work, transfer)
        return replace(self.calls, start=replay.starts(work, ends), end=ends)

    def critical_path(self) -> tuple[Flags, Flags]:
        """Return the calls whose transfer is on the critical path, and those whose preceding work is."""
        last = self._ends[self.calls.end[self._ends].argmax()]
        return _walk_back(last, self.releaser, self.calls.is_first)


@kernel
def _order(
    is_first: Flags,
    is_last: Flags,
    by_end: Ints,
    absent_members: Ints,
    closed_gates: Ints,
    waiter: Ints,
    first_joined: Ints,
    joined: Ints,
    first_entry: Ints,
    entry: Ints,
) -> tuple[Ints, Flags]:
    """Return an order in which the calls can end, and the waiters' entries that had to be cut to get one."""
    count = len(is_first)
    order = np.empty(count, np.int32)
    is_cut = np.zeros(len(waiter), np.bool_)
    has_started = np.zeros(count, np.bool_)
    is_ordered = np.zeros(count, np.bool_)
    was_forced = np.zeros(count, np.bool_)
    to_start = [np.int64(call) for call in np.flatnonzero(is_first)]
    ordered = 0
    followed = 0
    earliest = 0
    while followed < count:
        if len(to_start):
            call = to_start.pop()
            has_started[call] = True
            for gate in joined[first_joined[call] : first_joined[call + 1]]:
                absent_members[gate] -= 1
                if absent_members[gate] > 0:
                    continue
                for one in entry[first_entry[gate] : first_entry[gate + 1]]:
                    other = waiter[one]
                    is_cut[one] = was_forced[other]
                    closed_gates[other] -= 1
                    if closed_gates[other] == 0 and has_started[other] and not is_ordered[other]:
                        is_ordered[other] = True
                        order[ordered] = other
                        ordered += 1
            if closed_gates[call] == 0 and not is_ordered[call]:
                is_ordered[call] = True
                order[ordered] = call
                ordered += 1
        elif followed < ordered:
            if not is_last[order[followed]]:
                to_start.append(np.int64(order[followed] + 1))
            followed += 1
        else:
            # A cycle. The open call that ended first cannot have waited for the others.
            while is_ordered[by_end[earliest]]:
                earliest += 1
            call = by_end[earliest]
            was_forced[call] = True
            is_ordered[call] = True
            order[ordered] = call
            ordered += 1
    return order, is_cut


@kernel
def _ends(
    order: Ints,
    is_first: Flags,
    is_last: Flags,
    recorded_start: Floats,
    work: Floats,
    transfer: Floats,
    not_before: Floats,
    gates: int,
    first_joined: Ints,
    joined: Ints,
    first_awaited: Ints,
    awaited: Ints,
) -> Floats:
    opens = np.full(gates, -np.inf)
    times = recorded_start.copy()  # a call's start, until it has ended
    for call in np.flatnonzero(is_first):
        for at in range(first_joined[call], first_joined[call + 1]):
            opens[joined[at]] = max(opens[joined[at]], times[call])
    for call in order:
        time = times[call]
        for at in range(first_awaited[call], first_awaited[call + 1]):
            time = max(time, opens[awaited[at]])
        time += transfer[call]
        if len(not_before):
            time = max(time, not_before[call])
        times[call] = time
        if not is_last[call]:
            time += work[call + 1]
            times[call + 1] = time
            for at in range(first_joined[call + 1], first_joined[call + 2]):
                opens[joined[at]] = max(opens[joined[at]], time)
    return times


@kernel
def _walk_back(last: int, releaser: Ints, is_first: Flags) -> tuple[Flags, Flags]:
    has_transfer = np.zeros(len(releaser), np.bool_)
    has_work = np.zeros(len(releaser), np.bool_)
    call = last
    while True:
        has_transfer[call] = True
        if releaser[call] != NO_CALL:
            call = releaser[call]
        has_work[call] = True
        if is_first[call]:
            return has_transfer, has_work
        call -= 1
