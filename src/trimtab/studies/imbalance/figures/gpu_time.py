"""Where each GPU's time goes. Communication and copying are only the parts that compute does not hide."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.imbalance.figures._lanes import stacked_bars
from trimtab.support import palette

_PARTS = {
    "compute_ms": ("compute", palette.BLUE),
    "copy_ms": ("copying", palette.SKY),
    "communication_ms": ("communication", palette.YELLOW),
    "host_wait_ms": ("wait for the host", palette.RED),
    "other_idle_ms": ("other idleness", palette.GREY),
}


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    rank = rows["rank"].astype("str")
    names = "GPU " + rows["gpu"].astype("str") if rank.nunique() == 1 else rank
    if not names.is_unique:
        names += ", GPU " + rows["gpu"].astype("str")
    stacked_bars(figure, rows.assign(rank=names), _PARTS, "Time")


KIND = FigureKind(lambda result: result.tables.get("gpus"), _draw, order=1, is_measured=True)
