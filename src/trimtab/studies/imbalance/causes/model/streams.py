"""From a trace's rows to each rank's streams of calls."""

import numpy as np

from trimtab.model.arrays import Flags, Ints, lane_order, lane_time_keys
from trimtab.model.calls import Library, Operation
from trimtab.studies.imbalance.causes.model.builder import CallsBuilder, Place, times_in_span
from trimtab.studies.imbalance.causes.model.calls import NO_ROW, Calls
from trimtab.studies.imbalance.causes.model.hidden_waits import unseen_stretches, with_polling_joined
from trimtab.studies.imbalance.causes.model.overlapped import add_overlapped_calls
from trimtab.studies.imbalance.causes.model.rows import RankRows


def calls_of(rows: RankRows) -> Calls:
    builder = CallsBuilder(rows)
    begin, end = rows.span
    ranks = np.arange(len(rows.names))
    builder.add(ranks, ranks, begin, begin, Place.BEGIN, NO_ROW)
    is_inside = (rows.end >= begin.take(rows.rank)) & (rows.start <= end.take(rows.rank))
    if not rows.with_start_up:
        is_inside &= (rows.operation != np.int8(Operation.INIT)) & (rows.operation != np.int8(Operation.FINALIZE))
    direct = _outermost(rows, rows.is_direct_call & is_inside)
    direct, start, finish = with_polling_joined(rows, direct, *times_in_span(rows, direct))
    rank = rows.rank[direct]
    builder.add(rank, rank, start, finish, Place.CALL, direct)
    unseen = unseen_stretches(rows, direct, start, finish)
    builder.add(unseen.lane, unseen.lane, unseen.start, unseen.end, Place.UNSEEN, NO_ROW)
    builder.add(ranks, ranks, end, end, Place.END, NO_ROW)
    is_overlapped = rows.is_overlapped_call & is_inside
    if is_overlapped.any():
        is_request = is_overlapped & rows.is_transfer & (rows.library == Library.GLOO)
        on_side_streams = _outermost(rows, is_overlapped & ~is_request, may_overlap=True)
        add_overlapped_calls(builder, on_side_streams, np.flatnonzero(is_request))
    return builder.finish()


def _outermost(rows: RankRows, is_call: Flags, may_overlap: bool = False) -> Ints:
    """Return these calls by resource and time, without those inside another, as PMPI_Send is in MPI_Send.

    If they `may_overlap`, as a GPU's kernels do a little, one that outlasts the other is kept.
    """
    chosen = np.flatnonzero(is_call)
    if _follow_each_other(rows, chosen):
        return chosen
    start, end = rows.start[chosen], rows.end[chosen]
    # Of calls that start together, those that take no time came first, and the longest holds the others.
    chosen = chosen[lane_order(rows.resource[chosen], start, np.where(end > start, -end, -np.inf))]
    if _follow_each_other(rows, chosen):
        return chosen
    resource = rows.resource[chosen]
    reached = np.maximum.accumulate(lane_time_keys(resource, rows.end[chosen]))
    is_inside = np.zeros(len(chosen), bool)
    is_inside[1:] = (reached.real[:-1] == resource[1:]) & (rows.start[chosen[1:]] < reached.imag[:-1])
    if may_overlap:
        is_inside[1:] &= rows.end[chosen[1:]] <= reached.imag[:-1]
    return chosen[~is_inside]


def _follow_each_other(rows: RankRows, calls: Ints) -> bool:
    """Return whether these are in order of resource and time, and none overlaps the next."""
    step = np.diff(rows.resource[calls])
    return bool(((step > 0) | ((step == 0) & (rows.start[calls[1:]] >= rows.end[calls[:-1]]))).all())
