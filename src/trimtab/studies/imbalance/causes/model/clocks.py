"""How far each rank's clock is ahead of the others'."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.collectives import (
    Communicator,
    Instances,
    ending_together,
    is_possible,
    numbered_through,
)
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS, largest_in_each
from trimtab.studies.imbalance.causes.model.messages import PlacedMessages

EXPLAINED = 4
"""Offsets explain collectives that could not have happened only if they are this many times the scatter they leave."""
ROUNDS = 50
"""Of passing a correction on between ranks that share no collective."""


class Offsets(NamedTuple):
    ms: Floats
    """By rank. The middle rank's is 0."""
    are_evident: bool
    """They exceed the scatter of the collectives' ends. Smaller ones are applied too, but are not worth a word."""


def clock_offsets(calls: Calls, communicators: list[Communicator], messages: PlacedMessages) -> Offsets:
    if calls.rows.ranks.is_exact:
        return Offsets(np.zeros(calls.ranks), False)
    offsets, is_exact = _from_init(calls)
    scatter = TOLERANCE_MS
    together, is_named = _regular_collectives(calls, communicators)
    if len(together.call):
        aligned = calls.shifted(offsets)
        was_possible = is_possible(together, aligned.start, aligned.end)
        further, left = _from_ends(aligned, together)
        # Collectives of sub-communicators that are matched as one also end apart, but by no steady amount.
        is_steady = is_named or was_possible or np.ptp(further) > EXPLAINED * left
        if is_steady and not (is_exact and was_possible):
            offsets = offsets + further
            scatter = max(scatter, left)
    offsets = _with_messages_in_order(calls, messages, offsets)
    offsets = offsets - np.sort(offsets)[(len(offsets) - 1) // 2]
    return Offsets(offsets, bool(np.ptp(offsets) > 2 * scatter))


def _from_init(calls: Calls) -> tuple[Floats, bool]:
    """Return the offsets that MPI_Init shows, and whether they are exact.

    MPI_Init ends at about one time everywhere. In a simulation it takes no time, and so ends at exactly one.
    """
    rows = calls.rows
    began = rows.earliest(rows.is_init, rows.start)
    ended = rows.latest(rows.is_init, rows.end)
    if np.isnan(ended).any():
        return np.zeros(calls.ranks), False
    is_exact = bool((began == ended).all())
    if began.max() <= ended.min():  # all were in it at once, so the clocks may well agree
        return np.zeros(calls.ranks), is_exact
    return ended - ended.min(), is_exact


def _regular_collectives(calls: Calls, communicators: list[Communicator]) -> tuple[Instances, bool]:
    """Return the all-to-all collectives that can set the clocks, and whether their communicators are all named.

    Ranks with unequal numbers of calls qualify only after MPI_Init. Otherwise one rank's trace may start a step later.
    """
    parts = []
    is_named = True
    starts_with_init = calls.rows.is_init.any()
    for communicator in communicators:
        instances = ending_together(calls, communicator.by_order)
        if len(instances.call) and (communicator.is_regular or (communicator.names_agree and starts_with_init)):
            parts.append(instances)
            is_named &= communicator.is_named and communicator.is_regular
    return numbered_through(parts), is_named


def _from_ends(calls: Calls, together: Instances) -> tuple[Floats, float]:
    """Return offsets that make the collectives end together, and the scatter of their ends that remains.

    The reference is the rank with the most collectives. Its offset spreads to those that share one with it, and so on.
    """
    rank = calls.rank[together.call]
    end = calls.end[together.call]
    instance = together.instance
    offsets = np.full(calls.ranks, np.nan)
    offsets[np.bincount(rank).argmax()] = 0
    for _ in range(ROUNDS):
        known_end = pd.Series(end - offsets[rank]).groupby(instance).transform("median")
        found = (end - known_end).groupby(rank).median().reindex(range(calls.ranks)).to_numpy()
        if not (np.isnan(offsets) & ~np.isnan(found)).any():
            break
        offsets = np.where(np.isnan(offsets), found, offsets)
    offsets = np.nan_to_num(offsets)
    # Once more, against the members' mean, so that the choice of the reference leaves no trace.
    corrected = pd.Series(end - offsets[rank])
    remainder = (corrected - corrected.groupby(instance).transform("mean")).groupby(rank).median()
    offsets[remainder.index] += remainder
    end = end - offsets[rank]
    spread = largest_in_each(instance, end, together.count_of)
    spread += largest_in_each(instance, -end, together.count_of)
    return offsets, float(np.percentile(spread, 90))


def _with_messages_in_order(calls: Calls, messages: PlacedMessages, offsets: Floats) -> Floats:
    """Sets back each receiver's offset by as much as its messages arrive before they are sent."""
    sender = calls.rank[messages.send]
    receiver = calls.rank[messages.receive]
    flight = calls.end[messages.receive] - calls.start[messages.send]
    repaired = offsets
    for _ in range(ROUNDS):
        early = largest_in_each(receiver, repaired[receiver] - repaired[sender] - flight, calls.ranks)
        if early.max() <= TOLERANCE_MS:
            return repaired
        repaired = repaired - early.clip(0)
    return offsets  # the clocks drift, so no offsets fit
