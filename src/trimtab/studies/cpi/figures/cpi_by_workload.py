"""Both CPIs by workload: the mean at each frequency level, with its 95% interval."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.names import natural_key
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import COLOURS, CYCLES, key, legend, log_axis, name_rows, panels
from trimtab.studies.cpi.figures._shared import _long, basis_mark


def _by_workload_rows(result: Result) -> pd.DataFrame | None:
    levels = result.tables["levels"]
    return _long(result, levels, ["clock_level"]).sort_values("group", kind="stable") if len(levels) else None


def _by_workload(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    names = sorted(rows["group"].unique(), key=natural_key)
    [axes] = panels(figure, height=0.7 + 0.2 * len(names))
    for shift, (metric, group) in zip((-0.17, 0.17), rows.groupby("metric"), strict=False):
        y, margin = pd.Index(names).get_indexer(group["group"]) + shift, group["margin"].fillna(0)
        bars = [np.minimum(margin, 0.9 * group["value"]), margin]
        axes.errorbar(
            group["value"], y, xerr=bars, fmt="o" if metric == CYCLES else "s", color=COLOURS[metric], elinewidth=0.8
        )
    log_axis(axes.xaxis)
    name_rows(axes, names, len(names), 20 if style.is_narrow(figure) else 48)
    axes.grid(axis="y")
    axes.set_xlabel("CPI (cycles per instruction)")
    legend(figure, {name: key(COLOURS[name], "o" if name == CYCLES else "s", "") for name in rows["metric"].unique()})


KIND = FigureKind(
    _by_workload_rows, _by_workload, order=3, mark=basis_mark, in_report=lambda rows: rows["group"].nunique() <= 30
)
