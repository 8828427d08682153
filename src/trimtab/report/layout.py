"""Placing a figure's panels once, at the same positions in every process."""

import textwrap
import warnings

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator

from trimtab.report.fit import is_crowded, shown_ticks

_TITLE_PAD_OVER_MULTIPLIER_PT = 14
_WRAPPED_SHARE_OF_WIDTH = 0.9  # some lines have wider letters than others


def lay_out(figure: Figure) -> None:
    for axes in figure.axes:
        _lift_title_over_multiplier(axes)
        for part in (axes, *axes.child_axes):
            _pin_label_if_empty(part.xaxis)
            _pin_label_if_empty(part.yaxis)
    # The figure is not given the engine: it would then draw itself twice for every file.
    _wrap_headings(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # fit.py says what to change
        ConstrainedLayoutEngine().execute(figure)
        if _thin_crowded_numbers(figure):
            ConstrainedLayoutEngine().execute(figure)
    _round_positions(figure)


def _wrap_headings(figure: Figure) -> None:
    """A title or a mark that is wider than the figure takes more lines. Mathematics cannot be broken."""
    for heading in figure.texts:
        share_that_fits = figure.bbox.width / max(1, heading.get_window_extent().width)
        if share_that_fits < 1 and not (heading.get_parse_math() and "$" in heading.get_text()):
            lines = heading.get_text().splitlines()
            length = max(1, int(_WRAPPED_SHARE_OF_WIDTH * share_that_fits * max(map(len, lines))))
            heading.set_text("\n".join(textwrap.fill(line, length) for line in lines))


def _thin_crowded_numbers(figure: Figure) -> bool:
    """Where an axis chose its own ticks and their numbers touch, keeps every other one. Says whether any did."""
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
    """A y axis of very large or small numbers has a multiplier, such as 1e8, where the title starts."""
    title = axes.get_title("left")
    if not title:
        return
    formatter = axes.yaxis.get_major_formatter()
    formatter.set_locs(list(axes.get_yticks()))
    if formatter.get_offset():
        axes.set_title(title, pad=_TITLE_PAD_OVER_MULTIPLIER_PT)


def _pin_label_if_empty(axis: Axis) -> None:
    """Only saves time: matplotlib measures all of an axis's ticks to place its label, even an empty one."""
    if not axis.get_label_text():
        axis.set_label_coords(0, 0)


def _round_positions(figure: Figure) -> None:
    """The layout's solver varies in the last bit from run to run, and SVG ids are hashes of the positions."""
    for axes in figure.axes:
        left, bottom, width, height = axes.get_position(original=True).bounds
        axes.set_position((_rounded(left), _rounded(bottom), _rounded(width), _rounded(height)))
    for heading in figure.texts:
        x, y = heading.get_position()
        heading.set_position((_rounded(x), _rounded(y)))


def _rounded(position: float) -> float:
    """In two steps, or the last bit would still decide which way a tie such as 0.1234565 goes."""
    return round(round(position, 12), 6)
