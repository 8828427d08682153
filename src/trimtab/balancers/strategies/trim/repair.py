"""Local search by moves and swaps, until every PE is under a target and the budget is kept.

Each broken limit (a PE, or the budget) has a weight that grows while no step mends it,
so the search trades one limit for another instead of stopping at a local minimum.
"""

from typing import NamedTuple

import numpy as np

from trimtab.balancers.strategies.trim.instance import Instance
from trimtab.jit import inlined, kernel
from trimtab.model.arrays import Floats, Ints

OWN_SAMPLE = 24
PE_SAMPLE = 64
PARTNER_SAMPLE = 192
NEIGHBOURS = 24
GROWTH = 1.6
DECAY = 0.97
SEED = 88172645463325252
_BUDGET = -1  # as a limit, and so the last of the weights


class _Search(NamedTuple):
    place: Ints
    load: Floats
    weight: Floats
    newest: Ints  # each PE's objects form a list, linked both ways
    older: Ints
    newer: Ints
    migrants: Ints  # an indexed set: its members, and last their number
    migrant_at: Ints
    overloaded: Ints
    overloaded_at: Ints
    random: Ints
    own: Ints  # the samples of one step: objects to move, PEs to move them to, objects to swap them with
    targets: Ints
    partners: Ints


@kernel
def repair(instance: Instance, start: Ints, target: float, budget: int, effort: int) -> tuple[Ints, bool]:
    """A placement, and whether it keeps both limits. Effort counts the steps weighed."""
    search = _begin(instance, start, target, effort)
    overloaded, weight, middle = search.overloaded, search.weight, len(start) // 2
    typical = weight[_BUDGET] = max(1.0, instance.work[middle] + instance.stall[middle])
    while overloaded[-1] or search.migrants[-1] > budget:
        if effort < 0:
            return search.place, False
        surplus = search.migrants[-1] - budget
        over_budget = surplus > 0 and _random(search.random, overloaded[-1] + 1) == 0
        limit = _BUDGET if over_budget else overloaded[_random(search.random, overloaded[-1])]
        item, to, partner, weighed = _best_step(instance, search, limit, target, surplus, -1e-9 * typical)
        effort -= weighed + 32
        if item < 0:
            weight[limit] *= GROWTH * (1 + _random(search.random, 1024) / 8192)
            if weight[limit] > 1e12 * (typical if over_budget else 1):
                weight[:], weight[_BUDGET] = 1.0, typical
            continue
        source = search.place[item]
        _move(instance, search, item, to)
        if partner >= 0:
            _move(instance, search, partner, source)
        _set_member(overloaded, search.overloaded_at, source, search.load[source] > target)
        _set_member(overloaded, search.overloaded_at, to, search.load[to] > target)
        for at in range(len(weight) if len(weight) <= 4 * PE_SAMPLE else 0):
            weight[at] = 1 + (weight[at] - 1) * DECAY
    return search.place, True


@kernel
def _begin(instance: Instance, start: Ints, target: float, seed: int) -> _Search:
    count, pes = len(start), len(instance.base)
    search = _Search(
        place=start.copy(),
        load=instance.base.copy(),
        weight=np.ones(pes + 1),
        newest=np.full(pes, -1, np.int32),
        older=np.empty(count, np.int32),
        newer=np.empty(count, np.int32),
        migrants=np.zeros(count + 1, np.int32),
        migrant_at=np.full(count, -1, np.int32),
        overloaded=np.zeros(pes + 1, np.int32),
        overloaded_at=np.full(pes, -1, np.int32),
        random=np.full(1, SEED + seed),
        own=np.empty(OWN_SAMPLE, np.int32),
        targets=np.empty(PE_SAMPLE + 1, np.int32),
        partners=np.empty(PARTNER_SAMPLE + NEIGHBOURS, np.int32),
    )
    for item in range(count):
        pe = start[item]
        search.load[pe] += instance.work[item] * instance.slowness[pe] + instance.stall[item]
        _link(search.newest, search.older, search.newer, item, pe)
        if pe != instance.home[item]:
            _set_member(search.migrants, search.migrant_at, item, True)
    for pe in range(pes):
        _set_member(search.overloaded, search.overloaded_at, pe, search.load[pe] > target)
    return search


