"""Arrowheads where an axis cuts off an interval or a bar, whose end would otherwise seem to be the axis's."""

from collections.abc import Iterator
from itertools import cycle
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import FillBetweenPolyCollection, LineCollection
from matplotlib.colors import to_hex
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from trimtab.report.figures import style

INTERVAL = "interval"
"""The id of an interval that is drawn as a line or a band. A collection of straight lines needs none."""
_MARK = "Arrowheads: cut at the axis"
_ARROWHEADS = {"x": "<>", "y": "v^"}
_SLACK = 1e-9  # of the axis's length


class _Reach(NamedTuple):
    """The end of something that runs along an axis."""

    axis: Literal["x", "y"]
    x: float
    y: float
    colour: str


def mark_cuts(figure: Figure) -> str:
    """Draw the arrowheads, once the axes have their final ranges. Return the words that explain them, if any."""
    drawn = [_mark_panel(axes) for axes in figure.axes]
    return _MARK if any(drawn) else ""


def _mark_panel(axes: Axes) -> bool:
    limits = {"x": axes.get_xlim(), "y": axes.get_ylim()}
    heads: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for reach in dict.fromkeys([*_ends_of_intervals(axes), *_ends_of_bars(axes)]):
        along, across = (reach.x, reach.y) if reach.axis == "x" else (reach.y, reach.x)
        side = _side_beyond(along, limits[reach.axis])
        if side is not None and _side_beyond(across, limits["y" if reach.axis == "x" else "x"]) is None:
            edge = limits[reach.axis][side]
            point = (edge, across) if reach.axis == "x" else (across, edge)
            heads.setdefault((_ARROWHEADS[reach.axis][side], reach.colour), []).append(point)
    for (marker, colour), points in heads.items():
        x, y = zip(*points, strict=True)
        [line] = axes.plot(x, y, marker, color=colour, markersize=4, scalex=False, scaley=False)
        line.set(clip_on=False, in_layout=False, zorder=3, markeredgecolor="white", markeredgewidth=0.3)
    if heads:
        axes.set(xlim=limits["x"], ylim=limits["y"])
    return bool(heads)


def _side_beyond(value: float, limits: tuple[float, float]) -> int | None:
    """Return 0 or 1 for the end of the axis that the value lies beyond. The axis may run either way."""
    share = (value - limits[0]) / (limits[1] - limits[0])
    return 0 if share < -_SLACK else 1 if share > 1 + _SLACK else None


def _ends_of_intervals(axes: Axes) -> Iterator[_Reach]:
    for line in axes.lines:
        if line.get_gid() == INTERVAL:
            yield from _ends_of(np.asarray(line.get_xydata()), to_hex(line.get_color()))
    for collection in axes.collections:
        if isinstance(collection, LineCollection) and collection.get_transform() == axes.transData:
            colours = map(to_hex, np.asarray(collection.get_edgecolor()))
            for segment, colour in zip(collection.get_segments(), cycle(colours)):
                yield from _ends_of(segment, colour)
        elif isinstance(collection, FillBetweenPolyCollection) and collection.get_gid() == INTERVAL:
            colour = to_hex(np.asarray(collection.get_facecolor())[0])
            axis: Literal["x", "y"] = "y" if collection.t_direction == "x" else "x"  # type: ignore[attr-defined]
            for path in collection.get_paths():
                yield from (_Reach(axis, x, y, colour) for x, y in np.asarray(path.vertices))


def _ends_of(segment: np.ndarray, colour: str) -> Iterator[_Reach]:
    if len(segment) == 2:
        (x0, y0), (x1, y1) = segment
        if (x0 == x1) != (y0 == y1):
            yield from (_Reach("y" if x0 == x1 else "x", x, y, colour) for x, y in segment)


def _ends_of_bars(axes: Axes) -> Iterator[_Reach]:
    """Yield the ends of the bars that start at 0, and so show a value."""
    for bars in (container for container in axes.containers if isinstance(container, BarContainer)):
        for bar in bars:
            x, y = bar.get_center()
            if bars.orientation == "vertical" and bar.get_y() == 0:
                yield _Reach("y", x, bar.get_height(), style.INK)
            elif bars.orientation == "horizontal" and bar.get_x() == 0:
                yield _Reach("x", bar.get_width(), y, style.INK)
