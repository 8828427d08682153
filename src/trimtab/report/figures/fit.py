"""Checking that a figure which has been laid out can be read, and which key to change if not."""

from collections.abc import Iterator
from itertools import combinations, pairwise

from matplotlib.axes import Axes
from matplotlib.axis import Axis, Tick
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text

from trimtab.errors import InputError

# In inches.
_TALLEST_PAGE = 11.0
_SMALLEST_PANEL = 0.25
_SLACK = 0.02  # the box of a text is a little larger than its ink
_GAP_BETWEEN_TICKS = 0.04

_TALLER = "raise `height`, `select` fewer rows, or lower `style.size`"
_WIDER = "raise `width`, shorten the text with `labels`, or lower `style.size`"
_LARGER = "raise `height` or `width`, shorten the text with `labels`, or lower `style.size`"


def require_room_on_a_page(figure: Figure) -> None:
    """Raise if a figure whose height follows from its content is too high for a page."""
    height = figure.get_figheight()
    if height > _TALLEST_PAGE:
        raise InputError(
            f"the figure would be {height:.1f} inches high, which no page holds; "
            "`select` fewer rows, raise `width`, or set `height` to have it that high"
        )


def require_fit(figure: Figure) -> None:
    width, height = figure.get_size_inches()
    if misfit := next(_misfits(figure), None):
        raise InputError(f"the figure does not fit in {width:.3g} by {height:.3g} inches: {misfit}")


def shown_ticks(axis: Axis) -> list[Tick]:
    """Return the ticks that have a label, in order along the axis."""
    axis.get_majorticklabels()  # brings the ticks up to date
    low, high = sorted(axis.get_view_interval())
    ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high and _is_shown(tick.label1)]
    return sorted(ticks, key=Tick.get_loc)


def is_crowded(axis: Axis) -> bool:
    """Return whether neighbouring labels run into each other. The boxes of slanted ones overlap even if they do not."""
    labels = [tick.label1 for tick in shown_ticks(axis) if tick.label1.get_rotation() % 90 == 0]
    side_by_side = axis is axis.axes.xaxis and not any(label.get_rotation() for label in labels)
    padding = (_GAP_BETWEEN_TICKS if side_by_side else -_SLACK) * axis.figure.dpi / 2
    boxes = [label.get_window_extent().padded(padding) for label in labels]
    return any(first.overlaps(second) for first, second in pairwise(boxes))


def titles_of(axes: Axes) -> list[Text]:
    """Return the left, centre and right titles; matplotlib hands out only the centre one."""
    return [child for child in axes.get_children() if isinstance(child, Text) and child not in axes.texts]


def _misfits(figure: Figure) -> Iterator[str]:
    """Yield what does not fit, with its remedy. A lack of height comes first, since it also upsets the rest."""
    panels = [axes for axes in figure.axes if axes.get_visible() and axes.axison]
    slack = _SLACK * figure.dpi
    for axes in panels:
        axes.get_tightbbox()  # puts the labels where a drawing would
    for legend in figure.legends:
        box = legend.get_window_extent().padded(-slack)
        if box.width > figure.bbox.width:
            yield f"the legend is too wide; {_WIDER}"
        if any(box.overlaps(axes.bbox) for axes in panels):
            yield f"the legend lies on a panel; {_TALLER if box.width > box.height else _LARGER}"
    for axes in panels:
        yield from _misfits_of_panel(axes)
    texts = [text for text in _headings(figure, panels) if _is_shown(text)]
    boxes = {text: text.get_window_extent().padded(-slack) for text in texts}
    for text, box in boxes.items():
        if box.y0 < 0 or box.y1 > figure.bbox.height:
            yield f"{text.get_text()!r} is cut off; raise `height`, or shorten it with `labels`"
        if box.x0 < 0 or box.x1 > figure.bbox.width:
            yield f"{text.get_text()!r} is cut off; {_WIDER}"
    for first, second in combinations(texts, 2):
        if boxes[first].overlaps(boxes[second]):
            yield f"{first.get_text()!r} runs into {second.get_text()!r}; {_LARGER}"


def _misfits_of_panel(axes: Axes) -> Iterator[str]:
    smallest = _SMALLEST_PANEL * axes.figure.dpi
    is_colour_bar = axes.get_subplotspec() is None or not axes.get_navigate()
    if axes.bbox.height < smallest and not is_colour_bar:
        yield f"no height is left for the data; {_TALLER}"
    if is_crowded(axes.yaxis):
        yield f"the labels of the y axis overlap; {_TALLER}"
    if any(tick.label1.get_window_extent().x0 < 0 for tick in shown_ticks(axes.yaxis)):
        yield f"the labels of the y axis are cut off; {_WIDER}"
    if axes.bbox.width < smallest and not is_colour_bar:
        yield f"no width is left for the data; {_WIDER}"
    if is_crowded(axes.xaxis):
        yield f"the labels of the x axis overlap; {_WIDER}"
    in_cells = [text for text in axes.texts if not text.get_in_layout() and not isinstance(text, Annotation)]
    boxes = [text.get_window_extent().padded(-_SLACK * axes.figure.dpi / 2) for text in in_cells]
    if any(box.count_overlaps(boxes) > 1 for box in boxes):
        yield "the numbers in the cells overlap; raise `height` or `width`, `select` fewer rows, or lower `style.size`"


def _headings(figure: Figure, panels: list[Axes]) -> Iterator[Text]:
    """Yield the titles and the axes' labels."""
    yield from figure.texts
    for axes in panels:
        yield from (axes.xaxis.label, axes.yaxis.label)
        yield from titles_of(axes)


def _is_shown(text: Text) -> bool:
    return text.get_visible() and bool(text.get_text())
