"""Both CPIs by workload: the mean at each frequency level, with its 95% interval."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab.analysis.counts.groups import in_group_order
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.cpi.figures._shared import CPI_LABEL, METRIC_COLOURS, METRIC_MARKERS, group_labels, row_per_metric

_MOST_GROUPS_FOR_A_ROW_EACH = 30
_SHIFTS_IN_ROW = (-0.17, 0.17)
_LONGEST_LOWER_BAR = 0.9  # as a share of the value, since a log axis has no room for 0
_SMALL_MARKER_PT = 1.8
# In inches.
_ROW = 0.2
_CLOSE_ROW = 0.13
_TWO_LINE_ROW = 0.27


def _rows(result: Result) -> pd.DataFrame | None:
    levels = result.tables["levels"]
    if levels.empty:
        return None
    return in_group_order(row_per_metric(result, levels, ["clock_level"]), result)


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    row_names, title = _rows_and_title(rows)
    rows = rows.assign(row=row_names)
    names = list(row_names.unique())
    labels = group_labels(names, parts.letters(figure, 22, 48))
    axes = parts.panel(figure, height=0.7 + _row_height(labels.values()) * len(names))
    axes.set_title(title, fontsize=style.small_text_pt())
    size = _SMALL_MARKER_PT if len(names) < rows["group"].nunique() else None
    entries = []
    for shift, (metric, levels) in zip(_SHIFTS_IN_ROW, rows.groupby("metric"), strict=False):
        colour = METRIC_COLOURS[metric]
        marker = METRIC_MARKERS[metric]
        y = pd.Index(names).get_indexer(levels["row"]) + shift
        above = levels["margin"].fillna(0)
        below = np.minimum(above, _LONGEST_LOWER_BAR * levels["value"])
        axes.errorbar(levels["value"], y, xerr=[below, above], fmt=marker, color=colour, elinewidth=0.8, ms=size)
        entries.append((metric, parts.marker_key(colour, marker)))
    parts.log_x(axes)
    parts.name_rows(axes, [labels[name] for name in names], length=None)
    axes.grid(axis="y")
    axes.set_xlabel(CPI_LABEL)
    parts.legend(figure, entries)


def _rows_and_title(rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """Give each group a row. Too many for a page share their workload's row, or its name if there is only one."""
    groups = rows["group"].nunique()
    if groups <= _MOST_GROUPS_FOR_A_ROW_EACH or "workload" not in rows:
        return rows["group"], ""
    split = rows["group"].str.partition(", ")  # the group, unlike the column, has the user's word for the workload
    workloads = split[0]
    if workloads.nunique() != rows["workload"].nunique() or workloads.nunique() == groups:
        return rows["group"], ""
    if workloads.nunique() == 1:
        return split[2].str.replace(", ", " "), workloads.iloc[0]
    return workloads, f"{groups:,} groups, joined by workload"


def _row_height(labels: Collection[str]) -> float:
    if any("\n" in label for label in labels):
        return _TWO_LINE_ROW
    return _ROW if len(labels) <= _MOST_GROUPS_FOR_A_ROW_EACH else _CLOSE_ROW


def _has_few_groups(rows: pd.DataFrame, _: Result) -> bool:
    return rows["group"].nunique() <= _MOST_GROUPS_FOR_A_ROW_EACH


KIND = FigureKind(_rows, _draw, order=3, in_report=_has_few_groups, name_column="group")
