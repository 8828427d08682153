"""Which collective calls belong together, and who waits in each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.jit import kernel
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import COLLECTIVES, Library, Operation
from trimtab.studies.imbalance.causes.calls import Calls
from trimtab.studies.imbalance.causes.dependencies import (
    NO_CALL,
    TOLERANCE_MS,
    Dependencies,
    Wait,
    entry_of_largest,
    largest_in_each,
)

DRIFT_SHARE = 0.05
"""Clocks drift. A member may seem to leave before another arrives by this share of the time between collectives."""
BROKEN_SHARE = 0.02
"""If a larger share of a communicator's collectives is impossible when matched by order, that order is wrong."""


class Instances(NamedTuple):
    """The calls of collectives, each with the number of the collective that it is part of."""

    call: Ints
    instance: Ints

    @property
    def count_of(self) -> int:
        return int(self.instance.max(initial=-1)) + 1

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.instance)

    def only(self, is_kept: Flags) -> "Instances":
        return Instances(self.call[is_kept], np.unique(self.instance[is_kept], return_inverse=True)[1])


def numbered_through(parts: Sequence[Instances]) -> Instances:
    """As one, with each part's collectives numbered after those of the part before."""
    calls = [np.empty(0, int)]
    instances = [np.empty(0, int)]
    first = 0
    for part in parts:
        calls.append(part.call)
        instances.append(part.instance + first)
        first += part.count_of
    return Instances(np.concatenate(calls), np.concatenate(instances))


class Communicator(NamedTuple):
    """Where a trace names none, all collectives of one library count as one communicator's."""

    by_order: Instances
    is_named: bool
    is_regular: bool
    """Every member makes the same calls in the same order."""
    names_agree: bool
    """The same, as far as each member's trace goes."""


def communicators(calls: Calls) -> list[Communicator]:
    chosen = np.flatnonzero(calls.doing(*COLLECTIVES))
    # A rank's collectives of one communicator may be spread over several threads.
    chosen = chosen[np.lexsort((calls.start[chosen], calls.rank[chosen]))]
    table = calls.rows.tasks.rows
    named = np.full(len(chosen), -1)
    if "communicator" in table:
        named = table["communicator"].cat.codes.to_numpy()[calls.row[chosen]]
    name = _names(calls)
    found = []
    for (library, code), own in pd.Series(chosen).groupby([calls.library[chosen], named]):
        call = own.to_numpy()
        rank = calls.rank[call]
        by_order = Instances(call, np.arange(len(call)) - np.searchsorted(rank, rank))
        sizes = by_order.sizes
        one_members_name = largest_in_each(by_order.instance, name[call], len(sizes))
        names_agree = (name[call] == one_members_name[by_order.instance]).all()
        is_named = code >= 0 or library == Library.PROFILER
        found.append(Communicator(by_order, is_named, names_agree and sizes[0] == sizes[-1], names_agree))
    return found


def _names(calls: Calls) -> Ints:
    """A number for each call's name, which MPI_Barrier and PMPI_Barrier share."""
    return calls.of_kind(pd.factorize(np.array([call.name for call in calls.rows.call_of_kind]))[0].tolist())


def ending_together(calls: Calls, instances: Instances) -> Instances:
    is_all_to_all = calls.doing(Operation.ALL_TO_ALL) & ~calls.is_nonblocking & (calls.library != Library.PROFILER)
    return instances.only(is_all_to_all[instances.call])


def is_possible(instances: Instances, start: Floats, end: Floats) -> bool:
    """Whether, in nearly all of these all-to-all collectives, nobody leaves before the last member arrives."""
    if not len(instances.call):
        return True
    last_arrival = largest_in_each(instances.instance, start[instances.call], instances.count_of)
    first_departure = -largest_in_each(instances.instance, -end[instances.call], instances.count_of)
    period = np.median(np.diff(np.sort(first_departure))) if instances.count_of > 1 else 0
    is_broken = last_arrival - first_departure > max(TOLERANCE_MS, DRIFT_SHARE * float(period))
    return bool(is_broken.mean() <= BROKEN_SHARE)


class Matched(NamedTuple):
    instances: Instances
    inferred: int
    """Calls whose fellows were found by their times."""
    unmatched: int
    lacking_members: int
    """Calls of collectives that some member's trace does not reach."""


def matched(calls: Calls, found: list[Communicator]) -> Matched:
    """`calls` must be on one clock."""
    parts = []
    inferred = 0
    unmatched = 0
    lacking_members = 0
    for communicator in found:
        instances = communicator.by_order
        if _order_holds(calls, communicator):
            lacking_members += int((instances.sizes < instances.sizes[0])[instances.instance].sum())
        else:
            instances = _by_time(calls, ending_together(calls, instances).call)
            inferred += int((instances.sizes > 1)[instances.instance].sum())
        if not (communicator.is_named and communicator.is_regular):  # MPI_COMM_SELF has one member
            instances = instances.only((instances.sizes > 1)[instances.instance])
        unmatched += len(communicator.by_order.call) - len(instances.call)
        parts.append(instances)
    return Matched(numbered_through(parts), inferred, unmatched, lacking_members)


