"""What each migration (move of an object) buys: the time of the slowest processor (PE) in the phase with most to gain,
with its loads known in advance. No balancer can go below the bound.
"""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trimtab.analysis.placements.figure_parts import detail_title, max_time_label, strategy_colours
from trimtab.balancers.names import BOUND
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.replay.frontier import CANDIDATES
from trimtab.support import palette

_COLUMNS = ["series", "migrations", "max_load", "max_time", "within_memory"]


def _rows(result: Result) -> pd.DataFrame | None:
    table = result.tables.get("frontier")
    if table is None:
        return None
    return table[_COLUMNS]


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    """Draw time against migrations.

    GreedyRefine's candidates are a cloud and no curve. A placement that does not fit in memory is a cross.
    """
    axes = parts.panel(figure)
    colours = strategy_colours(rows["series"])
    is_candidate = rows["series"] == CANDIDATES
    fits = rows["within_memory"]
    entries: dict[str, Artist] = {}
    if is_candidate.any():
        cloud = rows[is_candidate & fits]
        axes.scatter(cloud["migrations"], cloud["max_time"], color=colours[CANDIDATES], s=12, linewidths=0)
        entries[f"{CANDIDATES} candidates"] = parts.marker_key(colours[CANDIDATES], "o")
    curves = rows[~is_candidate].sort_values("migrations", kind="stable")
    entries |= parts.lines(
        axes, curves, x="migrations", y="max_time", by="series", colours=colours, dotted=BOUND, drawstyle="steps-post"
    )
    for name, points in curves.groupby("series"):
        if len(points) == 1:  # a balancer that takes no budget would be lost in the cloud
            lone = points[points["within_memory"]]
            axes.plot(lone["migrations"], lone["max_time"], "D", color=colours[name], markersize=4)
            entries[name] = parts.marker_key(colours[name], "D")
    if not fits.all():
        unfit = rows[~fits]
        crosses = unfit["series"].map(colours).to_list()
        axes.scatter(unfit["migrations"], unfit["max_time"], color=crosses, marker="x", s=22, linewidths=0.8)
        entries["over the memory limit"] = parts.marker_key(palette.BLACK, "x")
    axes.set(xlabel="Migrations (objects)", ylabel=max_time_label(result), title=detail_title(result))
    parts.whole_ticks(axes.xaxis)
    parts.legend(figure, entries.items())


KIND = FigureKind(_rows, _draw, order=3)
