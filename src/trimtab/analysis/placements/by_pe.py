"""Each PE's load, time and memory in one phase."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Ints


def pe_table(problem: Problem, mappings: Mapping[str, Ints]) -> pd.DataFrame:
    """pe_loads.csv, from each strategy's placement."""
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
