"""Local search by moves and swaps, until every PE is under a target and the budget is kept.

A limit is one PE's target, or the budget. The search lowers the sum over the limits of weight x excess. It picks a
broken limit at random, and takes the best of a sample of steps that could mend it. If none helps, that limit's weight
grows, until it pays to break another limit instead. So the search does not stop at a local minimum.
"""

from typing import NamedTuple

import numpy as np

from trimtab.balancers.strategies.trim.instance import HOMELESS, Instance
from trimtab.balancers.strategies.trim.sampling import (
    NONE,
    SIZE,
    link,
    random_below,
    sample_list,
    sample_set,
    set_member,
    unlink,
)
from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import hot_loop, kernel

# The samples keep a step's cost the same on a problem of any size. Larger ones give better steps, but fewer.
OWN_SAMPLE = 24
"""Objects that are tried as the one that leaves."""
PE_SAMPLE = 64
"""PEs that each of those is tried on."""
PARTNER_SAMPLE = 192
"""Objects that each of those is tried in exchange for."""
NEIGHBOURS = 24
"""Further partners that suit one object: those on its home, or those next to it in size."""

GROWTH = 1.6
"""A weight grows by this when no step helps. A larger factor leaves a dead end sooner, but undoes more."""
JITTER = 0.125
"""Growth is up to this share larger, at random, so that two limits cannot take turns for ever."""
JITTER_LEVELS = 1024
DECAY = 0.97
"""After each step, weights fall back towards 1 by this factor, so that old dead ends are forgotten."""
MOST_DECAYING_WEIGHTS = 256
"""With more weights than this, decaying them all would rival the cost of the step, so they stay."""
MOST_GROWTH = 1e12
"""When a weight has grown this much, the others are close to being lost in rounding, and all start again."""
LEAST_GAIN = 1e-9
"""A step must gain this share of a typical object's size. Less is rounding, and could go round in circles."""
MIGRATION_DISCOUNT = 0.2
"""A step's gain counts this much less for each migration that it adds, so that thrifty steps win close calls."""

# Effort is counted in steps weighed. These charge for the rest of the work, so that effort follows time.
EFFORT_PER_STEP = 32
EFFORT_PER_OBJECT = 8

SEED = 88172645463325252
"""Any large number would do; this is the one in Marsaglia's description of xorshift64."""

_BUDGET = -1  # as a limit, and so the last of the weights


class _Search(NamedTuple):
    place: Ints
    load: Floats
    weight: Floats
    newest: Ints  # each PE's objects form a list, from here through `older` and back through `newer`
    older: Ints
    newer: Ints
    migrants: Ints  # the set of objects away from home
    migrant_at: Ints
    overloaded: Ints  # the set of PEs above the target
    overloaded_at: Ints
    random: Ints
    own: Ints  # the samples of one step: objects to move, PEs to move them to, objects to swap them with
    destinations: Ints
    partners: Ints


@kernel
def repair(instance: Instance, start: Ints, target: float, budget: int, effort: int) -> tuple[Ints, bool]:
    """Return a placement, and whether it keeps both limits."""
    search = _begin(instance, start, target, SEED + effort)
    weight = search.weight
    # One migration too many starts out as bad as one typical object too many on a PE.
    middle = len(start) // 2
    typical_size = max(1.0, instance.work[middle] + instance.stall[middle])
    weight[_BUDGET] = typical_size

    while search.overloaded[SIZE] or search.migrants[SIZE] > budget:
        if effort < 0:
            return search.place, False
        surplus = search.migrants[SIZE] - budget
        limit = _broken_limit(search, surplus)
        item, to, partner, weighed = _best_step(instance, search, limit, target, surplus, LEAST_GAIN * typical_size)
        effort -= weighed + EFFORT_PER_STEP
        if item == NONE:
            _grow(weight, limit, typical_size, search.random)
            continue

        source = search.place[item]
        _move(instance, search, item, to)
        if partner != NONE:
            _move(instance, search, partner, source)
        set_member(search.overloaded, search.overloaded_at, source, search.load[source] > target)
        set_member(search.overloaded, search.overloaded_at, to, search.load[to] > target)
        if len(weight) <= MOST_DECAYING_WEIGHTS:
            for at in range(len(weight)):
                weight[at] = 1 + (weight[at] - 1) * DECAY
    return search.place, True


@kernel
def _begin(instance: Instance, start: Ints, target: float, seed: int) -> _Search:
    count = len(start)
    pes = len(instance.base)
    search = _Search(
        place=start.copy(),
        load=instance.base.copy(),
        weight=np.ones(pes + 1),
        newest=np.full(pes, NONE, np.int32),
        older=np.empty(count, np.int32),
        newer=np.empty(count, np.int32),
        migrants=np.zeros(count + 1, np.int32),
        migrant_at=np.full(count, NONE, np.int32),
        overloaded=np.zeros(pes + 1, np.int32),
        overloaded_at=np.full(pes, NONE, np.int32),
        random=np.full(1, seed),
        own=np.empty(OWN_SAMPLE, np.int32),
        destinations=np.empty(PE_SAMPLE + 1, np.int32),  # one more for an object's home
        partners=np.empty(PARTNER_SAMPLE + NEIGHBOURS, np.int32),
    )
    for item in range(count):
        pe = start[item]
        search.load[pe] += instance.work[item] * instance.slowness[pe] + instance.stall[item]
        link(search.newest, search.older, search.newer, item, pe)
        if pe != instance.home[item]:
            set_member(search.migrants, search.migrant_at, item, True)
    for pe in range(pes):
        set_member(search.overloaded, search.overloaded_at, pe, search.load[pe] > target)
    return search


