"""What the figures of balancing and of replay share."""

from collections.abc import Iterable
from itertools import cycle

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import BOUND, built_in_names
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.marks import REPLAYED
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


def replayed_mark(rows: pd.DataFrame, result: Result) -> str:
    return REPLAYED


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
