"""Panels of a task trace, stacked over one time axis: metrics, a heat map of utilisation, and the tasks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.studies.imbalance.figures._lanes import boxes, kind_labels, time_unit
from trimtab.studies.imbalance.figures._rows import HEAT_MAP, TIMELINE
from trimtab.support import palette

_SHADED_METRIC = "AVG"
_SHADE_ALPHA = 0.35
_METRIC_LINE_PT = 0.8
_METRIC_LINES = {"IP": (0, (1, 1)), "IT": "solid"}
"""In ink, since the colours are the task kinds'."""
_METRIC_NAMES = {
    "AVG": "AVG (mean utilisation)",
    "IT": "IT (busiest above the mean)",
    "IP": "IP (share of the worst case)",
}
_FAMILY_TITLES = {
    "homogeneous": "Homogeneous metrics (all resources alike)",
    "power": "Power metrics (weighted by speed)",
    "heterogeneous": "Heterogeneous metrics (by resource type)",
}
_KIND_COLOURS = (
    palette.SKY,
    palette.ORANGE,
    palette.GREEN,
    palette.PURPLE,
    palette.YELLOW,
    palette.BLUE,
    palette.BROWN,
)
_OTHER_KINDS_COLOUR = palette.GREY


# In inches.
_METRICS_HEIGHT = 1.0
_TITLE_HEIGHT = 0.1


def draw_stack(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    """Draw a panel for each value of `panel` in the rows."""
    unit, unit_ms = time_unit(rows["end_ms"].max())
    rows = rows.assign(start=rows["start_ms"] / unit_ms, end=rows["end_ms"] / unit_ms)
    by_panel = list(rows.groupby("panel", sort=False))
    heights = [_resources_height(result) if name in (HEAT_MAP, TIMELINE) else _METRICS_HEIGHT for name, _ in by_panel]
    mean_height = sum(heights) / len(heights) + _TITLE_HEIGHT
    grid = parts.panels(figure, len(heights), height=mean_height, sharex=True, height_ratios=heights)

    metric_keys: dict[str, Artist] = {}
    kind_keys: list[tuple[str, Artist]] = []
    for axes, (name, panel_rows) in zip(grid, by_panel, strict=True):
        if name == HEAT_MAP:
            _draw_heat_map(figure, axes, panel_rows)
        elif name == TIMELINE:
            kind_keys = _draw_timeline(figure, axes, panel_rows, result)
        else:
            metric_keys |= _draw_metrics(axes, panel_rows, family=name)

    # Dashes would hide tasks in the last panel, so it gets them only if it stands alone.
    interval_keys = _mark_worst_interval(grid[:-1] or grid, result, unit_ms)
    grid[-1].set_xlabel(_time_label(unit, result.summary["origin_ms"]))
    grid[-1].set_xlim(rows["start"].min(), rows["end"].max())
    if keys := [*metric_keys.items(), *interval_keys, *kind_keys]:
        parts.legend(figure, keys)


def _time_label(unit: str, origin_ms: float) -> str:
    if origin_ms:
        return f"Time ({unit}) from {origin_ms:.0f} ms"
    return f"Time ({unit})"


def _resources_height(result: Result) -> float:
    """Return the inches of a panel that has a row for each resource."""
    wanted = 0.4 + 0.11 * len(result.tables["resources"])
    return float(np.clip(wanted, 0.9, 2.0))


def _name_resources(figure: Figure, axes: Axes, names: Sequence[str]) -> None:
    parts.name_some_rows(axes, names, length=parts.letters(figure, 12, 24))


def _time_edges(rows: pd.DataFrame) -> list[float]:
    return [*rows["start"].unique(), rows["end"].max()]


def _mark_worst_interval(grid: Sequence[Axes], result: Result, unit_ms: float) -> list[tuple[str, Artist]]:
    """Returns the legend's entry."""
    intervals = result.tables["intervals"]
    if intervals.empty:
        return []
    worst = intervals.iloc[0]
    lines = [
        axes.axvline(time_ms / unit_ms, color=palette.RED, linestyle="--", linewidth=style.THIN_LINE_PT)
        for axes in grid
        for time_ms in (worst["start_ms"], worst["end_ms"])
    ]
    return [("worst interval", lines[0])]


def _draw_metrics(axes: Axes, rows: pd.DataFrame, family: str) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    for name, steps in rows.groupby("name", sort=False):
        values = steps["value"]
        edges = _time_edges(steps)
        if name == _SHADED_METRIC:
            stairs = StepPatch(values, edges, facecolor=palette.GREY, alpha=_SHADE_ALPHA, linewidth=0)
            key = Line2D([], [], color=palette.GREY, alpha=_SHADE_ALPHA, linewidth=5)
        else:
            key = Line2D([], [], color=style.INK, linestyle=_METRIC_LINES[name], linewidth=_METRIC_LINE_PT)  # type: ignore[arg-type]
            stairs = StepPatch(values, edges, baseline=None, fill=False, edgecolor=style.INK)  # type: ignore[arg-type]
            stairs.set(linestyle=_METRIC_LINES[name], linewidth=_METRIC_LINE_PT)
        keys[_METRIC_NAMES[name]] = key
        axes.add_artist(stairs)  # Axes.stairs would walk through every step to find limits, which are set here
    axes.set(ylim=(0, 1.03), yticks=[0, 0.5, 1], ylabel="Share (0 to 1)", title=_FAMILY_TITLES[family])
    return keys


def _draw_heat_map(figure: Figure, axes: Axes, rows: pd.DataFrame) -> None:
    names = list(rows["name"].unique())
    cells = rows.pivot(index="name", columns="start", values="value").reindex(names)
    parts.heat_map(figure, axes, cells, _time_edges(rows), highest=1, ticks=[0, 0.5, 1])
    _name_resources(figure, axes, names)
    axes.set_title("Utilisation (0 to 1)")


def _draw_timeline(figure: Figure, axes: Axes, rows: pd.DataFrame, result: Result) -> list[tuple[str, Artist]]:
    """Returns the legend's entries."""
    is_sampled = result.summary["timeline_sampled"]
    resources = result.tables["resources"]["resource"]
    if is_sampled:
        resources = resources[resources.isin(rows["name"])]
    colours = _colours_of_longest_kinds(rows)
    faces = rows["kind"].map(colours).fillna(_OTHER_KINDS_COLOUR).to_list()
    boxes(axes, pd.Index(resources), rows["name"], rows["start"], rows["end"], faces)
    _name_resources(figure, axes, resources.to_list())
    axes.set_title("Tasks, sampled" if is_sampled else "Tasks")

    labels = kind_labels(colours, 24)
    entries: list[tuple[str, Artist]] = [(labels[kind], parts.area_key(colour)) for kind, colour in colours.items()]
    if rows["kind"].nunique() > len(colours):
        entries.append(("other kinds", parts.area_key(_OTHER_KINDS_COLOUR)))
    return entries


def _colours_of_longest_kinds(rows: pd.DataFrame) -> dict[str, str]:
    time_by_kind = (rows["end"] - rows["start"]).groupby(rows["kind"]).sum()
    longest = time_by_kind.nlargest(len(_KIND_COLOURS)).index
    return dict(zip(sorted(longest), _KIND_COLOURS, strict=False))
