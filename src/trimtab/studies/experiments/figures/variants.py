"""Each variant's mean, by the measure that decides which is best, and the speed-up where ranks or threads were
scanned. Bars are 95% intervals. Curves are set a little apart sideways, so that their bars show.
"""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from trimtab.analysis.stats.estimates import with_ends
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.experiments.columns import NAME
from trimtab.studies.experiments.stored import summary_of

_MOST_LINES = 8
_FEWEST_POINTS = 3
"""Of a line over a number that is no size."""
_MOST_NAMED_ROWS = 30
_ROW_HEIGHT = 0.17
_AXIS_HEIGHT = 0.2
_UNEVEN_STEPS = 4
"""Values whose steps differ by this factor get a log axis."""
_CURVES_APART_IN = 0.055
_ALL_CURVES_APART_IN = 0.22


def _rows(result: Result) -> pd.DataFrame | None:
    summary = summary_of(result)
    objective = summary["objective"]
    rows = result.tables["variants"][[*summary["settings"], NAME, "runs", *with_ends([objective])]]
    rows = rows.dropna(subset=objective)
    if "scaling" in result.tables:
        curves = result.tables["scaling"]
        curves = curves[curves["scaled_over"] == curves["scaled_over"].iloc[0]]
        added = ["curve_name", "scaled_over", "scaled_size", "scaled_by", "weak_scaling", "ideal_speedup"]
        if objective != "speedup":
            added += with_ends(["speedup"])
        if rows[NAME].isin(curves[NAME]).all() and objective not in added:
            rows = rows.merge(curves[[NAME, *added]], on=NAME)
    return rows if len(rows) else None


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    summary = summary_of(result)
    objective = summary["objective"]
    label = f"{objective} ({'higher' if summary['maximise'] else 'lower'} is better)"
    varying = [name for axis in summary["axes"] for name in axis["names"] if rows[name].nunique() > 1]
    if "scaled_size" in rows and rows["scaled_size"].nunique() > 1 and rows["curve_name"].nunique() <= _MOST_LINES:
        _draw_scaling(figure, rows, objective, label)
        return
    numeric = [name for name in varying if rows[name].dtype.kind in "fi" and rows[name].nunique() >= _FEWEST_POINTS]
    if x := max(numeric, key=lambda name: rows[name].nunique(), default=None):
        along = next(axis["names"] for axis in summary["axes"] if x in axis["names"])
        others = [name for name in varying if name not in along]
        cells = rows[others].astype(object).to_numpy()
        curves = [" ".join(f"{name}={value}" for name, value in zip(others, row, strict=True)) for row in cells]
        rows = rows.assign(curve_name=curves)
        if len(set(curves)) <= _MOST_LINES and not rows.duplicated(["curve_name", x]).any():
            axes = parts.panel(figure)
            _add_legend(figure, _draw_lines(axes, rows, x, objective))
            axes.set(xlabel=x, ylabel=label)
            return
    _draw_rows(figure, rows, objective, label)


def _draw_scaling(figure: Figure, rows: pd.DataFrame, objective: str, label: str) -> None:
    first = rows.iloc[0]
    has_speedup = "speedup" in rows and objective != "speedup"
    per_row = 1 if style.is_narrow(figure) else 2
    grid = parts.panels(figure, 1 + has_speedup, height=1.7 if per_row == 1 else 2.2, per_row=per_row)
    keys = _draw_lines(grid[0], rows, "scaled_size", objective)
    grid[0].set(ylabel=label, title="Weak scaling" if first["weak_scaling"] else "Strong scaling")
    if has_speedup:
        for _, curve in rows.groupby(rows["scaled_size"] / rows["ideal_speedup"]):
            ideal = curve.sort_values("scaled_size")
            [keys["ideal"]] = grid[1].plot(ideal["scaled_size"], ideal["ideal_speedup"], ":", color=style.INK)
        _draw_lines(grid[1], rows, "scaled_size", "speedup")
        drawn = pd.concat([rows["ideal_speedup"], rows["speedup"]])
        grid[1].set_ylim(parts.ratio_range(drawn, rows["speedup_low"], rows["speedup_high"]))
        parts.log_y(grid[1])
        speedup = "Scaled speed-up" if first["weak_scaling"] else "Speed-up"
        grid[1].set_ylabel(f"{speedup} by {first['scaled_by']}")
    for axes in grid:
        axes.set_xlabel(first["scaled_over"].capitalize())
        parts.size_axis(axes, sorted(rows["scaled_size"].unique()))
    _add_legend(figure, keys)


