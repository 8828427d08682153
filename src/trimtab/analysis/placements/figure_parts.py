"""What the figures of balancing and of replay share."""

from collections.abc import Iterable
from itertools import cycle

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.analysis.placements.memory_words import scale_of
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import BOUND, built_in_names
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.support import palette

_SPARE_COLOURS = (palette.BLUE, palette.BROWN, palette.YELLOW)


def draw_max_times(figure: Figure, rows: pd.DataFrame, result: Result) -> dict[str, Artist]:
    """Draw each strategy's maximum time by phase, and return the lines by strategy, for the legend."""
    axes = parts.panel(figure)
    colours = strategy_colours(rows["strategy"])
    lines = parts.lines(axes, rows, x="phase", y="max_time", by="strategy", colours=colours, dotted=BOUND)
    highest = rows["max_time"].max()
    top = 1.05 * highest if highest > 0 else 1
    axes.set(xlabel="Phase", ylabel=max_time_label(result), ylim=(0, top))
    parts.whole_ticks(axes.xaxis)
    return lines


def has_costs(result: Result) -> bool:
    """Return whether bytes have a cost. Without one, a PE's time is its load."""
    return bool(result.summary.get("byte_cost") or result.summary.get("homing_cost"))


def max_time_label(result: Result) -> str:
    return f"Maximum PE {'time' if has_costs(result) else 'load'} ({result.summary['unit']})"


def detail_title(result: Result) -> str:
    return f"Phase {result.summary['detail_phase']}"


def strategy_colours(names: Iterable[str]) -> dict[str, str]:
    """Return each strategy's colour. Built-ins keep their own, and users' take the rest in order of name."""
    colours = {BOUND: palette.BLACK}
    for name in built_in_names():
        if colour := built_in(name).colour:
            colours[name] = colour
    others = sorted(set(names) - set(colours))
    return colours | dict(zip(others, cycle(_SPARE_COLOURS)))


def with_budget(label: str, budget: str) -> str:
    return label if budget == UNLIMITED else f"{label}, {budget}"


def rows_by_pe(result: Result) -> pd.DataFrame | None:
    return result.tables.get("pe_loads")


def draw_by_pe(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    has_memory = rows["memory"].notna().any()
    panels = parts.panels(figure, 2, height=1.7) if has_memory else [parts.panel(figure, height=2.0)]
    entries = _draw_ranked(panels[0], rows, "time")
    measure = "Time" if has_costs(result) else "Load"
    panels[0].set(
        xlabel="PEs, from the heaviest", ylabel=f"{measure} ({result.summary['unit']})", title=detail_title(result)
    )
    if has_memory:
        entries |= _draw_memory(panels[1], rows, result.summary["memory_unit"])
    parts.legend(figure, entries.items())


def _draw_memory(axes: Axes, rows: pd.DataFrame, unit: str) -> dict[str, Artist]:
    """Draw each PE's memory against its limit.

    Where the PEs' limits differ, one line can stand for them only if memory is a share of each.
    """
    limits = rows["memory_limit"].dropna()
    if rows["memory_limit"].nunique(dropna=False) > 1:
        divisor = rows["memory_limit"].where(rows["memory_limit"] > 0) / 100
        name = "% of limit"
    else:
        divisor, name = scale_of(rows["memory"].max(), unit)
    _draw_ranked(axes, rows.assign(memory=rows["memory"] / divisor), "memory")
    axes.set(xlabel="PEs, from the fullest", ylabel=f"Memory ({name})")
    entries: dict[str, Artist] = {}
    if len(limits):
        limit = (rows["memory_limit"] / divisor).max()
        entries["memory limit"] = axes.axhline(limit, color=palette.BLACK, linestyle="--", linewidth=0.8)
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return entries


def _draw_ranked(axes: Axes, rows: pd.DataFrame, column: str) -> dict[str, Artist]:
    ranked = pd.concat(_ranked(pes, column) for _, pes in rows.groupby("strategy", sort=False))
    lines = parts.lines(axes, ranked, x="rank", y=column, by="strategy", colours=strategy_colours(rows["strategy"]))
    parts.whole_ticks(axes.xaxis)
    return lines


def _ranked(pes: pd.DataFrame, column: str) -> pd.DataFrame:
    largest_first = pes.dropna(subset=column).sort_values(column, ascending=False, kind="stable")
    return largest_first.assign(rank=range(1, len(largest_first) + 1))
