"""The runs' imbalance (IT, 0 at best) and mean utilisation (AVG, 1 at best)."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import parts, style
from trimtab.report.figure import FigureKind

_PANELS = {"it": "IT (0 to 1)", "avg": "AVG (0 to 1)"}


def _rows(result: Result) -> pd.DataFrame:
    metrics = result.tables["metrics"]
    first_family = metrics[metrics["model"] == metrics["model"].iloc[0]]
    run_start_ms = first_family.groupby("run")["start_ms"].transform("min")
    return first_family[["run", "model", "it", "avg"]].assign(time_ms=first_family["start_ms"] - run_start_ms)


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    colours = {run: style.nth_colour(position) for position, run in enumerate(rows["run"].unique())}
    grid = parts.panels(figure, len(_PANELS), height=1.3, sharex=True)
    for axes, (column, label) in zip(grid, _PANELS.items(), strict=True):
        for run, steps in rows.groupby("run", sort=False):
            axes.plot(steps["time_ms"], steps[column], color=colours[run], drawstyle="steps-post")
        axes.set(ylabel=label, ylim=(0, 1.03))
    grid[-1].set_xlabel("Time from each run's start (ms)")
    parts.legend(figure, [(run, parts.line_key(colour)) for run, colour in colours.items()])


KIND = FigureKind(_rows, _draw, order=1)