def _draw_lines(axes: Axes, rows: pd.DataFrame, x: str, y: str) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    curves = rows.groupby("curve_name", sort=False)
    step = min(_CURVES_APART_IN, _ALL_CURVES_APART_IN / len(curves))
    for position, (name, curve) in enumerate(curves):
        shift = step * (position - (len(curves) - 1) / 2)
        aside = axes.transData + ScaledTranslation(shift, 0, axes.figure.dpi_scale_trans)
        points = curve.sort_values(x)
        colour = style.nth_colour(position)
        marker = style.nth_marker(position) if len(points) <= parts.MOST_MARKED_POINTS else ""
        bars = axes.vlines(
            points[x], points[f"{y}_low"], points[f"{y}_high"], color=colour, linewidth=style.THIN_LINE_PT
        )
        [line] = axes.plot(points[x], points[y], color=colour, marker=marker)
        for artist in (bars, line):  # only now, so that the axis has taken its range from the true places
            artist.set_transform(aside)
        keys[str(name)] = line
    axes.set_xmargin(0.08)
    axes.set_ylim(_range(rows, y))
    axes.grid(axis="y")
    steps = np.diff(np.unique(rows[x]))
    if rows[x].min() > 0 and steps.max() >= _UNEVEN_STEPS * steps.min():
        parts.log_x(axes)
    elif rows[x].dtype.kind == "i":
        parts.whole_ticks(axes.xaxis)
    return keys


def _add_legend(figure: Figure, keys: dict[str, Artist]) -> None:
    if named := [(name, key) for name, key in keys.items() if name]:
        parts.legend(figure, named)


def _draw_rows(figure: Figure, rows: pd.DataFrame, objective: str, label: str) -> None:
    is_crowded = len(rows) > _MOST_NAMED_ROWS
    axes = parts.panel(figure, _AXIS_HEIGHT + _ROW_HEIGHT * min(max(len(rows), 2), _MOST_NAMED_ROWS))
    places = np.arange(len(rows))
    colour = style.nth_colour(0)
    axes.hlines(places, rows[f"{objective}_low"], rows[f"{objective}_high"], color=colour, linewidth=style.THIN_LINE_PT)
    axes.plot(rows[objective], places, "o", color=colour, markersize=1.5 if is_crowded else 3.5, clip_on=False)
    parts.name_some_rows(axes, rows[NAME].to_list(), length=parts.letters(figure, 26, 50))
    axes.set(xlabel=label, xlim=_range(rows, objective))
    axes.locator_params("x", nbins=4 if style.is_narrow(figure) else 8)
    axes.grid(axis="x")
    if is_crowded:
        axes.set_title(f"{len(rows):,} variants, in the order of the scan")


def _range(rows: pd.DataFrame, name: str) -> tuple[float, float]:
    """Return an axis's range. It includes 0, so that a small difference looks small."""
    low, high = min(0, rows[name].min()), max(0, rows[name].max())
    room = (parts.MOST_ROOM_FOR_INTERVALS - 1) * (high - low or 1)
    bottom = max(low - room, min(low, rows[f"{name}_low"].min())) if low < 0 or high == 0 else 0
    top = min(high + room, max(high, rows[f"{name}_high"].max()))
    margin = 0.05 * (top - bottom or 1)
    return bottom - margin if bottom or not top else 0, top + margin


KIND = FigureKind(_rows, _draw, order=0, is_measured=True, name_column=NAME)
