"""Both CPIs of each scope (a process, a container or whatever else was counted) over time. The bolder line is the
CPI to alert on, and the dashed one its threshold. Scopes with incidents come first.
"""

import math

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from trimtab.analysis.counts.words import CPI_NAMES
from trimtab.model.result import Result
from trimtab.model.series import FIRST_UNIX_TIME_S
from trimtab.report.figures import parts, style
from trimtab.report.figures.kind import FigureKind, Pick, first_few
from trimtab.report.figures.short_names import short_names
from trimtab.studies.cpi.figures._shared import CPI_LABEL, METRIC_COLOURS
from trimtab.studies.cpi.production.part import within, worst_first
from trimtab.support import palette

_BLEND = "blend"
_MOST_POINTS = 400
_MOST_PANELS = 8
_MOST_NARROW_PANELS = 4
_NAMES = CPI_NAMES | {_BLEND: "blend of both"}
_COLOURS = METRIC_COLOURS | {_NAMES[_BLEND]: palette.GREEN}
_ALERTED = {"cycles": _NAMES["cpi"], "ref-cycles": _NAMES["ref_cpi"], "blend": _NAMES[_BLEND]}
_UNITS_IN_S = {"days": 86400, "h": 3600, "s": 1}
_LEAST_UNITS = 3
_FAINT = 0.4
_LETTERS_PER_INCH = 13
_LEAST_RANGE = 1.3
"""The y axis spans at least this factor, so that a steady CPI looks steady."""


def _rows(result: Result) -> pd.DataFrame | None:
    """Return scope, time_s, metric, value and basis, with the worst scope first. An unjudged value is NaN."""
    if "alerts" not in result.tables:
        return None
    samples = result.tables["samples"]
    rows_of = samples.groupby("scope", observed=True).indices
    gaps = result.tables["gaps"]
    anomalies = result.tables["anomalies"]
    frames = []
    for alert in worst_first(result).query("intervals > 0").itertuples():
        own = samples[["time_s", "cpi", "ref_cpi"]].take(rows_of[alert.scope])
        if alert.alert_on == "blend":
            own[_BLEND] = own["cpi"] ** (1 - alert.ref_weight) * own["ref_cpi"] ** alert.ref_weight
        points = _thinned_points(own, gaps[gaps["scope"] == alert.scope], anomalies[anomalies["scope"] == alert.scope])
        points = points.dropna(axis="columns", how="all").melt("time_s", var_name="metric")
        frames.append(points.assign(metric=points["metric"].map(_NAMES), scope=alert.scope, basis=alert.basis))
    if not frames:
        return None
    return pd.concat(frames, ignore_index=True)[["scope", "time_s", "metric", "value", "basis"]]


