"""The run with one rank's work multiplied by a factor."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.options import bare_rank, rank_and_factor
from trimtab.support.names import listed


def predicted_ms(model: RunModel, rank: int, factor: float) -> float:
    calls = model.calls
    return model.replay.predicted_ms(calls.work * np.where(calls.rank == rank, factor, 1))


def what_if_table(model: RunModel, asked: Sequence[str]) -> pd.DataFrame:
    names = model.rows.names
    rows = []
    for name, factor in map(rank_and_factor, asked):
        rank = _rank_named(name, names)
        rows.append((names[rank], factor, model.replay.run_ms, predicted_ms(model, rank, factor)))
    table = pd.DataFrame(rows, columns=["rank", "factor", "run_ms", "predicted_ms"])
    return table.astype({"rank": "str", "factor": float, "run_ms": float, "predicted_ms": float})


def _rank_named(asked: str, names: pd.Index) -> int:
    """Return the rank that the user means. 2, rank2 and Rank-2 all find rank-2, unless another fits as well."""
    if asked in names:
        return names.get_loc(asked)
    found = [rank for rank, name in enumerate(names) if bare_rank(name) == bare_rank(asked)]
    if len(found) != 1:
        raise InputError(f"what-if: there is no rank {asked!r}; the trace has {listed(names)}")
    return found[0]
