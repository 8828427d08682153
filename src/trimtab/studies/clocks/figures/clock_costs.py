"""What each clock costs, and the shortest interval that it times to 1%."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.support import palette

_SERIES = {
    "cost_ns": ("cost of a reading", "o", palette.PURPLE),
    "resolution_ns": ("smallest step seen", "x", palette.BLACK),
    "shortest_interval_ns": ("shortest interval timed to 1%", "D", palette.GREEN),
}


def _rows(result: Result) -> pd.DataFrame | None:
    return result.tables.get("clocks")


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    names = rows["clock"]
    if rows["machine"].nunique() > 1:
        names = names + " on " + rows["machine"]
    axes = parts.panel(figure, height=0.7 + 0.2 * len(rows))
    entries = []
    for column, (label, marker, colour) in _SERIES.items():
        [points] = axes.plot(rows[column], range(len(rows)), marker, color=colour)
        entries.append((label, points))
    parts.log_x(axes)
    parts.name_rows(axes, names.to_list())
    axes.grid(axis="y")
    axes.set_xlabel("Time (ns)")
    parts.legend(figure, entries)


KIND = FigureKind(_rows, _draw, order=1)
