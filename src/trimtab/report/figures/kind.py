"""What a kind of figure declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result


def never(rows: pd.DataFrame, result: Result) -> bool:
    return False


class Pick(NamedTuple):
    rows: pd.DataFrame
    note: str = ""
    """What the figure must say if these are not all the rows."""


@dataclass(frozen=True)
class FigureKind:
    rows: Callable[[Result], pd.DataFrame | None]
    """The figure's data, or None where the result has nothing to show. They become its CSV file."""
    draw: Callable[[Figure, pd.DataFrame, Result], None]
    """Draws those rows, or the user's selection of them, on an empty figure that has its final width."""
    order: int
    """Its place among its study's figures."""
    mark: Callable[[pd.DataFrame, Result], str] = lambda rows, result: ""
    """The words that it must carry if it shows an estimate or a model."""
    in_report: Callable[[pd.DataFrame, Result], bool] = lambda rows, result: True
    """If not, it is drawn only where the config declares it."""
    name_column: str | None = None
    """A column of names that `draw` shortens or splits. The user's other words for them go in before it does."""
    pick: Callable[[pd.DataFrame, float], Pick] | None = None
    """The rows to draw at this width where the user selected none. `draw` itself leaves nothing out."""

    def rows_of(self, result: Result) -> pd.DataFrame | None:
        """Return the figure's data, or None. A skipped study has no tables, and `rows` need not allow for that."""
        return self.rows(result) if result.tables else None
