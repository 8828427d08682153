"""Random steps that may make things worse for a while. That is the way out of a dead end of full PEs."""

from typing import NamedTuple

from trimtab.balancers.strategies.trim.limited.descent import overflow, pressure
from trimtab.balancers.strategies.trim.limited.state import (
    JOURNAL_LENGTH,
    MIGRATIONS,
    NOBODY,
    State,
    keep,
    room_of,
    time_of,
    undo,
)
from trimtab.balancers.strategies.trim.limited.steps import below, destination, may_fit, next_object, shapes, trade
from trimtab.model.arrays import Ints
from trimtab.support.jit import lean, long_search

STAGES = 100
_FINE = 1024


class Schedule(NamedTuple):
    """A step's cost is the rise in pressure, plus these weights times its migrations and its bytes over a limit.

    It is taken if that is below a random share of the heat, which shrinks by `cooling` in each of the STAGES.
    """

    floor: float
    heat: float
    cooling: float
    migration_weight: float
    overflow_weight: float
    effort: int


@long_search
def anneal(state: State, schedule: Schedule, budget: int) -> Ints:
    """Return the best placement on the way: by overflow, then time down to the floor, then migrations."""
    best = state.place.copy()
    best_score = _placement_score(state, schedule.floor)
    heat = schedule.heat
    for _ in range(STAGES):
        spent = 0
        while spent < schedule.effort // STAGES:
            moved = _try_a_step(state, schedule, heat, budget, best_score[1])
            spent += 1 + abs(moved)
            if moved <= 0:
                continue
            score = _placement_score(state, schedule.floor)
            if score < best_score:
                best_score = score
                for one in range(len(best)):
                    best[one] = state.place[one]
        heat *= schedule.cooling
    return best


@lean
def _placement_score(state: State, floor: float) -> tuple[float, float, int]:
    over = 0.0
    longest = floor
    for pe in range(len(state.slowness)):
        if state.is_available[pe]:
            over += max(0.0, -room_of(state, pe))
            longest = max(longest, time_of(state, pe))
    return over, longest, state.counters[MIGRATIONS]


@lean
def _try_a_step(state: State, schedule: Schedule, heat: float, budget: int, best_time: float) -> int:
    """Try a step, and return how many objects it moved: negative if it was undone, or cannot be a new best."""
    pe = _slower_of_two(state)
    given = next_object(state, pe)
    to = NOBODY if given == NOBODY else destination(state, given, NOBODY)
    if to == NOBODY:
        return 0
    taken = next_object(state, to)
    giving, taking = shapes(state, given, taken)
    was_over = overflow(state, pe, to) > 0
    if not was_over and not may_fit(state, given, to, taken, giving, taking):
        return 0
    before = _pair_cost(state, schedule, pe, to)
    trade(state, given, to, taken, giving, taking)
    moved = state.counters[JOURNAL_LENGTH]
    is_allowed = state.counters[MIGRATIONS] <= budget and (was_over or overflow(state, pe, to) == 0)
    if not is_allowed or _pair_cost(state, schedule, pe, to) - before > heat * below(state, _FINE) / _FINE:
        undo(state)
        return -moved
    keep(state)
    return moved if was_over or max(time_of(state, pe), time_of(state, to)) <= best_time else -moved


@lean
def _slower_of_two(state: State) -> int:
    first = below(state, len(state.slowness))
    second = below(state, len(state.slowness))
    return first if room_of(state, first) < 0 or time_of(state, first) >= time_of(state, second) else second


@lean
def _pair_cost(state: State, schedule: Schedule, first: int, second: int) -> float:
    migrations = schedule.migration_weight * state.counters[MIGRATIONS]
    return (
        pressure(state, first, second, schedule.floor)
        + migrations
        + schedule.overflow_weight * overflow(state, first, second)
    )
