"""The busy time of each resource (worker) over the whole run."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.imbalance.figures._rows import has_no_ranks
from trimtab.support import palette

_ALL_BARS_PT = 170  # the thickness that the bars share in the tallest panel
_MOST_VECTOR_BARS = 200
_MOST_TYPES_IN_LEGEND = 8  # colours repeat after that


def _rows(result: Result) -> pd.DataFrame:
    return result.tables["resources"]


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    rows = rows.reset_index(drop=True)
    axes = parts.panel(figure, height=min(3.5, 0.6 + 0.15 * len(rows)))
    thickness = np.clip(_ALL_BARS_PT / len(rows), 0.3, 7)
    rasterized = len(rows) > _MOST_VECTOR_BARS
    has_few_types = rows["resource_type"].nunique() <= _MOST_TYPES_IN_LEGEND
    types: list[tuple[str, Artist]] = []
    is_peer = rows["peer_group"].eq(0) if "peer_group" in rows else pd.Series(True, rows.index)
    for position, (name, resources) in enumerate(rows[is_peer].groupby("resource_type")):
        colour = style.nth_colour(position if has_few_types else 0)
        axes.hlines(resources.index, 0, resources["busy_ms"], colour, linewidth=thickness, rasterized=rasterized)
        types.append((name, parts.area_key(colour)))
    others: list[tuple[str, Artist]] = []
    if not is_peer.all():
        apart = rows[~is_peer]
        axes.hlines(apart.index, 0, apart["busy_ms"], palette.GREY, linewidth=thickness, rasterized=rasterized)
        others.append(("other work, not compared", parts.area_key(palette.GREY)))
    mean = axes.axvline(rows["busy_ms"][is_peer].mean(), color=palette.BLACK, linestyle=":")
    parts.name_some_rows(axes, rows["resource"].to_list(), length=parts.letters(figure, 20, 26))
    axes.set(xlabel="Busy time (ms)", xlim=(0, None))
    named_types = types if has_few_types and len(types) > 1 else []
    parts.legend(figure, [*named_types, *others, ("mean", mean)])


KIND = FigureKind(_rows, _draw, order=12, in_report=has_no_ranks)
