"""Tick rates at each pinned frequency. A timer's line is flat; core cycles are the contrast."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import legend, panels


def _rate_rows(result: Result) -> pd.DataFrame | None:
    rates = result.tables.get("rates")
    if rates is None or rates["level"].nunique() < 2:
        return None
    return rates.assign(
        relative_rate=rates["ticks_per_s"] / rates.groupby(["machine", "clock"])["ticks_per_s"].transform("first")
    )


def _clock_rates(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    groups, entries = rows.groupby("machine"), {}
    for axes, (machine, group) in zip(panels(figure, len(groups), 2), groups, strict=True):
        for at, ((clock, basis), line) in enumerate(group.groupby(["clock", "basis"])):
            look: dict[str, Any] = {
                "marker": style.MARKERS[at],
                "color": style.CYCLE[at],
                "markerfacecolor": "none",
                "markersize": 3 + 1.5 * at,
            }
            [entries[clock + " (estimated)" * (basis != "counted")]] = axes.plot(
                line["level"], line["relative_rate"], **look
            )
        axes.set(
            xlabel="Pinned frequency (GHz)", ylabel="Rate / rate at the first level", title=machine * (len(groups) > 1)
        )
    legend(figure, entries)


KIND = FigureKind(_rate_rows, _clock_rates, order=2)
