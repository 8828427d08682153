"""The parts that figures are built from: panels, lines, heat maps, axes and the legend."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from trimtab.report import style
from trimtab.report.words import shortened

# In inches.
_ROOM_FOR_LEGEND_AND_MARK = 0.45
_LEGEND_ROW_HEIGHT = 0.15
_LEGEND_KEY_WIDTH = 0.45
_LEGEND_LETTER_WIDTH = 0.056

_LONGEST_LEGEND_LABEL = 40
_MOST_MARKED_POINTS = 40
# The ratios of a log axis's ends below which it gets evenly spaced ticks, and ticks at 1, 2 and 5.
_EVEN_TICKS_BELOW = 4
_FINE_TICKS_BELOW = 150


def panel(figure: Figure, height: float = 2.3) -> Axes:
    """The axes of a figure that has only one, `height` inches high."""
    return panels(figure, 1, height=height)[0]


def panels(
    figure: Figure,
    count: int,
    *,
    height: float = 2.3,
    per_row: int = 1,
    sharex: bool = False,
    sharey: bool = False,
    height_ratios: Sequence[float] | None = None,
) -> list[Axes]:
    """`count` axes in rows that are `height` inches high on average."""
    columns = min(count, per_row)
    rows = math.ceil(count / columns)
    figure.set_figheight(rows * height + _ROOM_FOR_LEGEND_AND_MARK)
    grid = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey, height_ratios=height_ratios)
    cells = list(grid.ravel())
    for unused in range(count, len(cells)):
        cells[unused].remove()
        cells[unused - columns].tick_params(labelbottom=True)
    return cells[:count]


def line_key(colour: str) -> Line2D:
    """A line for the legend."""
    return Line2D([], [], color=colour)


def marker_key(colour: str, marker: str = "s", face: str | None = None) -> Line2D:
    """A marker for the legend."""
    return Line2D([], [], color=colour, marker=marker, linestyle="", markerfacecolor=face)


def legend(figure: Figure, entries: Iterable[tuple[str, Artist]]) -> None:
    """Puts each label and its key below the panels. The figure grows by any rows after the first."""
    labels = []
    keys = []
    for label, key in entries:
        labels.append(shortened(label, _LONGEST_LEGEND_LABEL))
        keys.append(key)
    column_width = _LEGEND_KEY_WIDTH + _LEGEND_LETTER_WIDTH * max(map(len, labels))
    columns = max(1, int(figure.get_figwidth() / column_width))
    figure.legend(keys, labels, loc="outside lower center", ncols=columns, columnspacing=1.2, handlelength=1.6)
    further_rows = math.ceil(len(labels) / columns) - 1
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_HEIGHT * further_rows)


def lines(
    axes: Axes,
    rows: pd.DataFrame,
    *,
    x: str,
    y: str,
    by: str,
    colours: Mapping[str, str],
    dotted: str | None = None,
    drawstyle: Literal["default", "steps-post"] = "default",
) -> dict[str, Artist]:
    """A line for each value of the column `by`, broken where `y` is undefined. Returns the lines by that value.

    `dotted` names the one that is a reference for the others, such as a bound.
    """
    drawn: dict[str, Artist] = {}
    for name, points in rows.groupby(by, sort=False):
        [line] = axes.plot(points[x], points[y], color=colours[name], drawstyle=drawstyle, markersize=2.5)
        if name == dotted:
            line.set_linestyle(":")
        elif len(points) <= _MOST_MARKED_POINTS:
            line.set_marker("o")
        drawn[name] = line
    return drawn


def heat_map(
    figure: Figure,
    axes: Axes,
    cells: pd.DataFrame,
    x_edges: Sequence[float],
    *,
    highest: float,
    ticks: Sequence[float] | None = None,
) -> None:
    """Colours `cells` from 0 to `highest`, each row at its position, with a colour bar that has these ticks."""
    y_edges = np.arange(len(cells) + 1) - 0.5
    mesh = axes.pcolormesh(x_edges, y_edges, cells, cmap=style.HEAT, vmin=0, vmax=highest, rasterized=True)
    figure.colorbar(mesh, cax=colour_bar_axes(axes), ticks=ticks)


def colour_bar_axes(axes: Axes) -> Axes:
    """A strip to the right of `axes`. It belongs to them, so that panels with and without one line up."""
    return axes.inset_axes((1.015, 0, 0.02, 1))


def log_x(axes: Axes) -> None:
    """Call after plotting, since the ticks depend on the range."""
    axes.set_xscale("log")
    _plain_log_ticks(axes.xaxis)


def log_y(axes: Axes) -> None:
    """Call after plotting, since the ticks depend on the range."""
    axes.set_yscale("log")
    _plain_log_ticks(axes.yaxis)


def _plain_log_ticks(axis: Axis) -> None:
    low, high = sorted(axis.get_view_interval())
    if high / low < _EVEN_TICKS_BELOW:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    elif high / low < _FINE_TICKS_BELOW:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=7))
    else:
        axis.set_major_locator(LogLocator(subs=(1,), numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def name_rows(axes: Axes, names: Sequence[str], *, most: int = 40, length: int = 26) -> None:
    """Labels the y axis from the top with at most `most` of the names, each cut to `length` letters."""
    stride = math.ceil(len(names) / most)
    labelled = range(0, len(names), stride)
    axes.set_yticks(labelled, [shortened(names[row], length) for row in labelled])
    axes.set_ylim(len(names) - 0.5, -0.5)
