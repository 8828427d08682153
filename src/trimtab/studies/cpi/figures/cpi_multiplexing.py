"""The error of CPI when counters are overbooked. Alone, it is run-to-run noise."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.report.style import key, legend, panels
from trimtab.studies.cpi.figures._shared import basis_mark


def _multiplexing(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure, height=0.7 + 0.4 * rows["workload"].nunique())
    colours = {"alone": palette.GREY, "grouped": palette.GREEN, "ungrouped": palette.PURPLE}
    shown = rows.assign(error_pct=100 * rows["mean_error"])
    sns.barplot(
        shown,
        x="error_pct",
        y="workload",
        hue="events",
        palette=colours,
        saturation=1,
        errorbar=None,
        legend=False,
        ax=axes,
    )
    axes.set(xlabel="Mean error of cycles CPI (%)", ylabel="")
    legend(figure, {name: key(colours[name], "s", "") for name in rows["events"].unique()})


KIND = FigureKind(lambda result: result.tables.get("multiplexing"), _multiplexing, order=5, mark=basis_mark)
