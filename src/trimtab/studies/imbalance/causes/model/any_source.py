"""Ranks that take whichever message comes first, and so may hand out work on demand."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.messages import RECEIVING, SENDING, PlacedMessages

MIN_MESSAGES_TO_TELL = 6
"""Fewer can arrive in the order of their sends by chance."""
FEW_RECEIVES = 0.01
"""A share of a rank's receives, and of the run."""
NO_WORK_OF_ITS_OWN = 0.1
OFTEN = 0.25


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
    """Return the ranks that take messages from senders in no fixed turn: always the oldest, or to answer each.

    So does one that only answers, whatever the turn. OTF2 does not record any source.
    """
    if calls.rows.ranks.is_exact or len(calls.transfers):
        return np.empty(0, int)
    is_blocking = calls.operation[messages.receive] == Operation.RECEIVE
    order = np.argsort(messages.receive[is_blocking], kind="stable")
    send = messages.send[is_blocking][order]
    receiver = calls.rank[messages.receive[is_blocking][order]]
    ranks, firsts = np.unique(receiver, return_index=True)
    found = []
    work_ms = calls.work_by_rank
    answers = _answers_at_once(calls, messages) if len(ranks) else np.empty(0, bool)
    for rank, own in zip(ranks, np.split(send, firsts[1:]), strict=False):
        takes_the_oldest = answers[rank] or (np.diff(calls.start[own]) >= -TOLERANCE_MS).all()
        only_answers = answers[rank] and work_ms[rank] < NO_WORK_OF_ITS_OWN * np.median(np.delete(work_ms, rank))
        if len(own) >= MIN_MESSAGES_TO_TELL and (only_answers or (takes_the_oldest and not _repeats(calls.rank[own]))):
            found.append(rank)
    return np.array(found, int)


def _repeats(senders: Ints) -> bool:
    """Return whether the changes of sender go round in one order."""
    turns = senders[np.diff(senders, prepend=-1) != 0]
    period = len(np.unique(turns))
    return bool((turns[period:] == turns[:-period]).all())


def _answers_at_once(calls: Calls, messages: PlacedMessages) -> Flags:
    """Return, by rank, whether a receive is mostly followed by a send to the rank that it came from."""
    is_traffic = calls.doing(*SENDING, *RECEIVING)
    turn = np.cumsum(is_traffic)
    heard = pd.DataFrame({"turn": turn[messages.receive] + 1, "peer": calls.rank[messages.send]})
    heard["rank"] = calls.rank[messages.receive]
    told = pd.DataFrame({"turn": turn[messages.send], "told": calls.rank[messages.receive]}).drop_duplicates("turn")
    followed = heard.merge(told, on="turn")
    answers = followed[followed["peer"] == followed["told"]].groupby("rank")["peer"].agg(["size", "nunique"])
    answers = answers.reindex(range(calls.ranks), fill_value=0)
    is_mostly = answers["size"] > np.bincount(followed["rank"], minlength=calls.ranks) / 2
    is_often = answers["size"] > OFTEN * np.bincount(heard["rank"], minlength=calls.ranks)
    return (is_mostly & is_often & (answers["nunique"] > 1)).to_numpy()


def hands_out_work(calls: Calls, messages: PlacedMessages) -> bool:
    """Return whether a rank that takes any source answers whoever asks."""
    choosers = [ranks_that_take_any_source(calls, messages), ranks_that_seem_to_take_any_source(calls, messages)]
    return bool(_answers_at_once(calls, messages)[np.concatenate(choosers)].any())
