"""Speed-up and efficiencies against the size of the run. An efficiency of 1 is ideal, and the part that falls most
is what limits scaling. Bars are 95% intervals, where runs were repeated. Each variant has its own panels.
"""

from itertools import product

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from trimtab.analysis.scaling.factors import EFFICIENCIES, FROM_A_REPLAY, FROM_COUNTERS, by_variant
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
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
    "thread_efficiency": (palette.ORANGE, "*"),
    "instruction_scaling": (palette.PURPLE, "p"),
    "ipc_scaling": (palette.GREEN, "<"),
    "frequency_scaling": (palette.SKY, ">"),
}
_EFFICIENCY_PANELS = {
    "Global efficiency and its parts": ["global_efficiency", "parallel_efficiency", "computation_scaling"],
    "Parts of parallel efficiency": [
        "load_balance",
        "communication_efficiency",
        "serialisation_efficiency",
        "transfer_efficiency",
        "thread_efficiency",
    ],
    "Parts of computation scaling": FROM_COUNTERS,
}
_SPEEDUP = "Speed-up"
_MOST_IN_A_ROW = 3
_HEADROOM = 1.06


def _rows(result: Result) -> pd.DataFrame | None:
    if scaling_of(result) is None:
        return None
    table = result.tables["scaling"]
    by_metric = [
        table.filter(["variant", "ranks", "repeats"]).assign(
            metric=name, value=table[name], low=table[f"{name}_low"], high=table[f"{name}_high"]
        )
        for name in _LOOKS
        if name in table
    ]
    return pd.concat(by_metric).dropna(subset="value").reset_index(drop=True)


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    panels = {_SPEEDUP: ["speedup"], **_EFFICIENCY_PANELS}
    panels = {title: names for title, names in panels.items() if rows["metric"].isin(names).any()}
    curves = by_variant(rows)
    per_row = 1 if style.is_narrow(figure) else 2 if len(panels) > _MOST_IN_A_ROW else len(panels)
    height = 1.4 if per_row == 1 < len(panels) else 2.0
    grid = parts.panels(figure, len(panels) * len(curves), height=height, per_row=per_row, sharex=True)
    highest = max(1.0, rows.loc[rows["metric"] != "speedup", "value"].max())
    keys: dict[str, Artist] = {}
    speedups = []
    is_weak = result.summary["weak_scaling"]
    for (variant, (title, names)), axes in zip(product(curves, panels.items()), grid, strict=True):
        by_metric = dict(list(curves[variant].groupby("metric")))
        if title == _SPEEDUP:
            base = by_variant(result.tables["scaling"])[variant]["ranks"].min()
            keys |= _draw_speedup(axes, by_metric["speedup"], base, is_weak)
            speedups.append(axes)
        else:
            for name in (name for name in names if name in by_metric):
                keys[EFFICIENCIES[name].removesuffix(" efficiency")] = _line(axes, by_metric[name], name)
            axes.set(ylabel="Efficiency", ylim=(0, highest * _HEADROOM))
            axes.grid(axis="y")
        heading = title if title != _SPEEDUP else "Weak scaling" if is_weak else "Strong scaling"
        axes.set_title(f"{variant}\n{heading}".strip())
        parts.size_axis(axes, sorted(rows["ranks"].unique()))
    limits = [limit for axes in speedups for limit in axes.get_ylim()]
    for axes in speedups:
        axes.set_ylim(min(limits), max(limits))
        parts.log_y(axes)
    for axes in grid[-per_row:]:
        axes.set_xlabel(f"{result.summary['size_unit'].capitalize()}s")
    parts.legend(figure, keys.items())


def _draw_speedup(axes: Axes, points: pd.DataFrame, base: int, is_weak: bool) -> dict[str, Artist]:
    ideal = points["ranks"] / base
    [ideal_line] = axes.plot(points["ranks"], ideal, color=style.INK, linestyle=":")
    line = _line(axes, points, "speedup")
    axes.set(
        ylabel="Scaled speed-up" if is_weak else "Speed-up",
        ylim=parts.ratio_range(pd.concat([ideal, points["value"]]), points["low"], points["high"]),
    )
    return {"speed-up": line, "ideal speed-up": ideal_line}


def _line(axes: Axes, points: pd.DataFrame, metric: str) -> Line2D:
    colour, marker = _LOOKS[metric]
    axes.vlines(points["ranks"], points["low"], points["high"], color=colour, linewidth=style.THIN_LINE_PT)
    linestyle = "--" if metric in FROM_A_REPLAY else "-"
    [line] = axes.plot(points["ranks"], points["value"], color=colour, marker=marker, linestyle=linestyle)
    return line


KIND = FigureKind(_rows, _draw, order=0, shown=lambda rows: set(rows["metric"]))
