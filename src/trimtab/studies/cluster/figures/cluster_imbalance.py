"""How far the busiest machine lies above the mean in each window, and how widely the machines spread (both 0 at
best). Coverage is the share of the load that is known.
"""

from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.cluster.figures import HOUR_S, SERIES_COLOURS, TIME_LABEL


class _Panel(NamedTuple):
    column: str
    label: str
    top: float | None = None


_PANELS = (
    _Panel("pi", "max / mean - 1"),
    _Panel("cv", "std / mean"),
    _Panel("coverage", "Coverage (0 to 1)", top=1.05),
)
_FLATTENING_RATIO = 20  # on a linear axis, a series that is this much lower lies on the axis
_HEADROOM = 1.5


def _rows(result: Result) -> pd.DataFrame:
    metrics = result.tables["metrics"]
    return metrics[["series", "pi", "cv", "avg", "coverage"]].assign(time_h=metrics["start_s"] / HOUR_S)


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    grid = parts.panels(figure, len(_PANELS), height=1.15, sharex=True)
    for axes, panel in zip(grid, _PANELS, strict=True):
        lines = parts.lines(axes, rows, x="time_h", y=panel.column, by="series", colours=SERIES_COLOURS)
        axes.set(ylabel=panel.label, ylim=(0, panel.top))
        if panel.top is None and _differ_in_magnitude(rows, panel.column):
            axes.set_yscale("symlog", linthresh=1)  # linear up to 1, so that perfect balance keeps its place
            axes.yaxis.set_major_formatter("{x:,g}")
            axes.set_ylim(0, _HEADROOM * rows[panel.column].max())
    grid[-1].set_xlabel(TIME_LABEL)
    parts.legend(figure, lines.items())


def _differ_in_magnitude(rows: pd.DataFrame, column: str) -> bool:
    peaks = rows.groupby("series")[column].max()
    return bool(peaks.max() > _FLATTENING_RATIO * max(1, peaks.min()))


KIND = FigureKind(_rows, _draw, order=1)
