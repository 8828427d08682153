"""Speed-up and efficiencies against the size of the run. An efficiency of 1 is ideal, and the part that falls most
is what limits scaling. Bars are 95% intervals, where runs were repeated.
"""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.compare.scaling import EFFICIENCIES, FROM_A_REPLAY
from trimtab.studies.compare.stored import scaling_of
from trimtab.support import palette

_LOOKS = {
    "speedup": (palette.BLACK, "o"),
    "global_efficiency": (palette.BLACK, "s"),
    "parallel_efficiency": (palette.BLUE, "D"),
    "computation_scaling": (palette.ORANGE, "^"),
    "load_balance": (palette.RED, "v"),
    "communication_efficiency": (palette.GREEN, "P"),
    "serialisation_efficiency": (palette.PURPLE, "x"),
    "transfer_efficiency": (palette.SKY, "+"),
}
_EFFICIENCY_PANELS = {
    "Global efficiency and its parts": ["global_efficiency", "parallel_efficiency", "computation_scaling"],
    "Parts of parallel efficiency": [
        "load_balance",
        "communication_efficiency",
        "serialisation_efficiency",
        "transfer_efficiency",
    ],
}
_MOST_TICKS = 6
_HEADROOM = 1.06
# Two repeats can give an interval of any width, which must not flatten the lines.
_MOST_ROOM_FOR_INTERVALS = 2


def _rows(result: Result) -> pd.DataFrame | None:
    if scaling_of(result) is None:
        return None
    table = result.tables["scaling"]
    by_metric = [
        table[["ranks", "repeats"]].assign(
            metric=name, value=table[name], low=table[f"{name}_low"], high=table[f"{name}_high"]
        )
        for name in _LOOKS
    ]
    return pd.concat(by_metric).dropna(subset="value").reset_index(drop=True)


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    by_metric = dict(list(rows.groupby("metric")))
    efficiencies = {title: [name for name in names if name in by_metric] for title, names in _EFFICIENCY_PANELS.items()}
    efficiencies = {title: names for title, names in efficiencies.items() if names}
    count = len(efficiencies) + int("speedup" in by_metric)
    is_narrow = style.is_narrow(figure)
    grid = parts.panels(figure, count, height=1.4 if is_narrow else 2.0, per_row=1 if is_narrow else count, sharex=True)
    keys: list[tuple[str, Artist]] = []
    unused = iter(grid)
    if "speedup" in by_metric:
        keys += _draw_speedup(next(unused), by_metric["speedup"], result)
    highest = max(1.0, rows.loc[rows["metric"] != "speedup", "value"].max())
    for (title, names), axes in zip(efficiencies.items(), unused, strict=True):
        keys += [(EFFICIENCIES[name].removesuffix(" efficiency"), _line(axes, by_metric[name], name)) for name in names]
        axes.set(title=title, ylabel="Efficiency", ylim=(0, highest * _HEADROOM))
        axes.grid(axis="y")
    for axes in grid:
        _size_axis(axes, sorted(rows["ranks"].unique()))
    for axes in grid[-1:] if is_narrow else grid:
        axes.set_xlabel(f"{result.summary['size_unit'].capitalize()}s")
    parts.legend(figure, keys)


def _draw_speedup(axes: Axes, points: pd.DataFrame, result: Result) -> list[tuple[str, Artist]]:
    base = result.tables["scaling"]["ranks"].min()
    ideal = points["ranks"] / base
    [ideal_line] = axes.plot(points["ranks"], ideal, color=style.INK, linestyle=":")
    line = _line(axes, points, "speedup")
    drawn = pd.concat([ideal, points["value"]])
    low = drawn.min()
    high = drawn.max()
    bottom = max(low / _MOST_ROOM_FOR_INTERVALS, min(low, points["low"].min()))
    top = min(high * _MOST_ROOM_FOR_INTERVALS, max(high, points["high"].max()))
    margin = max(top / bottom, 2) ** 0.05
    is_weak = result.summary["weak_scaling"]
    axes.set(
        title="Weak scaling" if is_weak else "Strong scaling",
        ylabel="Scaled speed-up" if is_weak else "Speed-up",
        ylim=(bottom / margin, top * margin),
    )
    parts.log_y(axes)
    return [("speed-up", line), ("ideal speed-up", ideal_line)]


def _line(axes: Axes, points: pd.DataFrame, metric: str) -> Line2D:
    colour, marker = _LOOKS[metric]
    axes.vlines(points["ranks"], points["low"], points["high"], color=colour, linewidth=style.THIN_LINE_PT)
    linestyle = "--" if metric in FROM_A_REPLAY else "-"
    [line] = axes.plot(points["ranks"], points["value"], color=colour, marker=marker, linestyle=linestyle)
    return line


def _size_axis(axes: Axes, sizes: list[int]) -> None:
    """Label the sizes that were run, as far as there is room."""
    axes.set_xscale("log")
    least_ratio = (sizes[-1] / sizes[0]) ** (1 / _MOST_TICKS)
    ticks = sizes[-1:]
    for size in reversed(sizes[:-1]):
        if ticks[-1] / size >= least_ratio * 0.999:
            ticks.append(size)
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


KIND = FigureKind(_rows, _draw, order=0, shown=lambda rows: set(rows["metric"]))
