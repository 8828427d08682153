"""The marks of a plot, script or table, which follow from the tables and columns that it shows."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.figures.marks import synthetic_mark

_BASES = {
    "estimated": "Estimated, not counted",
    "mixed": "Estimated, not counted",
    "projected": "Projected by a model, not measured",
}
_PREDICTIONS = {
    "gain_ms",
    "predicted_ms",
    "ideal_ms",
    "cause",
    "cause_gain_ms",
    "busiest_rank",
    "busiest_rank_most_gain_ms",
    "serialisation_efficiency",
    "transfer_efficiency",
}
"""The columns and summary keys that come from replaying a trace of ranks."""


def marks_of(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    """`rows` are those of the result that are shown, with all their columns."""
    marks = []
    if result.study in ("replay", "balance"):
        marks.append("Replayed, not measured")
    if result.study == "frequency":
        marks.append(f"Model, not a measurement; stall shares {result.summary['share_basis']}")
    if predicted := [name for name in shown if name.removesuffix("_low").removesuffix("_high") in _PREDICTIONS]:
        marks.append("Predicted by a model" if len(predicted) == len(shown) else "Includes a model's predictions")
    bases = _bases(result, rows)
    marks += [mark for basis, mark in _BASES.items() if basis in bases]
    if result.summary.get("compat"):
        marks.append("StarVZ's formulas, quirks included")
    if mark := synthetic_mark(result):
        marks.append(mark)
    return marks


def _bases(result: Result, rows: pd.DataFrame) -> set[str]:
    """Rows that do not state their basis may rest on any of the result's."""
    if "basis" in rows and rows["basis"].notna().all():
        return set(rows["basis"])
    bases = {basis for table in result.tables.values() if "basis" in table for basis in table["basis"].unique()}
    return bases - {"projected"}
