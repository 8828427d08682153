"""Figures of a task trace. Each panel is cut to a size that can be drawn, however large the trace."""

import re
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.style import COLOURS, key, legend, name_rows, panels

MOST_ROWS, MOST_COLUMNS, MOST_KINDS = 128, 500, 7
HEAT, TIMELINE = "heat map", "timeline"
_COLUMNS = ["panel", "name", "kind", "start_ms", "end_ms", "value"]


def _steps(result: Result) -> pd.DataFrame:
    """Each step's times, and the column of the picture that it falls in."""
    steps = result.tables["metrics"].drop_duplicates("step").set_index("step")[["start_ms", "end_ms"]]
    return steps.assign(column=np.arange(len(steps)) * min(MOST_COLUMNS, len(steps)) // len(steps))


def _metric_rows(result: Result) -> pd.DataFrame:
    metrics = result.tables["metrics"]
    columns = metrics.groupby(["model", metrics["step"].map(_steps(result)["column"])], sort=False)
    means = columns.agg(
        start_ms=("start_ms", "min"),
        end_ms=("end_ms", "max"),
        **{name.upper(): (name, "mean") for name in ("avg", "it", "ip")},
    )
    rows = means.reset_index("model").rename(columns={"model": "panel"})
    return rows.melt(["panel", "start_ms", "end_ms"], var_name="name").reindex(columns=_COLUMNS)


def _heat_rows(result: Result) -> pd.DataFrame:
    """Where there are too many, neighbouring resources and steps are averaged; a row bears its first name."""
    steps, names = _steps(result), result.tables["resources"]["resource"]
    cells = result.tables["utilization"]["utilization"].to_numpy().reshape(len(steps), len(names))
    firsts = np.unique(np.arange(min(MOST_ROWS, len(names))) * len(names) // min(MOST_ROWS, len(names)))
    by_row = np.add.reduceat(cells, firsts, axis=1) / np.diff(firsts, append=len(names))
    means = pd.DataFrame(by_row, steps.index, names[firsts].rename("name")).groupby(steps["column"]).mean()
    times = steps.groupby("column").agg({"start_ms": "min", "end_ms": "max"})
    rows = means.melt(ignore_index=False).join(times)
    return rows.assign(panel=HEAT).reindex(columns=_COLUMNS)


def _timeline_rows(result: Result) -> pd.DataFrame:
    rows = result.tables["timeline"].rename(columns={"resource": "name"})
    return rows.assign(panel=TIMELINE).reindex(columns=_COLUMNS)


def _stack_rows(result: Result) -> pd.DataFrame:
    return pd.concat([_metric_rows(result), _heat_rows(result), _timeline_rows(result)], ignore_index=True)


def _stack(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    origin = result.summary["origin_ms"]
    unit, scale = ("s", 1e3) if rows["end_ms"].max() > 1e4 else ("ms", 1.0)
    rows = rows.assign(start=rows["start_ms"] / scale, end=rows["end_ms"] / scale)
    groups = list(rows.groupby("panel", sort=False))
    tall = float(np.clip(0.4 + 0.11 * len(result.tables["resources"]), 0.9, 2.0))
    heights = [tall if name in (HEAT, TIMELINE) else 1.0 for name, _ in groups]
    grid = panels(figure, len(groups), 1, sum(heights) / len(groups) + 0.1, sharex=True, height_ratios=heights)
    entries: dict[str, object] = {}
    for axes, (name, group) in zip(grid, groups, strict=True):
        if name == HEAT:
            _heat_map(figure, axes, group, int(tall / 0.13))
        else:
            entries |= (
                _timeline(axes, group, result, int(tall / 0.13)) if name == TIMELINE else _metrics(axes, group, name)
            )
    for worst in result.tables["intervals"].head(1).itertuples():
        for axes, time in product(grid[:-1] if len(grid) > 1 else grid, (worst.start_ms, worst.end_ms)):
            axes.axvline(time / scale, color=palette.BLACK, linestyle="--", linewidth=0.6)
    grid[-1].set(
        xlabel=f"Time ({unit})" + f" from {origin:.0f} ms" * bool(origin), xlim=(rows["start"].min(), rows["end"].max())
    )
    if entries:
        legend(figure, entries)


def _edges(rows: pd.DataFrame) -> list[float]:
    return [*rows["start"].unique(), rows["end"].max()]


def _metrics(axes: Axes, rows: pd.DataFrame, model: str) -> dict[str, object]:
    for name, group in rows.groupby("name", sort=False):
        look = {"fill": True, "alpha": 0.25, "linewidth": 0} if name == "AVG" else {"baseline": None}
        axes.stairs(group["value"], _edges(group), color=COLOURS[name], **look)
    axes.set(ylim=(0, 1.03), ylabel="Share (0 to 1)", title=f"{model.capitalize()} metrics")
    return {
        name: key(COLOURS[name], linewidth=5, alpha=0.25) if name == "AVG" else key(COLOURS[name])
        for name in rows["name"].unique()
    }


def _heat_map(figure: Figure, axes: Axes, rows: pd.DataFrame, labels: int) -> None:
    names = list(rows["name"].unique())
    cells = rows.pivot(index="name", columns="start", values="value").reindex(names)
    mesh = axes.pcolormesh(
        _edges(rows), np.arange(len(names) + 1) - 0.5, cells, cmap=style.HEAT, vmin=0, vmax=1, rasterized=True
    )
    figure.colorbar(mesh, cax=axes.inset_axes((1.015, 0, 0.02, 1)), ticks=[0, 0.5, 1])
    name_rows(axes, names, labels, 12 if style.is_narrow(figure) else 24)
    axes.set_title("Utilisation (0 to 1)")


def _timeline(axes: Axes, rows: pd.DataFrame, result: Result, labels: int) -> dict[str, object]:
    roster = result.tables["resources"]["resource"]
    names = pd.Index(roster[roster.isin(rows["name"])] if result.summary["timeline_sampled"] else roster)
    longest = (rows["end"] - rows["start"]).groupby(rows["kind"]).sum().nlargest(MOST_KINDS).index
    colours = dict(
        zip(
            sorted(longest),
            (palette.SKY, palette.ORANGE, palette.GREEN, palette.PURPLE, palette.YELLOW, palette.BLUE, palette.RED),
            strict=False,
        )
    )
    y, half = names.get_indexer(rows["name"]), 0.42 if len(names) < 50 else 0.5
    corners = np.stack(
        [rows[["start", "start", "end", "end"]].to_numpy(), y[:, None] + [-half, half, half, -half]], axis=2
    )
    faces = rows["kind"].map(colours).fillna(palette.GREY).to_list()
    axes.add_collection(PolyCollection(corners, facecolors=faces, linewidths=0, antialiased=False, rasterized=True))  # type: ignore[arg-type]
    name_rows(axes, list(names), labels, 12 if style.is_narrow(axes.figure) else 24)  # type: ignore[arg-type]
    axes.set_title("Tasks, sampled" if result.summary["timeline_sampled"] else "Tasks")
    entries: dict[str, object] = {}
    for kind, colour in colours.items():
        label = style.shortened(re.sub(r"^void |(?<=\w)[<(].{20,}", "", kind), 24)  # without a long C++ signature
        while label in entries or label in COLOURS:
            label += " "
        entries[label] = key(colour, "s", "")
    return entries | ({"other kinds": key(palette.GREY, "s", "")} if rows["kind"].nunique() > MOST_KINDS else {})


def compat_mark(_: pd.DataFrame, result: Result) -> str:
    return "StarVZ's formulas, quirks included" if result.summary["compat"] else ""
