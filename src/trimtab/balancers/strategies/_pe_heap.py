"""GreedyRefine's heap of PEs by load, in which any PE can be found and charged.

It takes the steps that Charm++'s does, since those decide which of two equally loaded PEs comes first.
"""

from typing import Any, NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import inlined, kernel

Slot = Any
"""A np.uint64. Unsigned slots spare numba's test for negative indices, which is much of the inner loop."""
_ONE = np.uint64(1)
LIGHTEST = _ONE
"""The slot at the top. The children of slot s are 2s and 2s + 1, and slot 0 is unused."""


class Heap(NamedTuple):
    pes: Ints  # by slot
    keys: Floats  # the load in each slot
    slots: Ints  # by PE; 0 if it is not in the heap

    def copy(self) -> "Heap":
        return Heap(self.pes.copy(), self.keys.copy(), self.slots.copy())


def heap_of(occupants: Ints, loads: Floats, in_order: bool = True) -> Heap:
    """Make a heap from `loads`, which is by PE. If not `in_order`, the PEs stay in the slots as they are given."""
    pes = np.concatenate([[0], occupants]).astype(np.uint32)
    slots = np.zeros(len(loads), np.uint32)
    slots[occupants] = np.arange(1, len(pes))
    heap = Heap(pes, loads[pes], slots)
    if in_order:
        _heapify(*heap)
    return heap


@kernel
def _heapify(pes: Ints, keys: Floats, slots: Ints) -> None:
    count = len(pes) - 1
    for top in range(count // 2, 0, -1):
        pe, key = pes[top], keys[top]
        slot = top
        while 2 * slot <= count:
            child = 2 * slot
            if child < count and keys[child + 1] < keys[child]:
                child += 1
            if not keys[child] < key:
                break
            pes[slot], keys[slot] = pes[child], keys[child]
            slots[pes[slot]] = slot
            slot = child
        pes[slot], keys[slot] = pe, key
        slots[pe] = slot


@inlined
def charge(pes: Ints, keys: Floats, slots: Ints, slot: Slot, cost: float) -> float:
    """Add `cost` to the PE in `slot`, and return its new load. The PE leaves the heap, and enters again at the end."""
    last = np.uint64(len(pes) - 1)
    pe = pes[slot]
    load = keys[slot] + cost
    if slot != last:
        filler, key = pes[last], keys[last]
        keys[last] = np.inf
        hole = _rise(pes, keys, slots, slot, key)
        if hole == slot:
            hole = _sink(pes, keys, slots, slot, key, last)
        pes[hole], keys[hole] = filler, key
        slots[filler] = hole
    hole = _rise(pes, keys, slots, last, load)
    pes[hole], keys[hole] = pe, load
    slots[pe] = hole
    return float(load)


@inlined
def _rise(pes: Ints, keys: Floats, slots: Ints, hole: Slot, key: float) -> Slot:
    """Move a hole up to where `key` belongs."""
    while hole > LIGHTEST and keys[hole >> _ONE] > key:
        parent = hole >> _ONE
        pe = pes[parent]
        pes[hole], keys[hole] = pe, keys[parent]
        slots[pe] = hole
        hole = parent
    return hole


@inlined
def _sink(pes: Ints, keys: Floats, slots: Ints, hole: Slot, key: float, last: Slot) -> Slot:
    """Move a hole down within the slots before `last`, whose key the caller has made infinite."""
    while hole + hole < last:
        left = hole + hole
        child = left + np.uint64(keys[left + _ONE] <= keys[left])  # a sum, since a branch here is unpredictable
        if not keys[child] < key:
            break
        pe = pes[child]
        pes[hole], keys[hole] = pe, keys[child]
        slots[pe] = hole
        hole = child
    return hole
