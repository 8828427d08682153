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
)
from trimtab.studies.imbalance.causes.model.intervals import last_at_or_before

_SENDING = (Operation.SEND, Operation.START_SEND, Operation.EXCHANGE)
_RECEIVING = (Operation.RECEIVE, Operation.EXCHANGE, Operation.WAIT, Operation.WAIT_ALL)
MIN_MESSAGES_TO_TELL = 6
"""Fewer can arrive in the order of their sends by chance."""
FEW_RECEIVES = 0.01
"""A share of a rank's receives, and of the run."""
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


def placed_messages(calls: Calls) -> PlacedMessages:
    """Find the calls that send and receive each message. `calls` must still be on the ranks' own clocks."""
    rows = calls.rows
    table = rows.ranks.messages
    sender = _resources(table["sender"], rows.resources)
    receiver = _resources(table["receiver"], rows.resources)
    sent = table["send_ms"].to_numpy()
    received = table["receive_ms"].to_numpy()
    is_recorded = calls.row != NO_ROW
    send = calls.open_at(calls.doing(*_SENDING), sender, sent, one_each=True)
    receive = calls.open_at(calls.doing(*_RECEIVING), receiver, received)
    # A table may call its waiting anything.
    send = np.where(send == NO_CALL, calls.open_at(is_recorded, sender, sent), send)
    receive = np.where(receive == NO_CALL, calls.open_at(is_recorded, receiver, received), receive)
    is_placed = (send != NO_CALL) & (receive != NO_CALL)
    begin, end = (bound[rows.rank_of_resource[sender]] for bound in rows.span)
    is_in_the_run = (begin <= sent) & (sent <= end)
    any_source = table["any_source"].to_numpy(bool)
    outside_calls = int((is_in_the_run & ~is_placed).sum())
    requests = None
    if "posted_ms" in table:
        requests = _requests(calls, table[is_placed], sender[is_placed], receiver[is_placed])
    return PlacedMessages(send[is_placed], receive[is_placed], any_source[is_placed], outside_calls, requests)


def _requests(calls: Calls, table: pd.DataFrame, sender: Ints, receiver: Ints) -> Requests:
    stated = table.reindex(columns=["posted_ms", "send_done_ms", "probed_ms", "size_bytes", "is_synchronous"])
    post, send_done, probe = (
        calls.open_at(calls.row != NO_ROW, resource, stated[name].to_numpy(float))
        for resource, name in ((receiver, "posted_ms"), (sender, "send_done_ms"), (receiver, "probed_ms"))
    )
    return Requests(
        post, send_done, probe, stated["size_bytes"].to_numpy(float), stated["is_synchronous"].eq(True).to_numpy()
    )


def _resources(names: pd.Series, resources: pd.Index) -> Ints:
    as_categories = names.astype("category").cat
    return resources.get_indexer(as_categories.categories)[as_categories.codes]


def message_dependencies(calls: Calls, messages: PlacedMessages) -> Dependencies:
    send = messages.send
    receive = messages.receive
    if requests := messages.requests:
        is_probed = requests.probe != NO_CALL
        arrivals = pairs(
            np.append(send, send[is_probed]), np.append(receive, requests.probe[is_probed]), Wait.LATE_SENDER
        )
        return joined([arrivals, _handshakes(calls, send, requests)])
    # A probe does the waiting for the receive that follows it.
    was_probed = (calls.operation[receive - 1] == Operation.PROBE) & (calls.start[send] <= calls.end[receive - 1])
    return joined(
        [
            pairs(send, receive, Wait.LATE_SENDER),
            pairs(send[was_probed], receive[was_probed] - 1, Wait.LATE_SENDER),
            _late_receivers(calls, send, receive),
        ]
    )


