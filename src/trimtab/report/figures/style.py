"""One look for every figure: print-size type, quiet axes, and text that stays text."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

import matplotlib.style
from matplotlib.figure import Figure

from trimtab.support.palette import BLACK, BLUE, GREEN, ORANGE, PURPLE, RED, SKY, YELLOW

WIDTHS = {"column": 3.4, "page": 7.0}
"""In inches, like all sizes of figures."""
TEXT_PT = 8
SMALL_TEXT_PT = 7
THIN_LINE_PT = 0.6
INK = "#262626"
HEAT = "cividis"

_NARROW_BELOW = 5.0
_COLOURS = (BLUE, ORANGE, GREEN, RED, SKY, PURPLE, YELLOW, BLACK)
_MARKERS = ("o", "s", "D", "^", "v", "P", "X", "*")
Dash = Literal["-", "--", ":", "-."] | tuple[float, tuple[float, ...]]
DASHES: dict[str, Dash] = {
    "solid": "-",
    "dashed": "--",
    "dotted": ":",
    "dash-dot": "-.",
    "long-dashed": (0, (8, 2)),
    "dash-dot-dot": (0, (5, 1.5, 1, 1.5, 1, 1.5)),
    "sparse-dotted": (0, (1, 3.5)),
}
_HATCHES = ("", "/////", ".....", "\\" * 5, "xxxxx", "|||||", "-----", "+++++")
_RC = {
    "font.family": "DejaVu Sans",  # ships with matplotlib, so the same on every machine
    "font.size": TEXT_PT,
    "text.color": INK,
    "text.parse_math": False,  # a name from a trace may hold dollar signs
    "figure.labelsize": TEXT_PT,
    "figure.titlesize": TEXT_PT,
    "axes.axisbelow": True,
    "axes.edgecolor": INK,
    "axes.formatter.useoffset": False,
    "axes.labelcolor": INK,
    "axes.labelsize": TEXT_PT,
    "axes.linewidth": THIN_LINE_PT,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": TEXT_PT,
    "axes.titley": 1.0,  # otherwise each drawing measures all tick labels again, to place the title
    "xtick.color": INK,
    "xtick.labelsize": SMALL_TEXT_PT,
    "xtick.major.size": 3,
    "xtick.major.width": THIN_LINE_PT,
    "xtick.minor.width": THIN_LINE_PT,
    "ytick.color": INK,
    "ytick.labelsize": SMALL_TEXT_PT,
    "ytick.major.size": 3,
    "ytick.major.width": THIN_LINE_PT,
    "grid.color": "#e6e6e6",
    "hatch.linewidth": 0.4,
    "legend.fontsize": SMALL_TEXT_PT,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "lines.solid_capstyle": "round",
    "pdf.fonttype": 42,  # TrueType; publishers refuse Type 3
    "svg.hashsalt": "trimtab",  # ids are random without it
    "savefig.dpi": 200,
}


@contextmanager
def house_style(settings: Mapping[str, object] | None = None) -> Iterator[None]:
    """Apply the style, with `settings` over it, and set the user's matplotlibrc aside. Draw and save inside this."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", _RC, dict(settings or {})]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def small_text_pt() -> float:
    """Return the size of small text under the style that is in force."""
    return matplotlib.rcParams["font.size"] * SMALL_TEXT_PT / TEXT_PT


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() < _NARROW_BELOW


def nth_colour(position: int) -> str:
    """Return a colour for a series that has none of its own."""
    return _COLOURS[position % len(_COLOURS)]


def nth_marker(position: int) -> str:
    return _MARKERS[position % len(_MARKERS)]


def nth_dash(position: int) -> Dash:
    return list(DASHES.values())[position % len(DASHES)]


def nth_hatch(position: int) -> str:
    return _HATCHES[position % len(_HATCHES)]
