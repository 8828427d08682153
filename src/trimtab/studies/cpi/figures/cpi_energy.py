"""Energy, time and their product (energy x delay) at each level of the clock, as a share of their values at the
highest level, with 95% intervals. A ring marks each level that may have the least energy.
"""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.analysis.counts.groups import group_keys, group_names, in_group_order
from trimtab.model.counts import UNPINNED
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind, Pick, first_few
from trimtab.studies.cpi.figures._shared import group_labels
from trimtab.support import palette

_SERIES = {
    "time": ("time", palette.RED, "s"),
    "energy_delay": ("energy x delay", palette.BLACK, "^"),
    "energy": ("energy", palette.BLUE, "o"),
}
_MOST_PANELS = 9
_MOST_NARROW_PANELS = 3
_MOST_TICKS = 6


def _rows(result: Result) -> pd.DataFrame | None:
    if "energy" not in result.tables:
        return None
    table = result.tables["energy"]
    table = table.assign(group=group_names(table, group_keys(result), result.tables["runs"]))
    held = table[table["clock_level"] != UNPINNED]
    swept = held[held.groupby("group")["runs"].transform("size") > 1]
    return in_group_order(swept, result) if len(swept) else None


def _pick(rows: pd.DataFrame, width: float) -> Pick:
    most = _MOST_PANELS if width >= style.WIDTHS["page"] else _MOST_NARROW_PANELS
    return first_few(rows, "group", list(rows["group"].unique()), most, "groups")


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    per_row = 1 if style.is_narrow(figure) else 3
    names = list(rows["group"].unique())
    titles = group_labels(names, parts.letters(figure, 40, 30))
    entries: dict[str, Artist] = {}
    for axes, name in zip(parts.panels(figure, len(names), height=1.9, per_row=per_row), names, strict=True):
        entries |= _draw_group(axes, rows[rows["group"] == name])
        axes.set_title(titles[name], fontsize=style.small_text_pt())
    figure.supylabel("Of the highest level (%)")
    parts.legend(figure, entries.items())


def _draw_group(axes: Axes, levels: pd.DataFrame) -> dict[str, Artist]:
    # Without counters, turbo's frequency is not known.
    has_frequencies = levels["ghz"].notna().all()
    places = levels["ghz"].to_numpy() if has_frequencies else np.arange(len(levels))
    entries: dict[str, Artist] = {}
    for quantity, (label, colour, marker) in _SERIES.items():
        share, low, high = (100 * levels[f"{quantity}_ratio{end}"] for end in ("", "_low", "_high"))
        [entries[label]] = axes.plot(places, share, marker=marker, color=colour, markersize=3)
        axes.vlines(places, low, high, color=colour, linewidth=style.THIN_LINE_PT)
    least = levels["may_be_least_energy"].to_numpy(bool)
    [entries["may be the least energy"]] = axes.plot(
        places[least], 100 * levels["energy_ratio"][least], "o", color=palette.BLUE, fillstyle="none", markersize=8
    )
    ticks = np.unique(np.linspace(0, len(levels) - 1, _MOST_TICKS).round().astype(int))
    axes.set_xticks(places[ticks], levels["clock_level"].astype(str).iloc[ticks])
    axes.set_xlabel("Frequency (GHz)")
    axes.margins(x=0.08, y=0.1)
    return entries


KIND = FigureKind(_rows, _draw, order=6, is_measured=True, name_column="group", pick=_pick)
