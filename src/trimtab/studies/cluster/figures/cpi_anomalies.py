"""Each CPI2 anomaly of a container, against its machine's load at the time."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.report.style import panels


def _anomaly_rows(result: Result) -> pd.DataFrame | None:
    found = result.tables["anomalies"]
    load = "machine_measured" if found["machine_measured"].notna().any() else "machine_attributed"
    rows = found[["time_s", "application", "container", load]].assign(excess=found["cpi"] / found["threshold"]).dropna()
    return rows if len(rows) else None


def _anomalies(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure, height=2.0)
    load = rows.columns[3]
    sns.scatterplot(
        rows, x=load, y="excess", s=10, linewidth=0, color=palette.PURPLE, rasterized=len(rows) > 2000, ax=axes
    )
    axes.set(
        xlabel=f"Machine load, {load.removeprefix('machine_')} (share of capacity)",
        ylabel="CPI / its threshold",
        xlim=(0, None),
    )


KIND = FigureKind(_anomaly_rows, _anomalies, order=4)
