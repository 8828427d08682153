"""Tick rates at each pinned frequency. A timer's line is flat; core cycles are the contrast."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import parts, style
from trimtab.report.figure import FigureKind


def _rows(result: Result) -> pd.DataFrame | None:
    rates = result.tables.get("rates")
    if rates is None or rates["level"].nunique() < 2:
        return None
    at_first_level = rates.groupby(["machine", "clock"])["ticks_per_s"].transform("first")
    return rates.assign(relative_rate=rates["ticks_per_s"] / at_first_level)


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    machines = rows.groupby("machine")
    grid = parts.panels(figure, len(machines), per_row=2)
    entries: dict[str, Artist] = {}
    for axes, (machine, rates) in zip(grid, machines, strict=True):
        entries |= _draw_clocks(axes, rates)
        axes.set(xlabel="Pinned frequency (GHz)", ylabel="Rate / rate at the first level")
        if len(machines) > 1:
            axes.set_title(machine)
    parts.legend(figure, entries.items())


def _draw_clocks(axes: Axes, rates: pd.DataFrame) -> dict[str, Artist]:
    lines: dict[str, Artist] = {}
    for position, ((clock, basis), points) in enumerate(rates.groupby(["clock", "basis"])):
        # Steady clocks lie on one another, so their markers are hollow and each is larger than the last.
        [line] = axes.plot(
            points["level"],
            points["relative_rate"],
            color=style.nth_colour(position),
            marker=style.nth_marker(position),
            markerfacecolor="none",
            markersize=3 + 1.5 * position,
        )
        label = clock if basis == "counted" else f"{clock} (estimated)"
        lines[label] = line
    return lines


KIND = FigureKind(_rows, _draw, order=2)
