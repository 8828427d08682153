"""Which calls cannot end before others start."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints

TOLERANCE_MS = 0.002
"""Times that differ by less are equal: SimGrid, for one, rounds them to microseconds."""
NO_CALL = -1


class Wait(IntEnum):
    """What a rank's time outside its work is spent on. Each is a column of ranks.csv."""

    LATE_SENDER = 0
    LATE_RECEIVER = 1
    LATE_MEMBER = 2
    LATE_ROOT = 3
    TRANSFER = 4
    UNMATCHED = 5
    START_AND_END = 6
    RECORDER = 7


class Dependencies(NamedTuple):
    """A gate opens when all of its members have started, and its waiters cannot end before that.

    With gates, a collective of n ranks takes 2n entries and not n x n.
    """

    gates: int
    member_gate: Ints
    member: Ints
    waiter_gate: Ints
    waiter: Ints
    wait: Ints


def pairs(source: Ints, target: Ints, wait: Wait) -> Dependencies:
    gate = np.arange(len(source))
    return Dependencies(len(gate), gate, source, gate, target, np.full(len(gate), wait))


NO_DEPENDENCIES = pairs(np.empty(0, int), np.empty(0, int), Wait.TRANSFER)


def joined(parts: Sequence[Dependencies]) -> Dependencies:
    firsts = np.cumsum([0, *(part.gates for part in parts)])
    return Dependencies(
        gates=int(firsts[-1]),
        member_gate=np.concatenate([part.member_gate + first for part, first in zip(parts, firsts, strict=False)]),
        member=np.concatenate([part.member for part in parts]),
        waiter_gate=np.concatenate([part.waiter_gate + first for part, first in zip(parts, firsts, strict=False)]),
        waiter=np.concatenate([part.waiter for part in parts]),
        wait=np.concatenate([part.wait for part in parts]),
    )


def largest_in_each(group: Ints, value: Floats, groups: int) -> Floats:
    largest = np.full(groups, -np.inf)
    np.maximum.at(largest, group, value)
    return largest


def entry_of_largest(group: Ints, value: Floats, groups: int) -> Ints:
    """Return the position in `value` of each group's largest; NO_CALL for an empty group."""
    at_the_top = np.flatnonzero(value == largest_in_each(group, value, groups)[group])
    entry = np.full(groups, NO_CALL)
    np.maximum.at(entry, group[at_the_top], at_the_top)
    return entry


def releasers(dependencies: Dependencies, start: Floats) -> tuple[Ints, Ints]:
    """Return, for each call, the last to start of those that it depends on, and the class of that wait.

    The first is NO_CALL where none starts later than the call itself.
    """
    releaser = np.full(len(start), NO_CALL)
    wait = np.full(len(start), Wait.TRANSFER, np.int8)
    last_member = entry_of_largest(dependencies.member_gate, start[dependencies.member], dependencies.gates)
    source = dependencies.member[last_member[dependencies.waiter_gate]]
    entry = entry_of_largest(dependencies.waiter, start[source], len(start))
    waiters = np.flatnonzero(entry != NO_CALL)
    held_up = waiters[start[source[entry[waiters]]] > start[waiters]]
    releaser[held_up] = source[entry[held_up]]
    wait[held_up] = dependencies.wait[entry[held_up]]
    return releaser, wait


def released(dependencies: Dependencies, start: Floats) -> Floats:
    """Return the time until which the dependencies account for each call: its own start, or a later one."""
    releaser = releasers(dependencies, start)[0]
    return np.where(releaser == NO_CALL, start, start[releaser])
