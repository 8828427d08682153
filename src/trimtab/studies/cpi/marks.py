"""The marks of a CPI that was not counted."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.marks import ESTIMATED, bases_of, join_marks

_BASIS_MARKS = {"estimated": ESTIMATED, "projected": "Projected by a model, not measured"}


def basis_mark(rows: pd.DataFrame, result: Result) -> str:
    bases = bases_of(rows, result)
    return join_marks(mark for basis, mark in _BASIS_MARKS.items() if basis in bases)


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [basis_mark(rows, result)]
