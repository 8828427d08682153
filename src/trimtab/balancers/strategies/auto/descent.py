"""Moves and swaps off the PEs that are likeliest to be the slowest, for as long as they pay."""

import math
from typing import NamedTuple

import numpy as np

from trimtab.balancers.memory import SLACK
from trimtab.balancers.strategies.auto.outlook import Outlook, soft_maximum
from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import hot_loop, lean

NOBODY = -1
GIVEN_SAMPLE = 16
TAKEN_SAMPLE = 8
TAKERS = 4
"""A step is the best for so many of the giver's objects, so many of a taker's, and so many takers."""
PATIENCE = 2
"""A PE is given up after this many samples without a step, each with other takers."""
PES_FOR_EACH_GIVER = 16
"""A round ranks all PEs, so a larger machine takes more steps in each."""
SOFTNESS_IN_GAP = 8
"""The search's maximum is at least as soft as the imbalance over this. A hard one sees no gain where PEs tie.

That understates a step's gain by up to the same factor, so the search goes on until steps pay that much less.
"""
LARGEST_EXPONENT = 100.0
"""Keeps a hopeless step from overflowing."""


class _State(NamedTuple):
    """The state of the descent. Each object moves at most once, so the lists of a PE's objects never change."""

    work: Floats
    price: Floats
    home: Ints
    mapping: Ints
    by_home: Ints  # the migratable objects
    first: Ints  # where each PE's objects start in `by_home`
    speed: Floats
    times: Floats  # by PE
    room: Floats  # memory, by PE
    needs: Floats  # the most memory that an object adds to a PE
    frees: Floats  # the least that it leaves behind
    log: Ints  # the objects that have moved, in order


class _Round(NamedTuple):
    number: int
    softness: float
    highest: float
    total: float  # the sum under the soft maximum's logarithm
    givers: Ints
    takers: Ints


def descend(outlook: Outlook, price: Floats, budget: int) -> Ints:
    """Return the point on a greedy path where one phase's expected maximum plus the moves' `price` is least."""
    state = _start(outlook, price)
    available = np.flatnonzero(outlook.problem.pes.available)
    failures = np.zeros(len(state.speed), np.int64)
    least = soft_maximum(state.times[available], outlook.softness)
    worth_making = 0
    moved = 0
    paid = 0.0
    number = 0
    while moved < budget and (next_round := _next_round(state, available, failures, outlook.softness, number)):
        before = moved
        moved = _take_steps(state, next_round, failures, moved, budget)
        number += 1
        paid += price[state.log[before:moved]].sum()
        total = soft_maximum(state.times[available], outlook.softness) + paid
        if total < least:
            least = total
            worth_making = moved
    undone = state.log[worth_making:moved]
    state.mapping[undone] = state.home[undone]
    return state.mapping


def _start(outlook: Outlook, price: Floats) -> _State:
    problem = outlook.problem
    home = problem.home.astype(np.int64)
    by_size = problem.by_decreasing_work
    by_home = by_size[np.argsort(home[by_size], kind="stable")]
    memory = problem.memory
    room = memory.limit * SLACK - memory.by_pe(home) if memory else np.full(len(problem.pes), np.inf)
    nothing = np.zeros(len(home))
    return _State(
        work=problem.work.astype(float),
        price=price,
        home=home,
        mapping=home.copy(),
        by_home=by_home,
        first=np.searchsorted(home[by_home], np.arange(len(problem.pes) + 1)),
        speed=problem.pes.speed.astype(float),
        times=problem.pe_times(home).astype(float),
        room=room - outlook.headroom,
        needs=memory.alone() if memory else nothing,
        frees=memory.footprint if memory else nothing,
        log=np.zeros(len(home), np.int64),
    )