def _handshakes(calls: Calls, send: Ints, requests: Requests) -> Dependencies:
    """Return the sends' waits for their receivers, in a trace that follows requests.

    A send waits for its receive to be posted if it is synchronous, or too large for MPI to buffer.

    The limit differs between MPIs and networks. A send that was done before its receive began shows that it is higher.
    """
    post = requests.post
    done = requests.send_done
    is_known = (post != NO_CALL) & (done != NO_CALL)
    was_buffered = is_known & (calls.end[done] < calls.start[post])
    node = pd.factorize(calls.rows.tasks.resources["node"].reindex(calls.rows.resources))[0]
    own, other = (node[calls.rows.resource[calls.row[call]]] for call in (send, post))
    route = np.where(calls.rank[send] == calls.rank[post], 0, np.where(own == other, 1, 2))
    size = np.nan_to_num(requests.size_bytes)
    limit = largest_in_each(route[was_buffered], size[was_buffered], 3).clip(USUALLY_BUFFERED_BYTES)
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


def _late_receivers(calls: Calls, send: Ints, receive: Ints) -> Dependencies:
    """Return the sends' waits for their receivers, going by the times.

    A small message is buffered, and its send returns at once. A large one's lasts until the receive has begun.
    """
    is_blocking_send = calls.doing(Operation.SEND, Operation.EXCHANGE)[send]
    is_blocking_receive = ~calls.doing(Operation.WAIT, Operation.WAIT_ALL)[receive]
    holder = np.where(is_blocking_send, send, _next(calls, calls.doing(Operation.WAIT, Operation.WAIT_ALL), send))
    post = np.where(is_blocking_receive, receive, _last_post(calls, receive, calls.end[holder]))
    # Neither a request's wait nor its post is recorded, so a message that is nonblocking at both ends is left alone.
    is_known = (holder != NO_CALL) & (post != NO_CALL) & (is_blocking_send | is_blocking_receive)
    began = calls.start[post]
    began_meanwhile = (calls.start[holder] <= began) & (began < calls.end[holder])
    # A receive that came first this time would hold up such a send if it came later.
    takes_time = calls.end[holder] - calls.start[holder] > TOLERANCE_MS
    ends_on_arrival = np.abs(calls.end[holder] - calls.end[receive]) <= TOLERANCE_MS
    would_hold = is_blocking_receive & takes_time & ends_on_arrival & (began < calls.end[holder])
    # An exchange stays open for its own receive, which says nothing of its send.
    is_exchange = calls.operation[holder] == Operation.EXCHANGE
    holds = is_known & np.where(is_exchange, would_hold, began_meanwhile | would_hold)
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


def ranks_that_take_any_source(calls: Calls, messages: PlacedMessages) -> Ints:
    """Return the ranks that the trace or their calls' names show to take any source, beyond a few instant calls."""
    takes_any = calls.of_kind([call.takes_any for call in calls.rows.call_of_kind])
    receives = messages.receive[messages.any_source | takes_any[messages.receive]]
    count, of_all = (np.bincount(calls.rank[own], minlength=calls.ranks) for own in (receives, messages.receive))
    once_each = np.unique(receives)
    waited = np.bincount(calls.rank[once_each], (calls.end - calls.start)[once_each], calls.ranks)
    begin, end = calls.span
    return np.flatnonzero((count > FEW_RECEIVES * of_all) | (waited > FEW_RECEIVES * (end - begin)))


def ranks_that_seem_to_take_any_source(calls: Calls, messages: PlacedMessages) -> Ints:
    """Return the ranks that always take the oldest message, from senders in no fixed turn.

    OTF2 does not record any source.
    """
    if calls.rows.ranks.is_exact:
        return np.empty(0, int)
    is_blocking = calls.operation[messages.receive] == Operation.RECEIVE
    order = np.argsort(messages.receive[is_blocking], kind="stable")
    send = messages.send[is_blocking][order]
    receiver = calls.rank[messages.receive[is_blocking][order]]
    ranks, firsts = np.unique(receiver, return_index=True)
    found = []
    for rank, own in zip(ranks, np.split(send, firsts[1:]), strict=False):
        takes_the_oldest = (np.diff(calls.start[own]) >= -TOLERANCE_MS).all()
        if len(own) >= MIN_MESSAGES_TO_TELL and takes_the_oldest and not _repeats(calls.rank[own]):
            found.append(rank)
    return np.array(found, int)


def _repeats(senders: Ints) -> bool:
    """Return whether the changes of sender go round in one order."""
    turns = senders[np.diff(senders, prepend=-1) != 0]
    period = len(np.unique(turns))
    return bool((turns[period:] == turns[:-period]).all())
