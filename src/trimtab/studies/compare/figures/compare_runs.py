"""The runs' imbalance (IT, 0 at best) and mean utilisation (AVG, 1 at best)."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import key, legend, panels


def _compare_rows(result: Result) -> pd.DataFrame:
    metrics = result.tables["metrics"]
    rows = metrics[metrics["model"] == metrics["model"].iloc[0]]
    return rows[["run", "model", "it", "avg"]].assign(
        time_ms=rows["start_ms"] - rows.groupby("run")["start_ms"].transform("min")
    )


def _compare(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    colours = {name: style.CYCLE[at % 8] for at, name in enumerate(rows["run"].unique())}
    labels = {"it": "IT (0 to 1)", "avg": "AVG (0 to 1)"}
    for axes, (name, label) in zip(panels(figure, 2, 1, 1.3, sharex=True), labels.items(), strict=True):
        sns.lineplot(
            rows,
            x="time_ms",
            y=name,
            hue="run",
            palette=colours,
            estimator=None,
            drawstyle="steps-post",
            legend=False,
            ax=axes,
        )
        axes.set(xlabel="Time from each run's start (ms)", ylabel=label, ylim=(0, 1.03))
    legend(figure, {name: key(colour) for name, colour in colours.items()})


KIND = FigureKind(_compare_rows, _compare, order=1)