def _order_holds(calls: Calls, communicator: Communicator) -> bool:
    if communicator.is_named and communicator.is_regular:
        return True
    together = ending_together(calls, communicator.by_order)
    return communicator.names_agree and is_possible(together, calls.start, calls.end)


def _by_time(calls: Calls, chosen: Ints) -> Instances:
    name = _names(calls)[chosen]
    instance = np.empty(len(chosen), int)
    first = 0
    for one in np.unique(name):
        own = chosen[name == one]
        start = calls.start[own]
        end = calls.end[own]
        by_start = np.argsort(start, kind="stable")
        by_end = np.argsort(end, kind="stable")
        numbers = _sweep(calls.rank[own], start, end, by_start, by_end, calls.ranks)
        instance[name == one] = first + numbers
        first += numbers.max() + 1
    return Instances(chosen, instance)


@kernel
def _sweep(rank: Ints, start: Floats, end: Floats, by_start: Ints, by_end: Ints, ranks: int) -> Ints:
    """The first call to end opens a collective, and others that were open then may be part of it.

    Members do not all leave at once. But a call that ends nearer to a later arrival than that is to the first
    departure was waiting for that arrival.
    """
    instance = np.empty(len(rank), np.int64)
    latest_instance = np.full(ranks, -1)
    current = -1
    opened = -np.inf
    completed = -np.inf  # the last arrival before that, which is a member's
    arrival = 0
    for call in by_end:
        while arrival + 1 < len(rank) and start[by_start[arrival + 1]] <= end[call]:
            arrival += 1
        arrived = start[by_start[arrival]]
        was_open = start[call] <= opened and latest_instance[rank[call]] != current
        is_member = was_open and (start[call] == completed or end[call] - arrived >= arrived - opened)
        if not is_member:
            current += 1
            opened = end[call]
            completed = arrived
        instance[call] = current
        latest_instance[rank[call]] = current
    return instance


def collective_dependencies(calls: Calls, instances: Instances, receives: Ints) -> Dependencies:
    """`receives` are the calls that complete a message."""
    call = instances.call
    gate = instances.instance
    operation = calls.operation[call]
    is_root = _is_root(calls, instances)
    is_member = (operation != Operation.FROM_ROOT) | is_root
    is_waiter = (operation == Operation.ALL_TO_ALL) | ((operation == Operation.TO_ROOT) == is_root)
    opens = largest_in_each(gate[is_member], calls.start[call[is_member]], instances.count_of)
    waiter = call.copy()
    posts = np.flatnonzero(calls.is_nonblocking[call])
    posts = posts[np.argsort(call[posts])]
    if len(posts):
        can_complete = calls.doing(Operation.WAIT)
        can_complete[receives] = False
        can_complete |= calls.doing(Operation.WAIT_ALL)
        waits = np.flatnonzero(can_complete)
        not_before = np.where(is_waiter[posts], opens[gate[posts]] - TOLERANCE_MS, -np.inf)
        takes_several = calls.operation == Operation.WAIT_ALL
        waiter[posts] = _completions(call[posts], not_before, waits, takes_several, calls.stream, calls.end)
    is_waiter &= (waiter != NO_CALL) & np.isfinite(opens[gate])
    wait = np.where(operation == Operation.FROM_ROOT, Wait.LATE_ROOT, Wait.LATE_MEMBER)
    return Dependencies(
        instances.count_of, gate[is_member], call[is_member], gate[is_waiter], waiter[is_waiter], wait[is_waiter]
    )


def _is_root(calls: Calls, instances: Instances) -> Flags:
    """Where the trace names none, a broadcast's root leaves first and a reduce's last."""
    call = instances.call
    end = calls.end[call]
    lateness = np.where(calls.operation[call] == Operation.FROM_ROOT, -end, end)
    is_root = np.zeros(len(call), bool)
    is_root[entry_of_largest(instances.instance, lateness, instances.count_of)] = True
    table = calls.rows.tasks.rows
    if "root" not in table:
        return is_root
    roots = table["root"].cat
    code = roots.codes.to_numpy()[calls.row[call]]
    named_rank = np.append(calls.rows.names.get_indexer(roots.categories), -1)[code]
    is_named = np.bincount(instances.instance, code >= 0) > 0
    return np.where(is_named[instances.instance], named_rank == calls.rank[call], is_root)


@kernel
def _completions(posts: Ints, not_before: Floats, waits: Ints, takes_several: Flags, stream: Ints, end: Floats) -> Ints:
    """A trace does not say which wait completes which request. Each takes the first free one that ends late enough."""
    completion = np.full(len(posts), NO_CALL)
    at = 0
    for number in range(len(posts)):
        post = posts[number]
        while at < len(waits) and (
            waits[at] < post or (stream[waits[at]] == stream[post] and end[waits[at]] < not_before[number])
        ):
            at += 1
        if at < len(waits) and stream[waits[at]] == stream[post]:
            completion[number] = waits[at]
            if not takes_several[waits[at]]:
                at += 1
    return completion
