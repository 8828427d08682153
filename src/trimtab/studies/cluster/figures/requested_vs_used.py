"""Each machine's mean requested load against its mean use."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.cluster.figures import SERIES_COLOURS
from trimtab.support import palette


def _used_series(machines: pd.DataFrame) -> str:
    return "attributed" if "attributed" in machines else "measured"


def _rows(result: Result) -> pd.DataFrame | None:
    machines = result.tables["resources"]
    used = _used_series(machines)
    if used not in machines or "requested" not in machines:
        return None
    rows = machines[["resource", "requested", used]].dropna()
    return None if rows.empty else rows


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    axes = parts.panel(figure)
    used = _used_series(rows)
    colour = SERIES_COLOURS[used]
    axes.scatter(rows["requested"], rows[used], color=colour, s=12, linewidths=0, alpha=0.7)
    diagonal = axes.axline((0, 0), slope=1, color=palette.GREY, linestyle=":")
    axes.set(xlabel="Requested (share of capacity)", xlim=(0, None))
    axes.set(ylabel=f"Used, {used} (share of capacity)", ylim=(0, None))
    parts.legend(figure, [("a machine", parts.marker_key(colour, "o")), ("used = requested", diagonal)])


KIND = FigureKind(_rows, _draw, order=3)
