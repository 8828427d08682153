"""A model's result: how much longer a run takes if the balancer ignores clock speeds (wall time), or scales all loads
by them (time x speed), than if it also knows the stall share (both terms). That is the part of a load that a faster
clock does not shorten. The frequencies of the processors (PEs) are spread evenly.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.support import palette

_VIEW_COLOURS = {"wall time": palette.ORANGE, "time x speed": palette.SKY, "both terms": palette.BLACK}


def _rows(result: Result) -> pd.DataFrame:
    return result.tables["sweep"]


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    by_spread = rows.groupby("spread")
    if style.is_narrow(figure):
        grid = parts.panels(figure, len(by_spread), height=1.4, sharey=True)
    else:
        grid = parts.panels(figure, len(by_spread), height=1.9, per_row=3, sharey=True)
    for axes, (spread, losses) in zip(grid, by_spread, strict=True):
        lines = parts.lines(axes, losses, x="stall_share", y="lost_pct", by="view", colours=_VIEW_COLOURS)
        axes.set(xlabel="Stall share (0 to 1)", title=f"Slowest PE {spread:.0%} below the reference")
    figure.supylabel("Time lost to the view (%)")
    parts.legend(figure, lines.items())


KIND = FigureKind(_rows, _draw, order=1)