@kernel
def _broken_limit(search: _Search, surplus: int) -> int:
    """Return an overloaded PE, or the budget if there is a surplus of migrations. All are equally likely."""
    overloaded = search.overloaded[SIZE]
    if surplus > 0 and random_below(search.random, overloaded + 1) == 0:
        return _BUDGET
    return search.overloaded[random_below(search.random, overloaded)]


@kernel
def _grow(weight: Floats, limit: int, typical_size: float, random: Ints) -> None:
    jitter = JITTER * random_below(random, JITTER_LEVELS) / JITTER_LEVELS
    weight[limit] *= GROWTH * (1 + jitter)
    first_weight = typical_size if limit == _BUDGET else 1.0
    if weight[limit] > MOST_GROWTH * first_weight:
        weight[:] = 1.0
        weight[_BUDGET] = typical_size


@kernel
def _move(instance: Instance, search: _Search, item: int, to: int) -> None:
    source = search.place[item]
    unlink(search.newest, search.older, search.newer, item, source)
    link(search.newest, search.older, search.newer, item, to)
    search.place[item] = to
    search.load[source] -= instance.work[item] * instance.slowness[source] + instance.stall[item]
    search.load[to] += instance.work[item] * instance.slowness[to] + instance.stall[item]
    set_member(search.migrants, search.migrant_at, item, instance.home[item] != to)


@hot_loop
def _best_step(
    instance: Instance, search: _Search, limit: int, target: float, surplus: int, least_gain: float
) -> tuple[int, int, int, int]:
    """Return the sampled step that lowers the weighted excess most, and the effort that it took to find.

    A step is an object, its new PE, and an object that comes back in exchange or NONE. If no step gains enough,
    all three are NONE. It is one function because a call would count references to each of its arrays.
    """
    work, stall, home = instance.work, instance.stall, instance.home
    slowness, base = instance.slowness, instance.base
    place, load, weight = search.place, search.load, search.weight
    destinations, partners = search.destinations, search.partners
    own_count, shared_destinations, shared_partners, effort = _sample_for(search, limit)
    best_change = -least_gain
    best_item = best_to = best_partner = NONE

    for item in search.own[:own_count]:
        here = place[item]
        origin = home[item]

        # After the shared samples come the choices that suit this object.
        destination_count = shared_destinations
        partner_count = shared_partners
        if origin != HOMELESS and origin != here:  # going home, alone or in exchange, frees budget
            destinations[destination_count] = origin
            destination_count += 1
            free_slots = partners[partner_count : partner_count + NEIGHBOURS]
            partner_count += sample_list(search.newest[origin], search.older, free_slots, search.random)[0]
        elif len(work) > PARTNER_SAMPLE:  # the next smaller objects make the finest swaps
            for other in range(item + 1, min(len(work), item + 1 + NEIGHBOURS)):
                partners[partner_count] = other
                partner_count += 1
        effort += destination_count + partner_count + EFFORT_PER_OBJECT

        excess_here = max(0.0, load[here] - target)
        over_without_it = load[here] - target - work[item] * slowness[here] - stall[item]
        for option in range(destination_count + partner_count):  # the moves, and then the swaps
            if option < destination_count:
                partner = NONE
                to = destinations[option]
            else:
                partner = partners[option - destination_count]
                to = place[partner]
                if partner < item and to != origin:  # a larger partner is of use only to get home
                    continue
            if to == here:
                continue
            if base[to] + work[item] * slowness[to] + stall[item] > target:  # too large for that PE even alone
                continue

            # How far each PE would be above the target, and how many more migrations there would be.
            over_here = over_without_it
            over_there = load[to] - target + work[item] * slowness[to] + stall[item]
            moves = int(origin != to) - int(origin != here)
            if partner != NONE:
                over_here += work[partner] * slowness[here] + stall[partner]
                over_there -= work[partner] * slowness[to] + stall[partner]
                moves += int(home[partner] != here) - int(home[partner] != to)

            change = weight[here] * (max(0.0, over_here) - excess_here)
            change += weight[to] * (max(0.0, over_there) - max(0.0, load[to] - target))
            change += weight[_BUDGET] * (max(0, surplus + moves) - max(0, surplus))
            change *= 1 - MIGRATION_DISCOUNT * moves
            if change < best_change:
                best_change = change
                best_item, best_to, best_partner = item, to, partner
    return best_item, best_to, best_partner, effort


@kernel
def _sample_for(search: _Search, limit: int) -> tuple[int, int, int, int]:
    """Fill the samples. Return how many own objects, destinations and partners they hold, and the effort."""
    random = search.random
    if limit == _BUDGET:  # only sending migrants home can help
        return sample_set(search.migrants, search.own, random), 0, 0, 0
    own_count, seen = sample_list(search.newest[limit], search.older, search.own, random)

    pes = len(search.load)
    destination_count = min(pes, PE_SAMPLE)
    for at in range(destination_count):
        search.destinations[at] = at if pes <= PE_SAMPLE else random_below(random, pes)

    count = len(search.place)
    partner_count = min(count, PARTNER_SAMPLE)
    migrants = 0
    if count > PARTNER_SAMPLE:  # up to half are migrants, which move again at no cost to the budget
        migrants = sample_set(search.migrants, search.partners[: PARTNER_SAMPLE // 2], random)
    for at in range(migrants, partner_count):
        search.partners[at] = at if count <= PARTNER_SAMPLE else random_below(random, count)
    return own_count, destination_count, partner_count, seen + destination_count + partner_count
