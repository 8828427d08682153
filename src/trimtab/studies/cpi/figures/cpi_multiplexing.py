"""How far a run's cycles CPI is off, on average, when more events than counters have to take turns (multiplexing).
Cycles and instructions are then counted in one group, or apart. Without multiplexing, the error is only noise.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.cpi.figures._shared import percentage_bars
from trimtab.support import palette

_COLOURS = {"alone": palette.GREY, "grouped": palette.GREEN, "ungrouped": palette.PURPLE}
_NAMES = {"alone": "no multiplexing", "grouped": "in one group", "ungrouped": "counted apart"}


def _rows(result: Result) -> pd.DataFrame | None:
    return result.tables.get("multiplexing")


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    rows = rows.assign(error_pct=100 * rows["mean_error"])
    if "workload" not in rows:  # the runs are grouped by other columns
        rows = rows.assign(workload="all")
    axes = parts.panel(figure, height=0.6 + 0.55 * rows["workload"].nunique())
    percentage_bars(
        axes, rows, x="error_pct", y="workload", by="events", colours=_COLOURS, length=parts.letters(figure, 20, 48)
    )
    axes.set_xlabel("Mean error of cycles CPI (%)")
    parts.legend(figure, [(_NAMES[events], parts.area_key(_COLOURS[events])) for events in rows["events"].unique()])


KIND = FigureKind(_rows, _draw, order=5)
