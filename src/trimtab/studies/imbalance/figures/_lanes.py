"""What the figures with a row for each resource or rank share."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from trimtab.report.figures import parts
from trimtab.report.figures.short_names import short_names
from trimtab.support import palette

STATES = {
    "work": ("work", palette.SKY),
    "late_sender": ("late sender", palette.ORANGE),
    "late_receiver": ("late receiver", palette.PURPLE),
    "late_member": ("wait in a collective", palette.YELLOW),
    "late_root": ("late root", palette.RED),
    "transfer": ("transfer", palette.GREEN),
    "unmatched": ("not explained", palette.BROWN),
    "start_and_end": ("not running", palette.GREY),
    "recorder": ("the recorder", palette.INDIGO),
}
"""The label and colour of each state of a rank."""
VISIBLE_SHARE = 0.002
"""A state with less of the time stays out of the legend."""
_CPP_SIGNATURE = re.compile(r"^void |(?<=\w)[<(].{20,}")  # the return type, and a long list of parameters
_DATA_LOADER = re.compile(r"enumerate\((\w+)\)#[\w.]+")
_SECONDS_ABOVE_MS = 10_000
_GAPS_BETWEEN_ROWS_BELOW = 50
_ROW_INCHES = 0.14
_MOST_INCHES = 3.0


def kind_labels(kinds: Iterable[str], length: int) -> dict[str, str]:
    """Return a short label for each kind. Kinds that differ only in their parameters keep them."""
    plain = {kind: _CPP_SIGNATURE.sub("", _DATA_LOADER.sub(r"\1", kind)) for kind in kinds}
    uses = Counter(plain.values())
    names = {kind: name if uses[name] == 1 else kind for kind, name in plain.items()}
    short = short_names(names.values(), length)
    return {kind: short[name] for kind, name in names.items()}


def time_unit(longest_ms: float) -> tuple[str, float]:
    """Return the name of a unit that suits this time, and its length in milliseconds."""
    if longest_ms > _SECONDS_ABOVE_MS:
        return "s", 1000.0
    return "ms", 1.0


def panel_of_rows(figure: Figure, names: Sequence[str]) -> Axes:
    height = min(_MOST_INCHES, 0.5 + _ROW_INCHES * len(names))
    axes = parts.panel(figure, height=height)
    parts.name_some_rows(axes, names, length=parts.letters(figure, 14, 24))
    return axes


def boxes(
    axes: Axes, lanes: pd.Index, lane: pd.Series, start: pd.Series, end: pd.Series, faces: list[str] | str
) -> None:
    half_height = 0.42 if len(lanes) < _GAPS_BETWEEN_ROWS_BELOW else 0.5
    middle = lanes.get_indexer(lane)
    low = middle - half_height
    high = middle + half_height
    corners = np.stack([np.column_stack([start, start, end, end]), np.column_stack([low, high, high, low])], axis=2)
    colours = np.broadcast_to(faces, len(corners))
    for colour in dict.fromkeys(colours.tolist()):  # apart, so that each can get a hatch
        own = corners[colours == colour]
        drawn = PolyCollection(own, facecolors=colour, linewidths=0, antialiased=False, rasterized=True)
        axes.add_collection(drawn, autolim=False)


def whiskers(axes: Axes, place: float, low: float, high: float) -> None:
    axes.plot([low, high], [place, place], color=palette.BLACK, marker="|", markersize=5, linewidth=0.9)


def point_at(axes: Axes, ranks: pd.Index, culprits: Sequence[str]) -> list[tuple[str, Artist]]:
    """Mark the culprits' rows at the right edge, since not every row has a label. Return the legend's entry."""
    lanes = np.flatnonzero(ranks.isin(culprits))
    if not len(lanes):
        return []
    at_the_edge = axes.get_yaxis_transform()
    axes.plot(np.full(len(lanes), 1.015), lanes, "<", color=palette.RED, transform=at_the_edge, clip_on=False)
    return [("the cause", parts.marker_key(palette.RED, "<"))]


def stacked_bars(
    figure: Figure,
    rows: pd.DataFrame,
    parts_of_a_bar: Mapping[str, tuple[str, str]],
    label: str,
    culprits: Sequence[str] = (),
) -> None:
    """Draw a bar for each rank. Its parts are columns in milliseconds, each with its label and colour."""
    ranks = pd.Index(rows["rank"])
    times = rows[list(parts_of_a_bar)]
    unit, unit_ms = time_unit(times.sum(axis=1).max())
    ends = times.cumsum(axis=1) / unit_ms
    axes = panel_of_rows(figure, ranks.to_list())
    keys = []
    for column, (words, colour) in parts_of_a_bar.items():
        boxes(axes, ranks, rows["rank"], ends[column] - times[column] / unit_ms, ends[column], colour)
        if times[column].max() > VISIBLE_SHARE * times.sum(axis=1).max():
            keys.append((words, parts.area_key(colour)))
    axes.set(xlabel=f"{label} ({unit})", xlim=(0, ends.max().max()))
    parts.legend(figure, [*keys, *point_at(axes, ranks, culprits)])
