"""The marks of estimated counts, and of efficiencies that come from a model."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.marks import bases_of, without_interval_ends
from trimtab.studies.compare.scaling import FROM_A_REPLAY


def estimate_mark(rows: pd.DataFrame, result: Result) -> str:
    """Mark estimated counts. Runs of mixed bases need no mark, since no count of theirs is compared."""
    return "Instructions, CPI and clock are estimated, not counted" if "estimated" in bases_of(rows, result) else ""


def model_mark(metrics: Collection[str]) -> str:
    is_from_a_model = any(name in FROM_A_REPLAY for name in without_interval_ends(metrics))
    return "Serialisation and transfer come from a model" if is_from_a_model else ""


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [model_mark(shown), estimate_mark(rows, result)]
