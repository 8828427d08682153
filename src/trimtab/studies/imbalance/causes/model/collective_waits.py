"""Who waits for whom in the collectives, once they are matched.

Every member waits for all others in a barrier, allreduce, allgather, alltoall or reduce-scatter. In a reduce or gather
only the root does. A broadcast or scatter waits for its root, and a scan for all lower ranks. A fence, a v or w form,
or a call that makes a communicator or window waits for all members, unless it ended before the last one came.
"""

from collections.abc import Iterator

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import NO_ROW, Calls
from trimtab.studies.imbalance.causes.model.collectives import Instances, is_sparse, may_skip_members
from trimtab.studies.imbalance.causes.model.dependencies import (
    NO_CALL,
    TOLERANCE_MS,
    Dependencies,
    Wait,
    entry_of_largest,
    joined,
    largest_in_each,
)
from trimtab.support.jit import kernel
from trimtab.support.lanes import last_at_or_before


def completions(calls: Calls, instances: Instances, receives: Ints) -> Ints:
    """Return the call in which each member's collective ends, or NO_CALL. `receives` complete a message."""
    call = instances.call
    completion = call.copy()
    posts = np.flatnonzero(calls.is_nonblocking[call])
    posts = posts[np.argsort(call[posts])]
    if not len(posts):
        return completion
    if "completed_ms" in calls.rows.tasks.rows:
        row = calls.row[call[posts]]
        time = calls.stated("completed_ms", call[posts]) + (calls.start[call[posts]] - calls.rows.start[row])
        completion[posts] = calls.open_at(calls.row != NO_ROW, calls.rows.resource[row], time)
        return completion
    is_waiter, opens = _waiters_and_openings(calls, instances)[1:]
    can_complete = calls.doing(Operation.WAIT)
    can_complete[receives] = False
    can_complete |= calls.doing(Operation.WAIT_ALL)
    not_before = np.where(is_waiter[posts], opens[instances.instance[posts]] - TOLERANCE_MS, -np.inf)
    takes_several = calls.operation == Operation.WAIT_ALL
    waits = np.flatnonzero(can_complete)
    completion[posts] = _completions(call[posts], not_before, waits, takes_several, calls.stream, calls.end)
    return completion


def _waiters_and_openings(calls: Calls, instances: Instances) -> tuple[Flags, Flags, Floats]:
    """Return which calls are waited for, which wait, and when the last of the former begins in each collective."""
    operation = calls.operation[instances.call]
    is_root = _is_root(calls, instances)
    is_member = (operation != Operation.FROM_ROOT) | is_root
    is_waiter = np.isin(operation, (Operation.ALL_TO_ALL, Operation.MEETING))
    is_waiter |= np.where(is_root, operation == Operation.TO_ROOT, operation == Operation.FROM_ROOT)
    opens = largest_in_each(instances.instance[is_member], calls.start[instances.call[is_member]], instances.count_of)
    return is_member, is_waiter & ~is_sparse(calls, instances.call), opens


def collective_dependencies(calls: Calls, instances: Instances, completion: Ints) -> Dependencies:
    call = instances.call
    gate = instances.instance
    operation = calls.operation[call]
    is_member, is_waiter, opens = _waiters_and_openings(calls, instances)
    is_waiter &= (completion != NO_CALL) & np.isfinite(opens[gate])
    # A call that ended before the last member came did not wait for it, unless the clocks may be to blame.
    clock_error_ms = calls.rows.ranks.clock_error_ms
    left_early = opens[gate] > calls.end[completion] + TOLERANCE_MS + (clock_error_ms or 0)
    need_not_wait = (operation == Operation.MEETING) | may_skip_members(calls)[call]
    is_waiter &= ~(left_early & ((clock_error_ms is not None) | need_not_wait))
    wait = np.where(operation == Operation.FROM_ROOT, Wait.LATE_ROOT, Wait.LATE_MEMBER)
    with_all = Dependencies(
        instances.count_of, gate[is_member], call[is_member], gate[is_waiter], completion[is_waiter], wait[is_waiter]
    )
    is_scan = (operation == Operation.SCAN) & (completion != NO_CALL) & ~is_sparse(calls, call)
    return joined([with_all, *_scans(calls, call[is_scan], gate[is_scan], completion[is_scan])])


def _scans(calls: Calls, call: Ints, instance: Ints, completion: Ints) -> Iterator[Dependencies]:
    """Yield the dependencies of scans.

    A member waits for all below it. They form a block of 2**k members for each bit k that is set in its number.
    """
    stated = calls.stated("communicator_rank", call)
    order = np.lexsort((np.where(np.isnan(stated), calls.rank[call], stated), instance))
    call, instance, completion = call[order], instance[order], completion[order]
    number = np.arange(len(call)) - np.searchsorted(instance, instance)
    for bit in range(int(number.max(initial=0)).bit_length()):
        is_above = (number >> bit) & 1 == 1
        gate = np.cumsum(number % (2 << bit) == 0) - 1
        wait = np.full(is_above.sum(), Wait.LATE_MEMBER)
        yield Dependencies(gate[-1] + 1, gate[~is_above], call[~is_above], gate[is_above], completion[is_above], wait)


def waits_for_last_completion(calls: Calls, instances: Instances, completion: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the completions of nonblocking collectives that may wait for another member's, that one, and the class."""
    is_open = calls.is_nonblocking[instances.call] & (completion != NO_CALL) & ("completed_ms" in calls.rows.tasks.rows)
    instance = instances.instance[is_open]
    waiter = completion[is_open]
    order = np.lexsort((calls.start[waiter], instance))
    instance, waiter = instance[order], waiter[order]
    helper = waiter[last_at_or_before(instance, calls.start[waiter], instance, calls.end[waiter])]
    return waiter, helper, np.full(len(waiter), Wait.LATE_MEMBER)


def _is_root(calls: Calls, instances: Instances) -> Flags:
    """Flag the roots. Where the trace names none, a broadcast's root leaves first and a reduce's last."""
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
    """Return the wait that completes each post.

    A trace does not say which wait completes which request. Each takes the first free one that ends late enough.
    """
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
