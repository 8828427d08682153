"""Placements by the greedy rule: each object, largest first, to the lightest PE."""

import numpy as np

from trimtab.balancers.strategies.greedy import lightest_first
from trimtab.balancers.strategies.trim.instance import HOMELESS, Instance
from trimtab.model.arrays import Floats, Ints


def with_homes_kept(instance: Instance) -> Ints:
    return _place_greedily(instance, np.flatnonzero(instance.home == HOMELESS), instance.home_load)


def placed_anew(instance: Instance) -> Ints:
    """Place all objects anew. With two or three on each PE, that often beats anything near the first placement."""
    return _place_greedily(instance, np.arange(len(instance.home)), instance.base)


def _place_greedily(instance: Instance, moving: Ints, start: Floats) -> Ints:
    sizes = (instance.work + instance.stall)[moving]
    place = instance.home.copy()
    place[moving], _ = lightest_first(sizes, start, 1 / instance.slowness, np.arange(len(start)))
    return place


def relabelled(instance: Instance, place: Ints) -> Ints:
    """Return the same loads with most objects at home: PEs of equal speed and fixed load exchange their objects."""
    # Importing these takes longer than most searches, and few searches get here.
    from scipy.sparse import csr_matrix, hstack, identity
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    home = instance.home
    pes = len(instance.base)
    is_alike = (instance.base[place] == instance.base[home]) & (instance.slowness[place] == instance.slowness[home])
    could_stay = np.flatnonzero(is_alike & (home != HOMELESS))
    staying = csr_matrix((np.ones(len(could_stay)), (place[could_stay], home[could_stay])), (pes, pes))
    # A spare column for each PE lets it go unmatched. All of those together weigh less than one object.
    weights = hstack([staying * (pes + 1), identity(pes)], format="csr")
    _, new_pe = min_weight_full_bipartite_matching(weights, maximize=True)

    # Of each kind, as many PEs are unmatched as are not taken.
    by_kind = np.lexsort((instance.base, instance.slowness))
    unmatched = by_kind[new_pe[by_kind] >= pes]
    new_pe[unmatched] = by_kind[~np.isin(by_kind, new_pe)]
    return new_pe[place].astype(np.int32)
