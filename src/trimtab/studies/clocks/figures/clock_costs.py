"""What each clock costs, and the shortest interval that it times to 1%."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.report.style import legend, log_axis, name_rows, panels


def _clock_costs(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    names = rows["clock"] + (" on " + rows["machine"] if rows["machine"].nunique() > 1 else "")
    [axes] = panels(figure, height=0.7 + 0.2 * len(rows))
    looks = {
        "cost_ns": ("cost of a reading", "o", palette.PURPLE),
        "resolution_ns": ("smallest step seen", "x", palette.BLACK),
        "shortest_interval_ns": ("shortest interval timed to 1%", "D", palette.GREEN),
    }
    entries = {
        label: axes.plot(rows[name], range(len(rows)), marker, color=colour)[0]
        for name, (label, marker, colour) in looks.items()
    }
    log_axis(axes.xaxis)
    name_rows(axes, names.to_list())
    axes.grid(axis="y")
    axes.set_xlabel("Time (ns)")
    legend(figure, entries)


KIND = FigureKind(lambda result: result.tables.get("clocks"), _clock_costs, order=1)
