"""A placement that knows each PE's time and memory, and keeps them up to date as objects move.

Moving an object changes only the two PEs that it moves between, even with messages: to any third PE it stays remote.
"""

from typing import NamedTuple

import numpy as np

from trimtab.balancers.memory import SLACK, Memory
from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.loads import NO_BLOCK
from trimtab.support.jit import kernel, lean

NOBODY = -1
# The rows of State.totals.
LOAD, SENT, RECEIVED, AWAY, HELD, LARGEST_WORKING = range(6)
# The entries of State.counters.
MIGRATIONS, JOURNAL_LENGTH, RANDOM = range(3)


class State(NamedTuple):
    """Objects of a block, and an object's neighbours, are the ranges that the `first_` arrays give."""

    work: Floats
    stall: Floats
    home: Ints
    migratable: Flags
    footprint: Floats
    working: Floats
    block: Ints
    first_neighbour: Ints
    neighbour: Ints
    seconds_out: Floats  # of the bytes to each neighbour
    seconds_in: Floats
    first_user: Ints
    user: Ints  # each block's objects, largest first
    block_size: Floats
    block_home: Ints
    homing_cost: float
    slowness: Floats
    limit: Floats
    is_available: Flags

    place: Ints
    totals: Floats  # by PE; messages and homing are in seconds
    with_largest_working: Ints  # how many of a PE's objects have its largest working set
    copies: Ints  # how many PEs hold each block
    copy_pe: Ints  # those PEs, from the block's first_user on
    copy_users: Ints
    cursor: Ints  # one of each PE's objects, which form a ring
    following: Ints
    preceding: Ints
    journal: Ints  # the objects that the present step has moved, each with the PE that it left
    counters: Ints


def state_of(problem: Problem, start: Ints, seed: int = 1) -> State:
    objects = len(start)
    pes = len(problem.pes)
    memory = problem.memory or _no_memory(objects, pes)
    uses_a_block = np.flatnonzero(memory.block != NO_BLOCK)
    user = uses_a_block[np.lexsort((-problem.work[uses_a_block], memory.block[uses_a_block]))]
    users = np.bincount(memory.block[user], minlength=len(memory.block_size))
    totals = np.zeros((LARGEST_WORKING + 1, pes))
    totals[LOAD] = problem.pes.background
    totals[SENT], totals[RECEIVED] = (problem.costs_per_byte.byte * side for side in problem.sent_and_received(start))
    totals[HELD] = memory.base
    first_neighbour, neighbour, seconds_out, seconds_in = _neighbours(problem)
    # Copies of fixed types, so that the kernels are compiled only once.
    state = State(
        work=problem.work.astype(float),
        stall=problem.stall.astype(float),
        home=problem.home.astype(np.int64),
        migratable=problem.migratable.copy(),
        footprint=memory.footprint.astype(float),
        working=memory.working.astype(float),
        block=memory.block.astype(np.int64),
        first_neighbour=first_neighbour,
        neighbour=neighbour,
        seconds_out=seconds_out,
        seconds_in=seconds_in,
        first_user=np.append(0, np.cumsum(users)),
        user=user,
        block_size=memory.block_size.astype(float),
        block_home=memory.block_home.astype(np.int64),
        homing_cost=float(problem.costs_per_byte.homing),
        slowness=1 / problem.pes.speed,
        limit=memory.limit * SLACK,
        is_available=problem.pes.available.copy(),
        place=start.astype(np.int64),
        totals=totals,
        with_largest_working=np.zeros(pes, np.int64),
        copies=np.zeros(len(users), np.int64),
        copy_pe=np.zeros(len(user), np.int64),
        copy_users=np.zeros(len(user), np.int64),
        cursor=np.full(pes, NOBODY),
        following=np.zeros(objects, np.int64),
        preceding=np.zeros(objects, np.int64),
        journal=np.zeros((2 * users.max(initial=1) + 2, 2), np.int64),
        counters=np.array([problem.migrations(start), 0, seed]),
    )
    _fill(state, np.random.default_rng(0).permutation(objects))
    return state


def _no_memory(objects: int, pes: int) -> Memory:
    nothing = np.zeros(objects)
    return Memory(
        nothing, nothing, np.full(objects, NO_BLOCK), np.empty(0), np.empty(0, int), np.zeros(pes), np.full(pes, np.inf)
    )


