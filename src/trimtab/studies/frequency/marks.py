"""The mark of a model of clock speeds."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result


def model_mark(rows: pd.DataFrame, result: Result) -> str:
    return f"Model, not a measurement; stall shares {result.summary['share_basis']}"


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [model_mark(rows, result)]
