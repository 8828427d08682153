"""The steps of the local search: trades between two PEs, drawn at random from a fixed seed."""

from trimtab.balancers.strategies.trim.limited.state import (
    NOBODY,
    RANDOM,
    State,
    copy_on,
    cost_on,
    move,
    room_of,
    time_of,
)
from trimtab.model.loads import NO_BLOCK
from trimtab.support.jit import lean

# What a PE gives. A cluster is its objects of one block: only giving all of them frees the block's memory.
NOTHING, ONE_OBJECT, WHOLE_CLUSTER, PART_OF_A_CLUSTER = range(4)
_MODULUS = 2**31 - 1
_MULTIPLIER = 48271
"""Park and Miller's generator, which gives the same numbers in Python and compiled."""
_MOST_SKIPPED = 4


@lean
def below(state: State, bound: int) -> int:
    state.counters[RANDOM] = state.counters[RANDOM] * _MULTIPLIER % _MODULUS
    return state.counters[RANDOM] * bound >> 31


@lean
def next_object(state: State, pe: int) -> int:
    """Return the PE's object whose turn it is, or NOBODY if the PE is empty or that one cannot move."""
    one = state.cursor[pe]
    if one == NOBODY:
        return NOBODY
    for _ in range(1 + below(state, _MOST_SKIPPED)):
        one = state.following[one]
    state.cursor[pe] = one
    return one if state.migratable[one] else NOBODY


@lean
def destination(state: State, one: int, favourite: int) -> int:
    """Return the object's home, a PE with its block or a neighbour, the favourite, or any PE; or NOBODY."""
    choice = below(state, 8)
    neighbours = state.first_neighbour[one + 1] - state.first_neighbour[one]
    block = state.block[one]
    pe = state.place[one]
    if choice == 0:
        pe = state.home[one]
    elif choice <= 2 and block != NO_BLOCK:
        pe = state.copy_pe[state.first_user[block] + below(state, state.copies[block])]
    elif choice <= 4 and neighbours:
        pe = state.place[state.neighbour[state.first_neighbour[one] + below(state, neighbours)]]
    if pe == state.place[one] or pe == NOBODY:
        pe = favourite if favourite != NOBODY and below(state, 2) else below(state, len(state.slowness))
    return pe if pe != state.place[one] and state.is_available[pe] else NOBODY


@lean
def shapes(state: State, given: int, taken: int) -> tuple[int, int]:
    giving = ONE_OBJECT if state.block[given] == NO_BLOCK else ONE_OBJECT + below(state, 3)
    if taken == NOBODY:
        return giving, NOTHING
    return giving, below(state, 2 if state.block[taken] == NO_BLOCK else 3)


@lean
def may_fit(state: State, given: int, to: int, taken: int, giving: int, taking: int) -> bool:
    """Return whether a trade may fit, by a quick look at the blocks. That spares most trials of a full PE."""
    source = state.place[given]
    there = _new_copy(state, given, to)
    here = 0.0
    if taking != NOTHING:
        there -= _freed_copy(state, taken, taking)
        here = _new_copy(state, taken, source) - _freed_copy(state, given, giving)
    return there <= max(0.0, room_of(state, to)) and here <= max(0.0, room_of(state, source))


@lean
def _new_copy(state: State, one: int, pe: int) -> float:
    block = state.block[one]
    return state.block_size[block] if block != NO_BLOCK and copy_on(state, block, pe) == NOBODY else 0.0


@lean
def _freed_copy(state: State, one: int, shape: int) -> float:
    """Return the memory that an object frees by leaving, its own included."""
    block = state.block[one]
    own = state.footprint[one] + state.working[one]
    if block == NO_BLOCK:
        return own
    users = state.copy_users[copy_on(state, block, state.place[one])]
    return state.block_size[block] + users * own if shape == WHOLE_CLUSTER or users == 1 else own


@lean
def trade(state: State, given: int, to: int, taken: int, giving: int, taking: int) -> None:
    source = state.place[given]
    if taking == WHOLE_CLUSTER and state.block[taken] != state.block[given]:
        _move_cluster(state, state.block[taken], to, source, False)
    elif taking != NOTHING:
        move(state, taken, source)
    if giving == ONE_OBJECT:
        move(state, given, to)
    else:
        _move_cluster(state, state.block[given], source, to, giving == PART_OF_A_CLUSTER)


@lean
def _move_cluster(state: State, block: int, source: int, to: int, until_even: bool) -> None:
    """Move a block's objects, largest first, so that a part takes few migrations and small ones make it exact."""
    for at in range(state.first_user[block], state.first_user[block + 1]):
        one = state.user[at]
        if state.place[one] != source or not state.migratable[one]:
            continue
        if until_even:
            taker_after = time_of(state, to) + cost_on(state, one, to)
            giver_after = time_of(state, source) - cost_on(state, one, source)
            if taker_after > giver_after:
                continue
        move(state, one, to)
