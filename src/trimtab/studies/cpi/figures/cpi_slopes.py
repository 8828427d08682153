"""The share of time that a faster clock cannot shorten, with 95% intervals."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import legend, name_rows, panels
from trimtab.studies.cpi.figures._shared import basis_mark
from trimtab.studies.cpi.names import group_names


def _slope_rows(result: Result) -> pd.DataFrame | None:
    slopes, keys = result.tables["slopes"].dropna(subset="cpi_slope"), result.summary["by"]
    rows = slopes[list(dict.fromkeys([*keys, "cpi_slope", "cpi_slope_margin", "basis"]))]
    series = group_names(slopes, [name for name in keys if name != "workload"], slopes)
    return rows.assign(name=slopes.get("workload", "all"), series=series) if len(slopes) else None


def _slopes(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    if len(rows) <= 30 and rows["series"].nunique() > 6:  # too many for colours, but few enough for a row each
        rows = rows.assign(
            name=rows["series"] if rows["name"].nunique() == 1 else rows["name"] + ", " + rows["series"], series="all"
        )
    names = rows.groupby("name")["cpi_slope"].mean().sort_values().index
    [axes] = panels(figure, height=min(8, 0.9 + 0.16 * len(names)))
    entries, sizes = {}, rows["series"].value_counts()
    named = sizes.index if len(sizes) <= 6 else sizes.index[:5][sizes[:5] > 1]
    rows = rows.assign(series=rows["series"].where(rows["series"].isin(named), "other"))
    for at, (series, group) in enumerate(rows.groupby("series")):
        look: dict[str, Any] = {
            "color": palette.GREY if series == "other" else style.CYCLE[at],
            "fmt": style.MARKERS[at],
            "elinewidth": 0.6,
        }
        y = names.get_indexer(group["name"]) + 0.6 * ((at + 0.5) / rows["series"].nunique() - 0.5)
        entries[series] = axes.errorbar(group["cpi_slope"], y, xerr=group["cpi_slope_margin"].fillna(0), **look)[0]
    for x in (0, 1):
        axes.axvline(x, color=palette.GREY, linewidth=0.6, zorder=0)
    name_rows(axes, list(names), 60, 18 if style.is_narrow(figure) else 44)
    axes.grid(axis="y")
    axes.set_xlabel("Log-log slope of cycles CPI\n(0: cycles hold; 1: ref-cycles)")
    if len(entries) > 1:
        legend(figure, entries)


KIND = FigureKind(_slope_rows, _slopes, order=2, mark=basis_mark)
