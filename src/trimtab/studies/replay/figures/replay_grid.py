"""Speed-up over no balancing, with any known cost of moves, and in brackets the objects moved. A row is a balancer and
how many objects it may move at a time; a star marks one that moved more. The period is the phases between two
balancings.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.analysis.placements.figure_parts import with_budget
from trimtab.analysis.replay.choice import balancing
from trimtab.analysis.replay.summary import SETTING
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind

_SMALLEST_SCALE = 0.01  # equal speed-ups still need a range for their colour
_DARK_SHARE_OF_SCALE = 0.55  # up to here, white is the easier to read on the heat map's colours


def _rows(result: Result) -> pd.DataFrame | None:
    balanced = balancing(result.tables["totals"])
    if len(balanced) < 2 or result.summary["phases"] < 2 or balanced["speedup"].isna().any():
        return None
    return balanced[[*SETTING, "speedup", "migrations", "within_budget"]]


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    rows = rows.assign(name=list(map(with_budget, rows["strategy"], rows["budget"])))
    speedups = rows.pivot(index="name", columns="period", values="speedup").reindex(rows["name"].unique())
    axes = parts.panel(figure, height=0.5 + 0.3 * len(speedups))
    lowest = min(1, rows["speedup"].min())
    highest = max(rows["speedup"].max(), lowest + _SMALLEST_SCALE)
    mesh = axes.pcolormesh(speedups, cmap=style.HEAT, vmin=lowest, vmax=highest, edgecolors="white", linewidth=0.5)
    if not style.is_narrow(figure):
        colour_bar = figure.colorbar(mesh, cax=parts.colour_bar_axes(axes), label="Speed-up")
        colour_bar.ax.spines[:].set_visible(False)
    dark_below = lowest + _DARK_SHARE_OF_SCALE * (highest - lowest)
    _write_in_cells(axes, rows, speedups, dark_below)
    axes.set_xticks(np.arange(len(speedups.columns)) + 0.5, speedups.columns)
    axes.set_yticks(np.arange(len(speedups.index)) + 0.5, speedups.index)
    axes.invert_yaxis()
    axes.set_xlabel("Period (phases)")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _write_in_cells(axes: Axes, rows: pd.DataFrame, speedups: pd.DataFrame, dark_below: float) -> None:
    for setting in rows.itertuples():
        star = "" if setting.within_budget else "*"
        axes.text(
            speedups.columns.get_loc(setting.period) + 0.5,
            speedups.index.get_loc(setting.name) + 0.5,
            f"{setting.speedup:.2f}{star}\n({setting.migrations:,})",
            color="white" if setting.speedup < dark_below else style.INK,
            fontsize=style.small_text_pt(),
            linespacing=1,
            horizontalalignment="center",
            verticalalignment="center",
            in_layout=False,
        )


KIND = FigureKind(_rows, _draw, order=2)
