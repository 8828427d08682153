"""Waits for another rank to enter MPI.

Most MPIs move data only inside their calls. So a transfer whose ends are both posted still stands while one side works.
"""

import numpy as np

from trimtab.model.arrays import Ints
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import (
    NO_CALL,
    TOLERANCE_MS,
    Dependencies,
    Wait,
    pairs,
    released,
)
from trimtab.support.lanes import last_at_or_before

AT_WORK = 0.5
"""The other rank must have worked for this share of the time until it entered. Otherwise it was helping all along."""
LEAST_WAIT = 0.25
"""The wait must be this share of the call's unexplained time. Less is a transfer during which the other rank came."""


def progress_waits(calls: Calls, known: Dependencies, waiter: Ints, helper: Ints, wait: Ints) -> Dependencies:
    """Make each waiter depend on the last call that the helper's rank entered meanwhile, up to the helper itself."""
    if not len(waiter):
        return pairs(waiter, waiter, Wait.TRANSFER)
    explained_until = released(known, calls.start)[waiter]
    unexplained = calls.end[waiter] - explained_until
    still_open = np.flatnonzero((unexplained > TOLERANCE_MS) & (calls.rank[waiter] != calls.rank[helper]))
    waiter, helper, wait = waiter[still_open], helper[still_open], wait[still_open]
    explained_until, unexplained = explained_until[still_open], unexplained[still_open]
    stream = calls.stream[helper]
    entered = np.minimum(helper, last_at_or_before(calls.stream, calls.start, stream, calls.end[waiter]))
    before = last_at_or_before(calls.stream, calls.start, stream, explained_until)
    work_until = np.cumsum(calls.work)
    worked = work_until[entered] - work_until[before] - (explained_until - calls.end[before]).clip(0)
    waited = calls.start[entered] - explained_until
    holds = (before != NO_CALL) & (entered > before) & (worked > AT_WORK * waited) & (waited > LEAST_WAIT * unexplained)
    return pairs(entered[holds], waiter[holds], Wait.TRANSFER)._replace(wait=wait[holds])
