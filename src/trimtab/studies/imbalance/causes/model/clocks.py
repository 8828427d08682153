"""How far each rank's clock is ahead of the others'."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.collectives import (
    Communicator,
    Instances,
    ending_together,
    is_possible,
    numbered_through,
)
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS, largest_in_each
from trimtab.studies.imbalance.causes.model.intervals import Intervals
from trimtab.studies.imbalance.causes.model.messages import PlacedMessages
from trimtab.studies.imbalance.causes.model.unknown_time import substantial_ms

EXPLAINED = 4
"""Offsets explain collectives that could not have happened only if they are this many times the scatter they leave."""
ROUNDS = 50
"""Of passing a correction on between ranks that share no collective."""
MOST_DRIFT = 0.002
"""Clocks drift by some tens of millionths, and NTP slews them by up to 500. More is no clock."""
PARTS = 8
"""Of the run. The quickest message of each part bounds the drift between two ranks."""


class Offsets(NamedTuple):
    """A line for each rank: how far its clock is ahead at the middle of its run, and how fast that grows."""

    ms: Floats
    """The middle rank's is 0."""
    drift: Floats
    middle_ms: Floats
    are_evident: bool = False
    """They exceed the scatter of the collectives' ends. Smaller ones are applied too, but are not worth a word."""
    are_pinned: bool = True
    """An instant that all ranks share fixes them. Messages alone leave a margin."""
    error_ms: float = 0
    """How far the corrected clocks may still disagree."""

    def true_time(self, rank: Ints, time: Floats) -> Floats:
        corrected = time - self.ms[rank] if self.ms.any() else time
        return corrected - self.drift[rank] * (time - self.middle_ms[rank]) if self.drift.any() else corrected

    def on_one_clock(self, by_rank: Intervals) -> Intervals:
        rank, start, end = by_rank
        return Intervals(rank, self.true_time(rank, start), self.true_time(rank, end))


