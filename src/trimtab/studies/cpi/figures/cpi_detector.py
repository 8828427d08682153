"""The errors of the CPI2 detector with each CPI, over all workloads."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.report.style import COLOURS, key, legend, panels
from trimtab.studies.cpi.figures._shared import METRICS, basis_mark


def _detector_rows(result: Result) -> pd.DataFrame | None:
    table = result.tables.get("detector")
    if table is None:
        return None
    sums = table.groupby(["metric", "basis"], as_index=False)[
        ["false_alarms", "clock_changes", "missed", "interfered"]
    ].sum()
    errors = {
        "False alarms on a clock change": ("false_alarms", "clock_changes"),
        "Missed interference": ("missed", "interfered"),
    }
    frames = [
        sums[["basis"]].assign(
            metric=sums["metric"].map(METRICS),
            error=name,
            runs=sums[out_of],
            share_pct=100 * sums[count] / sums[out_of],
        )
        for name, (count, out_of) in errors.items()
    ]
    rows = pd.concat(frames).dropna()
    return rows if len(rows) else None


def _detector(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure, height=1.3)
    wrapped = rows.assign(error=rows["error"].str.replace(" on ", "\non "))
    sns.barplot(
        wrapped,
        x="share_pct",
        y="error",
        hue="metric",
        palette=COLOURS,
        saturation=1,
        errorbar=None,
        legend=False,
        ax=axes,
    )
    for bars in axes.containers:
        axes.bar_label(bars, fmt="%.0f%%", padding=2, fontsize=7)  # type: ignore[arg-type]
    axes.set(xlabel="Share of runs (%)", ylabel="", xlim=(0, 115))
    legend(figure, {name: key(COLOURS[name], "s", "") for name in rows["metric"].unique()})


KIND = FigureKind(_detector_rows, _detector, order=4, mark=basis_mark)
