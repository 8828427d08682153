"""How fast each clock ticks at each pinned frequency, against its rate at the lowest. A good timer's line is flat.
The core's own cycles are no timer: they show that the frequency did change.
"""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind

_MOST_TICKS = 6
_TURBO_STEP = 0.2  # how far turbo stands beyond the highest pinned frequency, as a share of that


def _rows(result: Result) -> pd.DataFrame | None:
    """Return the rates of the node types that ran at several levels, from the lowest."""
    rates = result.tables.get("rates")
    if rates is None:
        return None
    rates = rates[rates.groupby("machine")["level"].transform("nunique") > 1]
    if rates.empty:
        return None
    rates = rates.sort_values("level", key=_level_ghz, kind="stable")
    at_lowest_level = rates.groupby(["machine", "clock"])["ticks_per_s"].transform("first")
    return rates.assign(relative_rate=rates["ticks_per_s"] / at_lowest_level)


def _level_ghz(levels: pd.Series) -> pd.Series:
    """Return each level's frequency, or NaN for turbo, which sorts last."""
    return pd.to_numeric(levels, errors="coerce")


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    names = rows["clock"].replace("core_cycles", "core cycles")
    rows = rows.assign(label=names.where(rows["basis"] == "counted", names + " (estimated)"))
    labels = list(rows["label"].unique())
    machines = rows.groupby("machine")
    grid = parts.panels(figure, len(machines), height=1.9, per_row=1 if style.is_narrow(figure) else 2)
    entries: dict[str, Artist] = {}
    for axes, (machine, rates) in zip(grid, machines, strict=True):
        entries |= _draw_clocks(axes, rates, labels)
        axes.set(xlabel="Pinned frequency (GHz)", ylabel="Relative tick rate")
        if len(machines) > 1:
            axes.set_title(machine)
    parts.legend(figure, entries.items())


def _draw_clocks(axes: Axes, rates: pd.DataFrame, labels: list[str]) -> dict[str, Artist]:
    """Draw a line for each clock. Its position in `labels` gives its look, which is the same in every panel."""
    ghz = _level_ghz(rates["level"])
    rates = rates.assign(place=ghz.fillna(ghz.max() * (1 + _TURBO_STEP)))
    lines: dict[str, Artist] = {}
    for label, points in rates.groupby("label", sort=False):
        position = labels.index(label)
        # Steady clocks lie on one another, so their markers are hollow and each is larger than the last.
        [lines[label]] = axes.plot(
            points["place"],
            points["relative_rate"],
            color=style.nth_colour(position),
            marker=style.nth_marker(position),
            markerfacecolor="none",
            markersize=3 + 1.5 * position,
        )
    levels = rates.drop_duplicates("level")
    stride = 1 + (len(levels) - 1) // _MOST_TICKS
    ticks = levels.iloc[::-stride]  # from the highest, so that turbo keeps its name
    axes.set_xticks(ticks["place"], ticks["level"])
    axes.margins(y=0.1)
    return lines


KIND = FigureKind(_rows, _draw, order=2)
