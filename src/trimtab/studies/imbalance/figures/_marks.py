"""The mark that the figures of a task trace carry, and which of them the report shows."""

import pandas as pd

from trimtab.model.result import Result


def compat_mark(_: pd.DataFrame, result: Result) -> str:
    return "StarVZ's formulas, quirks included" if result.summary["compat"] else ""


def has_no_ranks(_: pd.DataFrame, result: Result) -> bool:
    """Return whether the trace is one of workers.

    A trace of ranks has figures of its own, which say the same and more.
    """
    return "ranks" not in result.tables
