"""The marks of a model's predictions, and of StarVZ's formulas."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.marks import without_interval_ends

PREDICTED = "Predicted by a model"
_PREDICTIONS = {
    "gain_ms",
    "predicted_ms",
    "ideal_ms",
    "even_ms",
    "cause",
    "cause_gain_ms",
    "busiest_rank",
    "busiest_rank_most_gain_ms",
    "serialisation_efficiency",
    "transfer_efficiency",
}
"""The columns and summary keys that come from replaying a trace of ranks."""


def compat_mark(rows: pd.DataFrame, result: Result) -> str:
    return "StarVZ's formulas, quirks included" if result.summary.get("compat") else ""


def _prediction_mark(shown: Collection[str]) -> str:
    are_predicted = [name in _PREDICTIONS for name in without_interval_ends(shown)]
    if not any(are_predicted):
        return ""
    return PREDICTED if all(are_predicted) else "Includes a model's predictions"


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [_prediction_mark(shown), compat_mark(rows, result)]
