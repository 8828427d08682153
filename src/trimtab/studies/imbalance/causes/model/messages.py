"""From a trace's messages to the calls that sent and received them, and to who waited."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import NO_ROW, Calls
from trimtab.studies.imbalance.causes.model.dependencies import (
    NO_CALL,
    TOLERANCE_MS,
    Dependencies,
    Wait,
    joined,
    largest_in_each,
    pairs,
    released,
)
from trimtab.studies.imbalance.causes.model.habits import highest
from trimtab.studies.imbalance.causes.model.stray_waits import JUST_AFTER, waits_beyond_chance
from trimtab.support.lanes import last_at_or_before

SENDING = (Operation.SEND, Operation.START_SEND, Operation.EXCHANGE)
RECEIVING = (Operation.RECEIVE, Operation.EXCHANGE, Operation.WAIT, Operation.WAIT_ALL)
USUALLY_BUFFERED_BYTES = 4096
"""Open MPI's limit within a node, which is the lowest of the usual ones."""


class Requests(NamedTuple):
    """By message, from a trace that follows requests. A call that is not known is NO_CALL."""

    post: Ints
    send_done: Ints
    probe: Ints
    size_bytes: Floats
    is_synchronous: Flags


class PlacedMessages(NamedTuple):
    send: Ints
    receive: Ints
    any_source: Flags
    outside_calls: int
    """Those that are left out, since they start or end where the rank is in no call."""
    requests: Requests | None
    are_inferred: bool = False
    """The trace names no peers, and they were found by the calls' times."""


def placed_messages(calls: Calls) -> PlacedMessages:
    """Find the calls that send and receive each message. `calls` must still be on the ranks' own clocks."""
    rows = calls.rows
    table = rows.ranks.messages
    sender = _resources(table["sender"], rows.resources)
    receiver = _resources(table["receiver"], rows.resources)
    sent = table["send_ms"].to_numpy()
    received = table["receive_ms"].to_numpy()
    send = calls.open_at(calls.doing(*SENDING), sender, sent, one_each=True)
    receive = calls.open_at(calls.doing(*RECEIVING), receiver, received)
    # A table may call its waiting anything.
    for call, resource, time in ((send, sender, sent), (receive, receiver, received)):
        lost = np.flatnonzero(call == NO_CALL)
        call[lost] = calls.open_at(calls.row != NO_ROW, resource[lost], time[lost])
    send, receive = _at_the_cuts(calls, send, sender, sent), _at_the_cuts(calls, receive, receiver, received)
    is_placed = (send != NO_CALL) & (receive != NO_CALL)
    # Of calls at one instant, the first is found. A rank cannot take its own message before it sends it.
    receive = np.where(is_placed & (calls.rank[send] == calls.rank[receive]), np.maximum(send, receive), receive)
    begin, end = (bound[rows.rank_of_resource][sender] for bound in rows.span)
    is_in_the_run = (begin <= sent) & (sent <= end)
    any_source = table["any_source"].to_numpy(bool)
    outside_calls = int((is_in_the_run & ~is_placed).sum())
    requests = None
    if "posted_ms" in table:
        requests = _requests(calls, table[is_placed], sender[is_placed], receiver[is_placed])
    return PlacedMessages(send[is_placed], receive[is_placed], any_source[is_placed], outside_calls, requests)


def _at_the_cuts(calls: Calls, call: Ints, resource: Ints, time: Floats) -> Ints:
    """Let a rank's first or last marker stand for a call in an earlier or later window."""
    if not (stretch := calls.rows.stretch):
        return call
    rank_of = calls.rows.rank_of_resource
    is_early, is_late = time <= stretch.low[rank_of][resource], time > stretch.high[rank_of][resource]
    for is_beyond, is_marker in ((is_early, calls.is_first), (is_late, calls.is_last)):
        if is_beyond.any():
            call[is_beyond] = np.flatnonzero(is_marker)[rank_of[resource[is_beyond]]]
    return call


def _requests(calls: Calls, table: pd.DataFrame, sender: Ints, receiver: Ints) -> Requests:
    stated = table.reindex(columns=["posted_ms", "send_done_ms", "probed_ms", "size_bytes", "is_synchronous"])
    post, send_done, probe = (
        _at_the_cuts(calls, calls.open_at(calls.row != NO_ROW, resource, time), resource, time)
        for resource, name in ((receiver, "posted_ms"), (sender, "send_done_ms"), (receiver, "probed_ms"))
        for time in [stated[name].to_numpy(float)]
    )
    return Requests(
        post, send_done, probe, stated["size_bytes"].to_numpy(float), stated["is_synchronous"].eq(True).to_numpy()
    )


