"""Charm++'s GreedyLB: each object, largest first, to the lightest PE."""

import numpy as np

from trimtab.balancers.balancer import Balancer, without_limits
from trimtab.balancers.problem import Problem
from trimtab.jit import kernel
from trimtab.model.arrays import Floats, Ints
from trimtab.palette import ORANGE


def greedy(problem: Problem) -> Ints:
    problem.require_solvable()
    pes, order = problem.pes, problem.by_decreasing_work
    mapping = problem.home.copy()
    start = problem.pinned_load + pes.background
    mapping[order] = lightest_first(problem.work[order], start, pes.speed, np.flatnonzero(pes.available))[0]
    return mapping


def rehome(problem: Problem, mapping: Ints) -> Ints:
    """`mapping` with its stranded objects, largest first, on the lightest PEs."""
    stranded = np.flatnonzero(problem.stranded(mapping))
    if not len(stranded):
        return mapping
    pes, result = problem.pes, mapping.copy()
    stranded = stranded[np.argsort(-problem.work[stranded], kind="stable")]
    loads = problem.pe_loads(mapping)
    result[stranded] = lightest_first(problem.work[stranded], loads, pes.speed, np.flatnonzero(pes.available))[0]
    return result


@kernel
def lightest_first(work: Floats, start: Floats, speed: Floats, available: Ints) -> tuple[Ints, float]:
    """The PE of each work, and the largest load seen just after an assignment, in the arrays' precision.

    Ties fall as they do in GNU libstdc++'s heap, which the recorded results depend on.
    """
    heap, keys, count = available.copy(), start[available], len(available)
    for slot in range(count // 2 - 1, -1, -1):
        _refill(heap, keys, slot, count, heap[slot], keys[slot])
    chosen, peak = np.empty(len(work), np.int32), 0.0
    for index in range(len(work)):
        pe = heap[0]
        load = keys[0] + work[index] / speed[pe]
        _refill(heap, keys, 0, count - 1, heap[count - 1], keys[count - 1])
        _rise(heap, keys, count - 1, 0, pe, load)
        chosen[index], peak = pe, max(peak, load)
    return chosen, peak


@kernel
def _refill(heap: Ints, keys: Floats, top: int, count: int, pe: int, key: float) -> None:
    hole = top
    while 2 * hole + 1 < count:
        child = 2 * hole + 1
        if child + 1 < count:
            child += keys[child + 1] <= keys[child]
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
