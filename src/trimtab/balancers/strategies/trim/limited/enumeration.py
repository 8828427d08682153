"""Every placement of a tiny problem, scored at once."""

import numpy as np

from trimtab.balancers.memory import SLACK
from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Floats, Ints

MOST_PLACEMENTS = 70_000
"""Such as 8 objects on 4 PEs, or 16 on 2."""
MOST_CELLS = 2_000_000
"""Placements x (objects + messages), since pinned objects count too."""
MOST_OPERATIONS = 200_000_000
"""The scoring passes over those cells for each PE, and over the objects again for each block."""


def is_tiny(problem: Problem) -> bool:
    movable = int(problem.migratable.sum())
    if movable > MOST_PLACEMENTS.bit_length():
        return False
    pes = int(problem.pes.available.sum())
    placements = pes**movable
    objects = len(problem.load)
    width = objects + len(problem.messages or ())
    blocks = len(problem.memory.block_size) if problem.memory else 0
    operations = pes * placements * (width + objects * blocks)
    return placements <= MOST_PLACEMENTS and placements * width <= MOST_CELLS and operations <= MOST_OPERATIONS


def all_placements(problem: Problem) -> tuple[Ints, Floats, Floats]:
    """Return a row for each placement, with its bytes over the limits and its longest time."""
    pes = np.flatnonzero(problem.pes.available)
    movable = np.flatnonzero(problem.migratable)
    numbers = np.arange(len(pes) ** len(movable))
    placements = np.tile(problem.home, (len(numbers), 1))
    placements[:, movable] = pes[numbers[:, None] // len(pes) ** np.arange(len(movable)) % len(pes)]
    overflow = np.zeros(len(numbers))
    longest = np.zeros(len(numbers))
    for pe in pes:
        is_here = placements == pe
        time = is_here @ problem.costs(np.full(len(problem.load), pe)) + problem.pes.background[pe]
        if (messages := problem.messages) is not None:
            sends = is_here[:, messages.source]
            receives = is_here[:, messages.target]
            crossing = np.maximum((sends & ~receives) @ messages.size_bytes, (receives & ~sends) @ messages.size_bytes)
            time += problem.costs_per_byte.byte * crossing
        if memory := problem.memory:
            has_a_copy = is_here @ (memory.block[:, None] == np.arange(len(memory.block_size)))
            time += problem.costs_per_byte.homing * (has_a_copy @ (memory.block_size * (memory.block_home != pe)))
            needed = memory.base[pe] + is_here @ memory.footprint + has_a_copy @ memory.block_size
            needed += (is_here * memory.working).max(axis=1, initial=0)
            overflow += np.where(needed > memory.limit[pe] * SLACK, needed - memory.limit[pe], 0)
        longest = np.maximum(longest, time)
    return placements, overflow, longest
