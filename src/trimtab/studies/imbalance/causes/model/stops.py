"""The calls at which a rank may stop. They cut its work into the pieces of which rounds are made."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints, code_type
from trimtab.model.calls import COLLECTIVES, Operation
from trimtab.studies.imbalance.causes.model.messages import RECEIVING
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.support.grouping import numbered, sums

NO_PLACE = -1
UNKNOWN_KIND = -2
"""That of the stop before a window's first. A marker's is -1."""


class Places(NamedTuple):
    """A place in a rank's program is the kinds of two stops in a row."""

    rank: Ints
    kind_before: Ints
    kind: Ints
    pieces: Ints
    in_the_range: Ints
    work_ms: Floats
    """That of the pieces in the range."""


class Stops(NamedTuple):
    """Of one window."""

    first_call: Ints
    """By rank, with the number of the main streams' calls at the end."""
    place: Ints
    meets: Flags
    """These two are by call: a row of `places` or NO_PLACE, and whether it ends a collective of all ranks."""
    spans: int
    places: Places
    last_kind: Ints
    ends_at_a_cut: Flags
    is_seen: Flags
    """These three are by rank."""
    begins_in_step: bool
    has_unexplained_waits: bool
    work: Floats
    clipped_ms: Floats
    """These two are by call. The second is empty if the range cuts nothing off."""


def stops_of(model: RunModel) -> Stops:
    calls = model.calls
    first_call = np.searchsorted(calls.stream, np.arange(calls.ranks + 1, dtype=calls.stream.dtype))
    meets = _where_all_ranks_wait(model)
    may_wait = calls.doing(*RECEIVING, Operation.SEND, Operation.PROBE, *COLLECTIVES)
    ends_at_a_cut = _ends_at_a_cut(model)
    is_stop = calls.is_main & (may_wait | meets)
    is_stop[first_call[1:] - 1] = ~ends_at_a_cut
    stop = np.flatnonzero(is_stop)
    first_stop = np.searchsorted(stop, first_call)
    has_stops = np.diff(first_stop) > 0

    kind = calls.kind[stop]
    kind_before = np.roll(kind, 1)
    kind_before[first_stop[:-1][has_stops]] = UNKNOWN_KIND
    shape = (calls.ranks, *2 * [len(calls.rows.kinds) - UNKNOWN_KIND])
    key = np.ravel_multi_index((calls.rank[stop], kind_before - UNKNOWN_KIND, kind - UNKNOWN_KIND), shape)
    place_of_stop, keys = numbered(key)
    rank, *kinds = np.unravel_index(keys, shape)
    piece_ms = np.diff(np.cumsum(calls.work)[stop], prepend=0)
    is_clipped = model.clipped_ms.any()
    inside = place_of_stop
    if is_clipped:  # the calls outside lie at the range's edges
        is_within = (calls.end[stop] > calls.start.min()) & (calls.start[stop] < calls.end.max())
        inside = place_of_stop[is_within | (piece_ms > 0)]
    place = np.full(len(calls), NO_PLACE, np.promote_types(code_type(len(keys)), np.int16))
    place[stop] = place_of_stop
    return Stops(
        first_call=first_call,
        place=place,
        meets=meets,
        spans=int(np.diff(np.searchsorted(np.flatnonzero(meets), first_call)).max()) + 1,
        places=Places(
            rank,
            kinds[0] + UNKNOWN_KIND,
            kinds[1] + UNKNOWN_KIND,
            np.bincount(place_of_stop),
            np.bincount(inside, minlength=len(keys)),
            sums(place_of_stop, piece_ms, len(keys)),
        ),
        last_kind=np.where(has_stops, np.append(kind, 0)[first_stop[1:] - 1], UNKNOWN_KIND),
        ends_at_a_cut=ends_at_a_cut,
        is_seen=np.bincount(calls.rank[calls.is_unseen], minlength=calls.ranks) == 0,
        begins_in_step=calls.rows.begins_in_step,
        has_unexplained_waits=bool((may_wait & ~model.is_explained).any()),
        work=calls.work,
        clipped_ms=model.clipped_ms[: None if is_clipped else 0],
    )


def _ends_at_a_cut(model: RunModel) -> Flags:
    """Return the ranks whose run does not end in this window."""
    rows = model.rows
    if rows.stretch is None:
        return np.zeros(len(rows.names), bool)
    end = rows.of_the_run.span[1]
    return (end <= rows.stretch.low) | (rows.stretch.high < end)


def _where_all_ranks_wait(model: RunModel) -> Flags:
    """Return the calls of the main streams that end a collective of all ranks.

    One that work covers on any rank is none, unless it is the last of a training step.
    """
    calls = model.calls
    instances = model.collectives.instances
    waiter = np.where(calls.is_main, np.arange(len(calls)), -1)
    parts = calls.inner_target[calls.is_main[calls.inner_target]]
    waiter[calls.owner[parts]] = parts
    is_launch = calls.is_main[calls.inner_source]
    launch = np.full(len(calls), -1)
    launch[calls.inner_target[is_launch] + 1] = calls.inner_source[is_launch]
    # The rank that a call of no length was for has nothing to wait out, and its launch ends its round.
    ends_at_launch = (calls.end == calls.start) & (launch >= 0)
    # If one rank's round ends at the launch, so must all: the others may work on before they wait.
    is_covered = np.bincount(instances.instance, waiter[instances.call] < 0) > 0
    covered = instances.call[is_covered[instances.instance]]
    ends_at_launch[covered] |= _last_of_each_step(model)[covered] & (launch[covered] >= 0)
    waiting = np.where(ends_at_launch, launch, waiter)[instances.call]
    is_of_all = np.bincount(instances.instance, waiting >= 0) == calls.ranks
    ends = np.zeros(len(calls), bool)
    ends[waiting[is_of_all[instances.instance]]] = True
    return ends


def _last_of_each_step(model: RunModel) -> Flags:
    """Return each step's last collective, on each rank whose profiled steps can all have equally many."""
    calls = model.calls
    rows = model.rows
    steps = np.bincount(rows.rank[rows.is_step], minlength=calls.ranks)
    is_last = np.zeros(len(calls), bool)
    if not steps.all():
        return is_last
    call = model.collectives.instances.call
    call = call[np.lexsort((calls.start[call], calls.rank[call]))]
    rank = calls.rank[call]
    in_a_step, left_over = np.divmod(np.bincount(rank, minlength=calls.ranks), steps)
    number = np.arange(len(call)) - np.searchsorted(rank, rank) + 1
    is_last[call] = (left_over[rank] == 0) & (number % np.maximum(in_a_step[rank], 1) == 0)
    return is_last
