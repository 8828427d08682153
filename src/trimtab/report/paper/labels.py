"""Putting the user's words in place of a figure's own. Only those words can be mathematics."""

import re
from collections.abc import Iterable, Mapping

from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

from trimtab.errors import InputError
from trimtab.report.paper.declared import Labels
from trimtab.report.words import shortened
from trimtab.support.names import nearest, visible


class Renamer:
    """Replaces names, and remembers which it has met."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names
        self.met: set[str] = set()

    def __call__(self, text: str) -> str:
        """Rename the whole text, with any explanation in brackets, or else each part of "trim, period 2"."""
        cut_from = [name for name in self.names if text and shortened(name, len(text)) == text]
        for whole in (text, text.partition(" (")[0], *cut_from):
            self.met.add(whole)
            if whole in self.names:
                return self.names[whole]
        parts = text.split(", ")
        self.met.update(parts)
        return ", ".join(self.names.get(part, visible(part)) for part in parts)

    def require_all_used(self, key: str) -> None:
        for name in self.names:
            if name not in self.met:
                raise InputError(f"{key}: {name!r} matches nothing that is shown; {nearest(name, self.met - {''})}")


def put_in_words(figure: Figure, labels: Labels, renamed: Renamer) -> None:
    """Put the user's labels and names into a figure that was drawn with words of its own."""
    if labels.x is not None:
        _replace_x_label(figure, labels.x)
    if labels.y is not None:
        _replace_y_label(figure, labels.y)
    if labels.names:
        _rename_texts(figure, renamed)


def _replace_x_label(figure: Figure, label: str) -> None:
    if figure.get_supxlabel():
        figure.supxlabel(label)
        return
    for axes in [axes for axes in figure.axes if axes.get_xlabel()] or figure.axes[-1:]:
        axes.set_xlabel(label)


def _replace_y_label(figure: Figure, label: str) -> None:
    if figure.get_supylabel():
        figure.supylabel(label)
    else:
        for axes in figure.axes:
            axes.set_ylabel(label)


def _rename_texts(figure: Figure, renamed: Renamer) -> None:
    legends = list(figure.legends)
    for axes in figure.axes:
        _rename_title_and_ticks(axes, renamed)
        if legend := axes.get_legend():
            legends.append(legend)
    for legend in legends:
        for text in legend.get_texts():
            text.set_text(renamed(text.get_text()))


def _rename_title_and_ticks(axes: Axes, renamed: Renamer) -> None:
    title = axes.get_title("left")
    if renamed(title) != title:
        axes.set_title(renamed(title))
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_formatter(), ScalarFormatter):
            continue
        ticks = [tick.get_text() for tick in axis.get_ticklabels()]
        others = list(map(renamed, ticks))
        if others != ticks:
            axis.set_ticks(axis.get_ticklocs().tolist(), others)


def require_valid_mathematics(words: str) -> None:
    try:
        for line in filter(is_math_text, words.split("\n")):
            MathTextParser("path").parse(line)
    except ValueError as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"the mathematics in '{words}' cannot be drawn ({cause}); write \\$ for a dollar") from None


def allow_mathematics(figure: Figure, given: Iterable[str | None]) -> None:
    """Turn mathematics on for these words of the config. Dollar signs around them stay as they are."""
    formulas = [words for words in given if words and (is_math_text(words) or r"\$" in words)]
    if not formulas:
        return
    for words in formulas:
        require_valid_mathematics(words)
    splitter = re.compile("(" + "|".join(map(re.escape, sorted(formulas, key=len, reverse=True))) + ")")
    for axes in figure.axes:  # ticks get their text only when asked
        axes.get_xticklabels()
        axes.get_yticklabels()
    for text in dict.fromkeys(figure.findobj(Text)):
        pieces = splitter.split(text.get_text())
        if len(pieces) > 1:
            pieces[::2] = [piece.replace("$", r"\$") for piece in pieces[::2]]
            text.set_text("".join(pieces))
            text.set_parse_math(True)