def _next_round(state: _State, available: Ints, failures: Ints, softness: float, number: int) -> _Round | None:
    """Choose the givers and order the takers of a round. Return None once no PE is left that could give."""
    times = state.times[available]
    highest = float(times.max())
    softness = max(softness, (highest - float(times.mean())) / SOFTNESS_IN_GAP)
    if softness <= 0:
        return None
    terms = np.exp((times - highest) / softness)
    total = float(terms.sum())
    chance = terms / total  # of being the slowest
    order = np.argsort(chance, kind="stable")
    may_give = (chance[order] * len(available) >= 1) & (failures[available[order]] < PATIENCE)
    givers = available[order[may_give]][::-1][: 1 + len(available) // PES_FOR_EACH_GIVER]
    if not len(givers):
        return None
    return _Round(number, softness, highest, total, givers.copy(), available[order])


@hot_loop
def _take_steps(state: _State, now: _Round, failures: Ints, moved: int, budget: int) -> int:
    """Take the best step of each giver, and return how many objects have moved in all."""
    used = 0  # the takers that have had a step in this round, which go to the front of their list
    for rank in range(len(now.givers)):
        if moved == budget:
            break
        giver = now.givers[rank]
        best = (NOBODY, NOBODY, NOBODY)
        best_yield = 1 / SOFTNESS_IN_GAP
        skipped = used + failures[giver] * (rank + 1) * TAKERS
        for turn in range(min(TAKERS, len(now.takers))):
            slot = (skipped + turn) % len(now.takers)
            taker = now.takers[slot]
            if taker == giver:
                continue
            given, taken, step_yield = _best_between(state, now, giver, taker, budget - moved > 1)
            if step_yield > best_yield:
                best = (given, slot, taken)
                best_yield = step_yield
        given, slot, taken = best
        if given == NOBODY:
            failures[giver] += 1
            continue
        taker = now.takers[slot]
        now.takers[slot] = now.takers[used]
        now.takers[used] = taker
        used += 1
        failures[giver] = 0
        failures[taker] = 0
        moved = _move_and_log(state, given, taker, moved)
        if taken != NOBODY:
            moved = _move_and_log(state, taken, giver, moved)
    return moved


@lean
def _best_between(state: _State, now: _Round, giver: int, taker: int, may_swap: bool) -> tuple[int, int, float]:
    """Return the object to give, the one to take or NOBODY, and the fall of the soft maximum for each unit of price."""
    best = (NOBODY, NOBODY, 0.0)
    before = _pressure(state, now, giver, taker, NOBODY, NOBODY)
    partners = min(TAKEN_SAMPLE, state.first[taker + 1] - state.first[taker]) if may_swap else 0
    for one in range(min(GIVEN_SAMPLE, state.first[giver + 1] - state.first[giver])):
        given = _sampled(state, giver, one, GIVEN_SAMPLE, now.number)
        if given == NOBODY:
            continue
        for other in range(partners + 1):
            taken = NOBODY
            price = state.price[given]
            if other < partners:
                taken = _sampled(state, taker, other, TAKEN_SAMPLE, now.number + one)
                if taken == NOBODY:
                    continue
                price += state.price[taken]
            if not _fits_in_memory(state, giver, taker, given, taken):
                continue
            step_yield = (before - _pressure(state, now, giver, taker, given, taken)) / price
            if step_yield > best[2]:
                best = (given, taken, step_yield)
    return best


@lean
def _sampled(state: _State, pe: int, turn: int, sample: int, shift: int) -> int:
    """Return one of a sample that spans the sizes of the PE's objects, or NOBODY if that one has left."""
    count = state.first[pe + 1] - state.first[pe]
    chosen = state.by_home[state.first[pe] + (turn * count // min(sample, count) + shift) % count]
    return chosen if state.mapping[chosen] == pe else NOBODY


@lean
def _fits_in_memory(state: _State, giver: int, taker: int, given: int, taken: int) -> bool:
    if taken == NOBODY:
        return bool(state.needs[given] <= max(0.0, state.room[taker]))
    fits_there = state.needs[given] - state.frees[taken] <= max(0.0, state.room[taker])
    fits_here = state.needs[taken] - state.frees[given] <= max(0.0, state.room[giver])
    return bool(fits_there and fits_here)


@lean
def _pressure(state: _State, now: _Round, giver: int, taker: int, given: int, taken: int) -> float:
    """Return what the two PEs add to the soft maximum after the step, to first order."""
    work = 0.0 if given == NOBODY else state.work[given]
    if taken != NOBODY:
        work -= state.work[taken]
    here = state.times[giver] - work / state.speed[giver] - now.highest
    there = state.times[taker] + work / state.speed[taker] - now.highest
    return now.softness * ((_term(here, now.softness) + _term(there, now.softness)) / now.total)


@lean
def _term(above_highest: float, softness: float) -> float:
    return math.exp(min(above_highest / softness, LARGEST_EXPONENT))


@lean
def _move_and_log(state: _State, item: int, to: int, moved: int) -> int:
    home = state.home[item]
    state.times[home] -= state.work[item] / state.speed[home]
    state.times[to] += state.work[item] / state.speed[to]
    state.room[home] += state.frees[item]
    state.room[to] -= state.needs[item]
    state.mapping[item] = to
    state.log[moved] = item
    return moved + 1
