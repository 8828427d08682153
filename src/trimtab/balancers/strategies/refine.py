"""Charm++'s RefineLB: move objects off overloaded PEs, under a limit found by bisection.

Its faults are kept: the answer is the last attempt, even a failed one, and an emptied PE's load goes stale.
"""

from typing import NamedTuple

import numpy as np

from trimtab.balancers.balancer import Balancer, without_limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy import rehome
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.loads import FOREIGN
from trimtab.support.jit import hot_loop, kernel
from trimtab.support.palette import GREEN

FIRST_LIMIT = 1.05
LIMIT_STEP = 0.01
"""The limits that Charm++ tries are 1.05, 1.06 and so on, times the mean load."""
_BELOW_ROUNDING = 1 - 1e-12
"""Keeps a shortcut from skipping a PE that the exact test, which rounds differently, would take."""
_NONE = -1


class _State(NamedTuple):
    time: Floats
    home: Ints
    migratable: Flags
    speed: Floats
    background: Floats
    available: Flags
    place: Ints
    newest: Ints  # each PE's list of objects runs from here through `older`
    older: Ints
    total: Floats  # of each PE's objects
    load: Floats  # the same with the background


def refine(problem: Problem) -> Ints:
    if (problem.home == FOREIGN).any():
        # The original has no foreign objects; they start on the lightest PEs.
        placed = np.where(problem.home == FOREIGN, rehome(problem, problem.home), problem.home)
        problem = problem.moved_to(placed)
    pes = problem.pes
    state = _State(
        time=problem.load,
        home=problem.home,
        migratable=problem.migratable,
        speed=pes.speed,
        background=pes.background,
        available=pes.available,
        place=problem.home.copy(),
        newest=np.full(len(pes), _NONE),
        older=np.full(len(problem.load), _NONE),
        total=np.zeros(len(pes)),
        load=pes.background.copy(),
    )
    _refine(state)
    return state.place


@kernel
def _refine(state: _State) -> None:
    _put_home(state)
    available = np.flatnonzero(state.available)
    for pe in np.flatnonzero(~state.available):
        while state.newest[pe] != _NONE:
            _reassign(state, state.newest[pe], available[0])
    average = 0.0
    for amount in np.concatenate((state.time, state.background[available])):
        average += amount
    average /= len(available)
    if average == 0:
        return

    # Bisect between the first limit and one that the heaviest PE already keeps.
    low = 0
    high = int((state.load[available].max() / average - FIRST_LIMIT) / LIMIT_STEP + 1)
    if _refine_at_step(state, low, average):
        return
    if not _refine_at_step(state, high, average):
        return
    while high - low > 1:
        middle = (low + high) // 2
        _put_home(state)
        if _refine_at_step(state, middle, average):
            high = middle
        else:
            low = middle


@kernel
def _put_home(state: _State) -> None:
    state.newest[:] = _NONE
    state.total[:] = 0.0
    for item in range(len(state.time)):
        _enter(state, item, state.home[item])


@kernel
def _load_on_pe(state: _State, item: int, pe: int) -> float:
    return state.time[item] * (state.speed[state.home[item]] / state.speed[pe])


@kernel
def _enter(state: _State, item: int, pe: int) -> None:
    state.place[item] = pe
    state.older[item] = state.newest[pe]
    state.newest[pe] = item
    state.total[pe] += _load_on_pe(state, item, pe)
    state.load[pe] = state.total[pe] + state.background[pe]


@kernel
def _reassign(state: _State, item: int, to: int) -> None:
    pe = state.place[item]
    if state.newest[pe] == item:
        state.newest[pe] = state.older[item]
    else:
        newer = state.newest[pe]
        while state.older[newer] != item:
            newer = state.older[newer]
        state.older[newer] = state.older[item]
    state.total[pe] -= _load_on_pe(state, item, pe)
    state.load[pe] = state.total[pe] + state.background[pe]
    _enter(state, item, to)


@hot_loop
def _refine_at_step(state: _State, step: int, average: float) -> bool:
    """Move objects off the heaviest PE, one at a time. Return whether that brought every PE within the limit."""
    limit = (step * LIMIT_STEP + FIRST_LIMIT) * average
    load, available = state.load, state.available
    heavy = list(np.flatnonzero((load > limit) | (~available & (state.newest != _NONE))))
    light = list(np.flatnonzero(available & (load < average)))  # scanned from its end: newest first
    while heavy:
        heaviest = 0
        for at in range(len(heavy)):
            if load[heavy[at]] > load[heavy[heaviest]]:
                heaviest = at
        donor = heavy.pop(heaviest)
        item, at = _best_pair(state, donor, light, limit)
        if item == _NONE:
            return False
        _reassign(state, item, light[at])
        if load[light[at]] > average:
            light.pop(at)
        if load[donor] > limit or (not available[donor] and state.newest[donor] != _NONE):
            heavy.append(donor)
        elif available[donor] and load[donor] < average:
            light.append(donor)
    return True


@kernel
def _best_pair(state: _State, donor: int, light: list[int], limit: float) -> tuple[int, int]:
    """Return the donor's largest object that fits on a light PE, and that PE's position in `light`."""
    time, speed, load = state.time, state.speed, state.load
    best = _NONE
    best_at = 0
    best_time = 0.0
    least_better_work = 0.0  # a PE without room for this cannot improve on the best pair
    for at in range(len(light) - 1, -1, -1):
        pe = light[at]
        if least_better_work / speed[pe] * _BELOW_ROUNDING + load[pe] >= limit:
            continue
        item = state.newest[donor]
        while item != _NONE:
            if state.migratable[item] and time[item] > best_time and _load_on_pe(state, item, pe) + load[pe] < limit:
                best = item
                best_at = at
                best_time = time[item]
            item = state.older[item]
        least_better_work = np.inf
        item = state.newest[donor]
        while item != _NONE:
            if state.migratable[item] and time[item] > best_time:
                least_better_work = min(least_better_work, time[item] * speed[state.home[item]])
            item = state.older[item]
        if least_better_work == np.inf:
            break
    return best, best_at


def _departures(problem: Problem) -> list[str]:
    if (problem.home == FOREIGN).any():
        return ["RefineLB has no foreign objects; refine first puts them on the lightest PEs."]
    return []


BALANCER = Balancer(
    "refine",
    without_limits(refine),
    colour=GREEN,
    charm_options="+balancer RefineLB (Charm++ 6.10)",
    departures=_departures,
)
