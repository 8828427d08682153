"""What the figures of balancing and of replay share."""

from collections.abc import Iterable
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.balancers.balancer import built_in
from trimtab.balancers.names import BOUND, built_in_names
from trimtab.model.result import Result
from trimtab.report.style import legend, lines, panels, whole_ticks

_SPARE_COLOURS = (palette.BLUE, "#6b3d00", "#4b0082", palette.YELLOW)


def _by_phase(figure: Figure, rows: pd.DataFrame, result: Result, labels: dict[str, str] | None = None) -> None:
    [axes] = panels(figure)
    entries = lines(axes, rows, "phase", "max_load", "strategy", colours=strategy_colours(rows["strategy"]))
    legend(figure, {(labels or {}).get(name, name): line for name, line in entries.items()})
    axes.set(
        xlabel="Phase",
        ylabel=f"Maximum PE load ({result.summary['unit']})",
        ylim=(0, 1.05 * rows["max_load"].max() or 1),
    )
    whole_ticks(axes.xaxis)


def replayed_mark(_: pd.DataFrame, __: Result) -> str:
    return "Replayed, not measured"


def strategy_colours(names: Iterable[str]) -> dict[str, str]:
    """Each built-in keeps its own colour. Users' balancers take those that are left, in order of name."""
    colours = {BOUND: palette.BLACK} | {name: built_in(name).colour or "" for name in built_in_names()}
    others = sorted(name for name in set(names) if not colours.get(name))
    return colours | dict(zip(others, cycle(_SPARE_COLOURS)))
