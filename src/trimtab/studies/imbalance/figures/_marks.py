"""Which figures of a task trace the report shows."""

import pandas as pd

from trimtab.model.result import Result


def has_no_ranks(_: pd.DataFrame, result: Result) -> bool:
    """Return whether the trace is one of workers.

    A trace of ranks has figures of its own, which say the same and more.
    """
    return "ranks" not in result.tables
