"""Known loads, in the phase with most to gain: what each migration buys. Nothing can lie below the bound."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trimtab.balancers.names import BOUND
from trimtab.model.result import Result
from trimtab.report import parts
from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._shared import max_load_label, replayed_mark, strategy_colours
from trimtab.studies.replay.figures._shared import detail_title

_CANDIDATES = "greedy-refine"
"""This series is all the placements that GreedyRefine chooses from, and so a cloud and no curve."""


def _rows(result: Result) -> pd.DataFrame | None:
    return result.tables.get("frontier")


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    axes = parts.panel(figure)
    colours = strategy_colours(rows["series"])
    is_candidate = rows["series"] == _CANDIDATES
    entries: dict[str, Artist] = {}
    if is_candidate.any():
        cloud = rows[is_candidate]
        axes.scatter(cloud["migrations"], cloud["max_load"], color=colours[_CANDIDATES], s=12, linewidths=0)
        entries[f"{_CANDIDATES} candidates"] = parts.marker_key(colours[_CANDIDATES], "o")
    curves = rows[~is_candidate].sort_values("migrations", kind="stable")
    entries |= parts.lines(
        axes, curves, x="migrations", y="max_load", by="series", colours=colours, dotted=BOUND, drawstyle="steps-post"
    )
    axes.set(xlabel="Migrations (objects)", ylabel=max_load_label(result), title=detail_title(result))
    parts.whole_ticks(axes.xaxis)
    parts.legend(figure, entries.items())


KIND = FigureKind(_rows, _draw, order=3, mark=replayed_mark)
