"""Which calls cannot end before others start."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.support.jit import kernel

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

    def with_waiters(self, is_kept: Flags) -> "Dependencies":
        return self._replace(
            waiter_gate=self.waiter_gate[is_kept], waiter=self.waiter[is_kept], wait=self.wait[is_kept]
        )


def pairs(source: Ints, target: Ints, wait: Wait) -> Dependencies:
    gate = np.arange(len(source))
    return Dependencies(len(gate), gate, source, gate, target, np.full(len(gate), wait))


NO_DEPENDENCIES = pairs(np.empty(0, int), np.empty(0, int), Wait.TRANSFER)


def joined(parts: Sequence[Dependencies]) -> Dependencies:
    firsts = np.cumsum([0, *(part.gates for part in parts)])
    shifted = [
        (part.member_gate + first, part.member, part.waiter_gate + first, part.waiter, part.wait)
        for part, first in zip(parts, firsts.tolist(), strict=False)
    ]
    columns = (np.concatenate(column, dtype=np.int32) for column in zip(*shifted, strict=True))
    return Dependencies(int(firsts[-1]), *columns)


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
    releaser, entry = last_to_start(*dependencies[:-1], start)
    return releaser, np.append(dependencies.wait, Wait.TRANSFER).astype(np.int8).take(entry)


@kernel
def last_to_start(
    gates: int, member_gate: Ints, member: Ints, waiter_gate: Ints, waiter: Ints, start: Floats
) -> tuple[Ints, Ints]:
    """Return each call's releaser, and the waiters' entry that names its gate. Of equals, the later entry counts."""
    last_member = np.full(gates, NO_CALL, np.int32)
    opens = np.full(gates, -np.inf)
    for at in range(len(member)):
        if start[member[at]] >= opens[member_gate[at]]:
            opens[member_gate[at]] = start[member[at]]
            last_member[member_gate[at]] = member[at]
    releaser = np.full(len(start), NO_CALL, np.int32)
    entry = np.full(len(start), NO_CALL, np.int32)
    for at in range(len(waiter)):
        call = waiter[at]
        opened = opens[waiter_gate[at]]
        if opened > start[call] and (releaser[call] == NO_CALL or opened >= start[releaser[call]]):
            releaser[call] = last_member[waiter_gate[at]]
            entry[call] = at
    return releaser, entry


def released(dependencies: Dependencies, start: Floats) -> Floats:
    """Return the time until which the dependencies account for each call: its own start, or a later one."""
    return released_by(last_to_start(*dependencies[:-1], start)[0], start)


@kernel
def released_by(releaser: Ints, start: Floats) -> Floats:
    times = start.copy()
    for call in range(len(start)):
        if releaser[call] != NO_CALL:
            times[call] = max(start[call], start[np.uint32(releaser[call])])
    return times
