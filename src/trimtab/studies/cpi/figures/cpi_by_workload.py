"""Both CPIs by workload: the mean at each frequency level, with its 95% interval."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.names import natural_key
from trimtab.report import parts, style
from trimtab.report.figure import FigureKind
from trimtab.studies.cpi.figures._shared import CPI_LABEL, METRIC_COLOURS, METRIC_MARKERS, basis_mark, row_per_metric

_MOST_GROUPS_IN_REPORT = 30
_SHIFTS_IN_ROW = (-0.17, 0.17)
_LONGEST_LOWER_BAR = 0.9  # as a share of the value, since a log axis has no room for 0


def _rows(result: Result) -> pd.DataFrame | None:
    levels = result.tables["levels"]
    if levels.empty:
        return None
    return row_per_metric(result, levels, ["clock_level"]).sort_values("group", kind="stable")


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    names = sorted(rows["group"].unique(), key=natural_key)
    axes = parts.panel(figure, height=0.7 + 0.2 * len(names))
    entries = []
    for shift, (metric, levels) in zip(_SHIFTS_IN_ROW, rows.groupby("metric"), strict=False):
        colour = METRIC_COLOURS[metric]
        marker = METRIC_MARKERS[metric]
        y = pd.Index(names).get_indexer(levels["group"]) + shift
        above = levels["margin"].fillna(0)
        below = np.minimum(above, _LONGEST_LOWER_BAR * levels["value"])
        axes.errorbar(levels["value"], y, xerr=[below, above], fmt=marker, color=colour, elinewidth=0.8)
        entries.append((metric, parts.marker_key(colour, marker)))
    parts.log_x(axes)
    parts.name_rows(axes, names, most=len(names), length=20 if style.is_narrow(figure) else 48)
    axes.grid(axis="y")
    axes.set_xlabel(CPI_LABEL)
    parts.legend(figure, entries)


def _has_few_groups(rows: pd.DataFrame, _: Result) -> bool:
    return rows["group"].nunique() <= _MOST_GROUPS_IN_REPORT


KIND = FigureKind(_rows, _draw, order=3, mark=basis_mark, in_report=_has_few_groups, name_column="group")
