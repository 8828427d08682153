"""The time of the slowest processor (PE) in each phase (time step), with each balancer at its best setting and knowing
only earlier phases. A period of 2 is balancing every 2 phases. No balancer can go below the bound.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.analysis.placements.figure_parts import draw_max_times, with_budget
from trimtab.analysis.replay.summary import SETTING
from trimtab.balancers.names import AUTO, BOUND, NONE, RECORDED
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind


def _rows(result: Result) -> pd.DataFrame:
    phases = result.tables["phases"]
    totals = result.tables["totals"][[*SETTING, "total_time"]]
    replayed = phases.merge(totals)[[*SETTING, "total_time", "phase", "max_load", "max_time"]]
    lowest_bounds = phases[phases["strategy"] != RECORDED].groupby("phase", as_index=False)["load_bound"].min()
    bound = lowest_bounds.rename(columns={"load_bound": "max_load"}).assign(
        strategy=BOUND, max_time=lowest_bounds["load_bound"]
    )
    return pd.concat([replayed, bound], ignore_index=True)


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    """Draw each strategy's setting with the least total, among the rows."""
    best = rows.sort_values("total_time", kind="stable").drop_duplicates("strategy")[SETTING]
    labels = {
        setting.strategy: _label(setting.strategy, setting.period, setting.budget) for setting in best.itertuples()
    }
    lines = draw_max_times(figure, rows.merge(best), result)
    if len(rows[SETTING].drop_duplicates()) > len(best):
        figure.axes[0].set_title("Each strategy's best setting only")
    parts.legend(figure, [(labels[strategy], line) for strategy, line in lines.items()])


def _label(strategy: str, period: float, budget: str) -> str:
    if strategy in (NONE, RECORDED, BOUND):
        return strategy
    return with_budget(strategy if strategy == AUTO else f"{strategy}, period {period:.0f}", budget)


KIND = FigureKind(_rows, _draw, order=1)
