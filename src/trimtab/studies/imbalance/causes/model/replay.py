"""The replay: a model of the run with other amounts of work, or with no transfer times."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL, Dependencies, released_by, releasers
from trimtab.support.jit import kernel


class Graph(NamedTuple):
    """An order in which the calls can end; and for each call, the gates that it joins and those that it awaits."""

    order: Ints
    gates: int
    first_joined: Ints
    joined: Ints
    first_awaited: Ints
    awaited: Ints


@kernel
def _lists(key: Ints, item: Ints, keys: int) -> tuple[Ints, Ints]:
    """Return `first`, and the items by key: each key's are those from first[key] up to first[key + 1]."""
    first = np.zeros(keys + 2, np.int32)
    for at in range(len(key)):
        first[key[at] + 2] += 1
    for at in range(keys):
        first[at + 2] += first[at + 1]
    listed = np.empty(len(item), np.int32)
    for at in range(len(key)):
        listed[first[key[at] + 1]] = item[at]
        first[key[at] + 1] += 1
    return first[:-1], listed


class CallReplay:
    """The dependencies of some calls, made ready to replay."""

    def __init__(self, calls: Calls, dependencies: Dependencies, stricter: "CallReplay | None" = None) -> None:
        """A `stricter` replay has these dependencies and perhaps more, so its order of the calls will do."""
        self.calls = calls
        joins = _lists(dependencies.member, dependencies.member_gate, len(calls))
        if stricter and not len(stricter.cut_calls):
            order, is_cut = stricter.graph.order, np.zeros(len(dependencies.waiter), bool)
        else:
            order, is_cut = _in_order(calls, dependencies, joins)
        self.cut_calls: Ints = np.unique(dependencies.waiter[is_cut])
        """Those that stood in a cycle, and lost a dependency so that the replay could go on."""
        if is_cut.any():
            dependencies = dependencies.with_waiters(~is_cut)
        awaits = _lists(dependencies.waiter, dependencies.waiter_gate, len(calls))
        self.graph: Graph = Graph(order, dependencies.gates, *joins, *awaits)
        self.releaser, self.wait = releasers(dependencies, calls.start)
        self.released = released_by(self.releaser, calls.start)
        self.transfer = calls.end - self.released
        """Negative where the clocks disagree. That keeps the replay of the unchanged run exact."""

    def retimed(self, work: Floats, transfer: Floats, starts_together: bool) -> Calls:
        """Return the calls at the times that the replay gives them."""
        calls = self.calls
        firsts = np.flatnonzero(calls.is_first)
        begins = np.full(len(firsts), calls.span[0]) if starts_together else calls.start[firsts]
        ends = replayed_ends(self.graph, calls.is_last, begins, work, transfer)
        return calls.at_times(starts_after(firsts, begins, work, ends), ends)


def replayed_ends(
    graph: Graph, is_last: Flags, begins: Floats, work: Floats, transfer: Floats, not_before: Floats | None = None
) -> Floats:
    """Return when each call ends, with this work before it, and no sooner than `not_before`. `begins` is by stream."""
    return _ends(*graph, is_last, begins, work, transfer, np.empty(0) if not_before is None else not_before)


def starts_after(firsts: Ints, begins: Floats, work: Floats, ends: Floats) -> Floats:
    starts = np.roll(ends, 1) + work
    starts[firsts] = begins
    return starts


