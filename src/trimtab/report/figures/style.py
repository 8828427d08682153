"""One look for every figure: print-size type, quiet axes, and text that stays text."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure

from trimtab.errors import InputError
from trimtab.report.paper.data import nearest
from trimtab.report.paper.declared import Style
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
_MARKERS = ("o", "s", "D", "^", "v", "P")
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
    "legend.fontsize": SMALL_TEXT_PT,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "lines.solid_capstyle": "round",
    "pdf.fonttype": 42,  # TrueType; publishers refuse Type 3
    "svg.hashsalt": "trimtab",  # ids are random without it
    "savefig.dpi": 200,
}
_FONTS: dict[str, dict[str, object]] = {
    "serif": {"font.family": ["STIXGeneral", "DejaVu Serif"], "mathtext.fontset": "stix"},
    "monospace": {"font.family": "DejaVu Sans Mono"},
}
_OF_FULL_SIZE = ("font.size", "figure.labelsize", "figure.titlesize", "axes.labelsize", "axes.titlesize")
_OF_SMALL_SIZE = ("xtick.labelsize", "ytick.labelsize", "legend.fontsize", "legend.title_fontsize")
_REFUSED = {
    "text.usetex": "it needs a LaTeX, whose output differs between machines",
    "text.parse_math": "names from a trace stay text",
    "svg.hashsalt": "the files must be the same every time",
    "savefig.bbox": "the figure must keep its declared width",
    "figure.autolayout": "trimtab lays the figure out",
    "figure.constrained_layout.use": "trimtab lays the figure out",
    "figure.figsize": "use width and height",
    "backend": "use formats",
}


def _settings_of(style: Style) -> dict[str, object]:
    size = style.size or TEXT_PT
    settings: dict[str, object] = dict(_FONTS.get(style.font or "", {}))
    settings |= dict.fromkeys(_OF_FULL_SIZE, size)
    settings |= dict.fromkeys(_OF_SMALL_SIZE, size * SMALL_TEXT_PT / TEXT_PT)
    validators = matplotlib.RcParams.validate
    for key, value in style.rc.items():
        if key in _REFUSED:
            raise InputError(f"style.rc: {key} cannot be set: {_REFUSED[key]}")
        if key not in validators:
            raise InputError(f"style.rc: matplotlib has no setting {key!r}; {nearest(key, validators, most=0)}")
        try:
            settings[key] = validators[key](value)
        except (ValueError, TypeError) as error:
            raise InputError(f"style.rc: {key}: {error}") from None
    return settings


@contextmanager
def house_style(style: Style | None = None) -> Iterator[None]:
    """Draw and save inside this. It also sets aside the user's own matplotlib settings."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", _RC, _settings_of(style or Style())]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def small_text_pt() -> float:
    """Under the style that is in force."""
    return matplotlib.rcParams["font.size"] * SMALL_TEXT_PT / TEXT_PT


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() < _NARROW_BELOW


def nth_colour(position: int) -> str:
    """For series that have no colour of their own."""
    return _COLOURS[position % len(_COLOURS)]


def nth_marker(position: int) -> str:
    return _MARKERS[position % len(_MARKERS)]
