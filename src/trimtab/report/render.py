"""Drawing a kind of figure into files that are the same, byte for byte, every time."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.readers.results import write_csv
from trimtab.report.declared import Declared, Labels
from trimtab.report.figure import FigureKind
from trimtab.report.fit import require_fit
from trimtab.report.labels import relabel, renamed
from trimtab.report.layout import lay_out
from trimtab.report.overview import overview
from trimtab.report.style import WIDTHS, house_style

_UNDATED: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_STARTING_HEIGHT = 2.5
_MOST_VALUES_LISTED = 20


def provenance_mark(kind: FigureKind, rows: pd.DataFrame, result: Result) -> str:
    """The words that every figure of an estimate, a model or generated data must carry."""
    marks = [kind.mark(rows, result)]
    if result.summary.get("synthetic"):
        marks.append("Synthetic data")
    return "; ".join(mark for mark in marks if mark)


def render(
    kind: FigureKind,
    rows: pd.DataFrame,
    result: Result,
    width: float,
    formats: Sequence[str],
    labels: Labels | None = None,
    height: float | None = None,
    must_fit: bool = False,
) -> dict[str, bytes]:
    """The contents of a file in each format. The figure is drawn and laid out once for all of them."""
    with house_style():
        figure = _drawn(kind, rows, result, width, labels or Labels())
        if height is not None:
            figure.set_figheight(height)
        lay_out(figure)
        if must_fit:
            require_fit(figure, height)
        return {suffix: _saved(figure, suffix) for suffix in formats}


def _drawn(kind: FigureKind, rows: pd.DataFrame, result: Result, width: float, labels: Labels) -> Figure:
    figure = Figure(figsize=(width, _STARTING_HEIGHT))
    FigureCanvasAgg(figure)  # keeps one renderer, and with it the sizes of the texts that it has measured
    if kind.name_column:
        names = rows[kind.name_column].map(lambda name: renamed(name, labels.names))
        rows = rows.assign(**{kind.name_column: names})
    kind.draw(figure, rows, result)
    relabel(figure, labels)
    mark = provenance_mark(kind, rows, result)
    if labels.title:
        figure.suptitle(f"{labels.title}\n{mark}" if mark else labels.title)
    elif mark:
        figure.suptitle(mark, fontstyle="italic")
    return figure


def _saved(figure: Figure, suffix: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=suffix, metadata=_UNDATED[suffix])
    return file.getvalue()


def write_declared(figure: Declared, kinds: Mapping[str, FigureKind], result: Result, stem: Path) -> None:
    """A figure of the config in each of its formats, with its data as CSV. `kinds` are those of the result's study."""
    kind = kinds.get(figure.kind)
    rows = kind.rows_of(result) if kind else None
    if kind is None or rows is None:
        possible = ", ".join(name for name, other in kinds.items() if other.rows_of(result) is not None)
        raise InputError(f"{figure.data} has no data for a {figure.kind} figure; it can give: {possible or 'none'}")
    for column, values in figure.select.items():
        rows = _selected(rows, column, values)
    width = WIDTHS[figure.width] if isinstance(figure.width, str) else figure.width
    kind, shown = (kind, rows) if figure.select else overview(kind, rows, width)
    for suffix in figure.formats:
        # Each format on its own, so that nothing which saving one leaves in the figure can reach another.
        images = render(kind, shown, result, width, [suffix], figure.labels, figure.height, must_fit=True)
        stem.with_suffix(f".{suffix}").write_bytes(images[suffix])
    write_csv(rows, stem.with_suffix(".csv"))


def _selected(rows: pd.DataFrame, column: str, values: Sequence[str | bool]) -> pd.DataFrame:
    if column not in rows:
        raise InputError(f"select: the figure's data has no column {column!r}; it has {', '.join(rows.columns)}")
    # Compared as text, so that 2 finds 2.0 and true finds True.
    cells = rows[column].astype("str").str.lower().str.removesuffix(".0")
    wanted = [str(value).lower().removesuffix(".0") for value in values]
    for value in wanted:
        if not (cells == value).any():
            present = rows[column].dropna().astype("str").unique()[:_MOST_VALUES_LISTED]
            raise InputError(f"select: no row has {column} {value!r}; the values are {', '.join(present)}")
    return rows[cells.isin(wanted)]
