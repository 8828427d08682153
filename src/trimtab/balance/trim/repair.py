"""Local search by moves and swaps, until every PE is under a target and the budget is kept.

Each broken limit (a PE, or the budget) has a weight that grows while no step mends it,
so the search trades one limit for another instead of stopping at a local minimum.
"""

import numpy as np

from trimtab.balance.trim.instance import Instance
from trimtab.jit import inlined, kernel
from trimtab.tables import Ints

OWN_SAMPLE = 24
PE_SAMPLE = 64
PARTNER_SAMPLE = 192
NEIGHBOURS = 24
GROWTH = 1.6
DECAY = 0.97
SEED = 88172645463325252


@inlined
def _random(state: Ints, below: int) -> int:
    value = state[0]
    value ^= value << 13
    value ^= (value >> 7) & 0x1FFFFFFFFFFFFFF
    value ^= value << 17
    state[0] = value
    return int(((value >> 20) & 0xFFFFFFFF) * below >> 32)


@kernel
def _set_member(members: Ints, position: Ints, item: int, is_member: bool) -> None:
    """An indexed set: `members[-1]` is its size, and `position` is -1 outside it."""
    if is_member and position[item] < 0:
        members[members[-1]], position[item] = item, members[-1]
        members[-1] += 1
    elif not is_member and position[item] >= 0:
        members[-1] -= 1
        last = members[members[-1]]
        members[position[item]], position[last] = last, position[item]
        position[item] = -1


@kernel
def _relink(newest: Ints, older: Ints, newer: Ints, item: int, source: int, to: int) -> None:
    if source >= 0:
        if newer[item] >= 0:
            older[newer[item]] = older[item]
        else:
            newest[source] = older[item]
        if older[item] >= 0:
            newer[older[item]] = newer[item]
    older[item], newer[item] = newest[to], -1
    if newest[to] >= 0:
        newer[newest[to]] = item
    newest[to] = item


@kernel
def _sample_list(newest: int, older: Ints, into: Ints, state: Ints) -> tuple[int, int]:
    """Reservoir-sample a PE's objects. Returns the number kept and the number seen."""
    seen, item = 0, newest
    while item >= 0:
        at = seen if seen < len(into) else _random(state, seen + 1)
        if at < len(into):
            into[at] = item
        seen, item = seen + 1, older[item]
    return min(seen, len(into)), seen


