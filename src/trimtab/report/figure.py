"""What a kind of figure declares."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result


@dataclass(frozen=True)
class FigureKind:
    rows: Callable[[Result], pd.DataFrame | None]
    """The figure's data, or None where the result has nothing to show."""
    draw: Callable[[Figure, pd.DataFrame, Result], None]
    order: int
    """Its place among its study's figures."""
    mark: Callable[[pd.DataFrame, Result], str] = lambda rows, result: ""
    """The words that it must carry if it shows an estimate or a model."""
    in_report: Callable[[pd.DataFrame], bool] = lambda rows: True
    """If not, it is drawn only where the config declares it."""
