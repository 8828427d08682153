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
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from trimtab.report.figures import style
from trimtab.report.figures.short_names import short_names

# In inches.
_ROOM_FOR_LEGEND_AND_MARK = 0.45
_LEGEND_MARGINS = 0.1

_LONGEST_LEGEND_LABEL = 40
MOST_MARKED_POINTS = 40
# The ratios of a log axis's ends below which it gets evenly spaced ticks, and ticks at 1, 2 and 5.
_EVEN_TICKS_BELOW = 4
_FINE_TICKS_BELOW = 150
_PLAIN_NUMBERS = (1e-4, 1e5)  # outside these, a tick is shorter as a power of ten
_ROW_LABEL_SPACING = 1.2  # in heights of its type
_MOST_SIZE_TICKS = 6
# Two repeats can give an interval of any width, which must not flatten the lines.
MOST_ROOM_FOR_INTERVALS = 2


def letters(figure: Figure, narrow: int, wide: int) -> int:
    """Return how long a name may be. `narrow` and `wide` hold for the default type, at column and at page width."""
    return round((narrow if style.is_narrow(figure) else wide) / _type_scale())


def _type_scale() -> float:
    return style.small_text_pt() / style.SMALL_TEXT_PT


def panel(figure: Figure, height: float = 2.3) -> Axes:
    """Return the axes of a figure that has only one, `height` inches high."""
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
    """Return `count` axes in rows that are `height` inches high on average, and higher in larger type."""
    columns = min(count, per_row)
    rows = math.ceil(count / columns)
    figure.set_figheight((rows * height + _ROOM_FOR_LEGEND_AND_MARK) * _type_scale())
    grid = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey, height_ratios=height_ratios)
    cells = list(grid.ravel())
    for unused in range(count, len(cells)):
        cells[unused].remove()
        cells[unused - columns].tick_params(labelbottom=True)
    return cells[:count]


def line_key(colour: str) -> Line2D:
    """Return a line for the legend."""
    return Line2D([], [], color=colour)


def area_key(colour: str) -> Patch:
    return Patch(facecolor=colour, linewidth=0)


def marker_key(colour: str, marker: str, face: str | None = None) -> Line2D:
    """Return a marker for the legend."""
    return Line2D([], [], color=colour, marker=marker, linestyle="", markerfacecolor=face)


def legend(figure: Figure, entries: Iterable[tuple[str, Artist]]) -> None:
    """Put each label and its key below the panels. The figure grows by any rows after the first."""
    names, keys = zip(*entries, strict=True)
    short = short_names(names, _LONGEST_LEGEND_LABEL)
    labels = [short[name] for name in names]
    placed = _legend_in_columns(figure, keys, labels, len(labels))
    box = one_row = placed.get_window_extent()
    for rows in range(2, len(labels) + 1):
        if box.width / figure.dpi <= figure.get_figwidth() - _LEGEND_MARGINS:
            break
        placed.remove()
        placed = _legend_in_columns(figure, keys, labels, math.ceil(len(labels) / rows))
        box = placed.get_window_extent()
    further_rows = (box.height - one_row.height) / figure.dpi
    figure.set_figheight(figure.get_figheight() + round(further_rows, 2))


def _legend_in_columns(figure: Figure, keys: Sequence[Artist], labels: Sequence[str], columns: int) -> Legend:
    return figure.legend(keys, labels, loc="outside lower center", ncols=columns, columnspacing=1.2, handlelength=2)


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
    """Draw a line for each value of the column `by`, broken where `y` is undefined. Return the lines by value.

    `dotted` names the one that is a reference for the others, such as a bound.
    """
    drawn: dict[str, Artist] = {}
    for name, points in rows.groupby(by, sort=False):
        [line] = axes.plot(points[x], points[y], color=colours[name], drawstyle=drawstyle, markersize=2.5)
        if name == dotted:
            line.set_linestyle(":")
        elif len(points) <= MOST_MARKED_POINTS:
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
    """Colour `cells` from 0 to `highest`, each row at its position, with a colour bar that has these ticks."""
    y_edges = np.arange(len(cells) + 1) - 0.5
    mesh = axes.pcolormesh(x_edges, y_edges, cells, cmap=style.HEAT, vmin=0, vmax=highest, rasterized=True)
    figure.colorbar(mesh, cax=colour_bar_axes(axes), ticks=ticks)


def colour_bar_axes(axes: Axes) -> Axes:
    """Add a strip to the right of `axes`. It belongs to them, so that panels with and without one line up."""
    return axes.inset_axes((1.015, 0, 0.02, 1))


def log_x(axes: Axes) -> None:
    """Make the x axis logarithmic. Call it after plotting, since the ticks depend on the range."""
    axes.set_xscale("log")
    _plain_log_ticks(axes.xaxis)


def log_y(axes: Axes) -> None:
    """Make the y axis logarithmic. Call it after plotting, since the ticks depend on the range."""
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
    is_plain = high / low < _FINE_TICKS_BELOW or (_PLAIN_NUMBERS[0] < low and high < _PLAIN_NUMBERS[1])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}" if is_plain else _power_of_ten(value)))
    axis.set_minor_formatter(NullFormatter())


def _power_of_ten(value: float) -> str:
    """Write a number like 1e6, since not every font has all the raised digits."""
    digits, exponent = f"{value:e}".split("e")
    return f"{float(digits):g}e{int(exponent)}"


def size_axis(axes: Axes, sizes: list[int]) -> None:
    """Label the sizes that were run, as far as there is room."""
    axes.set_xscale("log")
    least_ratio = (sizes[-1] / sizes[0]) ** (1 / _MOST_SIZE_TICKS)
    ticks = sizes[-1:]
    for size in reversed(sizes[:-1]):
        if ticks[-1] / size >= least_ratio * 0.999:
            ticks.append(size)
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def ratio_range(values: pd.Series, lows: pd.Series, highs: pd.Series) -> tuple[float, float]:
    """Return the range of a log axis for these values, with some room for the ends of their intervals."""
    low = values.min()
    high = values.max()
    bottom = max(low / MOST_ROOM_FOR_INTERVALS, min(low, lows.min()))
    top = min(high * MOST_ROOM_FOR_INTERVALS, max(high, highs.max()))
    margin = max(top / bottom, 2) ** 0.05
    return bottom / margin, top * margin


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def name_rows(axes: Axes, names: Sequence[str], *, length: int | None = 26) -> None:
    """Label every row of the y axis from the top. Each name is cut to `length` letters, if that is given."""
    labels = short_names(names, length) if length else {}
    axes.set_yticks(range(len(names)), [labels.get(name, name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)


def name_some_rows(axes: Axes, names: Sequence[str], *, length: int = 26) -> None:
    """Label as many rows as the panel's final height has room for. It suits a known order, such as ranks."""
    short = short_names(names, length)
    labels = {row: short[name] for row, name in enumerate(names)}
    axes.yaxis.set_major_locator(_RowsWithRoom(axes, len(names)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda row, _: labels.get(round(row), "")))
    axes.set_ylim(len(names) - 0.5, -0.5)


class _RowsWithRoom(FixedLocator):
    def __init__(self, axes: Axes, count: int) -> None:
        super().__init__(range(count))
        self._axes = axes
        self._count = count
        self._label_pt = _ROW_LABEL_SPACING * style.small_text_pt()

    def __call__(self) -> Sequence[float]:
        height_pt = 72 * self._axes.bbox.height / self._axes.figure.dpi
        stride = math.ceil(round(self._count * self._label_pt / height_pt, 3))
        return list(range(0, self._count, max(1, stride)))
