"""Figures of the clock check."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from trimtab.report.figures import style
from trimtab.report.figures.style import Kind, legend, log_axis, name_rows, panels
from trimtab.tables import Result


def _clock_costs(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    names = rows["clock"] + (" on " + rows["machine"] if rows["machine"].nunique() > 1 else "")
    [axes] = panels(figure, height=0.7 + 0.2 * len(rows))
    looks = {
        "cost_ns": ("cost of a reading", "o", style.PURPLE),
        "resolution_ns": ("smallest step seen", "x", style.BLACK),
        "shortest_interval_ns": ("shortest interval timed to 1%", "D", style.GREEN),
    }
    entries = {
        label: axes.plot(rows[name], range(len(rows)), marker, color=colour)[0]
        for name, (label, marker, colour) in looks.items()
    }
    log_axis(axes.xaxis)
    name_rows(axes, names.to_list())
    axes.grid(axis="y")
    axes.set_xlabel("Time (ns)")
    legend(figure, entries)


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


KINDS = {
    "clock-costs": Kind("clocks", lambda result: result.tables.get("clocks"), _clock_costs),
    "clock-rates": Kind("clocks", _rate_rows, _clock_rates),
}
