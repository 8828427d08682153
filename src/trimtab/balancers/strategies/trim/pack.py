"""Shed and fit: a placement near a target load, in time that follows the objects moved.

In each round the overloaded PEs shed as few objects as they can, and these fill the other PEs' gaps. An object that
fits nowhere is forced onto the roomiest PE, which in the next round sheds smaller ones in exchange.
"""

import heapq

import numpy as np

from trimtab.balancers.strategies.trim.instance import Instance
from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import kernel

ROUNDS = 48
"""Each round exchanges objects for smaller ones, so the rounds end by themselves. This only caps their time."""
PAIR_TRIALS = 32
"""About how many objects are tried as the larger of a pair that closes a gap. More waste less, and take longer."""
WASTE_DIVISOR = 4
"""A gap may stay open if it is below its even share of the spare room, divided by this. The rest is a reserve."""
MOST_PASSED_OVER = 64
"""A forced object looks at no more than this many further PEs, so that it costs the same on any machine."""

_NONE = -1  # the end of a list, and the place of an object that has been shed


@kernel
def pack(instance: Instance, target: float, size_limit: float) -> tuple[Ints, float, int]:
    """Return the placement, its maximum load and its migrations. The load can end above `target`.

    PEs first shed objects below `size_limit`, and larger ones only if those do not suffice.
    """
    home = instance.home
    place = home.copy()
    load = instance.home_load.copy()
    # The objects that have arrived on a PE form a list, from `newest[pe]` through `older`.
    newest = np.full(len(load), _NONE, np.int32)
    older = np.empty(len(home), np.int32)
    # A PE may shed only objects below its ceiling; 0 means that it has had its turn.
    ceiling = np.full(len(load), size_limit)
    pool = list(instance.residents[: instance.first_resident[0]])  # the homeless

    for round_number in range(ROUNDS):
        for pe in np.flatnonzero((load > target) & (ceiling > 0)):
            members = _members(instance, pe, place, newest, older)
            shed = _shed(instance, members, pe, load[pe] - target, ceiling[pe])
            if not shed and round_number == 0:
                shed = _shed(instance, members, pe, load[pe] - target, np.inf)
            for item in shed:
                place[item] = _NONE
                load[pe] -= instance.work[item] * instance.slowness[pe] + instance.stall[item]
                pool.append(item)
            ceiling[pe] = 0.0
            newest[pe] = _NONE
            for item in members:
                if place[item] == pe and home[item] != pe:
                    older[item] = newest[pe]
                    newest[pe] = item
        if not pool:
            break

        items = np.sort(np.array(pool))  # largest first
        pool.clear()
        _fill_gaps(instance, items, target, place, load)
        _force(instance, items[place[items] == _NONE], target, place, load, ceiling)
        for item in items:
            if place[item] != home[item]:
                older[item] = newest[place[item]]
                newest[place[item]] = item
    return place, load.max(), int(np.count_nonzero(place != home))


@kernel
def _members(instance: Instance, pe: int, place: Ints, newest: Ints, older: Ints) -> Ints:
    """Return the objects on a PE, largest first."""
    residents = instance.residents[instance.first_resident[pe] : instance.first_resident[pe + 1]]
    members = [item for item in residents if place[item] == pe]
    if newest[pe] == _NONE:
        return np.array(members, np.int64)
    item = newest[pe]
    while item != _NONE:
        members.append(np.int64(item))
        item = older[item]
    return np.sort(np.array(members, np.int64))


@kernel
def _shed(instance: Instance, members: Ints, pe: int, excess: float, ceiling: float) -> list[int]:
    """Return the fewest members below `ceiling` that cover `excess`, or none if all of them do not.

    Of costs 9, 6, 5 and 2, an excess of 10 takes two. 9 and 6 would do, but 9 and 2 leave less to place.
    """
    items = members[instance.work[members] + instance.stall[members] < ceiling]
    cost = instance.work[items] * instance.slowness[pe] + instance.stall[items]
    order = np.argsort(-cost, kind="mergesort")
    items = items[order]
    cost = cost[order]
    covered = np.cumsum(cost)
    needed = int(np.searchsorted(covered, excess)) + 1
    if needed > len(items):
        return list(items[:0])  # numba cannot tell the type of []
    if needed == 1:
        smallest_that_covers = np.count_nonzero(cost >= excess) - 1
        return [items[smallest_that_covers]]

    # All but two are the largest. The last two are the pair that covers the rest with least to spare.
    largest = needed - 2
    rest = excess - covered[largest - 1] if largest else excess
    first, second = largest, largest + 1
    large, small = largest, len(items) - 1
    while large < small:
        if cost[large] + cost[small] < rest:
            small -= 1
            continue
        if cost[large] + cost[small] < cost[first] + cost[second]:
            first, second = large, small
        large += 1
    chosen = list(items[:largest])
    chosen.append(items[first])
    chosen.append(items[second])
    return chosen


