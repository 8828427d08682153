"""A figure of which nobody selected the rows may show fewer than all, and then says so."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.figures.kind import FigureKind, Pick
from trimtab.report.marks import join_marks


def overview(kind: FigureKind, rows: pd.DataFrame, width: float) -> tuple[FigureKind, pd.DataFrame]:
    """Return the rows that suit this width, and the kind with a mark that tells of the others."""
    if kind.pick is None:
        return kind, rows
    pick = kind.pick(rows, width)

    def mark(shown: pd.DataFrame, result: Result) -> str:
        return join_marks([kind.mark(shown, result), pick.note])

    return replace(kind, mark=mark), pick.rows


def first_few(rows: pd.DataFrame, column: str, in_order: Sequence[object], most: int, noun: str) -> Pick:
    """Return the rows whose `column` has one of the first `most` values."""
    if len(in_order) <= most:
        return Pick(rows)
    return Pick(rows[rows[column].isin(in_order[:most])], f"The first {most} of {len(in_order):,} {noun}")