def _in_order(calls: Calls, dependencies: Dependencies, joins: tuple[Ints, Ints]) -> tuple[Ints, Flags]:
    entries = _lists(dependencies.waiter_gate, np.arange(len(dependencies.waiter), dtype=np.int32), dependencies.gates)

    def ordered(by_end: Ints) -> tuple[Ints, Flags]:
        absent_members = np.bincount(dependencies.member_gate, minlength=dependencies.gates)
        closed_gates = np.bincount(dependencies.waiter, minlength=len(calls))
        return _order(
            calls.is_first, calls.is_last, by_end, absent_members, closed_gates, dependencies.waiter, *joins, *entries
        )

    # Only a cycle, which is rare, needs the calls sorted.
    order, is_cut = ordered(np.empty(0, int))
    return (order, is_cut) if len(order) == len(calls) else ordered(np.argsort(calls.end, kind="stable"))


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
    """Return an order in which the calls can end, and the waiters' entries that had to be cut to get one.

    It follows a stream as far as it can, so that the replays read neighbouring memory.
    """
    count = len(is_first)
    order = np.empty(count, np.int32)
    is_cut = np.zeros(len(waiter), np.bool_)
    has_started = np.zeros(count, np.bool_)
    has_ended = np.zeros(count, np.bool_)
    was_forced = np.zeros(count, np.bool_)
    queue = np.empty(2 * count, np.int32)  # of the calls that begin a stream, or were held up and no longer are
    queued = 0
    for first in range(count):
        if is_first[first]:
            queue[queued] = first
            queued += 1
    taken = 0
    ordered = 0
    earliest = 0
    while ordered < count:
        if taken < queued:
            call = np.int64(queue[taken])
            taken += 1
        elif not len(by_end):
            break
        else:
            # A cycle. The open call that ended first cannot have waited for the others.
            while has_ended[by_end[earliest]]:
                earliest += 1
            call = by_end[earliest]
            while not has_started[call]:
                call -= 1
            was_forced[call] = True
        while True:
            if not has_started[call]:
                for at in range(first_joined[call], first_joined[call + 1]):
                    gate = joined[at]
                    absent_members[gate] -= 1
                    if absent_members[gate] > 0:
                        continue
                    for one in range(first_entry[gate], first_entry[gate + 1]):
                        other = waiter[entry[one]]
                        is_cut[entry[one]] = was_forced[other]
                        closed_gates[other] -= 1
                        if closed_gates[other] == 0 and has_started[other] and not has_ended[other]:
                            queue[queued] = other
                            queued += 1
                has_started[call] = True
            if closed_gates[call] and not was_forced[call]:
                break
            has_ended[call] = True
            order[ordered] = call
            ordered += 1
            if is_last[call]:
                break
            call += 1
    return order[:ordered], is_cut


@kernel
def _ends(
    order: Ints,
    gates: int,
    first_joined: Ints,
    joined: Ints,
    first_awaited: Ints,
    awaited: Ints,
    is_last: Flags,
    begins: Floats,
    work: Floats,
    transfer: Floats,
    not_before: Floats,
) -> Floats:
    opens = np.full(gates, -np.inf)
    times = np.empty(len(order))  # a call's start, until it has ended
    stream = 0
    for first in range(len(order)):
        if first == 0 or is_last[first - 1]:
            times[first] = begins[stream]
            stream += 1
            for at in range(first_joined[first], first_joined[first + 1]):
                opens[joined[at]] = max(opens[joined[at]], times[first])
    has_floor = len(not_before) > 0
    for turn in range(len(order)):
        call = np.uint32(order[turn])
        following = np.uint32(call + 1)
        time = times[call]
        at = first_awaited[call]
        while at < first_awaited[following]:
            time = max(time, opens[np.uint32(awaited[np.uint32(at)])])
            at += 1
        time += transfer[call]
        if has_floor:
            time = max(time, not_before[call])
        times[call] = time
        if is_last[call]:
            continue
        time += work[following]
        times[following] = time
        at = first_joined[following]
        while at < first_joined[np.uint32(following + 1)]:
            gate = np.uint32(joined[np.uint32(at)])
            opens[gate] = max(opens[gate], time)
            at += 1
    return times


@kernel
def last_ends_with_savings(
    order: Ints,
    gates: int,
    first_joined: Ints,
    joined: Ints,
    first_awaited: Ints,
    awaited: Ints,
    first_of_stream: Ints,
    stream_of: Ints,
    work: Floats,
    transfer: Floats,
    saving: Floats,
    saves: Floats,
    begins: Floats,
) -> Floats:
    """Replay many scenarios in little more than the time of one, and return when the streams end.

    The last two arrays and the result are of streams x scenarios. A stream's work is less by `saves` x `saving`.
    """
    times = begins.copy()
    scenarios = times.shape[1]
    opens = np.full((gates, scenarios), -np.inf)
    for own in range(len(times)):
        for at in range(first_joined[first_of_stream[own]], first_joined[first_of_stream[own] + 1]):
            for one in range(scenarios):
                opens[joined[at], one] = max(opens[joined[at], one], times[own, one])
    for call in order:
        stream = np.uint32(stream_of[call])
        for at in range(first_awaited[call], first_awaited[call + 1]):
            gate = np.uint32(awaited[at])
            for one in range(scenarios):
                times[stream, one] = max(times[stream, one], opens[gate, one])
        moved = transfer[call]
        if call + 1 == first_of_stream[stream + 1]:
            for one in range(scenarios):
                times[stream, one] += moved
            continue
        worked = work[call + 1]
        saved = saving[call + 1]
        for one in range(scenarios):
            times[stream, one] = times[stream, one] + moved + (worked - saves[stream, one] * saved)
        for at in range(first_joined[call + 1], first_joined[call + 2]):
            gate = np.uint32(joined[at])
            for one in range(scenarios):
                opens[gate, one] = max(opens[gate, one], times[stream, one])
    return times


@kernel
def walk_back(last: int, releaser: Ints, is_first: Flags) -> tuple[Flags, Flags]:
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
