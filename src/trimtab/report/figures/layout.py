"""Placing a figure's panels once, at the same positions in every process."""

import textwrap
import warnings

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator

from trimtab.report.figures.fit import is_crowded, shown_ticks, titles_of

_TITLE_PAD_OVER_MULTIPLIER_PT = 14
_WRAPPED_SHARE_OF_WIDTH = 0.9  # some lines have wider letters than others


def lay_out(figure: Figure) -> None:
    for axes in figure.axes:
        _lift_title_over_multiplier(axes)
        for part in (axes, *axes.child_axes):
            _pin_label_if_empty(part.xaxis)
            _pin_label_if_empty(part.yaxis)
    # The figure is not given the engine: it would then draw itself twice for every file.
    for heading in figure.texts:
        _wrap(heading, figure.bbox.width)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # fit.py says what to change
        ConstrainedLayoutEngine().execute(figure)
        wrapped = _wrap_panels_words(figure)
        if _thin_crowded_numbers(figure) or wrapped:
            ConstrainedLayoutEngine().execute(figure)
    _round_positions(figure)


def _wrap_panels_words(figure: Figure) -> bool:
    """Break the titles and x labels that run off the figure, and return whether there were any."""
    wrapped = []
    for axes in figure.axes:
        for title in titles_of(axes):
            if title.get_horizontalalignment() == "left":
                wrapped.append(_wrap(title, figure.bbox.width - axes.bbox.x0))
        middle = (axes.bbox.x0 + axes.bbox.x1) / 2
        wrapped.append(_wrap(axes.xaxis.label, 2 * min(middle, figure.bbox.width - middle)))
    return any(wrapped)


def _wrap(text: Text, room_px: float) -> bool:
    """Give a text more lines if it is too wide, and return whether it was. Mathematics cannot be broken."""
    width_px = text.get_window_extent().width
    if not 0 < room_px < width_px or (text.get_parse_math() and "$" in text.get_text()):
        return False
    lines = text.get_text().splitlines()
    length = max(1, int(_WRAPPED_SHARE_OF_WIDTH * room_px / width_px * max(map(len, lines))))
    text.set_text("\n".join(textwrap.fill(line, length, break_long_words=False) for line in lines))
    return True


def _thin_crowded_numbers(figure: Figure) -> bool:
    """Drop every other tick where an axis chose its own and their numbers touch. Return whether any did."""
    thinned = False
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if not isinstance(axis.get_major_locator(), MaxNLocator | LogLocator):
                continue
            while is_crowded(axis):
                axis.set_major_locator(FixedLocator([tick.get_loc() for tick in shown_ticks(axis)[::2]]))
                thinned = True
    return thinned


def _lift_title_over_multiplier(axes: Axes) -> None:
    """Lift a title over the y axis's multiplier, such as 1e8, which stands where the title starts."""
    title = axes.get_title("left")
    if not title:
        return
    formatter = axes.yaxis.get_major_formatter()
    formatter.set_locs(list(axes.get_yticks()))
    if formatter.get_offset():
        axes.set_title(title, pad=_TITLE_PAD_OVER_MULTIPLIER_PT)


def _pin_label_if_empty(axis: Axis) -> None:
    """Fix the place of an empty label. That saves time: matplotlib would measure all ticks to place it."""
    if not axis.get_label_text():
        axis.set_label_coords(0, 0)


def _round_positions(figure: Figure) -> None:
    """Round all positions. The solver varies in the last bit, and SVG ids are hashes of the positions."""
    for axes in figure.axes:
        left, bottom, width, height = axes.get_position(original=True).bounds
        axes.set_position((_rounded(left), _rounded(bottom), _rounded(width), _rounded(height)))
    for heading in figure.texts:
        x, y = heading.get_position()
        heading.set_position((_rounded(x), _rounded(y)))


def _rounded(position: float) -> float:
    """Round in two steps, or the last bit would still decide which way a tie such as 0.1234565 goes."""
    return round(round(position, 12), 6)