def _resources(names: pd.Series, resources: pd.Index) -> Ints:
    as_categories = names.astype("category").cat
    return resources.get_indexer(as_categories.categories).take(as_categories.codes)


def message_dependencies(calls: Calls, messages: PlacedMessages, clock_error_ms: float) -> Dependencies:
    send = messages.send
    receive = messages.receive
    if len(calls.transfers):
        return _of_transfers(calls, send, receive, clock_error_ms)
    arrivals = _arrivals(calls, send, receive)
    if requests := messages.requests:
        is_probed = requests.probe != NO_CALL
        probes = pairs(send[is_probed], requests.probe[is_probed], Wait.LATE_SENDER)
        return joined([arrivals, probes, _handshakes(calls, send, requests, clock_error_ms)])
    return joined([arrivals, _late_receivers(calls, send, receive, released(arrivals, calls.start), clock_error_ms)])


def _of_transfers(calls: Calls, send: Ints, receive: Ints, clock_error_ms: float) -> Dependencies:
    """Return the waits in gloo's and NCCL's messages. Each side waits for the other, unless the send was buffered."""
    post = calls.post[receive]
    holds = (calls.start[post] <= calls.end[send] + clock_error_ms) & ~calls.doing(Operation.EXCHANGE)[send]
    arrivals = pairs(calls.post[send], receive, Wait.LATE_SENDER)
    return joined([arrivals, pairs(post[holds], send[holds], Wait.LATE_RECEIVER)])


def _arrivals(calls: Calls, send: Ints, receive: Ints) -> Dependencies:
    """Return the receives' waits for their senders. A probe does the waiting for the receive that follows it."""
    was_probed = (calls.operation[receive - 1] == Operation.PROBE) & (calls.start[send] <= calls.end[receive - 1])
    was_probed &= not calls.rows.ranks.is_exact
    return pairs(np.append(send, send[was_probed]), np.append(receive, receive[was_probed] - 1), Wait.LATE_SENDER)


def with_unrecorded_probes(calls: Calls, messages: PlacedMessages) -> Calls:
    """Begin a receive earlier, if the time before it behaves as a probe that the tracer does not record.

    That time ends just after the message is sent, again and again, and is next to nothing if the message came first.
    """
    receive = messages.receive
    if calls.rows.ranks.is_exact or not len(receive) or len(calls.transfers):
        return calls
    place = pd.factorize(calls.kind[receive - 1].astype(np.int64) * len(calls.rows.kinds) + calls.kind[receive])[0]
    gap = calls.work[receive]
    lag = calls.start[receive] - calls.start[messages.send]
    waited = gap - lag
    is_wait = (lag >= 0) & (lag < JUST_AFTER * waited) & ~calls.rows.records_its_work[calls.rank[receive]]
    at_the_place = pd.DataFrame({"waited": waited * is_wait, "gap": gap, "lag": lag}).groupby(place)
    totals = at_the_place.transform("sum")
    # After a probe, a receive never has to wait.
    least = at_the_place.transform("min")
    is_probe = (least["lag"] >= -TOLERANCE_MS) & (least["gap"] < JUST_AFTER * at_the_place["gap"].transform("mean"))
    is_probe = (is_probe & (totals["waited"] > totals["gap"] / 2)).to_numpy()
    is_wait &= is_probe
    if not waits_beyond_chance("before receives", calls, receive[is_wait], waited[is_wait]).any():
        return calls
    start = calls.start.copy()
    start[receive[is_probe]] = calls.end[receive[is_probe] - 1] + least["gap"].to_numpy()[is_probe]
    return calls.at_times(start, calls.end)


def _handshakes(calls: Calls, send: Ints, requests: Requests, clock_error_ms: float) -> Dependencies:
    """Return the sends' waits for their receivers, in a trace that follows requests.

    A send waits for its receive to be posted if it is synchronous, or too large for MPI to buffer.

    The limit differs between MPIs and networks. A send that was done before its receive began shows that it is higher.
    """
    post = requests.post
    done = requests.send_done
    is_known = (post != NO_CALL) & (done != NO_CALL) & (calls.kind[post] >= 0) & (calls.kind[done] >= 0)
    # The clocks may make a send that waited for long seem to end a little early.
    slack_ms = np.minimum(clock_error_ms, JUST_AFTER * (calls.end[done] - calls.start[done]))
    was_buffered = is_known & (calls.end[done] + slack_ms < calls.start[post])
    own, other = (calls.rows.node_of_resource.take(calls.resource[call]) for call in (done, post))
    route = np.where(calls.rank[send] == calls.rank[post], 0, np.where(own == other, 1, 2))
    size = np.nan_to_num(requests.size_bytes)
    limit = largest_in_each(route[was_buffered], size[was_buffered], 3).clip(USUALLY_BUFFERED_BYTES)
    limit = np.maximum(limit, calls.rows.habits.of("buffered bytes", limit.copy, highest))
    holds = is_known & ~was_buffered & (requests.is_synchronous | (size > limit[route]))
    return pairs(post[holds], done[holds], Wait.LATE_RECEIVER)


