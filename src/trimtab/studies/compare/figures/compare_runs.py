"""The runs over time. AVG is the mean share of a step for which a resource is busy (1 at best), and IT is how far
the busiest lies above that mean (0 at best). A panel holds steps of one width.
"""

from typing import Literal

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.report.words import count
from trimtab.studies.compare.stored import scaling_of

_Dashes = Literal["-", "--", ":", "-."]
_DASHES: tuple[_Dashes, ...] = ("-", "--", ":", "-.")
_PANELS = {"it": "IT (0 to 1)", "avg": "AVG (0 to 1)"}


def _rows(result: Result) -> pd.DataFrame | None:
    if "metrics" not in result.tables:
        return None
    steps = _comparable_steps(result)
    run_start_ms = steps.groupby("run")["start_ms"].transform("min")
    return steps[["run", "model", "it", "avg"]].assign(
        time_ms=steps["start_ms"] - run_start_ms, end_ms=steps["end_ms"] - run_start_ms, step_ms=steps["step_ms"]
    )


def _comparable_steps(result: Result) -> pd.DataFrame:
    if "common_steps" in result.tables:
        return result.tables["common_steps"].assign(model="homogeneous")
    metrics = result.tables["metrics"]
    first_family = metrics[metrics["model"] == metrics["model"].iloc[0]]
    return first_family.merge(result.tables["runs"][["run", "step_ms"]], on="run")


def _run_labels(result: Result) -> pd.Series:
    """Return each run's label. Repeats share one, and so a colour."""
    runs = result.tables["runs"].set_index("run", drop=False)
    scaling = scaling_of(result)
    if scaling and runs["ranks"].duplicated().any():
        return runs["ranks"].sort_values().map(lambda size: count(size, scaling["size_unit"]))
    return runs.get("group", runs["run"])


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    labels = _run_labels(result)
    rows = rows.assign(label=rows["run"].map(labels))
    shown = labels[labels.isin(rows["label"])].unique()
    looks = {label: _look(position) for position, label in enumerate(shown)}
    widths = rows["step_ms"].nunique()
    per_row = 1 if widths == 1 else len(_PANELS)
    grid = parts.panels(figure, widths * len(_PANELS), height=1.3, per_row=per_row, sharex=widths == 1)
    unused = iter(grid)
    for step_ms, of_one_width in rows.groupby("step_ms", sort=False):
        for position, (column, label) in enumerate(_PANELS.items()):
            axes = next(unused)
            _draw_runs_over_time(axes, of_one_width, column, looks)
            axes.set(ylabel=label, ylim=(0, 1.03), title="" if position else f"Steps of {step_ms:g} ms")
    if widths == 1:
        grid[-1].set_xlabel("Time from each run's start (ms)")
    else:
        for axes in grid[-per_row:]:
            axes.set_xlabel("Time (ms)")
    parts.legend(
        figure, [(label, Line2D([], [], color=colour, linestyle=dashes)) for label, (colour, dashes) in looks.items()]
    )


def _look(position: int) -> tuple[str, _Dashes]:
    """Return a line's colour and dashes. When the colours run out, they come again with other dashes."""
    colour = style.nth_colour(position)
    earlier_uses = sum(style.nth_colour(earlier) == colour for earlier in range(position))
    return colour, _DASHES[earlier_uses % len(_DASHES)]


def _draw_runs_over_time(axes: Axes, rows: pd.DataFrame, column: str, looks: dict[str, tuple[str, _Dashes]]) -> None:
    for _, steps in rows.groupby("run", sort=False):
        last = steps.iloc[-1]
        times = [*steps["time_ms"], last["end_ms"]]
        colour, dashes = looks[last["label"]]
        axes.plot(times, [*steps[column], last[column]], color=colour, linestyle=dashes, drawstyle="steps-post")


KIND = FigureKind(_rows, _draw, order=1)
