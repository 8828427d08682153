"""Load by machine, or group of machines, each kind of load on its own scale. White is missing data."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.cluster.figures import HOUR_S, TIME_LABEL

_MOST_COLUMNS = 500
_SMALLEST_SCALE = 0.01  # an idle series still needs a range for its colours


def _rows(result: Result) -> pd.DataFrame:
    """Return the load by series, machine and time. Where there are too many windows, neighbours are averaged."""
    heat = result.tables["heat"]
    first_step = heat["step"].min()
    steps_per_column = math.ceil(heat["step"].nunique() / _MOST_COLUMNS)
    column = (heat["step"] - first_step) // steps_per_column
    start_h = (first_step + column * steps_per_column) * result.summary["window_s"] / HOUR_S
    cells = heat.groupby(["series", "first_machine", start_h.rename("time_h")], sort=False)
    return cells["utilization"].mean().reset_index()


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    by_series = rows.groupby("series")
    grid = parts.panels(figure, len(by_series), height=1.4, sharex=True)
    for axes, (series, loads) in zip(grid, by_series, strict=True):
        names = list(loads["first_machine"].unique())
        cells = loads.pivot(index="first_machine", columns="time_h", values="utilization").reindex(names)
        edges = [*cells.columns, result.summary["end_s"] / HOUR_S]
        highest = max(_SMALLEST_SCALE, np.nan_to_num(loads["utilization"].max()))
        parts.heat_map(figure, axes, cells, edges, highest=highest)
        parts.name_some_rows(axes, names)
        axes.set_title(f"{series.capitalize()} load (share of capacity)")
    grid[-1].set_xlabel(TIME_LABEL)


KIND = FigureKind(_rows, _draw, order=2)