@kernel
def repair(instance: Instance, start: Ints, target: float, budget: int, effort: int) -> tuple[Ints, int]:
    """A placement and the effort left, which is negative if the search failed. Effort counts steps weighed."""
    work, stall, home, slowness = instance.work, instance.stall, instance.home, instance.slowness
    count, pes = len(work), len(slowness)
    place, load, state = start.copy(), instance.base.copy(), np.full(1, SEED + effort)
    newest, older, newer = np.full(pes, -1, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    migrants, migrant_at = np.zeros(count + 1, np.int32), np.full(count, -1, np.int32)
    overloaded, overloaded_at = np.zeros(pes + 1, np.int32), np.full(pes, -1, np.int32)
    for item in range(count):
        pe = place[item]
        load[pe] += work[item] * slowness[pe] + stall[item]
        older[item], newer[item] = newest[pe], -1
        if newest[pe] >= 0:
            newer[newest[pe]] = item
        newest[pe] = item
        if pe != home[item]:
            _set_member(migrants, migrant_at, item, True)
    for pe in range(pes):
        _set_member(overloaded, overloaded_at, pe, load[pe] > target)
    weight, typical = np.ones(pes), max(1.0, work[count // 2] + stall[count // 2])
    move_weight = typical
    own, partners = np.empty(OWN_SAMPLE, np.int32), np.empty(PARTNER_SAMPLE + NEIGHBOURS, np.int32)
    targets = np.empty(PE_SAMPLE + 1, np.int32)

    while overloaded[-1] or migrants[-1] > budget:
        if effort < 0:
            return place, -1
        surplus = migrants[-1] - budget
        mend_budget = surplus > 0 and _random(state, overloaded[-1] + 1) == 0
        source = -1 if mend_budget else overloaded[_random(state, overloaded[-1])]
        if mend_budget:
            owned = _sample(own, migrants, migrants[-1], state)
            shared = spread = 0
        else:
            owned, seen = _sample_list(newest[source], older, own, state)
            shared = _sample_partners(partners[:PARTNER_SAMPLE], count, migrants, state)
            spread = min(pes, PE_SAMPLE)
            for at in range(spread):
                targets[at] = at if pes <= PE_SAMPLE else _random(state, pes)
            effort -= seen + shared + spread
        best, best_item, best_to, best_partner = -1e-9 * typical, -1, -1, -1
        for item in own[:owned]:
            here, origin = place[item], home[item]
            options, reach = shared, spread
            if origin >= 0 and origin != here:
                targets[reach] = origin
                reach += 1
                options += _sample_list(newest[origin], older, partners[shared : shared + NEIGHBOURS], state)[0]
            if count > PARTNER_SAMPLE and not mend_budget and options == shared:
                for other in range(item + 1, min(count, item + 1 + NEIGHBOURS)):
                    partners[options] = other
                    options += 1
            effort -= options + reach + 8
            relieved = load[here] - target - work[item] * slowness[here] - stall[item]
            excess, away = max(0.0, load[here] - target), np.int64(origin != here)
            for option in range(reach + options):
                partner = partners[option - reach] if option >= reach else -1
                to = place[partner] if partner >= 0 else targets[option]
                if to == here or (0 <= partner < item and not mend_budget and origin != to):
                    continue
                mine, theirs = relieved, load[to] - target + work[item] * slowness[to] + stall[item]
                moves = np.int64(origin != to) - away
                if partner >= 0:
                    mine += work[partner] * slowness[here] + stall[partner]
                    theirs -= work[partner] * slowness[to] + stall[partner]
                    moves += np.int64(home[partner] != here) - np.int64(home[partner] != to)
                change = weight[here] * (max(0.0, mine) - excess)
                change += weight[to] * (max(0.0, theirs) - max(0.0, load[to] - target))
                change += move_weight * (max(0, surplus + moves) - max(0, surplus))
                if change < 0:
                    # Of steps that mend as much, take the one with the fewest migrations.
                    change *= 1 - 0.2 * moves
                    if change < best:
                        best, best_item, best_to, best_partner = change, item, to, partner
        effort -= 32
        if best_item < 0:
            if mend_budget:
                move_weight *= GROWTH
            else:
                weight[source] *= GROWTH * (1 + _random(state, 1024) / 8192)
            if max(move_weight / typical, weight[source]) > 1e12:
                weight[:], move_weight = 1.0, typical
            continue
        here = place[best_item]
        for item, source, to in ((best_item, here, np.int32(best_to)), (best_partner, np.int32(best_to), here)):
            if item >= 0:
                _relink(newest, older, newer, item, source, to)
                place[item] = to
                load[source] -= work[item] * slowness[source] + stall[item]
                load[to] += work[item] * slowness[to] + stall[item]
                _set_member(migrants, migrant_at, item, home[item] != to)
        for pe in (np.int64(here), np.int64(best_to)):
            _set_member(overloaded, overloaded_at, pe, load[pe] > target)
        if pes <= 4 * PE_SAMPLE:
            for pe in range(pes):
                weight[pe] = 1 + (weight[pe] - 1) * DECAY
            move_weight *= DECAY
    return place, max(effort, 0)


@kernel
def _sample(into: Ints, source: Ints, size: int, state: Ints) -> int:
    """All of `source[:size]` if it fits, else a sample. Returns the number taken."""
    for at in range(min(size, len(into))):
        into[at] = source[at if size <= len(into) else _random(state, size)]
    return min(size, len(into))


@kernel
def _sample_partners(into: Ints, count: int, migrants: Ints, state: Ints) -> int:
    """Every object if they fit; else half of them migrants, which swap at no cost to the budget."""
    taken = 0 if count <= len(into) else _sample(into[: len(into) // 2], migrants, migrants[-1], state)
    for at in range(taken, min(count, len(into))):
        into[at] = at if count <= len(into) else _random(state, count)
    return min(count, len(into))