def _neighbours(problem: Problem) -> tuple[Ints, Ints, Floats, Floats]:
    objects = len(problem.load)
    messages = problem.messages
    if messages is None or not problem.costs_per_byte.byte:
        return np.zeros(objects + 1, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0)
    is_remote = messages.source != messages.target
    source = messages.source[is_remote].astype(np.int64)
    target = messages.target[is_remote].astype(np.int64)
    seconds = messages.size_bytes[is_remote] * problem.costs_per_byte.byte
    pairs, pair = np.unique(np.append(source * objects + target, target * objects + source), return_inverse=True)
    as_sender, as_receiver = np.split(pair, 2)
    first = np.searchsorted(pairs // objects, np.arange(objects + 1))
    out, into = (np.bincount(side, seconds, len(pairs)).astype(float) for side in (as_sender, as_receiver))
    return first, pairs % objects, out, into


@kernel
def _fill(state: State, shuffled: Ints) -> None:
    for one in shuffled:
        _add_to_pe(state, one, state.place[one])


@lean
def time_of(state: State, pe: int) -> float:
    totals = state.totals
    return totals[LOAD, pe] + max(totals[SENT, pe], totals[RECEIVED, pe]) + totals[AWAY, pe]


@lean
def room_of(state: State, pe: int) -> float:
    """Return a PE's free memory, which is negative if it is over its limit."""
    return state.limit[pe] - state.totals[HELD, pe] - state.totals[LARGEST_WORKING, pe]


@lean
def cost_on(state: State, one: int, pe: int) -> float:
    return state.work[one] * state.slowness[pe] + state.stall[one]


@lean
def copy_on(state: State, block: int, pe: int) -> int:
    """Return where the PE's copy is listed, or NOBODY."""
    first = state.first_user[block]
    for at in range(first, first + state.copies[block]):
        if state.copy_pe[at] == pe:
            return at
    return NOBODY


@lean
def move(state: State, one: int, to: int) -> None:
    """Move an object. `undo` takes that back, unless `keep` comes first."""
    length = state.counters[JOURNAL_LENGTH]
    state.journal[length, 0] = one
    state.journal[length, 1] = state.place[one]
    state.counters[JOURNAL_LENGTH] = length + 1
    _shift(state, one, to)


@lean
def keep(state: State) -> None:
    state.counters[JOURNAL_LENGTH] = 0


@lean
def undo(state: State) -> None:
    for at in range(state.counters[JOURNAL_LENGTH] - 1, -1, -1):
        _shift(state, state.journal[at, 0], state.journal[at, 1])
    keep(state)


@lean
def _shift(state: State, one: int, to: int) -> None:
    left = state.place[one]
    totals = state.totals
    for at in range(state.first_neighbour[one], state.first_neighbour[one + 1]):
        other = state.place[state.neighbour[at]]
        out = state.seconds_out[at]
        into = state.seconds_in[at]
        # A neighbour on the PE that it leaves becomes remote, and that PE takes over the neighbour's side.
        totals[SENT, left] += into if other == left else -out
        totals[RECEIVED, left] += out if other == left else -into
        totals[SENT, to] += -into if other == to else out
        totals[RECEIVED, to] += -out if other == to else into
    _remove(state, one, left)
    _add_to_pe(state, one, to)
    state.place[one] = to
    state.counters[MIGRATIONS] += int(left == state.home[one]) - int(to == state.home[one])


@lean
def _add_to_pe(state: State, one: int, pe: int) -> None:
    state.totals[LOAD, pe] += cost_on(state, one, pe)
    state.totals[HELD, pe] += state.footprint[one]
    _count_working(state, one, pe)
    block = state.block[one]
    if block != NO_BLOCK:
        at = copy_on(state, block, pe)
        if at == NOBODY:
            at = state.first_user[block] + state.copies[block]
            state.copies[block] += 1
            state.copy_pe[at] = pe
            state.copy_users[at] = 0
            _count_copy(state, block, pe, 1.0)
        state.copy_users[at] += 1
    after = state.cursor[pe]
    if after == NOBODY:
        state.cursor[pe] = one
        state.following[one] = one
        state.preceding[one] = one
    else:
        before = state.preceding[after]
        state.following[before] = one
        state.preceding[one] = before
        state.following[one] = after
        state.preceding[after] = one


@lean
def _remove(state: State, one: int, pe: int) -> None:
    state.totals[LOAD, pe] -= cost_on(state, one, pe)
    state.totals[HELD, pe] -= state.footprint[one]
    block = state.block[one]
    if block != NO_BLOCK:
        at = copy_on(state, block, pe)
        state.copy_users[at] -= 1
        if state.copy_users[at] == 0:
            state.copies[block] -= 1
            last = state.first_user[block] + state.copies[block]
            state.copy_pe[at] = state.copy_pe[last]
            state.copy_users[at] = state.copy_users[last]
            _count_copy(state, block, pe, -1.0)
    after = state.following[one]
    state.following[state.preceding[one]] = after
    state.preceding[after] = state.preceding[one]
    if state.cursor[pe] == one:
        state.cursor[pe] = NOBODY if after == one else after
    if state.working[one] == state.totals[LARGEST_WORKING, pe]:
        state.with_largest_working[pe] -= 1
        if state.with_largest_working[pe] == 0:
            _find_largest_working(state, pe)


@lean
def _count_copy(state: State, block: int, pe: int, sign: float) -> None:
    state.totals[HELD, pe] += sign * state.block_size[block]
    if state.block_home[block] != pe:
        state.totals[AWAY, pe] += sign * state.block_size[block] * state.homing_cost


@lean
def _count_working(state: State, one: int, pe: int) -> None:
    if state.working[one] > state.totals[LARGEST_WORKING, pe]:
        state.totals[LARGEST_WORKING, pe] = state.working[one]
        state.with_largest_working[pe] = 0
    if state.working[one] == state.totals[LARGEST_WORKING, pe]:
        state.with_largest_working[pe] += 1


@lean
def _find_largest_working(state: State, pe: int) -> None:
    state.totals[LARGEST_WORKING, pe] = 0.0
    one = state.cursor[pe]
    while one != NOBODY:
        _count_working(state, one, pe)
        one = state.following[one]
        if one == state.cursor[pe]:
            return
