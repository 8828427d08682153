"""Waits in collectives that their definition does not ask for, and that an MPI's way of doing them brings about.

Where a trace names no communicator, the rooted collectives of several groups are matched as one, and all roots but
one are lost. A root may wait for its receivers, as gloo's does, and a scan for higher ranks, as MPICH's does. What
gives these away is a call that lasts long, and ends just after another rank arrives.
"""

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.collectives import Instances, may_skip_members
from trimtab.studies.imbalance.causes.model.dependencies import NO_DEPENDENCIES, Dependencies, Wait, pairs, released
from trimtab.studies.imbalance.causes.model.habits import added
from trimtab.support.lanes import last_at_or_before

JUST_AFTER = 0.25
"""The time from the arrival to the call's end is at most this share of the time that the call waited for it."""
FEWEST_WAITS = 3
LEAST_SHARE = 0.01
"""Some rank must have that many such waits, over this share of the run. Less may be chance."""
ONE_LONG_WAIT = 0.1


def stray_waits(calls: Calls, instances: Instances, known: Dependencies, may_hide_roots: bool) -> Dependencies:
    """Make each call that waited unaccountably depend on the arrival that ended it."""
    is_partial = (calls.operation[instances.call] != Operation.ALL_TO_ALL) | may_skip_members(calls)[instances.call]
    is_partial &= ~calls.is_nonblocking[instances.call]
    call, instance = instances.only(np.isin(instances.instance, instances.instance[is_partial]))
    if not len(call):
        return NO_DEPENDENCIES
    by_arrival = np.lexsort((calls.start[call], instance))
    call = call[by_arrival]
    instance = instance[by_arrival]
    last_arrival = call[last_at_or_before(instance, calls.start[call], instance, calls.end[call])]

    waited = calls.start[last_arrival] - released(known, calls.start)[call]
    is_stray = calls.end[call] - calls.start[last_arrival] < JUST_AFTER * waited

    if not waits_beyond_chance("in collectives", calls, call[is_stray], waited[is_stray]).any():
        return NO_DEPENDENCIES
    waiter = call[is_stray]
    is_for_a_root = (calls.operation[waiter] == Operation.FROM_ROOT) & may_hide_roots
    wait = np.where(is_for_a_root, Wait.LATE_ROOT, Wait.LATE_MEMBER)
    return pairs(last_arrival[is_stray], waiter, Wait.LATE_MEMBER)._replace(wait=wait)


def waits_beyond_chance(where: str, calls: Calls, waiter: Ints, waited_ms: Floats) -> Flags:
    """Return, by rank, whether it seems to wait often, or for long."""

    def evidence() -> Floats:
        begin, end = calls.span
        by_rank = (np.bincount(calls.rank[waiter], weights, calls.ranks) for weights in (None, waited_ms))
        return np.array([*by_rank, np.full(calls.ranks, end - begin)])

    count, total_ms, run_ms = calls.rows.habits.of(f"waits {where}", evidence, added)
    return total_ms > np.where(count >= FEWEST_WAITS, LEAST_SHARE, ONE_LONG_WAIT) * run_ms
