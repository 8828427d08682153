"""Drawing a kind of figure into files that are the same, byte for byte, every time."""

import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.readers.results import write_csv
from trimtab.report.declared import Declared, Labels
from trimtab.report.figure import FigureKind
from trimtab.report.style import RC, WIDTHS

_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def provenance_mark(kind: FigureKind, rows: pd.DataFrame, result: Result) -> str:
    """The words that every figure of an estimate, a model or generated data must carry."""
    synthetic = "Synthetic data" if result.summary.get("synthetic") else ""
    return "; ".join(filter(None, [kind.mark(rows, result), synthetic]))


@contextmanager
def _house_style() -> Iterator[None]:
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def render(
    kind: FigureKind,
    rows: pd.DataFrame,
    result: Result,
    width: float,
    formats: Sequence[str],
    labels: Labels | None = None,
    height: float | None = None,
) -> dict[str, bytes]:
    labels, images = labels or Labels(), {}
    rename = partial(_renamed, labels.names)
    for name in formats:
        # Drawn anew for each format: a layout starts from the one before it, and would differ.
        with _house_style():
            figure = Figure(figsize=(width, 2.5), layout="constrained")
            # Group names are changed before drawing, which may shorten them.
            kind.draw(figure, rows.assign(group=rows["group"].map(rename)) if "group" in rows else rows, result)
            _relabel(figure, labels)
            if heading := "\n".join(filter(None, [labels.title, provenance_mark(kind, rows, result)])):
                figure.suptitle(heading, fontstyle="normal" if labels.title else "italic")
            figure.set_figheight(height or figure.get_figheight())
            _fix_layout(figure)
            figure.savefig(image := io.BytesIO(), format=name, metadata=_UNDATED[name])
        images[name] = image.getvalue()
    return images


def _fix_layout(figure: Figure) -> None:
    """The layout's solver varies in the last bit from run to run, and SVG ids are hashes of the positions."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axes in figure.axes:
        left, bottom, width, height = (round(edge, 6) for edge in axes.get_position(original=True).bounds)
        axes.set_position((left, bottom, width, height))
    for heading in figure.texts:
        x, y = heading.get_position()
        heading.set_position((round(x, 6), round(y, 6)))


def _renamed(names: Mapping[str, str], text: str) -> str:
    return names.get(text.strip(), ", ".join(names.get(part, part) for part in text.split(", ")))


def _relabel(figure: Figure, labels: Labels) -> None:
    renamed = partial(_renamed, labels.names)
    if labels.y is not None and figure.get_supylabel():
        figure.supylabel(labels.y)
    for axes in figure.axes:
        if labels.x is not None and axes.get_xlabel():
            axes.set_xlabel(labels.x)
        if labels.y is not None and not figure.get_supylabel() and axes.get_label() != "<colorbar>":
            axes.set_ylabel(labels.y)
        if (title := axes.get_title("left")) in labels.names:
            axes.set_title(renamed(title))
        ticks = [tick.get_text() for tick in axes.get_yticklabels()] if labels.names else []
        if labels.names.keys() & set(ticks):
            axes.set_yticks(axes.get_yticks(), [renamed(tick) for tick in ticks])
    for text in (text for legend in figure.legends for text in legend.get_texts()):
        text.set_text(renamed(text.get_text()))


def _selected(rows: pd.DataFrame, select: Mapping[str, Sequence[str | bool]]) -> pd.DataFrame:
    for column, values in select.items():
        if column not in rows:
            raise InputError(f"select: the figure's data has no column {column!r}; it has {', '.join(rows.columns)}")
        cells = rows[column].astype("str").str.lower().str.removesuffix(".0")
        wanted = [str(value).lower().removesuffix(".0") for value in values]
        if absent := [value for value in wanted if not (cells == value).any()]:
            present = ", ".join(rows[column].dropna().astype("str").unique()[:20])
            raise InputError(f"select: no row has {column} {absent[0]!r}; the values are {present}")
        rows = rows[cells.isin(wanted)]
    return rows


def write_declared(figure: Declared, kinds: Mapping[str, FigureKind], result: Result, stem: Path) -> None:
    """A figure of the config in each of its formats, with its data as CSV. `kinds` are those of the result's study."""
    kind = kinds.get(figure.kind)
    rows = kind.rows(result) if kind and result.tables else None
    if kind is None or rows is None:
        able = [name for name, other in kinds.items() if result.tables and other.rows(result) is not None]
        raise InputError(
            f"{figure.data} has no data for a {figure.kind} figure; it can give: {', '.join(able) or 'none'}"
        )
    rows = _selected(rows, figure.select)
    width = WIDTHS[figure.width] if isinstance(figure.width, str) else figure.width
    for suffix, image in render(kind, rows, result, width, figure.formats, figure.labels, figure.height).items():
        stem.with_suffix(f".{suffix}").write_bytes(image)
    write_csv(rows, stem.with_suffix(".csv"))