@kernel
def _fill_gaps(instance: Instance, items: Ints, target: float, place: Ints, load: Floats) -> None:
    """Fill the gaps, narrowest first, with the largest items, and close each with the pair that wastes least."""
    work = instance.work[items]
    stall = instance.stall[items]
    slowness = instance.slowness
    minus_size = -(work + stall)  # rises, as searchsorted needs
    room = (target - load) / slowness
    takers = np.flatnonzero(room >= (work + stall / slowness.max()).min())
    takers = takers[np.argsort(room[takers], kind="mergesort")]
    spare_room = max(0.0, _total(room[takers]) + _total(minus_size))
    harmless = spare_room / (WASTE_DIVISOR * len(takers) + 1)

    skip = np.arange(len(items) + 2)  # a placed item points past itself; two more stand for the end
    for pe in takers:
        while True:
            gap = (target - load[pe]) / slowness[pe]
            chosen = _next_free(skip, np.searchsorted(minus_size, -gap))
            if chosen >= len(items):
                break
            runner_up = _next_free(skip, chosen + 1)
            waste = gap + minus_size[chosen]
            if runner_up < len(items) and harmless < waste < -minus_size[runner_up]:
                chosen = _larger_of_best_pair(minus_size, skip, gap, chosen, harmless)
            place[items[chosen]] = pe
            skip[chosen] = chosen + 1
            load[pe] += work[chosen] * slowness[pe] + stall[chosen]


@kernel
def _larger_of_best_pair(minus_size: Floats, skip: Ints, gap: float, largest: int, harmless: float) -> int:
    """Return the larger item of the pair that best fills a gap, or `largest` if no pair wastes less.

    A gap of 10 takes 6 and then 4, rather than 7 alone.
    """
    count = len(minus_size)
    best = largest
    least_waste = gap + minus_size[largest]
    half = int(np.searchsorted(minus_size, -gap / 2))  # the larger of a pair fills at least half of the gap
    stride = max(1, (half - largest) // PAIR_TRIALS)
    for trial in range(largest, min(half + 1, count), stride):
        larger = _next_free(skip, trial)
        if larger >= count:
            break
        first_that_fits = np.searchsorted(minus_size, -gap - minus_size[larger])
        smaller = _next_free(skip, max(larger + 1, first_that_fits))
        if smaller >= count:
            continue
        waste = gap + minus_size[larger] + minus_size[smaller]
        if waste < least_waste:
            best = larger
            least_waste = waste
            if waste <= harmless:
                break
    return best


@kernel
def _next_free(skip: Ints, at: int) -> int:
    """Return the first item from `at` on that is not placed yet. It shortens the path for the next search."""
    while skip[at] != at:
        skip[at] = skip[skip[at]]
        at = skip[at]
    return at


@kernel
def _total(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@kernel
def _force(instance: Instance, items: Ints, target: float, place: Ints, load: Floats, ceiling: Floats) -> None:
    """Put each item on the roomiest PE, which may then shed objects that are smaller than it."""
    if not len(items):
        return
    base = instance.base
    slowness = instance.slowness
    roomiest = [((load[pe] - target) / slowness[pe], pe) for pe in range(len(load))]
    heapq.heapify(roomiest)
    for item in items:
        work = instance.work[item]
        stall = instance.stall[item]
        # Pass over PEs whose fixed load alone leaves no room for it. If that is all of them, take the roomiest.
        passed = roomiest[:0]
        entry = heapq.heappop(roomiest)
        while base[entry[1]] + work * slowness[entry[1]] + stall > target:
            passed.append(entry)
            if not roomiest or len(passed) > MOST_PASSED_OVER:
                entry = passed.pop(0)
                break
            entry = heapq.heappop(roomiest)
        pe = entry[1]
        place[item] = pe
        ceiling[pe] = work + stall
        load[pe] += work * slowness[pe] + stall
        passed.append(((load[pe] - target) / slowness[pe], pe))
        for entry in passed:
            heapq.heappush(roomiest, entry)
