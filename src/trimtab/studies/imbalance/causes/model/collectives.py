"""Which collective calls belong together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints, lane_order
from trimtab.model.calls import COLLECTIVES, Library, Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import (
    TOLERANCE_MS,
    largest_in_each,
)
from trimtab.studies.imbalance.causes.model.habits import lowest
from trimtab.support.jit import kernel

DRIFT_SHARE = 0.05
"""Clocks drift. A member may seem to leave before another arrives by this share of the time between collectives."""
BROKEN_SHARE = 0.02
"""If a larger share of a communicator's collectives is impossible when matched by order, that order is wrong."""
FEWEST_TO_FIT = 3
LIKELY_OFFSET = 0.01
"""The weight of steady offsets beside scatter, when two ways to match calls are compared."""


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
        if is_kept.all():
            return self
        instance = self.instance[is_kept]
        return Instances(self.call[is_kept], (np.cumsum(np.bincount(instance) > 0) - 1)[instance])


def numbered_through(parts: Sequence[Instances]) -> Instances:
    """Join the parts, numbering each one's collectives after those of the part before."""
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
    is_cut: bool = False
    """The members' traces begin at different calls, so these are counted from the last, or go by their numbers."""
    is_numbered: bool = False


def communicators(calls: Calls) -> list[Communicator]:
    chosen = np.flatnonzero(calls.doing(*COLLECTIVES))
    chosen = chosen[(calls.operation[chosen] != Operation.NEIGHBOURS) | is_sparse(calls, chosen)]
    # A rank's collectives of one communicator may be spread over several threads.
    chosen = chosen[lane_order(calls.rank[chosen], calls.start[chosen])]
    table = calls.rows.tasks.rows
    named = np.full(len(chosen), -1)
    if "communicator" in table:
        named = table["communicator"].cat.codes.to_numpy()[calls.row[chosen]]
    name = _names(calls)
    found = []
    # Where no communicator is named, calls that make one would spoil the order of the others.
    is_apart = (named < 0) & (calls.operation[chosen] == Operation.MEETING)
    key = (calls.library[chosen] * np.int64(named.max(initial=0) + 2) + named + 1) * 2 + is_apart
    order = lane_order(key)
    for own in np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(order) else ():
        call = chosen[own]
        library, code, apart = calls.library[call[0]], named[own[0]], bool(is_apart[own[0]])
        counts = np.bincount(calls.rank[call])
        by_order = Instances(call, np.arange(len(call)) - np.repeat(np.cumsum(counts) - counts, counts))
        numbered = _by_their_numbers(calls, call)
        if is_numbered := numbered is not None and _names_agree(numbered, name):
            assert numbered
            by_order = numbered
            is_cut = bool(np.ptp(by_order.sizes))
        elif is_cut := not calls.rows.begins_in_step and _fits_from_the_end(calls, by_order):
            by_order = _from_the_end(calls, by_order)
        sizes = by_order.sizes
        names_agree = _names_agree(by_order, name)
        is_named = bool(code >= 0 or library == Library.PROFILER)
        is_regular = names_agree and not np.ptp(sizes)
        if not apart or (is_regular and sizes[0] == calls.ranks):
            found.append(Communicator(by_order, is_named or apart, is_regular, names_agree, is_cut, is_numbered))
    return found


def _names_agree(instances: Instances, name: Ints) -> bool:
    one_members_name = largest_in_each(instances.instance, name[instances.call].astype(float), instances.count_of)
    return bool((name[instances.call] == one_members_name[instances.instance]).all())


def _by_their_numbers(calls: Calls, call: Ints) -> Instances | None:
    """Match calls by the numbers that the trace gives them, if each has its own and the members share some."""
    number = calls.stated("collective_number", call)
    rank = calls.rank[call]
    if np.isnan(number).any() or ((np.diff(number) <= 0) & (np.diff(rank) == 0)).any():
        return None
    instances = Instances(call, np.unique(number, return_inverse=True)[1])
    return instances if instances.sizes.max() == len(np.unique(rank)) else None


def _from_the_end(calls: Calls, by_order: Instances) -> Instances:
    rank = calls.rank[by_order.call]
    return by_order._replace(instance=by_order.instance + by_order.count_of - np.bincount(rank)[rank])


def _fits_from_the_end(calls: Calls, by_order: Instances) -> bool:
    """Return whether the calls, counted from the last, end together but for steady offsets, and better than if not."""
    sizes = by_order.sizes
    if sizes[0] == sizes[-1] or np.count_nonzero(sizes == sizes[0]) < FEWEST_TO_FIT:
        return False
    rank = calls.rank[by_order.call]
    end = pd.Series(calls.end[by_order.call])
    step_ms = end.groupby(rank).diff().mean()

    def misfit(instances: Instances) -> float:
        is_whole = (instances.sizes == sizes[0])[instances.instance]
        lag = end[is_whole] - end[is_whole].groupby(instances.instance[is_whole]).transform("mean")
        steady = lag.groupby(rank[is_whole]).transform("median")
        # Where the steps are alike, both ways fit, and the smaller offsets decide.
        return (lag - steady).abs().mean() + LIKELY_OFFSET * min(steady.abs().mean(), step_ms)

    return bool(misfit(_from_the_end(calls, by_order)) < min(misfit(by_order) + TOLERANCE_MS, DRIFT_SHARE * step_ms))


