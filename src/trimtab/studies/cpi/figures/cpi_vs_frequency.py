"""Both CPIs against frequency, on log axes. A flat line is a CPI that the clock does not move, and so the one to
watch. Of many groups, a pick is shown, which runs from the flattest cycles CPI to the steepest.
"""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab.analysis.counts.groups import in_group_order
from trimtab.analysis.counts.runs import best_known_ghz, is_disturbed, usable
from trimtab.model.result import Result
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind, Pick
from trimtab.studies.cpi.figures._shared import CPI_LABEL, METRIC_COLOURS, METRIC_MARKERS, group_labels, row_per_metric
from trimtab.studies.cpi.verdict.slopes import log_slope
from trimtab.support import palette

_MOST_PANELS = 12  # where the user selected none
_MOST_NARROW_PANELS = 6
_LEAST_MARGIN = 1.1  # the factor between the outermost CPI and the end of its axis


def _rows(result: Result) -> pd.DataFrame | None:
    if result.tables["slopes"]["cpi_slope"].notna().any():
        runs = result.tables["runs"]
        points = runs.assign(ghz=best_known_ghz(runs))[usable(runs)].dropna(subset="ghz")
    elif "projected" in result.tables:
        points = result.tables["projected"].assign(valid=True)
    else:
        return None
    points = points.assign(disturbed=is_disturbed(points))
    rows = row_per_metric(result, points, ["ghz", "disturbed", "valid"], not_in_names=["antagonist"])
    if rows.empty:
        return None
    return in_group_order(rows.drop(columns="margin").sort_values("ghz", kind="stable"), result)


def _draw(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    per_row = 2 if style.is_narrow(figure) else 3
    names = list(rows["group"].unique())
    titles = group_labels(names, parts.letters(figure, 22, 34))
    is_one_row = len(names) <= per_row
    panels = parts.panels(figure, len(names), height=1.75 if is_one_row else 1.45, per_row=per_row)
    entries: dict[str, Artist] = {}
    for axes, name in zip(panels, names, strict=True):
        group = rows[rows["group"] == name]
        for (metric, disturbed), points in group.groupby(["metric", "disturbed"]):
            if (points["basis"] == "projected").all():
                [line] = axes.plot(points["ghz"], points["value"], "--", color=METRIC_COLOURS[metric])
                entries[f"{metric}, projected"] = line
            else:
                entries |= _draw_runs(axes, points, metric, disturbed)
        _scale_axes(axes, group)
        axes.set_title(titles[name], fontsize=style.small_text_pt())
    for axes in panels[-per_row:]:
        axes.set_xlabel("Frequency (GHz)")
    figure.supylabel(CPI_LABEL)
    parts.legend(figure, entries.items())


def _pick(rows: pd.DataFrame, width: float) -> Pick:
    """Return all groups, or an even pick from the flattest to the steepest."""
    most = _MOST_PANELS if width >= style.WIDTHS["page"] else _MOST_NARROW_PANELS
    groups = rows["group"].nunique()
    if groups <= most:
        return Pick(rows)
    first_metric = rows[rows["metric"] == rows["metric"].iloc[0]]
    slopes = {}
    for name, points in first_metric.groupby("group"):
        slopes[name], _margin = log_slope(points["ghz"], points["value"])
    flattest_first = pd.Series(slopes).sort_values().index
    picks = np.linspace(0, len(flattest_first) - 1, most).round().astype(int)
    shown = rows[rows["group"].isin(flattest_first[picks])]
    return Pick(shown, f"{shown['group'].nunique()} of {groups:,} groups, spread over all slopes")


def _draw_runs(axes: Axes, runs: pd.DataFrame, metric: str, disturbed: bool) -> dict[str, Artist]:
    colour = METRIC_COLOURS[metric]
    marker = METRIC_MARKERS[metric]
    face = "white" if disturbed else colour
    label = f"{metric}, antagonist" if disturbed else metric
    valid = runs[runs["valid"]]
    axes.plot(valid["ghz"], valid["value"], marker, color=colour, markerfacecolor=face, markersize=3)
    entries: dict[str, Artist] = {label: parts.marker_key(colour, marker, face)}
    missed = runs[~runs["valid"]]
    if not missed.empty:
        axes.plot(missed["ghz"], missed["value"], "x", color=palette.BLACK, markeredgewidth=0.7)
        entries["missed its frequency"] = parts.marker_key(palette.BLACK, "x")
    if runs["ghz"].nunique() > 1:
        _draw_trend(axes, runs, colour)
    return entries


def _draw_trend(axes: Axes, runs: pd.DataFrame, colour: str) -> None:
    """Draw the straight line, on log axes, that fits the runs best."""
    fit = np.polyfit(np.log(runs["ghz"]), np.log(runs["value"]), deg=1)
    ends_ghz = np.array([runs["ghz"].min(), runs["ghz"].max()])
    ends_cpi = np.exp(np.polyval(fit, np.log(ends_ghz)))
    axes.plot(ends_ghz, ends_cpi, color=colour, linewidth=style.THIN_LINE_PT, zorder=1)


def _scale_axes(axes: Axes, group: pd.DataFrame) -> None:
    """Make the CPI axis span at least the ratio that the frequencies span, so that a flat line looks flat."""
    lowest = group["value"].min()
    highest = group["value"].max()
    frequency_ratio = group["ghz"].max() / group["ghz"].min()
    missing_ratio = frequency_ratio * lowest / highest
    margin = max(_LEAST_MARGIN, np.sqrt(missing_ratio))
    axes.set_ylim(lowest / margin, highest * margin)
    parts.log_x(axes)
    parts.log_y(axes)


KIND = FigureKind(_rows, _draw, order=1, name_column="group", pick=_pick)
