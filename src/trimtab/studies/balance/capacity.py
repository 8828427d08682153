"""What a placement does to memory, and to the PEs' capacities."""

import numpy as np

from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Flags, Ints
from trimtab.model.loads import FOREIGN, Phase


def memory_of(phase: Phase, objects: Flags) -> float:
    if phase.memory is None:
        return np.nan
    return float(np.nansum(phase.memory[objects]))


def pushed_over(phase: Phase, problem: Problem, mapping: Ints, capacity: float | None) -> float:
    """How many PEs `mapping` puts past their load or memory capacity, and the recording did not. NaN with neither."""
    has_memory = phase.memory is not None and phase.pes.memory is not None
    if capacity is None and not has_memory:
        return np.nan
    over = _past_capacity(phase, problem, mapping, capacity)
    over_already = _past_capacity(phase, problem, problem.home, capacity)
    return float((over & ~over_already).sum())


def _past_capacity(phase: Phase, problem: Problem, mapping: Ints, capacity: float | None) -> Flags:
    past = np.zeros(len(phase.pes), bool)
    if capacity is not None:
        past |= problem.pe_loads(mapping) > capacity
    if phase.memory is not None and phase.pes.memory is not None:
        sizes = np.nan_to_num(phase.memory)
        if phase.presence is not None:
            sizes = sizes * phase.presence
        placed = mapping != FOREIGN
        held = np.bincount(mapping[placed], weights=sizes[placed], minlength=len(phase.pes))
        past |= held > phase.pes.memory
    return past
