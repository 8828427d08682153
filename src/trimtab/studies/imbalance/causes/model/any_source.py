"""Ranks that take whichever message comes first, and so may hand out work on demand."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.messages import PlacedMessages

MIN_MESSAGES_TO_TELL = 6
"""Fewer can arrive in the order of their sends by chance."""
FEW_RECEIVES = 0.01
"""A share of a rank's receives, and of the run."""
MOSTLY = 0.5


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


def hands_out_work(calls: Calls, messages: PlacedMessages) -> bool:
    """Return whether a rank that takes any source mostly answers the one that it has just heard from."""
    choosers = np.append(
        ranks_that_take_any_source(calls, messages), ranks_that_seem_to_take_any_source(calls, messages)
    )
    is_heard = np.isin(calls.rank[messages.receive], choosers)
    is_told = np.isin(calls.rank[messages.send], choosers)
    call = np.append(messages.receive[is_heard], messages.send[is_told])
    peer = np.append(calls.rank[messages.send[is_heard]], calls.rank[messages.receive[is_told]])
    order = np.argsort(call, kind="stable")
    is_send = order >= is_heard.sum()
    rank, peer = calls.rank[call[order]], peer[order]
    is_answered = np.roll(is_send, -1) & (np.roll(peer, -1) == peer) & (np.roll(rank, -1) == rank)
    heard = pd.DataFrame({"peer": peer, "is_answered": is_answered})[~is_send].groupby(rank[~is_send])
    return bool(((heard["is_answered"].mean() > MOSTLY) & (heard["peer"].nunique() > 1)).any())
