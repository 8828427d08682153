"""Putting the user's words in place of a figure's own."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.report.declared import Labels


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Replaces the whole text, with any explanation in brackets, or else each part of one such as "trim, period 2"."""
    for whole in (text, text.partition(" (")[0]):
        if whole in names:
            return names[whole]
    return ", ".join(names.get(part, part) for part in text.split(", "))


def relabel(figure: Figure, labels: Labels) -> None:
    if labels.x is not None:
        _replace_x_label(figure, labels.x)
    if labels.y is not None:
        _replace_y_label(figure, labels.y)
    if labels.names:
        for axes in figure.axes:
            _rename_title_and_rows(axes, labels.names)
        for legend in figure.legends:
            for text in legend.get_texts():
                text.set_text(renamed(text.get_text(), labels.names))


def _replace_x_label(figure: Figure, label: str) -> None:
    for axes in figure.axes:
        if axes.get_xlabel():
            axes.set_xlabel(label)


def _replace_y_label(figure: Figure, label: str) -> None:
    if figure.get_supylabel():
        figure.supylabel(label)
    else:
        for axes in figure.axes:
            axes.set_ylabel(label)


def _rename_title_and_rows(axes: Axes, names: Mapping[str, str]) -> None:
    title = axes.get_title("left")
    if renamed(title, names) != title:
        axes.set_title(renamed(title, names))
    ticks = [tick.get_text() for tick in axes.get_yticklabels()]
    if any(tick in names for tick in ticks):
        axes.set_yticks(axes.get_yticks(), [renamed(tick, names) for tick in ticks])
