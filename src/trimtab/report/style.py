"""One look for every figure: print-size type, colours that keep their meaning, and text that stays text."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from trimtab.palette import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, YELLOW

WIDTHS = {"column": 3.4, "page": 7.0}
RC: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    "font.family": "DejaVu Sans",  # ships with matplotlib, so the same on every machine
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "figure.titlesize", "figure.labelsize"], 8),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon", "text.parse_math"], False),
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width", "xtick.minor.width"], 0.6),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 3),
    "axes.formatter.useoffset": False,
    "axes.titlelocation": "left",
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": "trimtab",
    "savefig.dpi": 200,
}
CYCLE = (BLUE, ORANGE, GREEN, RED, SKY, PURPLE, YELLOW, BLACK)
CYCLES, REF_CYCLES = "cycles CPI", "ref-cycles CPI"
COLOURS = {
    **{CYCLES: BLUE, REF_CYCLES: RED},
    **{"wall time": ORANGE, "time x speed": SKY, "both terms": BLACK},
    **{"measured": BLACK, "attributed": BLUE, "requested": ORANGE},
    **{"IP": RED, "IT": BLUE, "AVG": GREY},
}
HEAT = "cividis"
MARKERS = "osD^vP"


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() < 5


def panels(figure: Figure, count: int = 1, per_row: int = 1, height: float = 2.3, **shared: Any) -> list[Axes]:
    """`count` axes in rows, each row `height` inches high."""
    columns = min(count, per_row)
    rows = -(-count // columns)
    figure.set_figheight(rows * height + 0.45)
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
    for at in range(count, len(grid)):
        grid[at].remove()
        grid[at - columns].tick_params(labelbottom=True)
    return grid[:count]


def key(colour: str, marker: str = "", line: Any = "-", **style: Any) -> Line2D:
    return Line2D([], [], color=colour, marker=marker, linestyle=line, **style)


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    labels = [shortened(name, 40) for name in entries]
    columns = max(1, int(figure.get_figwidth() / (0.45 + 0.056 * max(map(len, labels)))))
    figure.legend(
        list(entries.values()), labels, loc="outside lower center", ncols=columns, columnspacing=1.2, handlelength=1.6
    )
    figure.set_figheight(figure.get_figheight() + 0.15 * ((len(labels) - 1) // columns))


def lines(
    axes: Axes,
    rows: pd.DataFrame,
    x: str,
    y: str,
    hue: str,
    drawstyle: str = "default",
    colours: Mapping[str, str] = COLOURS,
) -> dict[str, Any]:
    """A line for each `hue`, broken where `y` is undefined. Returns the legend's entries."""
    entries = {}
    for name, group in rows.groupby(hue, sort=False):
        style: Any = {"color": colours[name], "linestyle": ":" if name == "bound" else "-", "drawstyle": drawstyle}
        few = len(group) <= 40 and name != "bound"
        [entries[name]] = axes.plot(group[x], group[y], marker="o" if few else "", markersize=2.5, **style)
    return entries


def log_axis(axis: Any) -> None:
    """Call after plotting."""
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    low, high = sorted(axis.get_view_interval())
    if high / low < 4:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 150 else (1,), numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def name_rows(axes: Axes, names: Sequence[str], most: int = 40, length: int = 26) -> None:
    """Label the rows of the y axis from the top, leaving some out where they would collide."""
    at = range(0, len(names), -(-len(names) // most))
    axes.set_yticks(at, [shortened(names[row], length) for row in at])
    axes.set_ylim(len(names) - 0.5, -0.5)


def shortened(name: str, length: int) -> str:
    name = " ".join(str(name).split())
    return name if len(name) <= length else f"{name[: length - length // 3 - 1]}…{name[-(length // 3) :]}"


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
