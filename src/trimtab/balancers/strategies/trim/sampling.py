"""Random numbers, and the sets and lists that the local search draws its samples from."""

from trimtab.model.arrays import Ints
from trimtab.support.jit import inlined, kernel

NONE = -1
"""No object: the end of a list, or the position of one that is not in a set."""
SIZE = -1
"""A set is an array of its members, in any order. Its last element, at this index, counts them."""

_LOW_57_BITS = 2**57 - 1
_LOW_32_BITS = 2**32 - 1


@kernel
def random_below(state: Ints, below: int) -> int:
    """Draw a number by Marsaglia's xorshift64 on `state[0]`, so that results depend on no library's generator."""
    value = state[0]
    value ^= value << 13
    value ^= (value >> 7) & _LOW_57_BITS  # the mask makes it an unsigned shift
    value ^= value << 17
    state[0] = value
    fraction = (value >> 20) & _LOW_32_BITS  # the middle bits, as a fraction of 2**32
    return (fraction * below) >> 32


@kernel
def set_member(members: Ints, position: Ints, item: int, is_member: bool) -> None:
    """Add to a set or remove from it, in constant time. `position` holds each item's index in `members`."""
    if is_member and position[item] == NONE:
        position[item] = members[SIZE]
        members[members[SIZE]] = item
        members[SIZE] += 1
    elif not is_member and position[item] != NONE:
        members[SIZE] -= 1
        last = members[members[SIZE]]
        members[position[item]] = last
        position[last] = position[item]
        position[item] = NONE


@kernel
def sample_set(members: Ints, into: Ints, state: Ints) -> int:
    """Take all of a set if it fits, or else a sample. Return the number taken."""
    size = members[SIZE]
    taken = min(size, len(into))
    for at in range(taken):
        into[at] = members[at if taken == size else random_below(state, size)]
    return taken


@inlined
def link(newest: Ints, older: Ints, newer: Ints, item: int, pe: int) -> None:
    """Put an object at the head of a PE's list."""
    older[item] = newest[pe]
    newer[item] = NONE
    if newest[pe] != NONE:
        newer[newest[pe]] = item
    newest[pe] = item


@inlined
def unlink(newest: Ints, older: Ints, newer: Ints, item: int, pe: int) -> None:
    if newer[item] == NONE:
        newest[pe] = older[item]
    else:
        older[newer[item]] = older[item]
    if older[item] != NONE:
        newer[older[item]] = newer[item]


@kernel
def sample_list(head: int, older: Ints, into: Ints, state: Ints) -> tuple[int, int]:
    """Reservoir-sample a PE's list. Return the number of objects kept and the number seen."""
    seen = 0
    item = head
    while item != NONE:
        at = seen if seen < len(into) else random_below(state, seen + 1)
        if at < len(into):
            into[at] = item
        seen += 1
        item = older[item]
    return min(seen, len(into)), seen
