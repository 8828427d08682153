"""Causal replay: speed-up over no balancing, migration cost included, and migrations. A star marks a broken budget."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import panels
from trimtab.studies.balance.figures._shared import replayed_mark
from trimtab.studies.replay.totals import SETTING


def _grid_rows(result: Result) -> pd.DataFrame | None:
    totals = result.tables["totals"]
    rows = totals[~totals["strategy"].isin(["none", "recorded"])][[*SETTING, "speedup", "migrations", "within_budget"]]
    return rows if len(rows) > 1 and result.summary["phases"] > 1 and rows["speedup"].notna().all() else None


def _grid(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    rows = rows.assign(
        name=rows["strategy"] + (", " + rows["budget"]).where(rows["budget"] != "unlimited", ""),
        text=rows["speedup"].map("{:.2f}".format)
        + np.where(rows["within_budget"], "", "*")
        + rows["migrations"].map("\n({:,})".format),
    )
    order = rows["name"].unique()
    values, texts = (
        rows.pivot(index="name", columns="period", values=name).reindex(order) for name in ("speedup", "text")
    )
    [axes] = panels(figure, height=0.5 + 0.3 * len(values))
    colour_bar = {"label": "Speed-up"}
    sns.heatmap(
        values,
        annot=texts,
        fmt="",
        cmap=style.HEAT,
        vmin=min(1, rows["speedup"].min()),
        annot_kws={"size": 7, "linespacing": 1},
        linewidths=0.5,
        cbar=not style.is_narrow(figure),
        cbar_kws=colour_bar,
        yticklabels=True,
        ax=axes,
    )
    axes.set(xlabel="Period (phases)", ylabel="")
    axes.tick_params(length=0, labelrotation=0)


KIND = FigureKind(_grid_rows, _grid, order=2, mark=replayed_mark)
