"""Ranks that take whichever message comes first, and so may hand out work on demand."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.habits import added, united
from trimtab.studies.imbalance.causes.model.messages import RECEIVING, SENDING, PlacedMessages
from trimtab.support.grouping import sums

MIN_MESSAGES_TO_TELL = 6
"""Fewer can arrive in the order of their sends by chance."""
FEW_RECEIVES = 0.01
"""A share of a rank's receives, and of the run."""
NO_WORK_OF_ITS_OWN = 0.1
OFTEN = 0.25


class Choosers(NamedTuple):
    seeming: Ints
    """The ranks that seem to take any source."""
    answer_at_once: Flags


def choosers_of(calls: Calls, messages: PlacedMessages) -> Choosers:
    habits = calls.rows.habits
    seeming = habits.of("seem to take any source", lambda: _ranks_that_seem_to_take_any_source(calls, messages), united)

    def answers() -> Ints:
        may_choose = len(seeming) or receives_by_rank(calls, messages)[1].any()
        return _answers(calls, messages) if may_choose else np.zeros((4, calls.ranks), int)

    return Choosers(seeming, _answers_at_once(habits.of("answers", answers, added)))


def receives_by_rank(calls: Calls, messages: PlacedMessages) -> tuple[Ints, Ints, Floats]:
    """Return the receives; those that the trace or their calls' names show to take any source; and their time."""
    takes_any = calls.of_kind([call.takes_any for call in calls.rows.call_of_kind])
    is_inside = calls.kind[messages.receive] >= 0
    receives = messages.receive[is_inside & (messages.any_source | takes_any[messages.receive])]
    of_all, count = (
        np.bincount(calls.rank[own], minlength=calls.ranks) for own in (messages.receive[is_inside], receives)
    )
    once_each = np.unique(receives)
    return of_all, count, sums(calls.rank[once_each], calls.end[once_each] - calls.start[once_each], calls.ranks)


def ranks_that_take_any_source(of_all: Ints, count: Ints, waited_ms: Floats, run_ms: float) -> Ints:
    """Return those that do so beyond a few instant calls."""
    return np.flatnonzero((count > FEW_RECEIVES * of_all) | (waited_ms > FEW_RECEIVES * run_ms))


def _ranks_that_seem_to_take_any_source(calls: Calls, messages: PlacedMessages) -> Ints:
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
    answers = _answers_at_once(_answers(calls, messages)) if len(ranks) else np.empty(0, bool)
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


def _answers_at_once(counts: Ints) -> Flags:
    """Return, by rank, whether a receive is mostly followed by a send to the rank that it came from."""
    received, followed, answered, further_peers = counts
    return (answered > followed / 2) & (answered > OFTEN * received) & (further_peers > 0)


def _answers(calls: Calls, messages: PlacedMessages) -> Ints:
    """Count by rank: the receives, those that a send follows, those that it answers, and the peers beyond one."""
    is_traffic = calls.doing(*SENDING, *RECEIVING)
    turn = np.cumsum(is_traffic)
    heard = pd.DataFrame({"turn": turn[messages.receive] + 1, "peer": calls.rank[messages.send]})
    heard["rank"] = calls.rank[messages.receive]
    told = pd.DataFrame({"turn": turn[messages.send], "told": calls.rank[messages.receive]}).drop_duplicates("turn")
    followed = heard.merge(told, on="turn")
    answers = followed[followed["peer"] == followed["told"]].groupby("rank")["peer"].agg(["size", "nunique"])
    answers = answers.reindex(range(calls.ranks), fill_value=0)
    receives = (np.bincount(table["rank"], minlength=calls.ranks) for table in (heard, followed))
    return np.array([*receives, answers["size"], (answers["nunique"] - 1).clip(0)])
