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
from trimtab.report.marks import broken


def _rows(result: Result) -> pd.DataFrame:
    phases = result.tables["phases"]
    totals = result.tables["totals"][[*SETTING, "total_time", "within_budget"]]
    replayed = phases[[*SETTING, "phase", "max_load", "max_time"]].merge(totals)
    replayed = replayed[[*SETTING, "total_time", "phase", "max_load", "max_time", "within_budget"]]
    lowest_bounds = phases[phases["strategy"] != RECORDED].groupby("phase", as_index=False)["load_bound"].min()
    bound = lowest_bounds.rename(columns={"load_bound": "max_load"}).assign(
        strategy=BOUND, max_time=lowest_bounds["load_bound"], within_budget=True
    )
    return pd.concat([replayed, bound], ignore_index=True)


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    """Draw each strategy's setting with the least total, among the rows. One that kept its budget comes first."""
    in_order = rows.sort_values(["within_budget", "total_time"], ascending=[False, True])
    best = in_order.drop_duplicates("strategy")[[*SETTING, "within_budget"]]
    labels = {setting[0]: _label(*setting) for setting in best.itertuples(index=False)}
    lines = draw_max_times(figure, rows.merge(best), result)
    if len(rows[SETTING].drop_duplicates()) > len(best):
        figure.axes[0].set_title("Each strategy's best setting only")
    parts.legend(figure, [(labels[strategy], line) for strategy, line in lines.items()])


def _label(strategy: str, period: float, budget: str, within_budget: bool) -> str:
    if strategy in (NONE, RECORDED, BOUND):
        return strategy
    name = strategy if strategy == AUTO else f"{strategy}, period {period:.0f}"
    return with_budget(name, budget if within_budget else broken(budget))


KIND = FigureKind(_rows, _draw, order=1)
