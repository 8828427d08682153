"""Imbalance across machines in each window (0 at best), and how much of each series is known."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.report.style import legend, lines, panels

HOURS = "Time in the trace (h)"


def _metric_rows(result: Result) -> pd.DataFrame:
    metrics = result.tables["metrics"]
    return metrics[["series", "pi", "cv", "avg", "coverage"]].assign(time_h=metrics["start_s"] / 3600)


def _over_time(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    labels = {"pi": "max / mean - 1", "cv": "std / mean", "coverage": "Coverage (0 to 1)"}
    grid = panels(figure, 3, 1, 1.15, sharex=True)
    for axes, (name, label) in zip(grid, labels.items(), strict=True):
        entries = lines(axes, rows, "time_h", name, "series")
        axes.set(ylabel=label, ylim=(0, 1.05 if name == "coverage" else None))
    grid[-1].set_xlabel(HOURS)
    legend(figure, entries)


KIND = FigureKind(_metric_rows, _over_time, order=1)
