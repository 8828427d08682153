"""Drawing a kind of figure into files that are the same, byte for byte, every time."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures.canvas import ReportCanvas
from trimtab.report.figures.cuts import mark_cuts
from trimtab.report.figures.greyscale import tell_apart_in_grey
from trimtab.report.figures.kind import FigureKind
from trimtab.report.figures.layout import lay_out
from trimtab.report.figures.style import house_style
from trimtab.report.marks import join_marks, synthetic_mark
from trimtab.support.names import visible

_SAVING: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},  # a third less time than the default, for a fifth more bytes
}
_STARTING_HEIGHT = 2.5
_LETTERS_PER_POINT = 1.75
"""At a type size of one point."""


def provenance_mark(kind: FigureKind, rows: pd.DataFrame, result: Result, note: str = "") -> str:
    marks = [] if kind.is_measured else kind.study_marks(result, rows, kind.shown(rows))
    return join_marks([*marks, note, synthetic_mark(result)])


def render(
    kind: FigureKind, rows: pd.DataFrame, result: Result, width: float, formats: Sequence[str]
) -> dict[str, bytes]:
    """Return the contents of a file in each format. The figure is drawn and laid out once for all of them.

    It is drawn even if it is crowded: nobody declared it, so no key of the config could fix that.
    """
    rows, note = kind.overview(rows, width)
    with house_style():
        figure = empty_figure(width, ReportCanvas)
        kind.draw(figure, rows, result)
        tell_apart_in_grey(figure)
        add_heading(figure, None, join_marks([provenance_mark(kind, rows, result, note), mark_cuts(figure)]))
        lay_out(figure)
        return {suffix: saved(figure, suffix) for suffix in formats}


def empty_figure(width: float, canvas: type[FigureCanvasAgg] = FigureCanvasAgg) -> Figure:
    figure = Figure(figsize=(width, _STARTING_HEIGHT))
    canvas(figure)  # keeps one renderer, and with it the sizes of the texts that it has measured
    return figure


def add_heading(figure: Figure, title: str | None, mark: str) -> None:
    letters = _LETTERS_PER_POINT * 72 * figure.get_figwidth() / matplotlib.rcParams["font.size"]
    mark = textwrap.fill(mark, int(letters))
    title = title or figure.get_suptitle()
    if title:
        figure.suptitle(f"{title}\n{mark}" if mark else title)
    elif mark:
        figure.suptitle(mark, fontstyle="italic")


def saved(figure: Figure, suffix: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=suffix, **_SAVING[suffix])
    # An SVG file repeats each text in a comment.
    return visible(file.getvalue().decode()).encode() if suffix == "svg" else file.getvalue()