def clock_offsets(calls: Calls, communicators: list[Communicator], messages: PlacedMessages) -> Offsets:
    offsets = Offsets(np.zeros(calls.ranks), np.zeros(calls.ranks), np.mean(calls.rows.span, axis=0))
    if (error_ms := calls.rows.ranks.clock_error_ms) is not None:
        return offsets._replace(error_ms=error_ms)
    at_init, is_exact = _from_init(calls)
    offsets = offsets._replace(ms=at_init, are_pinned=is_exact)
    scatter = TOLERANCE_MS
    group: Ints = np.arange(calls.ranks)
    together, is_named = _regular_collectives(calls, communicators)
    if len(together.call):
        aligned = calls.corrected(offsets.true_time)
        was_possible = is_possible(together, aligned.start, aligned.end)
        further, left = _from_ends(aligned, together)
        fitted, left = _with_drift(calls, together, offsets._replace(ms=at_init + further), left)
        # Collectives of sub-communicators that are matched as one also end apart, but by no steady amount.
        is_steady = is_named or was_possible or np.ptp(further) > EXPLAINED * left or fitted.drift.any()
        if is_steady and not (is_exact and was_possible):
            group = _groups(calls, together)
            offsets = fitted._replace(are_pinned=not group.any())
            scatter = max(scatter, left)
    offsets = offsets._replace(error_ms=scatter)
    offsets = _with_messages_in_order(calls, messages, offsets, group if group.any() else np.arange(calls.ranks))
    ms = offsets.ms - np.sort(offsets.ms)[(calls.ranks - 1) // 2]
    run_ms = float(np.diff(calls.rows.span, axis=0).max())
    error_ms = scatter + min(MOST_DRIFT * run_ms, substantial_ms(calls.work))  # few instants do not show all drift
    return offsets._replace(ms=ms, error_ms=error_ms, are_evident=bool(np.ptp(ms) > 2 * scatter or offsets.drift.any()))


def through_samples(samples: Sequence[Offsets]) -> Offsets:
    """Return a line for each rank through the offsets of some stretches of a run; a level one unless they drift."""
    time = np.array([one.middle_ms for one in samples])
    ms = np.array([one.ms - one.ms.mean() for one in samples])
    since, deviation = time - time.mean(axis=0), ms - ms.mean(axis=0)
    drift = (since * deviation).sum(axis=0) / np.square(since).sum(axis=0).clip(TOLERANCE_MS)
    level_ms, left_ms = (float(np.abs(part).max()) for part in (deviation, deviation - drift * since))
    error_ms = max(one.error_ms for one in samples)
    drifts = level_ms > max(2 * left_ms, TOLERANCE_MS) and np.ptp(drift) <= MOST_DRIFT
    middle = (len(drift) - 1) // 2
    return Offsets(
        ms.mean(axis=0) - np.sort(ms.mean(axis=0))[middle],
        (drift - np.sort(drift)[middle]) * drifts,
        time.mean(axis=0),
        are_evident=bool(drifts or any(one.are_evident for one in samples)),
        are_pinned=all(one.are_pinned for one in samples),
        error_ms=error_ms + (left_ms if drifts else level_ms),
    )


def _groups(calls: Calls, together: Instances) -> Ints:
    """Return, for each rank, the lowest one that a chain of collectives joins it to."""
    rank = calls.rank[together.call]
    group = np.arange(calls.ranks)
    while True:
        lowest = -largest_in_each(together.instance, -group[rank].astype(float), together.count_of)
        joined = np.minimum(group, -largest_in_each(rank, -lowest[together.instance], calls.ranks)).astype(int)
        if (joined == group).all():
            return group
        group = joined[joined]


def _with_drift(calls: Calls, together: Instances, offsets: Offsets, scatter: float) -> tuple[Offsets, float]:
    """Draw a line through the offsets of the run's two halves, if that explains the scatter. Return what is left."""
    if scatter <= TOLERANCE_MS:
        return offsets, scatter
    rank = calls.rank[together.call]
    time = calls.end[together.call]
    end = pd.Series(offsets.true_time(rank, time))
    ends = pd.DataFrame({"time": time, "ahead": end - end.groupby(together.instance).transform("mean")})
    is_late = time > ends["time"].groupby(rank).transform("median")
    early, late = (ends[half].groupby(rank[half]).median().reindex(range(calls.ranks)) for half in (~is_late, is_late))
    drift = ((late["ahead"] - early["ahead"]) / (late["time"] - early["time"])).fillna(0).to_numpy()
    if np.ptp(drift) > MOST_DRIFT:
        return offsets, scatter
    drifting = offsets._replace(drift=drift - np.sort(drift)[(calls.ranks - 1) // 2])
    further, left = _from_ends(calls.corrected(drifting.true_time), together)
    return (drifting._replace(ms=offsets.ms + further), left) if 2 * left < scatter else (offsets, scatter)


def _from_init(calls: Calls) -> tuple[Floats, bool]:
    """Return the offsets that MPI_Init shows, and whether they are exact.

    MPI_Init ends at about one time everywhere. In a simulation it takes no time, and so ends at exactly one.
    """
    rows = calls.rows.of_the_run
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
    starts_with_init = calls.rows.begins_in_step
    may_be_stages = np.bincount(calls.rank[calls.transfers], minlength=calls.ranks).min() > 1
    for communicator in communicators:
        if may_be_stages and not communicator.is_named:
            continue  # each stage of a pipeline has its own group, and is steadily ahead of the next
        instances = ending_together(calls, communicator.by_order)
        has_its_place = starts_with_init or communicator.is_cut
        if len(instances.call) and (communicator.is_regular or (communicator.names_agree and has_its_place)):
            parts.append(instances)
            is_named &= communicator.is_cut or (communicator.is_named and communicator.is_regular)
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
        is_new = np.isnan(offsets) & ~np.isnan(found)
        offsets[is_new] = found[is_new]
        if not is_new.any() or not np.isnan(offsets).any():
            break
    offsets = np.nan_to_num(offsets)
    # Once more, against the members' mean, so that the choice of the reference leaves no trace.
    corrected = pd.Series(end - offsets[rank])
    remainder = (corrected - corrected.groupby(instance).transform("mean")).groupby(rank).median()
    offsets[remainder.index] += remainder
    end = end - offsets[rank]
    spread = largest_in_each(instance, end, together.count_of)
    spread += largest_in_each(instance, -end, together.count_of)
    return offsets, float(np.percentile(spread, 90))


def _with_messages_in_order(calls: Calls, messages: PlacedMessages, offsets: Offsets, group: Ints) -> Offsets:
    """Change the offsets as little as it takes for no message to arrive before it is sent. A group moves as one."""
    sender = calls.rank[messages.send]
    receiver = calls.rank[messages.receive]
    sent = calls.start[messages.send]
    received = calls.end[messages.receive]
    flight = offsets.true_time(receiver, received) - offsets.true_time(sender, sent)
    if flight.min(initial=0) >= -TOLERANCE_MS:
        return offsets
    quickest = pd.Series(flight).groupby([sender, receiver]).idxmin().to_numpy()
    quickest = quickest[group[sender[quickest]] != group[receiver[quickest]]]
    source, target = group[sender[quickest]], group[receiver[quickest]]
    change = np.zeros(calls.ranks)
    for _ in range(calls.ranks + 1):
        early = largest_in_each(target, change[target] - change[source] - flight[quickest], calls.ranks)
        if early.max() <= TOLERANCE_MS:
            return offsets._replace(ms=offsets.ms + change[group])
        change -= early.clip(0)
    if offsets.are_pinned and flight.min() >= -2 * offsets.error_ms:
        return offsets
    return _drifting_into_order(calls, (sender, sent), (receiver, received), flight, offsets)


def _drifting_into_order(
    calls: Calls, sends: tuple[Ints, Floats], receives: tuple[Ints, Floats], flight: Floats, offsets: Offsets
) -> Offsets:
    """Return the lines with the least drift that put the messages in order; `offsets` if no real clocks would."""
    from scipy.optimize import linprog
    from scipy.sparse import coo_array, hstack

    run_ms = float(np.diff(calls.rows.span, axis=0).max())
    (sender, sent), (receiver, _) = sends, receives
    part = (PARTS * (sent - offsets.middle_ms[sender]) // run_ms).astype(int)
    quickest = pd.Series(flight).groupby([sender, receiver, part]).idxmin().to_numpy()

    def lines(rank: Ints, time: Floats) -> coo_array:
        """Return how each time depends on the changes of all offsets, and of all drifts over the run."""
        rank = rank[quickest]
        weights = np.append(np.ones(len(rank)), (time[quickest] - offsets.middle_ms[rank]) / run_ms)
        cells = np.tile(np.arange(len(rank)), 2), np.append(rank, calls.ranks + rank)
        return coo_array((weights, cells), (len(rank), 2 * calls.ranks))

    shortening = lines(*receives) - lines(*sends)
    costs = np.tile(np.repeat([1 / calls.ranks**2, 1], calls.ranks), 2)
    bounds = 2 * ([(0, None)] * calls.ranks + [(0, MOST_DRIFT * run_ms)] * calls.ranks)
    solved = linprog(costs, hstack([shortening, -shortening]), flight[quickest] + TOLERANCE_MS, bounds=bounds)
    if not solved.success:
        return offsets
    change, over_the_run = np.subtract(*solved.x.reshape(2, 2, calls.ranks))
    return offsets._replace(ms=offsets.ms + change, drift=offsets.drift + over_the_run / run_ms, are_pinned=False)
