"""Charm++'s GreedyRefine of releases 7 and 8: one candidate, in single precision, with no budget.

Each object, largest first, stays at home if that keeps the PE within the load that GreedyLB would reach.
"""

import numpy as np

from trimtab.balancers.balancer import Balancer, without_limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies._pe_heap import LIGHTEST, charge, heap_of
from trimtab.balancers.strategies.greedy import lightest_first
from trimtab.model.arrays import Floats, Ints
from trimtab.model.loads import FOREIGN
from trimtab.support.jit import kernel
from trimtab.support.palette import PURPLE


def greedy_refine_v8(problem: Problem) -> Ints:
    problem.require_solvable()
    pes = problem.pes
    if _has_equal_speeds(problem):
        # The measured times themselves, untouched by a product and a quotient.
        work = np.where(problem.home == FOREIGN, problem.work / pes.speed[0], problem.load)
        speed = np.ones(len(pes), np.float32)
    else:
        work = problem.work
        speed = pes.speed.astype(np.float32)
    order = problem.by_decreasing_work
    work = work[order].astype(np.float32)
    fixed = (problem.pinned_load + pes.background).astype(np.float32)
    available = np.flatnonzero(pes.available)

    _, cap = lightest_first(work, fixed, speed, available)
    mapping = problem.home.copy()
    mapping[order] = _stay_under_cap(*heap_of(available, fixed), work, problem.usable_home[order], speed, cap)
    return mapping


@kernel
def _stay_under_cap(pes: Ints, keys: Floats, slots: Ints, work: Floats, home: Ints, speed: Floats, cap: float) -> Ints:
    chosen = np.empty(len(work), np.int32)
    for index in range(len(work)):
        slot = LIGHTEST
        own = home[index]
        if own >= 0 and keys[slots[own]] + work[index] / speed[own] <= cap:
            slot = np.uint64(slots[own])
        pe = pes[slot]
        chosen[index] = pe
        load = charge(pes, keys, slots, slot, work[index] / speed[pe])
        cap = max(cap, load)
    return chosen


def _has_equal_speeds(problem: Problem) -> bool:
    speed = problem.pes.speed
    return bool((speed == speed[0]).all())


def _departures(problem: Problem) -> list[str]:
    if _has_equal_speeds(problem):
        return []
    return ["greedy-refine-v8 is checked against Charm++ for equal speeds only; here costs are work / speed."]


BALANCER = Balancer(
    "greedy-refine-v8",
    without_limits(greedy_refine_v8),
    colour=PURPLE,
    charm_options="+balancer GreedyRefineLB (Charm++ 7 or 8)",
    departures=_departures,
)
