"""Placing a figure's panels once, at the same positions in every process."""

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

_TITLE_PAD_OVER_MULTIPLIER_PT = 14


def lay_out(figure: Figure) -> None:
    for axes in figure.axes:
        _lift_title_over_multiplier(axes)
        for part in (axes, *axes.child_axes):
            _pin_label_if_empty(part.xaxis)
            _pin_label_if_empty(part.yaxis)
    # The figure is not given the engine: it would then draw itself twice for every file.
    ConstrainedLayoutEngine().execute(figure)
    _round_positions(figure)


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
