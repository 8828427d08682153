"""The time of the slowest processor (PE) in each phase (time step), as recorded and after balancing with the loads
known in advance. No balancer can go below the bound.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.analysis.placements.figure_parts import draw_max_times
from trimtab.balancers.names import BOUND, RECORDED
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind


def _rows(result: Result) -> pd.DataFrame:
    table = result.tables["summary"]
    series = [
        (RECORDED, "max_load_before", "max_time_before"),
        (result.summary["strategy"], "max_load", "max_time"),
        (BOUND, "load_bound", "time_bound"),
    ]
    return pd.concat(
        table[["phase"]].assign(strategy=name, max_load=table[load], max_time=table[time])
        for name, load, time in series
    )


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    lines = draw_max_times(figure, rows, result)
    parts.legend(figure, lines.items())


KIND = FigureKind(_rows, _draw, order=1)
