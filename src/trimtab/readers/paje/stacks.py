"""Follows each container's stack of Paje states, for all events at once."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.readers.paje.events import Action

NEVER = -1


class Changes(NamedTuple):
    """Events that open or close states of one type."""

    container: Ints
    line: Ints
    action: Ints
    time: Floats
    kind: Ints  # of the state that it opens

    def at(self, chosen: Ints | Flags) -> "Changes":
        return Changes._make(column[chosen] for column in self)

    @property
    def opens(self) -> Flags:
        return self.action <= Action.SET


def stable_order(numbers: Ints) -> Ints:
    """Return the stable argsort, in the narrowest type: numpy sorts 16-bit numbers in linear time."""
    return np.argsort(numbers.astype(np.min_scalar_type(numbers.max(initial=0))), kind="stable")


def closers(changes: Changes) -> tuple[Ints, Flags]:
    """Return the change that closes each opened state, or NEVER; and flag the pops with nothing open.

    `changes` are in order of container and then line.
    """
    is_first = np.append(True, changes.container[1:] != changes.container[:-1])
    clears = is_first | (changes.action == Action.SET) | (changes.action == Action.RESET)
    is_pop = changes.action == Action.POP
    depth = _depth_after(changes.opens.astype(np.int8) - is_pop, clears)
    is_stray = is_pop & (clears | (np.roll(depth, 1) == 0))

    clearings = np.flatnonzero(clears)
    next_clearing = np.append(np.where(is_first[clearings], NEVER, clearings)[1:], NEVER).astype(np.int32)
    closer = np.repeat(next_clearing, np.diff(clearings, append=len(clears)))
    # Among the pushes and pops of one level, a pop comes right after its push.
    paired = np.flatnonzero(changes.opens | (is_pop & ~is_stray)).astype(np.int32)
    paired = paired[stable_order((depth + is_pop)[paired])]
    pops = np.flatnonzero(is_pop[paired])
    closer[paired[pops - 1]] = paired[pops]
    return closer[changes.opens], is_stray


def _depth_after(step: Ints, clears: Flags) -> Ints:
    """Return a running sum's height above its lowest point, which starts again at each clearing."""
    fall = np.where(clears, -len(step), 0)  # further than it can have risen
    fall += step
    height = np.cumsum(fall, out=fall)
    lowest = height - np.maximum(step, 0)
    height -= np.minimum.accumulate(lowest, out=lowest)
    return height.astype(np.int32)
