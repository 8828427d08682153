"""What a placement does to each PE: its load, time and memory, and its capacities."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
import pandas as pd

from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Flags, Ints
from trimtab.model.loads import Phase


class MemoryUse(TypedDict):
    """Columns of summary.csv and phases.csv. They are NaN where the trace says nothing of memory, or of a limit."""

    max_memory: float
    memory_excess: float  # of the PE that is furthest over its limit
    over_limit_pe: float  # that PE's id
    over_limit_memory: float  # what it needs
    pes_over_limit: float


def memory_use(problem: Problem, mapping: Ints) -> MemoryUse:
    use = MemoryUse(
        max_memory=np.nan, memory_excess=np.nan, over_limit_pe=np.nan, over_limit_memory=np.nan, pes_over_limit=np.nan
    )
    if problem.memory is None:
        return use
    needed = problem.memory.by_pe(mapping)
    use["max_memory"] = float(needed.max())
    if not problem.memory.is_limited:
        return use
    excess = problem.memory.excess(mapping)
    use["memory_excess"] = float(excess.max())
    use["pes_over_limit"] = float(np.count_nonzero(excess))
    if excess.any():
        worst = excess.argmax()
        use["over_limit_pe"] = float(problem.pes.ids[worst])
        use["over_limit_memory"] = float(needed[worst])
    return use


def memory_of(phase: Phase, objects: Flags) -> float:
    if phase.memory is None:
        return np.nan
    return float(np.nansum(phase.memory[objects]))


def pushed_over(problem: Problem, mapping: Ints, capacity: float | None) -> float:
    """Count the PEs that `mapping`, unlike the recording, puts past a load or memory capacity; NaN with neither."""
    if capacity is None and not problem.has_memory_limit:
        return np.nan
    over = _past_capacity(problem, mapping, capacity)
    over_already = _past_capacity(problem, problem.home, capacity)
    return float((over & ~over_already).sum())


def _past_capacity(problem: Problem, mapping: Ints, capacity: float | None) -> Flags:
    past = problem.memory_excess(mapping) > 0
    if capacity is not None:
        past |= problem.pe_loads(mapping) > capacity
    return past


def pe_table(problem: Problem, mappings: Mapping[str, Ints]) -> pd.DataFrame:
    """Return pe_loads.csv, from each strategy's placement."""
    memory = problem.memory
    frames = [
        pd.DataFrame(
            {
                "strategy": name,
                "pe": problem.pes.ids,
                "load": problem.pe_loads(mapping),
                "time": problem.pe_times(mapping),
                "memory": memory.by_pe(mapping) if memory else np.nan,
                "memory_limit": np.where(np.isinf(memory.limit), np.nan, memory.limit) if memory else np.nan,
            }
        )
        for name, mapping in mappings.items()
    ]
    return pd.concat(frames, ignore_index=True)