def _thinned_points(samples: pd.DataFrame, gaps: pd.DataFrame, anomalies: pd.DataFrame) -> pd.DataFrame:
    """Thin a long recording to the median of each slice of time. An incident has slices of its own, however brief."""
    samples = samples[~within(samples["time_s"].to_numpy(), gaps)]
    time_s = samples["time_s"].to_numpy()
    width_s = 0.0
    if len(samples) > _MOST_POINTS:
        width_s = (time_s[-1] - time_s[0]) / _MOST_POINTS
        is_incident = within(time_s, anomalies)
        slices = np.minimum((time_s - time_s[0]) // width_s, _MOST_POINTS - 1)
        starts_a_slice = (np.diff(slices) > 0) | (is_incident[1:] != is_incident[:-1])
        samples = samples.groupby(np.append(0, np.cumsum(starts_a_slice))).median()
    visible = gaps[gaps["end_s"] - gaps["start_s"] > width_s]
    breaks = pd.DataFrame({"time_s": visible["end_s"]})
    return pd.concat([samples, breaks]).sort_values("time_s", kind="stable")


def _pick(rows: pd.DataFrame, width: float) -> Pick:
    most = _MOST_PANELS if width >= style.WIDTHS["page"] else _MOST_NARROW_PANELS
    return first_few(rows, "scope", list(rows["scope"].unique()), most, "scopes")


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    shown = rows["scope"].unique()
    per_row = 2 if len(shown) > _MOST_NARROW_PANELS and not style.is_narrow(figure) else 1
    titles = short_names(shown, int(_LETTERS_PER_INCH * figure.get_figwidth() / per_row))
    origin_s, unit = _time_axis(rows["time_s"])
    alerts = result.tables["alerts"].set_index("scope")
    anomalies = result.tables["anomalies"]
    keys: dict[str, Artist] = {}
    all_axes = parts.panels(figure, len(shown), height=1.25, per_row=per_row, sharex=True)
    for axes, scope in zip(all_axes, shown, strict=True):
        own = rows[rows["scope"] == scope]
        shift_s = origin_s if own["time_s"].max() >= FIRST_UNIX_TIME_S else 0
        own = own.assign(time=(own["time_s"] - shift_s) / _UNITS_IN_S[unit])
        spans = (anomalies.loc[anomalies["scope"] == scope, ["start_s", "end_s"]] - shift_s) / _UNITS_IN_S[unit]
        keys |= _draw_scope(axes, own, alerts.loc[scope], spans)
        axes.set_title(titles[scope])
    label = f"Time ({unit})"
    if origin_s:
        label += f" since {pd.Timestamp(origin_s, unit='s'):%Y-%m-%d %H:%M} UTC"
    for axes in all_axes[-per_row:]:
        axes.set_xlabel(label)
    figure.supylabel(CPI_LABEL if len(shown) > 1 else "CPI")
    parts.legend(figure, sorted(keys.items(), key=lambda entry: entry[0] not in _COLOURS))


def _time_axis(time_s: pd.Series) -> tuple[float, str]:
    """Return the whole minute from which dated times are counted, or 0; and the unit."""
    is_dated = time_s >= FIRST_UNIX_TIME_S
    origin_s = 60 * math.floor(time_s[is_dated].min() / 60) if is_dated.any() else 0
    length_s = (time_s - origin_s * is_dated).max()
    return origin_s, next((unit for unit, size in _UNITS_IN_S.items() if length_s >= _LEAST_UNITS * size), "s")


def _draw_scope(axes: Axes, rows: pd.DataFrame, alert: pd.Series, spans: pd.DataFrame) -> dict[str, Artist]:
    """Draw one scope's CPIs, with the one to alert on strongly and in front."""
    keys: dict[str, Artist] = {}
    has_threshold = pd.notna(alert["threshold"])
    for metric, points in rows.groupby("metric", sort=False):
        is_faint = has_threshold and metric != _ALERTED[alert["alert_on"]]
        is_known = points["value"].notna()
        is_alone = is_known & ~is_known.shift(1, fill_value=False) & ~is_known.shift(-1, fill_value=False)
        [line] = axes.plot(points["time"], points["value"], ".-", color=_COLOURS[metric], markevery=is_alone.to_list())
        line.set(linewidth=0.8, markersize=1.5, alpha=_FAINT if is_faint else 1, zorder=2 if is_faint else 3)
        keys[metric] = parts.line_key(_COLOURS[metric])
    if has_threshold:
        keys["threshold"] = axes.axhline(
            alert["threshold"], color=style.INK, linestyle="--", linewidth=style.THIN_LINE_PT, zorder=4
        )
    for start, end in spans.to_numpy():
        axes.axvspan(start, end, color=palette.YELLOW, linewidth=1, alpha=_FAINT, zorder=1)
        keys["incident"] = Patch(color=palette.YELLOW, alpha=_FAINT)
    low, high = axes.get_ylim()
    room = max(_LEAST_RANGE * low - high, 0) / 2
    axes.set_ylim(np.maximum(low - room, 0), high + room)
    return keys


KIND = FigureKind(_rows, _draw, order=-1, pick=_pick)
