"""What the CPI figures share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.container import BarContainer

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report import parts
from trimtab.report.short_names import short_names
from trimtab.studies.cpi.names import group_names

_CYCLES = "cycles CPI"
_REF_CYCLES = "ref-cycles CPI"
METRIC_NAMES = {"cpi": _CYCLES, "ref_cpi": _REF_CYCLES}
METRIC_COLOURS = {_CYCLES: palette.BLUE, _REF_CYCLES: palette.RED}
METRIC_MARKERS = {_CYCLES: "o", _REF_CYCLES: "s"}
CPI_LABEL = "CPI (cycles per instruction)"

_BASIS_MARKS = {"estimated": "Estimated, not counted", "projected": "Projected by a model, not measured"}
_BARS_SHARE_OF_ROW = 0.8


def row_per_metric(
    result: Result, table: pd.DataFrame, kept: Sequence[str], not_in_names: Sequence[str] = ()
) -> pd.DataFrame:
    """A row for each CPI of each row of `table`, with its group's name and the columns in `kept`."""
    keys = [name for name in result.summary["by"] if name in table]
    named = table.assign(group=group_names(table, keys, result.tables["runs"], not_in_names))
    shared = named[without_repeats(["group", *keys, *kept, "basis"])]
    frames = [
        shared.assign(metric=name, value=table[column], margin=table.get(f"{column}_margin", np.nan))
        for column, name in METRIC_NAMES.items()
    ]
    return pd.concat(frames, ignore_index=True).dropna(subset="value")


def group_labels(names: Sequence[str], length: int) -> dict[str, str]:
    """Each group's workload, and its other labels on a second line. No two are equal."""
    lines = {name: name.split(", ", 1) for name in names}
    short = short_names([line for own in lines.values() for line in own], length)
    return {name: "\n".join(short[line] for line in own) for name, own in lines.items()}


def without_repeats(columns: Sequence[str]) -> list[str]:
    """Users may group by any column, even one that a figure keeps anyway."""
    return list(dict.fromkeys(columns))


def basis_mark(rows: pd.DataFrame, _: Result) -> str:
    bases = set(rows["basis"])
    return "; ".join(mark for basis, mark in _BASIS_MARKS.items() if basis in bases)


def grouped_bars(
    axes: Axes, rows: pd.DataFrame, *, x: str, y: str, by: str, colours: Mapping[str, str], length: int | None = None
) -> list[BarContainer]:
    """A row for each value of `y`, with a bar for each value of `by`. A bar is the mean of its rows' `x`."""
    names = pd.Index(rows[y].unique())
    thickness = _BARS_SHARE_OF_ROW / rows[by].nunique()
    containers = []
    for position, (series, series_rows) in enumerate(rows.groupby(by, sort=False)):
        lengths = series_rows.groupby(y)[x].mean()
        tops = names.get_indexer(lengths.index) - _BARS_SHARE_OF_ROW / 2 + position * thickness
        containers.append(axes.barh(tops, lengths, thickness, align="edge", color=colours[series], edgecolor="white"))
    parts.name_rows(axes, names.to_list(), length=length)
    return containers