def waits_for_progress(messages: PlacedMessages) -> tuple[Ints, Ints, Ints]:
    """Return calls that may wait for their message's other side to enter MPI, that side's call, and the class."""
    if not (requests := messages.requests):
        return np.empty(0, int), np.empty(0, int), np.empty(0, int)
    is_known = requests.send_done != NO_CALL
    done = requests.send_done[is_known]
    receive = messages.receive[is_known]
    wait = np.repeat([Wait.LATE_RECEIVER, Wait.LATE_SENDER], len(done))
    return np.append(done, receive), np.append(receive, done), wait


def _late_receivers(
    calls: Calls, send: Ints, receive: Ints, explained_until: Floats, clock_error_ms: float
) -> Dependencies:
    """Return the sends' waits for their receivers, going by the times.

    A small message is buffered, and its send returns at once. A large one's lasts until the receive has begun.
    """
    is_blocking_send = calls.doing(Operation.SEND, Operation.EXCHANGE)[send]
    is_blocking_receive = ~calls.doing(Operation.WAIT, Operation.WAIT_ALL)[receive]
    holder = np.where(is_blocking_send, send, _next(calls, calls.doing(Operation.WAIT, Operation.WAIT_ALL), send))
    own_post = np.where(is_blocking_receive, receive, _last_post(calls, receive, calls.start[receive]))
    # Of several waits in a row, any may be the send's.
    open_then = last_at_or_before(calls.stream, calls.start, calls.stream[send], calls.start[own_post])
    others_before: Ints = np.cumsum(~calls.doing(Operation.WAIT, Operation.WAIT_ALL))
    is_in_the_row = (holder != NO_CALL) & (open_then > holder) & (others_before[open_then] == others_before[holder])
    holder = np.where(is_in_the_row & ~is_blocking_send, open_then, holder)
    ended = calls.end[holder] + np.minimum(clock_error_ms, JUST_AFTER * (calls.end - explained_until)[holder])
    post = np.where(is_blocking_receive, receive, _last_post(calls, receive, ended))
    is_known = (holder != NO_CALL) & (post != NO_CALL) & (calls.rank[send] != calls.rank[receive])
    is_known &= (calls.kind[send] >= 0) & (calls.kind[receive] >= 0)  # it crosses no cut
    began = calls.start[post]
    came_in_time = began < ended
    # A call that stays open for its own receives says nothing of its send.
    waited = began - explained_until[holder]
    did_hold = is_known & came_in_time & (waited >= 0)
    is_paired = is_blocking_send | is_blocking_receive  # otherwise neither the wait nor the post is surely its own
    did_hold &= is_paired | (calls.end[holder] - began < waited)
    # A receive that came first this time would hold up such a send if it came later.
    takes_time = calls.end[holder] - calls.start[holder] > TOLERANCE_MS
    ends_on_arrival = np.abs(calls.end[holder] - calls.end[receive]) <= TOLERANCE_MS
    would_hold = is_blocking_receive & takes_time & ends_on_arrival
    was_buffered = is_known & (calls.end[holder] < calls.start[own_post] - clock_error_ms)
    kind = calls.kind[send] + 1
    seen = [
        np.bincount(kind, flags, len(calls.rows.kinds) + 1) > 0
        for flags in (did_hold & (waited > TOLERANCE_MS), was_buffered)
    ]
    ever_holds, is_ever_buffered = calls.rows.habits.of("sends that hold", lambda: np.array(seen), highest) | seen
    would_hold |= (ever_holds & ~is_ever_buffered)[kind]
    holds = did_hold | (is_known & came_in_time & would_hold)
    return pairs(post[holds], holder[holds], Wait.LATE_RECEIVER)


def _next(calls: Calls, is_candidate: Flags, after: Ints) -> Ints:
    candidates = np.flatnonzero(is_candidate)
    found = np.append(candidates, NO_CALL)[np.searchsorted(candidates, after, side="right")]
    return np.where(calls.stream[found] == calls.stream[after], found, NO_CALL)


def _last_post(calls: Calls, completion: Ints, time: Floats) -> Ints:
    """Return the receiver's last nonblocking receive before both its completion and that time."""
    posts = np.flatnonzero(calls.doing(Operation.START_RECEIVE))
    before = np.minimum(time, calls.start[completion])
    found = last_at_or_before(calls.stream[posts], calls.start[posts], calls.stream[completion], before)
    return np.append(posts, NO_CALL)[found]
