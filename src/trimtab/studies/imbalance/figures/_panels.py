"""Panels of a task trace, stacked over one time axis: metrics, a heat map of utilisation, and the tasks."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report import parts, style
from trimtab.report.words import shortened
from trimtab.studies.imbalance.figures._rows import HEAT_MAP, TIMELINE

_SHADED_METRIC = "AVG"
_SHADE_ALPHA = 0.25
_METRIC_COLOURS = {"IP": palette.RED, "IT": palette.BLUE, _SHADED_METRIC: palette.GREY}
_KIND_COLOURS = (palette.SKY, palette.ORANGE, palette.GREEN, palette.PURPLE, palette.YELLOW, palette.BLUE, palette.RED)
_OTHER_KINDS_COLOUR = palette.GREY
_CPP_SIGNATURE = re.compile(r"^void |(?<=\w)[<(].{20,}")  # the return type, and a long list of parameters
_SECONDS_ABOVE_MS = 10_000
_GAPS_BETWEEN_ROWS_BELOW = 50

# In inches.
_METRICS_HEIGHT = 1.0
_TITLE_HEIGHT = 0.1
_ROW_LABEL_HEIGHT = 0.13


def draw_stack(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    """A panel for each value of `panel` in the rows."""
    unit, unit_ms = _time_unit(rows)
    rows = rows.assign(start=rows["start_ms"] / unit_ms, end=rows["end_ms"] / unit_ms)
    by_panel = list(rows.groupby("panel", sort=False))
    heights = [_resources_height(result) if name in (HEAT_MAP, TIMELINE) else _METRICS_HEIGHT for name, _ in by_panel]
    mean_height = sum(heights) / len(heights) + _TITLE_HEIGHT
    grid = parts.panels(figure, len(heights), height=mean_height, sharex=True, height_ratios=heights)

    metric_keys: dict[str, Artist] = {}
    kind_keys: list[tuple[str, Artist]] = []
    for axes, (name, panel_rows) in zip(grid, by_panel, strict=True):
        if name == HEAT_MAP:
            _draw_heat_map(figure, axes, panel_rows, result)
        elif name == TIMELINE:
            kind_keys = _draw_timeline(figure, axes, panel_rows, result)
        else:
            metric_keys |= _draw_metrics(axes, panel_rows, family=name)

    # Dashes would hide tasks in the last panel, so it gets them only if it stands alone.
    for axes in grid[:-1] or grid:
        _mark_worst_interval(axes, result, unit_ms)
    grid[-1].set_xlabel(_time_label(unit, result.summary["origin_ms"]))
    grid[-1].set_xlim(rows["start"].min(), rows["end"].max())
    if metric_keys or kind_keys:
        parts.legend(figure, [*metric_keys.items(), *kind_keys])


def _time_unit(rows: pd.DataFrame) -> tuple[str, float]:
    """Its name, and its length in milliseconds."""
    if rows["end_ms"].max() > _SECONDS_ABOVE_MS:
        return "s", 1000.0
    return "ms", 1.0


def _time_label(unit: str, origin_ms: float) -> str:
    if origin_ms:
        return f"Time ({unit}) from {origin_ms:.0f} ms"
    return f"Time ({unit})"


def _resources_height(result: Result) -> float:
    """The inches of a panel that has a row for each resource."""
    wanted = 0.4 + 0.11 * len(result.tables["resources"])
    return float(np.clip(wanted, min=0.9, max=2.0))


def _name_resources(figure: Figure, axes: Axes, names: Sequence[str], result: Result) -> None:
    most = int(_resources_height(result) / _ROW_LABEL_HEIGHT)
    parts.name_rows(axes, names, most=most, length=12 if style.is_narrow(figure) else 24)


def _time_edges(rows: pd.DataFrame) -> list[float]:
    return [*rows["start"].unique(), rows["end"].max()]


def _mark_worst_interval(axes: Axes, result: Result, unit_ms: float) -> None:
    intervals = result.tables["intervals"]
    if intervals.empty:
        return
    worst = intervals.iloc[0]
    for time_ms in (worst["start_ms"], worst["end_ms"]):
        axes.axvline(time_ms / unit_ms, color=palette.BLACK, linestyle="--", linewidth=style.THIN_LINE_PT)


def _draw_metrics(axes: Axes, rows: pd.DataFrame, family: str) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    for name, steps in rows.groupby("name", sort=False):
        colour = _METRIC_COLOURS[name]
        values = steps["value"]
        edges = _time_edges(steps)
        if name == _SHADED_METRIC:
            stairs = StepPatch(values, edges, facecolor=colour, alpha=_SHADE_ALPHA, linewidth=0)
            keys[name] = Line2D([], [], color=colour, alpha=_SHADE_ALPHA, linewidth=5)
        else:
            stairs = StepPatch(values, edges, baseline=None, fill=False, edgecolor=colour)  # type: ignore[arg-type]
            keys[name] = parts.line_key(colour)
        axes.add_artist(stairs)  # Axes.stairs would walk through every step to find limits, which are set here
    axes.set(ylim=(0, 1.03), yticks=[0, 0.5, 1], ylabel="Share (0 to 1)", title=f"{family.capitalize()} metrics")
    return keys


def _draw_heat_map(figure: Figure, axes: Axes, rows: pd.DataFrame, result: Result) -> None:
    names = list(rows["name"].unique())
    cells = rows.pivot(index="name", columns="start", values="value").reindex(names)
    parts.heat_map(figure, axes, cells, _time_edges(rows), highest=1, ticks=[0, 0.5, 1])
    _name_resources(figure, axes, names, result)
    axes.set_title("Utilisation (0 to 1)")


def _draw_timeline(figure: Figure, axes: Axes, rows: pd.DataFrame, result: Result) -> list[tuple[str, Artist]]:
    """Returns the legend's entries. Two kinds may have one label, once it is shortened."""
    is_sampled = result.summary["timeline_sampled"]
    resources = result.tables["resources"]["resource"]
    if is_sampled:
        resources = resources[resources.isin(rows["name"])]
    colours = _colours_of_longest_kinds(rows)
    axes.add_collection(_task_boxes(rows, pd.Index(resources), colours), autolim=False)
    _name_resources(figure, axes, resources.to_list(), result)
    axes.set_title("Tasks, sampled" if is_sampled else "Tasks")

    entries: list[tuple[str, Artist]] = []
    for kind, colour in colours.items():
        label = shortened(_CPP_SIGNATURE.sub("", kind), 24)
        entries.append((label, parts.marker_key(colour)))
    if rows["kind"].nunique() > len(colours):
        entries.append(("other kinds", parts.marker_key(_OTHER_KINDS_COLOUR)))
    return entries


def _colours_of_longest_kinds(rows: pd.DataFrame) -> dict[str, str]:
    time_by_kind = (rows["end"] - rows["start"]).groupby(rows["kind"]).sum()
    longest = time_by_kind.nlargest(len(_KIND_COLOURS)).index
    return dict(zip(sorted(longest), _KIND_COLOURS, strict=False))


def _task_boxes(rows: pd.DataFrame, resources: pd.Index, colours: dict[str, str]) -> PolyCollection:
    half_height = 0.42 if len(resources) < _GAPS_BETWEEN_ROWS_BELOW else 0.5
    middle = resources.get_indexer(rows["name"])
    low = middle - half_height
    high = middle + half_height
    corners_x = rows[["start", "start", "end", "end"]].to_numpy()
    corners_y = np.column_stack([low, high, high, low])
    corners = np.stack([corners_x, corners_y], axis=2)
    faces = rows["kind"].map(colours).fillna(_OTHER_KINDS_COLOUR).to_list()
    return PolyCollection(corners, facecolors=faces, linewidths=0, antialiased=False, rasterized=True)  # type: ignore[arg-type]
