"""Charm++'s GreedyLB: each object, largest first, to the lightest PE."""

import numpy as np

from trimtab.balancers.balancer import Balancer, without_limits
from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import kernel
from trimtab.support.palette import ORANGE


def greedy(problem: Problem) -> Ints:
    problem.require_solvable()
    fixed = problem.pinned_load + problem.pes.background
    return _with_placed(problem, problem.home, problem.by_decreasing_work, fixed)


def rehome(problem: Problem, mapping: Ints) -> Ints:
    """Return `mapping` with its stranded objects, largest first, on the lightest PEs."""
    stranded = np.flatnonzero(problem.stranded(mapping))
    if not len(stranded):
        return mapping
    largest_first = stranded[np.argsort(-problem.work[stranded], kind="stable")]
    return _with_placed(problem, mapping, largest_first, problem.pe_loads(mapping))


def _with_placed(problem: Problem, mapping: Ints, objects: Ints, start: Floats) -> Ints:
    pes = problem.pes
    placed = mapping.copy()
    placed[objects], _ = lightest_first(problem.work[objects], start, pes.speed, np.flatnonzero(pes.available))
    return placed


@kernel
def lightest_first(work: Floats, start: Floats, speed: Floats, available: Ints) -> tuple[Ints, float]:
    """Return the PE of each work, and the largest load seen just after an assignment, in the arrays' precision.

    Ties fall as they do in GNU libstdc++'s heap, which the recorded results depend on.
    """
    heap = available.copy()
    keys = start[available]
    last = len(heap) - 1
    for slot in range(len(heap) // 2 - 1, -1, -1):
        _refill(heap, keys, slot, len(heap), heap[slot], keys[slot])

    chosen = np.empty(len(work), np.int32)
    peak = 0.0
    for index in range(len(work)):
        pe = heap[0]
        load = keys[0] + work[index] / speed[pe]
        _refill(heap, keys, 0, last, heap[last], keys[last])  # pop it
        _rise(heap, keys, last, 0, pe, load)  # and push it with its new load
        chosen[index] = pe
        peak = max(peak, load)
    return chosen, peak


@kernel
def _refill(heap: Ints, keys: Floats, top: int, count: int, pe: int, key: float) -> None:
    """Sink a hole from `top` to the bottom of the first `count` slots, and let `pe` rise from there."""
    hole = top
    while 2 * hole + 1 < count:
        child = 2 * hole + 1
        if child + 1 < count:
            child += int(keys[child + 1] <= keys[child])  # a sum, since a branch here is unpredictable
        heap[hole], keys[hole] = heap[child], keys[child]
        hole = child
    _rise(heap, keys, hole, top, pe, key)


@kernel
def _rise(heap: Ints, keys: Floats, hole: int, top: int, pe: int, key: float) -> None:
    while hole > top and keys[(hole - 1) // 2] > key:
        parent = (hole - 1) // 2
        heap[hole], keys[hole] = heap[parent], keys[parent]
        hole = parent
    heap[hole], keys[hole] = pe, key


BALANCER = Balancer("greedy", without_limits(greedy), colour=ORANGE, charm_options="+balancer GreedyLB")