def is_sparse(calls: Calls, chosen: Ints) -> Flags:
    """Return whether each of these collective calls waits only for those who send to it, as messages of the trace."""
    return calls.stated("is_sparse", chosen) == 1


def _names(calls: Calls) -> Ints:
    """Return a number for each call's name, which MPI_Barrier and PMPI_Barrier share."""
    return calls.of_kind(pd.factorize(np.array([call.name for call in calls.rows.call_of_kind]))[0].tolist())


def ending_together(calls: Calls, instances: Instances) -> Instances:
    return instances.only(calls.of_kind([call.must_synchronise for call in calls.rows.call_of_kind])[instances.call])


def may_skip_members(calls: Calls) -> Flags:
    return calls.of_kind([call.has_counts for call in calls.rows.call_of_kind])


def is_possible(instances: Instances, start: Floats, end: Floats) -> bool:
    """Return whether, in nearly all of these all-to-all collectives, nobody leaves before the last member arrives."""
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
    lacking_members: Ints
    """Calls of collectives that some member's trace does not reach."""


def matched(calls: Calls, found: list[Communicator], stage: Ints | None = None) -> Matched:
    """Group the collective calls into the collectives that they are part of. `calls` must be on one clock.

    `stage` is each rank's in a pipeline. There, calls of a few ranks on different stages end together only by chance.
    """
    parts = []
    inferred = 0
    unmatched = 0
    lacking_members = [np.empty(0, int)]
    for communicator in found:
        instances = communicator.by_order
        if _order_holds(calls, communicator):
            lacking_members.append(instances.call[(instances.sizes < instances.sizes.max())[instances.instance]])
        else:
            instances = _by_time(calls, ending_together(calls, instances).call)
            if stage is not None:
                stages = pd.Series(stage[calls.rank[instances.call]]).groupby(instances.instance).transform("nunique")
                instances = instances.only(
                    (stages == 1).to_numpy() | (instances.sizes == calls.ranks)[instances.instance]
                )
            inferred += int((instances.sizes > 1)[instances.instance].sum())
        if not (communicator.is_named and communicator.is_regular):  # MPI_COMM_SELF has one member
            instances = instances.only((instances.sizes > 1)[instances.instance])
        unmatched += len(communicator.by_order.call) - len(instances.call)
        parts.append(instances)
    return Matched(numbered_through(parts), inferred, unmatched, np.concatenate(lacking_members))


def _order_holds(calls: Calls, communicator: Communicator) -> bool:
    is_recorded_whole = calls.rows.ranks.is_exact and communicator.names_agree
    if communicator.is_named and (communicator.is_regular or communicator.is_numbered or is_recorded_whole):
        return True
    together = ending_together(calls, communicator.by_order)
    holds = communicator.names_agree and is_possible(together, calls.start, calls.end)
    if communicator.is_named or calls.rows.stretch is None:
        return holds
    return bool(calls.rows.habits.of("unnamed collectives match in order", lambda: holds, lowest) and holds)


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
        are_kernels = bool((calls.library[own] == Library.NCCL).all())
        numbers = _sweep(calls.rank[own], start, end, by_start, by_end, calls.ranks, are_kernels)
        instance[name == one] = first + numbers
        first += numbers.max() + 1
    return Instances(chosen, instance)


@kernel
def _sweep(rank: Ints, start: Floats, end: Floats, by_start: Ints, by_end: Ints, ranks: int, are_kernels: bool) -> Ints:
    """Number each call's collective, by the times alone.

    The first call to end opens a collective, and others that were open then may be part of it.

    Members do not all leave at once. But a call that ends nearer to a later arrival than that is to the first departure
    was waiting for that arrival. A GPU's kernel never loses its processor, so it leaves within a transfer of the first.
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
        if are_kernels:
            is_member = was_open and end[call] - opened <= (opened - completed) / 2 + TOLERANCE_MS
        else:
            is_member = was_open and (start[call] == completed or end[call] - arrived >= arrived - opened)
        if not is_member:
            current += 1
            opened = end[call]
            last = arrival
            while are_kernels and last and start[by_start[last]] >= opened:  # the next kernel may follow at once
                last -= 1
            completed = start[by_start[last]]
        instance[call] = current
        latest_instance[rank[call]] = current
    return instance
