"""Shed and fit: a placement near a target load, in time that follows the objects moved."""

import heapq

import numpy as np

from trimtab.balancers.strategies.trim.instance import Instance
from trimtab.jit import kernel
from trimtab.model.arrays import Floats, Ints

ROUNDS = 48
PAIR_TRIALS = 32


@kernel
def pack(instance: Instance, target: float, size_limit: float) -> tuple[Ints, float, int]:
    """The placement, its maximum load and its migrations. The load can end above `target`.

    Overloaded PEs shed as few objects below `size_limit` as they can, and these fill the gaps.
    One that fits nowhere goes to the roomiest PE, which in the next round sheds smaller ones.
    """
    home, pes = instance.home, len(instance.base)
    place, load = home.copy(), instance.home_load.copy()
    newest, older = np.full(pes, -1, np.int32), np.empty(len(home), np.int32)  # lists of arrivals
    ceiling = np.full(pes, size_limit)
    pool = list(instance.residents[: instance.first_resident[0]])
    for round_number in range(ROUNDS):
        for pe in np.flatnonzero((load > target) & (ceiling > 0)):
            members = _members(instance, pe, place, newest, older)
            shed = _shed(instance, members, pe, load[pe] - target, ceiling[pe])
            if not shed and round_number == 0:
                shed = _shed(instance, members, pe, load[pe] - target, np.inf)
            for item in shed:
                place[item] = -1
                load[pe] -= instance.work[item] * instance.slowness[pe] + instance.stall[item]
                pool.append(item)
            newest[pe], ceiling[pe] = -1, 0.0
            for item in members:
                if place[item] == pe and home[item] != pe:
                    older[item], newest[pe] = newest[pe], item
        if not pool:
            break
        items = np.sort(np.array(pool))
        pool.clear()
        _fill(instance, items, target, place, load)
        _force(instance, items[place[items] < 0], target, place, load, ceiling)
        for item in items:
            if place[item] != home[item]:
                older[item], newest[place[item]] = newest[place[item]], item
    return place, load.max(), int(np.count_nonzero(place != home))


@kernel
def _members(instance: Instance, pe: int, place: Ints, newest: Ints, older: Ints) -> Ints:
    residents = instance.residents[instance.first_resident[pe] : instance.first_resident[pe + 1]]
    members = [item for item in residents if place[item] == pe]
    item = newest[pe]
    while item >= 0:
        members.append(np.int64(item))
        item = older[item]
    found = np.array(members)
    return np.sort(found) if newest[pe] >= 0 else found


@kernel
def _shed(instance: Instance, members: Ints, pe: int, excess: float, ceiling: float) -> list[int]:
    """The fewest members below `ceiling` that cover `excess`, the last two overshooting least; or none."""
    items = members[instance.work[members] + instance.stall[members] < ceiling]
    cost = instance.work[items] * instance.slowness[pe] + instance.stall[items]
    order = np.argsort(-cost, kind="mergesort")
    items, cost = items[order], cost[order]
    covered = np.cumsum(cost)
    count = int(np.searchsorted(covered, excess)) + 1
    if count > len(items):
        return list(items[:0])
    if count == 1:
        return [items[np.count_nonzero(cost >= excess) - 1]]
    rest = excess - (covered[count - 3] if count > 2 else 0.0)
    first, second = count - 2, count - 1
    large, small = first, len(items) - 1
    while large < small:
        if cost[large] + cost[small] < rest:
            small -= 1
            continue
        if cost[large] + cost[small] < cost[first] + cost[second]:
            first, second = large, small
        large += 1
    chosen = list(items[: count - 2])
    chosen.extend([items[first], items[second]])
    return chosen


@kernel
def _next_free(skip: Ints, at: int) -> int:
    while skip[at] != at:
        skip[at] = skip[skip[at]]
        at = skip[at]
    return at


@kernel
def _fill(instance: Instance, items: Ints, target: float, place: Ints, load: Floats) -> None:
    """Fill the gaps, narrowest first, with the largest items, and close each with the pair that wastes least."""
    work, stall, slowness, count = instance.work[items], instance.stall[items], instance.slowness, len(items)
    rising = -(work + stall)
    room = (target - load) / slowness
    takers = np.flatnonzero(room >= (work + stall / slowness.max()).min())
    takers = takers[np.argsort(room[takers], kind="mergesort")]
    harmless = max(0.0, room[takers].sum() + rising.sum()) / (4 * len(takers) + 1)
    skip = np.arange(count + 2)
    for pe in takers:
        while True:
            gap = (target - load[pe]) / slowness[pe]
            first = _next_free(skip, np.searchsorted(rising, -gap))
            if first >= count:
                break
            runner_up = _next_free(skip, first + 1)
            waste = gap + rising[first]
            if runner_up < count and harmless < waste < -rising[runner_up]:
                half = np.searchsorted(rising, -gap / 2)
                for trial in range(first, min(half + 1, count), max(1, (half - first) // PAIR_TRIALS)):
                    one = _next_free(skip, trial)
                    if one >= count:
                        break
                    two = _next_free(skip, max(one + 1, np.searchsorted(rising, -gap - rising[one])))
                    if two < count and gap + rising[one] + rising[two] < waste:
                        first, waste = one, gap + rising[one] + rising[two]
                        if waste <= harmless:
                            break
            place[items[first]], skip[first] = pe, first + 1
            load[pe] += work[first] * slowness[pe] + stall[first]


@kernel
def _force(instance: Instance, items: Ints, target: float, place: Ints, load: Floats, ceiling: Floats) -> None:
    if not len(items):
        return
    slowness = instance.slowness
    roomiest = [((load[pe] - target) / slowness[pe], pe) for pe in range(len(load))]
    heapq.heapify(roomiest)
    for item in items:
        work, stall = instance.work[item], instance.stall[item]
        pe, passed = heapq.heappop(roomiest)[1], roomiest[:0]
        # Pass over PEs whose fixed load alone leaves no room for it.
        while roomiest and len(passed) < 64 and instance.base[pe] + work * slowness[pe] + stall > target:
            passed.append(((load[pe] - target) / slowness[pe], pe))
            pe = heapq.heappop(roomiest)[1]
        if instance.base[pe] + work * slowness[pe] + stall > target and passed:
            passed.append(((load[pe] - target) / slowness[pe], pe))
            pe = passed.pop(0)[1]
        place[item], ceiling[pe] = pe, work + stall
        load[pe] += work * slowness[pe] + stall
        passed.append(((load[pe] - target) / slowness[pe], pe))
        for entry in passed:
            heapq.heappush(roomiest, entry)
