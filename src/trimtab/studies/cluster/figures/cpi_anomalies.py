"""Each sample in which a container's CPI (cycles per instruction) stayed above its application's threshold, against
its machine's load at the time.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.support import palette

_MOST_VECTOR_POINTS = 2000


def _load_series(result: Result) -> str:
    is_measured = result.tables["anomalies"]["machine_measured"].notna().any()
    return "measured" if is_measured else "attributed"


def _rows(result: Result) -> pd.DataFrame | None:
    anomalies = result.tables["anomalies"]
    rows = anomalies[["time_s", "application", "container", f"machine_{_load_series(result)}"]]
    rows = rows.assign(excess=anomalies["cpi"] / anomalies["threshold"]).dropna()
    return None if rows.empty else rows


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    axes = parts.panel(figure, height=2.0)
    series = _load_series(result)
    rasterized = len(rows) > _MOST_VECTOR_POINTS
    load = rows[f"machine_{series}"]
    axes.scatter(load, rows["excess"], color=palette.PURPLE, s=10, linewidths=0, rasterized=rasterized)
    axes.set(xlabel=f"Machine load, {series} (share of capacity)", ylabel="CPI / its threshold", xlim=(0, None))


KIND = FigureKind(_rows, _draw, order=4)
