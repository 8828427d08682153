"""What the CPI figures share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from trimtab.analysis.counts.groups import group_keys, group_names
from trimtab.analysis.counts.words import CPI_NAMES
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.short_names import short_names
from trimtab.support import palette

METRIC_COLOURS = {CPI_NAMES["cpi"]: palette.BLUE, CPI_NAMES["ref_cpi"]: palette.RED}
METRIC_MARKERS = {CPI_NAMES["cpi"]: "o", CPI_NAMES["ref_cpi"]: "s"}
CPI_LABEL = "CPI (cycles per instruction)"

_BARS_SHARE_OF_ROW = 0.8
_BAR_SHARE_OF_SLOT = 0.75
_SHORTEST_AXIS_PCT = 1.0  # so that errors of next to nothing look like it
_ROOM_FOR_LABELS = 1.35


def row_per_metric(
    result: Result, table: pd.DataFrame, kept: Sequence[str], not_in_names: Sequence[str] = ()
) -> pd.DataFrame:
    """Return a row for each CPI of each row of `table`, with its group's name and the columns in `kept`."""
    keys = [name for name in group_keys(result) if name in table]
    named = table.assign(group=group_names(table, keys, result.tables["runs"], not_in_names))
    shared = named[without_repeats(["group", *keys, *kept, "basis"])]
    frames = [
        shared.assign(metric=name, value=table[column], margin=table.get(f"{column}_margin", np.nan))
        for column, name in CPI_NAMES.items()
    ]
    return pd.concat(frames, ignore_index=True).dropna(subset="value")


def group_labels(names: Sequence[str], length: int) -> dict[str, str]:
    """Label each group with its workload, and its other labels on a second line. No two are equal."""
    lines = {name: name.split(", ", 1) for name in names}
    short = short_names([line for own in lines.values() for line in own], length)
    return {name: "\n".join(short[line] for line in own) for name, own in lines.items()}


def without_repeats(columns: Sequence[str]) -> list[str]:
    """Return each column once. Users may group by any, even one that a figure keeps anyway."""
    return list(dict.fromkeys(columns))


def percentage_bars(
    axes: Axes, rows: pd.DataFrame, *, x: str, y: str, by: str, colours: Mapping[str, str], length: int | None = None
) -> None:
    """Draw a row for each value of `y`, with a bar for each value of `by`. A bar is the mean of its rows' `x`."""
    names = pd.Index(rows[y].unique())
    thickness = _BARS_SHARE_OF_ROW / rows[by].nunique()
    longest = _SHORTEST_AXIS_PCT
    for position, (series, series_rows) in enumerate(rows.groupby(by, sort=False)):
        lengths = series_rows.groupby(y)[x].mean()
        tops = names.get_indexer(lengths.index) - _BARS_SHARE_OF_ROW / 2 + position * thickness
        colour = colours[series]
        # The edge keeps a bar of 0 in sight, so that its label can be told from its neighbour's.
        bars = axes.barh(
            tops, lengths, _BAR_SHARE_OF_SLOT * thickness, align="edge", color=colour, ec=colour, lw=1.5, zorder=3
        )
        axes.bar_label(bars, fmt="%.1f%%", padding=3, fontsize=style.small_text_pt())
        longest = max(longest, lengths.max())
    axes.set_xlim(0, _ROOM_FOR_LABELS * longest)
    parts.name_rows(axes, names.to_list(), length=length)
