"""Known loads: the maximum load of each phase before and after, above the bound."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.balancers.names import BOUND, RECORDED
from trimtab.model.result import Result
from trimtab.report import parts
from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._shared import draw_max_loads, replayed_mark


def _rows(result: Result) -> pd.DataFrame:
    table = result.tables["summary"]
    series = {"max_load_before": RECORDED, "max_load": result.summary["strategy"], "load_bound": BOUND}
    return pd.concat(table[["phase"]].assign(strategy=name, max_load=table[column]) for column, name in series.items())


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    lines = draw_max_loads(figure, rows, result)
    parts.legend(figure, lines.items())


KIND = FigureKind(_rows, _draw, order=1, mark=replayed_mark)