@kernel
def _best_step(
    instance: Instance, search: _Search, limit: int, target: float, surplus: int, best: float
) -> tuple[int, int, int, int]:
    """The sampled step that lowers the weighted excess most, if by more than `best`, and the effort it took.

    A step is an object, its new PE, and an object that comes back in exchange or -1.
    """
    work, stall, home, slowness, base = instance.work, instance.stall, instance.home, instance.slowness, instance.base
    place, load, weight, targets, partners = search.place, search.load, search.weight, search.targets, search.partners
    owned, shared_targets, shared_partners, weighed = _sample_for(search, limit)
    best_item = best_to = best_partner = -1
    for item in search.own[:owned]:
        here, origin = place[item], home[item]
        reach, options = shared_targets, shared_partners
        if 0 <= origin != here:  # going home, alone or in exchange, frees budget
            targets[reach] = origin
            reach += 1
            slots = partners[options : options + NEIGHBOURS]
            options += _sample_list(search.newest[origin], search.older, slots, search.random)[0]
        elif len(work) > PARTNER_SAMPLE:  # the next smaller objects make the finest swaps
            for other in range(item + 1, min(len(work), item + 1 + NEIGHBOURS)):
                partners[options] = other
                options += 1
        weighed += options + reach + 8
        excess, relieved = (
            max(0.0, load[here] - target),
            load[here] - target - work[item] * slowness[here] - stall[item],
        )
        for option in range(reach + options):
            partner = partners[option - reach] if option >= reach else -1
            to = place[partner] if partner >= 0 else targets[option]
            if to == here or (0 <= partner < item and origin != to):
                continue
            if base[to] + work[item] * slowness[to] + stall[item] > target:  # too large for that PE even alone
                continue
            mine, theirs = relieved, load[to] - target + work[item] * slowness[to] + stall[item]
            moves = int(origin != to) - int(origin != here)
            if partner >= 0:
                mine += work[partner] * slowness[here] + stall[partner]
                theirs -= work[partner] * slowness[to] + stall[partner]
                moves += int(home[partner] != here) - int(home[partner] != to)
            change = weight[here] * (max(0.0, mine) - excess)
            change += weight[to] * (max(0.0, theirs) - max(0.0, load[to] - target))
            change += weight[_BUDGET] * (max(0, surplus + moves) - max(0, surplus))
            change *= 1 - 0.2 * moves  # of steps that mend as much, take the one with fewer migrations
            if change < best:
                best, best_item, best_to, best_partner = change, item, to, partner
    return best_item, best_to, best_partner, weighed


@inlined
def _sample_for(search: _Search, limit: int) -> tuple[int, int, int, int]:
    """Fill the samples. Returns how many own objects, targets and partners they hold, and the effort."""
    random, migrants, count, pes = search.random, search.migrants, len(search.place), len(search.load)
    if limit == _BUDGET:
        return _sample(search.own, migrants, migrants[-1], random), 0, 0, 0
    owned, seen = _sample_list(search.newest[limit], search.older, search.own, random)
    targets, partners = min(pes, PE_SAMPLE), min(count, PARTNER_SAMPLE)
    for at in range(targets):
        search.targets[at] = at if pes == targets else _random(random, pes)
    # Where not all objects fit, half of the partners are migrants, which swap at no cost to the budget.
    taken = 0 if count == partners else _sample(search.partners[: partners // 2], migrants, migrants[-1], random)
    for at in range(taken, partners):
        search.partners[at] = at if count == partners else _random(random, count)
    return owned, targets, partners, seen + targets + partners


@kernel
def _move(instance: Instance, search: _Search, item: int, to: int) -> None:
    source, older, newer = search.place[item], search.older, search.newer
    if newer[item] >= 0:
        older[newer[item]] = older[item]
    else:
        search.newest[source] = older[item]
    if older[item] >= 0:
        newer[older[item]] = newer[item]
    _link(search.newest, older, newer, item, to)
    search.place[item] = to
    search.load[source] -= instance.work[item] * instance.slowness[source] + instance.stall[item]
    search.load[to] += instance.work[item] * instance.slowness[to] + instance.stall[item]
    _set_member(search.migrants, search.migrant_at, item, instance.home[item] != to)


@inlined
def _link(newest: Ints, older: Ints, newer: Ints, item: int, pe: int) -> None:
    older[item], newer[item] = newest[pe], -1
    if newest[pe] >= 0:
        newer[newest[pe]] = item
    newest[pe] = item


@kernel
def _set_member(members: Ints, position: Ints, item: int, is_member: bool) -> None:
    if is_member and position[item] < 0:
        members[members[-1]], position[item] = item, members[-1]
        members[-1] += 1
    elif not is_member and position[item] >= 0:
        members[-1] -= 1
        last = members[members[-1]]
        members[position[item]], position[last] = last, position[item]
        position[item] = -1


@inlined
def _random(state: Ints, below: int) -> int:
    """xorshift, so that results depend on no library's generator."""
    value = state[0]
    value ^= value << 13
    value ^= (value >> 7) & 0x1FFFFFFFFFFFFFF
    value ^= value << 17
    state[0] = value
    return int(((value >> 20) & 0xFFFFFFFF) * below >> 32)


@kernel
def _sample(into: Ints, source: Ints, size: int, state: Ints) -> int:
    """All of `source[:size]` if it fits, else a sample. Returns the number taken."""
    for at in range(min(size, len(into))):
        into[at] = source[at if size <= len(into) else _random(state, size)]
    return min(size, len(into))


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
