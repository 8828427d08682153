"""Relieving the worst PE, one best step at a time. It moves little, and stops at the first dead end."""

import numpy as np

from trimtab.balancers.strategies.trim.limited.state import MIGRATIONS, NOBODY, State, keep, room_of, time_of, undo
from trimtab.balancers.strategies.trim.limited.steps import destination, may_fit, next_object, shapes, trade
from trimtab.model.arrays import Flags
from trimtab.support.jit import lean, long_search

LEAST_GAIN = 1e-9
"""A share of a PE's time or limit. Less is rounding."""
PATIENCE = 100
"""A PE is given up after this many samples without a step that helps."""


@long_search
def descend(state: State, floor: float, enough: float, budget: int, sample: int, effort: int) -> None:
    """Get PEs under their memory limits, and then lower the slowest until it is down to `enough`.

    Of each `sample` of steps it takes the one with most gain for each migration. Time below `floor` counts for nothing.
    """
    is_given_up = np.zeros(len(state.slowness), np.bool_)
    failures = 0
    for _ in range(effort // sample):
        worst, fastest = _worst_and_fastest(state, is_given_up)
        is_over = room_of(state, worst) < 0 and not is_given_up[worst]
        if not is_over and time_of(state, worst) <= enough:
            return
        if _take_best_step(state, worst, fastest, is_over, floor, budget, sample):
            failures = 0
            continue
        failures += 1
        if failures == PATIENCE:
            if not is_over:
                return
            is_given_up[worst] = True
            failures = 0


@lean
def _worst_and_fastest(state: State, is_given_up: Flags) -> tuple[int, int]:
    """Return the worst PE and the fastest. The worst is the fullest over its limit, or else the slowest."""
    fullest = NOBODY
    slowest = NOBODY
    fastest = NOBODY
    least_room = 0.0
    longest = -np.inf
    shortest = np.inf
    for pe in range(len(state.slowness)):
        if not state.is_available[pe]:
            continue
        time = time_of(state, pe)
        room = room_of(state, pe)
        if room < least_room and not is_given_up[pe]:
            least_room = room
            fullest = pe
        if time > longest:
            longest = time
            slowest = pe
        if time < shortest and room > 0:
            shortest = time
            fastest = pe
    return (slowest if fullest == NOBODY else fullest), fastest


@lean
def overflow(state: State, first: int, second: int) -> float:
    return max(0.0, -room_of(state, first)) + max(0.0, -room_of(state, second))


@lean
def pressure(state: State, first: int, second: int, floor: float) -> float:
    """Score two PEs' times by their squares, so that evening out two slow PEs counts as progress."""
    one = max(0.0, time_of(state, first) - floor)
    other = max(0.0, time_of(state, second) - floor)
    return one * one + other * other


@lean
def _take_best_step(state: State, pe: int, fastest: int, is_over: bool, floor: float, budget: int, sample: int) -> bool:
    best = (NOBODY, NOBODY, NOBODY, NOBODY, NOBODY)
    best_gain = (0.0, 0.0)
    migrations = state.counters[MIGRATIONS]
    time = time_of(state, pe)
    for _ in range(sample):
        given = next_object(state, pe)
        to = NOBODY if given == NOBODY else destination(state, given, fastest)
        if to == NOBODY:
            continue
        taken = next_object(state, to)
        giving, taking = shapes(state, given, taken)
        if not may_fit(state, given, to, taken, giving, taking):
            continue
        room_there = min(0.0, room_of(state, to))
        overflow_before = overflow(state, pe, to)
        pressure_before = pressure(state, pe, to, floor)
        trade(state, given, to, taken, giving, taking)
        moved = max(1, state.counters[MIGRATIONS] - migrations)
        freed = overflow_before - overflow(state, pe, to)
        gain = (freed / moved if is_over else 0.0, (pressure_before - pressure(state, pe, to, floor)) / moved)
        if is_over:
            helps = freed > LEAST_GAIN * overflow_before
        else:
            helps = freed >= 0 and max(time_of(state, pe), time_of(state, to)) < time * (1 - LEAST_GAIN)
        is_allowed = room_of(state, to) >= room_there and state.counters[MIGRATIONS] <= budget
        undo(state)
        if helps and is_allowed and (best[0] == NOBODY or gain > best_gain):
            best = (given, to, taken, giving, taking)
            best_gain = gain
    if best[0] == NOBODY:
        return False
    trade(state, best[0], best[1], best[2], best[3], best[4])
    keep(state)
    return True
