"""Even work in a pipeline: each type of operation gets one length, and each worker the same total."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.call_paths import Work
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.pipeline import transfers_so_far
from trimtab.studies.imbalance.causes.model.unknown_time import substantial_ms
from trimtab.support.grouping import sums


class Operations(NamedTuple):
    """An operation is a worker's work between two of its transfers, such as one microbatch's forward pass."""

    of_call: Ints
    type: Ints

    def at_their_means(self, work: Floats) -> Floats:
        length = sums(self.of_call, work, len(self.type))
        mean = (np.bincount(self.type, length) / np.bincount(self.type))[self.type]
        return work * np.divide(mean, length, out=np.ones_like(mean), where=length > 0)[self.of_call]


def operations_of(calls: Calls, work: Work) -> Operations:
    """Give one type to a worker's operations that have about as many tasks, and most of their time in one kind."""
    of_call = pd.factorize(transfers_so_far(calls) * calls.ranks + calls.rank)[0]
    pieces = pd.DataFrame({"operation": of_call[work.call], "path": work.path, "row": work.row, "ms": work.length})
    by_path = pieces.groupby(["operation", "path"], as_index=False)[["ms"]].sum()
    operations = pd.DataFrame(
        {
            "rank": pd.Series(calls.rank).groupby(of_call).first(),
            "path": by_path.sort_values("ms", kind="stable").groupby("operation")["path"].last(),
            "tasks": np.rint(np.log2(pieces.groupby("operation")["row"].nunique())),
            "is_slight": pd.Series(sums(of_call, calls.work, 0)).pipe(lambda ms: ms < substantial_ms(ms.to_numpy())),
        }
    )
    return Operations(of_call, operations.groupby(list(operations), dropna=False).ngroup().to_numpy())


def shared_among_workers(calls: Calls, work: Floats) -> Floats:
    totals = sums(calls.rank, work, calls.ranks)
    return work * np.divide(totals.mean(), totals, out=np.ones_like(totals), where=totals > 0)[calls.rank]
