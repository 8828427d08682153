"""How cycles CPI follows the clock, with 95% intervals. This slope is the share of time that a faster clock cannot
shorten. Near 0, watch cycles CPI; near 1, watch ref-cycles CPI.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.analysis.counts.groups import group_keys, group_names
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.cpi.figures._shared import without_repeats
from trimtab.support import palette

_MOST_SERIES = 6  # each has a marker of its own
_MOST_SLOPES_FOR_A_ROW_EACH = 30
_SERIES_SHARE_OF_ROW = 0.6
_MOST_NAMED_ROWS = 60
_OTHER = "other"


def _rows(result: Result) -> pd.DataFrame | None:
    """Return the slopes with `name`, the workload, which gets a row, and `series`, the labels that get a colour."""
    slopes = result.tables["slopes"].dropna(subset="cpi_slope")
    if slopes.empty:
        return None
    keys = group_keys(result)
    rows = slopes[without_repeats([*keys, "cpi_slope", "cpi_slope_margin", "basis"])]
    series = group_names(slopes, [key for key in keys if key != "workload"], slopes)
    return rows.assign(name=slopes.get("workload", "all"), series=series)


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    rows = _with_few_series(rows)
    names = rows.groupby("name")["cpi_slope"].mean().sort_values().index
    row_height = 0.16 if rows["series"].nunique() > 1 else 0.125
    axes = parts.panel(figure, height=min(8, 0.9 + row_height * len(names)))
    by_series = rows.groupby("series")
    entries = []
    for position, (series, slopes) in enumerate(by_series):
        shift = _SERIES_SHARE_OF_ROW * ((position + 0.5) / len(by_series) - 0.5)
        points, _caps, _bars = axes.errorbar(
            slopes["cpi_slope"],
            names.get_indexer(slopes["name"]) + shift,
            xerr=slopes["cpi_slope_margin"].fillna(0),
            color=palette.GREY if series == _OTHER else style.nth_colour(position),
            fmt=style.nth_marker(position),
            elinewidth=style.THIN_LINE_PT,
        )
        entries.append((series, points))
    for slope in (0, 1):
        axes.axvline(slope, color=palette.GREY, linewidth=style.THIN_LINE_PT, zorder=0)
    name_rows = parts.name_rows if len(names) <= _MOST_NAMED_ROWS else parts.name_some_rows
    name_rows(axes, list(names), length=parts.letters(figure, 22, 44))
    axes.grid(axis="y")
    axes.set_xlabel("Log-log slope of cycles CPI\n(0: cycles hold; 1: ref-cycles)")
    if len(entries) > 1:
        parts.legend(figure, entries)


def _with_few_series(rows: pd.DataFrame) -> pd.DataFrame:
    """Cut the series to as many as there are colours: each slope gets a row, or the small series are joined."""
    sizes = rows["series"].value_counts()
    if len(sizes) <= _MOST_SERIES:
        return rows
    if len(rows) <= _MOST_SLOPES_FOR_A_ROW_EACH:
        names = rows["series"]
        if rows["name"].nunique() > 1:
            names = rows["name"] + ", " + names
        return rows.assign(name=names, series="all")
    largest = sizes.head(_MOST_SERIES - 1)
    is_kept = rows["series"].isin(largest[largest > 1].index)
    return rows.assign(series=rows["series"].where(is_kept, _OTHER))


KIND = FigureKind(_rows, _draw, order=2, name_column="name")
