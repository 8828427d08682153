"""Load by machine, or group of machines, each series on its own scale. White is missing data."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import name_rows, panels

HOURS = "Time in the trace (h)"
MOST_COLUMNS = 500


def _heat_rows(result: Result) -> pd.DataFrame:
    heat = result.tables["heat"]
    first, joined = heat["step"].min(), -(-heat["step"].nunique() // MOST_COLUMNS)
    hour = (first + (heat["step"] - first) // joined * joined) * result.summary["window_s"] / 3600
    return (
        heat.groupby(["series", "first_machine", hour.rename("time_h")], sort=False)["utilization"].mean().reset_index()
    )


def _heat(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    groups = rows.groupby("series")
    grid = panels(figure, len(groups), 1, 1.4, sharex=True)
    for axes, (series, group) in zip(grid, groups, strict=True):
        names = list(group["first_machine"].unique())
        cells = group.pivot(index="first_machine", columns="time_h", values="utilization").reindex(names)
        edges = [*cells.columns, result.summary["end_s"] / 3600]
        top = max(0.01, np.nan_to_num(group["utilization"].max()))
        mesh = axes.pcolormesh(
            edges, np.arange(len(names) + 1) - 0.5, cells, cmap=style.HEAT, vmin=0, vmax=top, rasterized=True
        )
        figure.colorbar(mesh, cax=axes.inset_axes((1.015, 0, 0.02, 1)))
        name_rows(axes, names, 8)
        axes.set_title(f"{series.capitalize()} load (share of capacity)")
    grid[-1].set_xlabel(HOURS)


KIND = FigureKind(_heat_rows, _heat, order=2)
