"""Each rank's mean training step. Communication is only the part that no work overlaps."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.imbalance.figures._lanes import stacked_bars
from trimtab.support import palette

_PARTS = {
    "compute_ms": ("compute", palette.BLUE),
    "data_loading_ms": ("data loading", palette.RED),
    "communication_ms": ("communication", palette.YELLOW),
    "idle_ms": ("idle", palette.GREY),
}


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    stacked_bars(figure, rows.groupby("rank", sort=False).mean().reset_index(), _PARTS, "Mean time of a step")


KIND = FigureKind(lambda result: result.tables.get("steps"), _draw, order=4, is_measured=True)
