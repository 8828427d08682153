"""Each measure after the change over its value before, with the 95% interval. Only a filled mark is more than chance
can give among so many comparisons. Of many workloads, those that changed most are drawn.
"""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.cuts import INTERVAL
from trimtab.report.figures.kind import FigureKind, Pick
from trimtab.report.figures.short_names import short_names
from trimtab.studies.compare.programs.advice import row_names, workloads
from trimtab.studies.compare.programs.matching import METRICS
from trimtab.studies.compare.stored import programs_of
from trimtab.support import palette

_MOST_PANELS = 6
_SHOWN = "stands out"
_SIGNIFICANT = "significant only"
_NOT_SHOWN = "no change shown"
_NO_INTERVAL = "one repeat"
_LOOKS = {
    _SHOWN: (palette.BLUE, "o", palette.BLUE),
    _SIGNIFICANT: (palette.BLUE, "D", "white"),
    _NOT_SHOWN: (palette.GREY, "o", "white"),
    _NO_INTERVAL: (palette.GREY, "s", "white"),
}
_LEAST_MARGIN = 1.03
_MOST_ROOM_FOR_INTERVALS = 2  # two repeats can give an interval of any width


def _rows(result: Result) -> pd.DataFrame | None:
    summary = programs_of(result)
    if summary is None:
        return None
    changes = result.tables["changes"]
    ranks = {
        (workload.result, workload.name): rank
        for rank, workload in enumerate(workloads(changes, summary["labels"], changes))
    }
    names = row_names(changes, summary["labels"], changes)
    rows = changes[["result", "metric", "ratio", "low", "high", "significant", "stands_out", "basis"]]
    rows = rows.assign(workload=names)
    rows["rank"] = [ranks[key] for key in zip(rows["result"], names, strict=True)]
    return rows.sort_values("rank", kind="stable")


def _pick(rows: pd.DataFrame, _width: float) -> Pick:
    ranks = rows["rank"].unique()
    if len(ranks) <= _MOST_PANELS:
        return Pick(rows)
    shown = rows[rows["rank"].isin(ranks[:_MOST_PANELS])]
    return Pick(shown, f"The {_MOST_PANELS} of {len(ranks):,} workloads that changed most")


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    looks = rows["significant"].map({True: _SIGNIFICANT, False: _NOT_SHOWN})
    looks = looks.mask(rows["stands_out"], _SHOWN).mask(rows["low"].isna(), _NO_INTERVAL)
    names = rows["workload"]
    if rows["result"].nunique() > 1:
        names = rows["result"] + ": " + names
    titles = short_names(names, parts.letters(figure, 34, 34))
    groups = rows.assign(look=looks, title=names).groupby("rank")
    per_row = 1 if style.is_narrow(figure) else 2
    grid = parts.panels(figure, len(groups), height=0.5 + 0.16 * groups.size().max(), per_row=per_row, sharex=True)
    for axes, (_rank, group) in zip(grid, groups, strict=True):
        _panel(axes, group)
        axes.set_title(titles[group["title"].iloc[0]], fontsize=style.small_text_pt())
    grid[0].set_xlim(_ratio_limits(rows))
    parts.log_x(grid[0])
    grid[0].minorticks_off()
    for axes in grid[-per_row:]:
        axes.set_xlabel("After / before")
    parts.legend(figure, [(look, parts.marker_key(*_LOOKS[look])) for look in _LOOKS if (looks == look).any()])


def _panel(axes: Axes, rows: pd.DataFrame) -> None:
    axes.axvline(1, color=palette.BLACK, linewidth=style.THIN_LINE_PT, zorder=1)
    for position, row in enumerate(rows.itertuples()):
        colour, marker, face = _LOOKS[row.look]
        axes.plot([row.low, row.high], [position, position], color=colour, gid=INTERVAL)
        axes.plot(row.ratio, position, marker, color=colour, markerfacecolor=face)
    parts.name_rows(axes, [METRICS[name].words.removeprefix("the ") for name in rows["metric"]])


def _ratio_limits(rows: pd.DataFrame) -> tuple[float, float]:
    least = min(1, rows["ratio"].min())
    most = max(1, rows["ratio"].max())
    low = max(least / _MOST_ROOM_FOR_INTERVALS, min(least, rows["low"].fillna(1).min()))
    high = min(most * _MOST_ROOM_FOR_INTERVALS, max(most, rows["high"].fillna(1).max()))
    margin = max(_LEAST_MARGIN, (high / low) ** 0.05)
    return low / margin, high * margin


KIND = FigureKind(_rows, _draw, order=3, name_column="workload", pick=_pick)
