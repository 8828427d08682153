"""Waiting that a trace shows as work: the time between polls, and that of a rank whose calls were missed."""

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.intervals import NO_INTERVALS, Intervals, covered_ms, uncovered
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.steps.wait_names import is_sleep

POLL_GAP_MS = 0.2
"""More time between two polls, unless it is slept, is work that overlaps a transfer."""
MANY_LOST = 0.01
"""A share of the messages."""
_POINT_TO_POINT = (Operation.SEND, Operation.START_SEND, Operation.RECEIVE, Operation.START_RECEIVE, Operation.EXCHANGE)


def with_polling_joined(rows: RankRows, call: Ints, start: Floats, end: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the calls, with each loop of polls as its last one, begun at the time of the first."""
    is_polling = np.array([one.is_poll for one in rows.call_of_kind], bool)
    if rows.ranks.is_exact or not is_polling.any():
        return call, start, end
    is_poll = is_polling[rows.kind[call]]
    rank = rows.rank[call]
    after_a_poll = np.flatnonzero(is_poll[1:] & is_poll[:-1] & (np.diff(rank) == 0)) + 1
    after_a_poll = after_a_poll[np.argsort(rank[after_a_poll], kind="stable")]
    gaps = Intervals(rank[after_a_poll], end[after_a_poll - 1], start[after_a_poll])
    slept_ms = covered_ms(gaps, rows.by_rank(rows.is_frame & rows.where_kind(is_sleep))[1])
    goes_on = np.zeros(len(call), bool)
    goes_on[after_a_poll] = gaps.end - gaps.start - slept_ms <= POLL_GAP_MS
    is_last = ~np.append(goes_on[1:], False)
    return call[is_last], start[~goes_on], end[is_last]


def silent_ranks(rows: RankRows, messages: int) -> Ints:
    """Return the ranks that have no sends or receives, though others talk to nobody.

    Such a rank's calls were not recorded, as SimGrid does not record a Sendrecv with MPI_PROC_NULL.
    """
    ranks = rows.ranks
    if ranks.is_exact or ranks.missing or ranks.unmatched_messages <= MANY_LOST * messages:
        return np.empty(0, int)
    is_talk = rows.is_direct_call & np.isin(rows.operation, _POINT_TO_POINT)
    talks = np.bincount(rows.rank[is_talk], minlength=len(rows.names)) > 0
    return np.flatnonzero(~talks & ~rows.records_its_work & (talks.sum() >= 2))


def unseen_stretches(rows: RankRows, call: Ints, start: Floats, end: Floats) -> Intervals:
    """Return the time between the calls of each silent rank."""
    silent = silent_ranks(rows, len(rows.ranks.messages))
    if not len(silent):
        return NO_INTERVALS
    rank = rows.rank[call]
    order = np.argsort(rank, kind="stable")
    whole = Intervals(silent, *(bound[silent] for bound in rows.span))
    return uncovered(whole, Intervals(rank[order], start[order], end[order]))[1]
