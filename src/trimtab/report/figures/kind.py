"""What a kind of figure declares."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.marks import StudyMarks


def never(rows: pd.DataFrame, result: Result) -> bool:
    return False


class Pick(NamedTuple):
    rows: pd.DataFrame
    note: str = ""
    """What the figure must say if these are not all the rows."""


def first_few(rows: pd.DataFrame, column: str, in_order: Sequence[object], most: int, noun: str) -> Pick:
    """Return the rows whose `column` has one of the first `most` values."""
    if len(in_order) <= most:
        return Pick(rows)
    return Pick(rows[rows[column].isin(in_order[:most])], f"The first {most} of {len(in_order):,} {noun}")


@dataclass(frozen=True)
class FigureKind:
    rows: Callable[[Result], pd.DataFrame | None]
    """The figure's data, or None where the result has nothing to show. They become its CSV file."""
    draw: Callable[[Figure, pd.DataFrame, Result], None]
    """Draws those rows, or the user's selection of them, on an empty figure that has its final width."""
    order: int
    """Its place among its study's figures."""
    shown: Callable[[pd.DataFrame], Collection[str]] = lambda rows: ()
    """The result's columns that these rows show, where its study's marks depend on that."""
    is_measured: bool = False
    """It shows plain measurements in any result, so its study's marks do not apply."""
    in_report: Callable[[pd.DataFrame, Result], bool] = lambda rows, result: True
    """If not, it is drawn only where the config declares it."""
    name_column: str | None = None
    """A column of names that `draw` shortens or splits. The user's other words for them go in before it does."""
    pick: Callable[[pd.DataFrame, float], Pick] | None = None
    """The rows to draw at this width where the user selected none. `draw` itself leaves nothing out."""
    study_marks: StudyMarks = lambda result, rows, shown: []
    """`Study.figures` fills this in."""

    def rows_of(self, result: Result) -> pd.DataFrame | None:
        """Return the figure's data, or None. A skipped study has no tables, and `rows` need not allow for that."""
        return self.rows(result) if result.tables else None

    def overview(self, rows: pd.DataFrame, width: float) -> Pick:
        return self.pick(rows, width) if self.pick else Pick(rows)
