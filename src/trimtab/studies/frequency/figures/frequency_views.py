"""A model's result: the time that each view loses against a balancer that knows both terms, with PE frequencies
spread evenly.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import legend, lines, panels


def _views(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    groups, narrow = rows.groupby("spread"), style.is_narrow(figure)
    grid = panels(figure, len(groups), 1 if narrow else 3, 1.4 if narrow else 1.9, sharey=True)
    for axes, (spread, group) in zip(grid, groups, strict=True):
        entries = lines(axes, group, "stall_share", "lost_pct", "view")
        axes.set(xlabel="Stall share (0 to 1)", title=f"Slowest PE {spread:.0%} below the reference")
    figure.supylabel("Time lost to the view (%)")
    legend(figure, entries)


KIND = FigureKind(
    lambda result: result.tables["sweep"],
    _views,
    order=1,
    mark=lambda _, result: f"Model, not a measurement; stall shares {result.summary['share_basis']}",
)
