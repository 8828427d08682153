"""The time in calls that no known dependency explains, and whom it probably waits for."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS, Dependencies, Wait, largest_in_each, pairs
from trimtab.studies.imbalance.causes.model.habits import lowest, middle
from trimtab.studies.imbalance.causes.model.stray_waits import JUST_AFTER, waits_beyond_chance

SLIGHT_WORK = 0.01
"""The shortest stretches of work, up to this share of all, are too short for anybody to have waited for."""


class Unexplained(NamedTuple):
    ms: Floats
    """By call: the time that may be a wait, or may be as fixed as a transfer is."""
    guesses: Dependencies
    """The likely reading: a call that ends just after another rank is done with its work was waiting for that."""


def unexplained(
    calls: Calls, released: Floats, is_matched: Flags, is_clipped: Flags, is_loose: Flags, clock_error_ms: float
) -> Unexplained:
    """Find the unknown time. A call that `is_loose` may hide more than a transfer, though it is matched."""
    rest = calls.end - released
    # A matched call may still wait for more than the trace knows of, but that takes more evidence.
    may_be_suspect = ~calls.doing(Operation.ALL_TO_ALL) & (not calls.rows.ranks.is_exact)
    waiter, source = _last_arrivals(
        calls, released, (rest > TOLERANCE_MS) & (~is_matched | may_be_suspect), clock_error_ms
    )
    waited = calls.start[source] - released[waiter]
    is_suspect = is_matched[waiter] & (rest[waiter] - waited < JUST_AFTER * waited)
    is_suspect &= waits_beyond_chance("in matched calls", calls, waiter[is_suspect], waited[is_suspect])[
        calls.rank[waiter]
    ]
    is_wait = is_suspect | (~is_matched[waiter] & (rest[waiter] - waited < waited))
    waiter, source = waiter[is_wait], source[is_wait]

    after_waiting = rest.copy()
    after_waiting[waiter] -= waited[is_wait]
    shortest = _shortest_of_its_kind(calls, after_waiting, is_clipped)
    # On clocks that may disagree no wait can be seen, so even the shortest call may be one.
    shortest[calls.is_unseen | (is_loose & ~is_matched)] = 0
    is_unknown = ~is_matched | is_loose
    is_unknown[waiter] = True
    return Unexplained((rest - shortest).clip(0) * is_unknown, pairs(source, waiter, Wait.UNMATCHED))


def _shortest_of_its_kind(calls: Calls, length: Floats, is_clipped: Flags) -> Floats:
    kind = calls.kind + 1
    shortest = -largest_in_each(kind[~is_clipped], -length[~is_clipped], len(calls.rows.kinds) + 1)
    settled = calls.rows.habits.of("shortest calls", lambda: shortest, lowest)
    return np.nan_to_num(np.minimum(settled, shortest), posinf=0).clip(0).take(kind)


def substantial_ms(work: Floats, times: Floats | None = None) -> float:
    """Return a length well below that of the stretches which hold nearly all of this work. Each may come many times."""
    lengths = np.sort(work)
    so_far = np.cumsum(lengths if times is None else (work * times)[np.argsort(work)])
    return float(lengths[np.searchsorted(so_far, SLIGHT_WORK * so_far[-1])]) / 10


def _last_arrivals(calls: Calls, released: Floats, is_open: Flags, clock_error_ms: float) -> tuple[Ints, Ints]:
    """Return the calls during whose unexplained time another rank came back from work, and the last call to do so."""
    least_ms = calls.rows.habits.of("substantial work", lambda: substantial_ms(calls.work), middle)
    arrivals = np.flatnonzero((calls.work > least_ms) & ~calls.is_last)
    waiter = np.flatnonzero(is_open & ((calls.kind >= 0) | calls.is_unseen))
    if not len(arrivals) or not len(waiter):
        return arrivals[:0], arrivals[:0]
    arrivals = arrivals[np.argsort(calls.start[arrivals], kind="stable")]
    slack_ms = np.minimum(clock_error_ms, JUST_AFTER * (calls.end - released)[waiter])
    last = np.searchsorted(calls.start[arrivals], calls.end[waiter] + slack_ms, side="right") - 1
    # An arrival may seem to come just after the end, but not one whose work began only then.
    is_too_late = calls.end[arrivals[last] - 1] >= calls.end[waiter] - slack_ms
    last[is_too_late] = np.searchsorted(calls.start[arrivals], calls.end[waiter[is_too_late]], side="right") - 1
    waiter, source = waiter[last >= 0], arrivals[last[last >= 0]]
    is_meanwhile = (calls.start[source] > released[waiter]) & (calls.rank[source] != calls.rank[waiter])
    return waiter[is_meanwhile], source[is_meanwhile]
