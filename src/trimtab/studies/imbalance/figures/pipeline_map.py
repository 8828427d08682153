"""Each worker's work over the mean, by stage and replica. A heavy stage is a bright column, and a slow worker one
bright cell. Under a stage is the slowdown that a model gives if only that stage keeps its own work.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind

_MOST_LABELLED = 8
"""Stages, and replicas."""
_LEAST_TOP = 1.5
"""So that even work does not fill the scale."""


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    cells = rows.pivot_table(index="replica", columns="stage", values="relative_work")
    axes = parts.panel(figure, height=min(3.0, 1.0 + 0.25 * len(cells)))
    highest = max(_LEAST_TOP, cells.max().max())
    parts.heat_map(figure, axes, cells, list(np.arange(cells.shape[1] + 1) - 0.5), highest=highest)
    parts.name_some_rows(axes, [f"replica {replica}" for replica in cells.index])
    axes.set_title("Work / the mean")
    if cells.shape[1] > _MOST_LABELLED:
        some = range(0, cells.shape[1], 1 + cells.shape[1] // _MOST_LABELLED)
        axes.set(xticks=some, xticklabels=cells.columns[some], xlabel="Stage")
        return
    slowdowns = rows.groupby("stage")["stage_slowdown"].first()
    labels = [f"{stage}\n{slowdown:.2f}" for stage, slowdown in slowdowns.items()]
    axes.set(xticks=range(len(labels)), xticklabels=labels, xlabel="Stage, and the slowdown that it causes")
    if len(cells) <= _MOST_LABELLED:
        for (row, column), value in np.ndenumerate(cells.to_numpy()):
            ink = style.INK if value > highest / 2 else "white"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, size=style.small_text_pt())


KIND = FigureKind(
    lambda result: result.tables.get("stages"), _draw, order=1, shown=lambda rows: ["work_ms", "stage_slowdown"]
)
