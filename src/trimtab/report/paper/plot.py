"""The kind `plot`: any columns, drawn by seaborn. Only the job of such a figure imports this."""

import itertools
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from trimtab.errors import InputError
from trimtab.report.figures import parts, style
from trimtab.report.figures.cuts import INTERVAL
from trimtab.report.figures.greyscale import is_dark
from trimtab.report.paper.adjust import LOGARITHMIC
from trimtab.report.paper.data import as_names, in_order, is_numeric, spells_numbers
from trimtab.report.paper.declared import Declared
from trimtab.report.paper.estimates import place_of
from trimtab.report.paper.labels import Renamer
from trimtab.report.paper.looks import Look, looks_of
from trimtab.report.paper.plot_data import Plot

_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h")
_MOST_COLOURS = 40
_MOST_PANELS = 48
_MOST_VECTOR_POINTS = 5000
_MOST_CELL_LABELS = 10
_LETTERS_PER_INCH = 12
_CAP_PT = 2
_NOT_DATA = "not-data"
"""The id of lines that, unlike points, may reach below a log axis."""


def draw_plot(figure: Figure, plot: Plot, renamed: Renamer, known_colours: Mapping[str, str]) -> None:
    rows = _by_key(plot)
    looks = looks_of(_names_to_tell_apart(rows, "colour", _MOST_COLOURS), plot.declared, known_colours)
    row_names = _names_to_tell_apart(rows, "row", _MOST_PANELS) or [""]
    column_names = _names_to_tell_apart(rows, "column", _MOST_PANELS // len(row_names)) or [""]
    cells = list(itertools.product(row_names, column_names))
    height = 1.8 if len(row_names) == 1 else 1.3
    panels = parts.panels(figure, len(cells), height=height, per_row=len(column_names), sharex=True, sharey=True)
    for axes, cell in zip(panels, cells, strict=True):
        facets = {key: name for key, name in zip(("row", "column"), cell, strict=True) if key in rows}
        shown = rows
        for key, name in facets.items():
            shown = shown[shown[key] == name]
        with warnings.catch_warnings():
            # seaborn 0.13 uses arguments that matplotlib and pandas are phasing out.
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", PendingDeprecationWarning)
            if len(shown):
                _draw_panel(axes, plot, shown, rows, looks)
        axes.set_title(", ".join(_value_label(plot, key, name, renamed) for key, name in facets.items()))
    for axes in panels:
        _label_axes(axes, plot, rows, renamed, figure.get_figwidth() / len(column_names))
    if len(row_names) > 1:
        figure.supylabel(_axis_label(plot, "y"))
        for axes in panels:
            axes.set_ylabel("")
    if plot.declared.mark == "heat-map":
        mesh = next(axes.collections[0] for axes in panels if axes.collections)
        bar = figure.colorbar(mesh, cax=parts.colour_bar_axes(panels[-1]))
        bar.set_label(_axis_label(plot, "colour"))
    else:
        _add_legend(figure, plot, rows, looks, renamed)


def _by_key(plot: Plot) -> pd.DataFrame:
    """Return the rows with the keys as columns, since two keys may name one column and treat it differently."""
    columns = {key: plot.rows[column] for key, column in plot.columns.items()}
    typed = {key: cells if plot.shows_numbers(key) else as_names(cells) for key, cells in columns.items()}
    declared = plot.declared
    orders = {"order": "y" if plot.lies_flat else "x", "hue_order": "colour", "row_order": "row", "col_order": "column"}
    for name, key in orders.items():
        if first := getattr(declared, name):
            if plot.shows_numbers(key):
                raise InputError(f"{name}: {plot.columns[key]} is on a scale of numbers, which has its own order")
            typed[key] = in_order(typed[key], first, name)
    rows = pd.DataFrame(typed)[plot.is_drawable]
    [key] = plot.number_keys
    if not plot.shows_estimates:
        return rows.assign(**{key: plot.drawn["estimate"]}).reset_index(drop=True)
    # An estimate and its two ends go to seaborn as three rows, of which it draws the median and the range.
    is_first = ~pd.Series(place_of(plot.rows[plot.is_drawable], plot.places)).duplicated().to_numpy()
    return pd.concat([rows.assign(**{key: ms})[is_first] for _, ms in plot.drawn.items()], ignore_index=True)


def _names_to_tell_apart(rows: pd.DataFrame, key: str, most: int) -> list[str]:
    names = list(rows[key].cat.categories) if key in rows and not is_numeric(rows[key]) else []
    if len(names) > most:
        raise InputError(f"{key}: {len(names):,} values are too many to tell apart; select at most {most}")
    return names


def _markers(rows: pd.DataFrame) -> dict[str, str]:
    return dict(zip(_names_to_tell_apart(rows, "marker", len(_MARKERS)), _MARKERS, strict=False))


def _draw_panel(axes: Axes, plot: Plot, shown: pd.DataFrame, rows: pd.DataFrame, looks: dict[str, Look]) -> None:
    if plot.declared.mark == "heat-map":
        _draw_cells(axes, shown, rows)
    elif plot.declared.mark in ("bar", "box"):
        _draw_side_by_side(axes, plot, shown, looks)
    else:
        for name, own in shown.groupby("colour", observed=True) if looks else [("", shown)]:
            _draw_series(axes, plot, own, rows, looks.get(name, Look(style.nth_colour(0))))


def _statistics(plot: Plot) -> dict[str, object]:
    has_interval = plot.declared.interval or plot.declared.errors
    return {"estimator": "median", "errorbar": ("pi", 100) if has_interval else None}


def _draw_series(axes: Axes, plot: Plot, shown: pd.DataFrame, rows: pd.DataFrame, look: Look) -> None:
    declared = plot.declared
    common: dict[str, object] = {"data": shown, "x": "x", "ax": axes, "legend": False, "color": look.colour}
    orient = "y" if plot.number_keys == ["x"] else "x"
    markers = _markers(rows)
    shapes: dict[str, object] = {"style": "marker", "markers": markers} if markers else {"marker": look.marker}
    match declared.mark:
        case "dot" if not plot.shows_estimates:
            is_crowded = len(rows) > _MOST_VECTOR_POINTS
            sns.scatterplot(**common, **shapes, y="y", linewidth=0, rasterized=is_crowded)
        case "line" | "dot":
            is_dense = _is_dense(plot, rows)
            if is_dense and markers:
                shapes["markevery"] = 0.1
            elif is_dense:
                shapes = {}
            line = {"linestyle": "" if declared.mark == "dot" else look.dash, "markeredgewidth": 0, "dashes": False}
            # Caps show where a bar ends under another series' bar.
            caps = {} if is_dense else {"capsize": _CAP_PT, "capthick": style.THIN_LINE_PT}
            errors = {"err_style": "band" if is_dense else "bars", "err_kws": {"gid": INTERVAL, **caps}}
            sns.lineplot(**common, **shapes, **line, **errors, **_statistics(plot), y="y", orient=orient)
            for cap in (cap for bars in axes.containers for cap in bars[1]):
                cap.set_gid(_NOT_DATA)
        case "histogram":
            sns.histplot(**common, bins=_bin_edges(rows["x"], declared), element="step", alpha=0.4, hatch=look.hatch)
        case "ecdf":
            sns.ecdfplot(**common, linestyle=look.dash)
            axes.lines[-1].set_gid(_NOT_DATA)  # it starts at minus infinity


def _is_dense(plot: Plot, rows: pd.DataFrame) -> bool:
    along = "y" if plot.number_keys == ["x"] else "x"
    return plot.declared.mark == "line" and rows[along].nunique() > parts.MOST_MARKED_POINTS


def _draw_side_by_side(axes: Axes, plot: Plot, shown: pd.DataFrame, looks: dict[str, Look]) -> None:
    orient = "y" if plot.number_keys == ["x"] else "x"
    common: dict[str, object] = {"data": shown, "x": "x", "y": "y", "ax": axes, "legend": False, "orient": orient}
    common |= {"saturation": 1, "dodge": bool(looks) and plot.columns["colour"] != plot.columns[orient]}
    # Two series may be given one colour, so each is drawn in one of its own, by which its areas are found.
    tags = {name: f"#8080{number:02x}" for number, name in enumerate(looks)}
    common |= {"hue": "colour", "palette": tags} if looks else {"color": style.nth_colour(0)}
    if plot.declared.mark == "bar":
        sns.barplot(**common, **_statistics(plot), err_kws={"linewidth": style.THIN_LINE_PT, "gid": INTERVAL})
    else:
        sns.boxplot(**common, linewidth=style.THIN_LINE_PT, linecolor=style.INK, fliersize=2)
    look_of = dict(zip(tags.values(), looks.values(), strict=True))
    for area in axes.patches:
        if look := look_of.get(to_hex(area.get_facecolor())):
            area.set(**_area_style(look))
    if any(is_dark(look.colour) for look in looks.values()):
        for line in axes.lines:
            line.set_path_effects([withStroke(linewidth=3 * style.THIN_LINE_PT, foreground="white")])


def _area_style(look: Look) -> dict[str, Any]:
    edge = "white" if is_dark(look.colour) else style.INK  # the hatch has the edge's colour
    return {"facecolor": look.colour, "hatch": look.hatch, "edgecolor": edge, "linewidth": style.THIN_LINE_PT / 2}


def _bin_edges(values: pd.Series, declared: Declared) -> list[float]:
    """Return a histogram's edges, which are the same for all panels."""
    if declared.scales.x not in LOGARITHMIC:
        return np.histogram_bin_edges(values, declared.bins).tolist()
    edges = np.exp(np.histogram_bin_edges(np.log(values), declared.bins))
    # Rounding must not leave the smallest or the largest value outside.
    return [min(edges[0], values.min()), *edges[1:-1], max(edges[-1], values.max())]


def _draw_cells(axes: Axes, shown: pd.DataFrame, rows: pd.DataFrame) -> None:
    cells = shown.groupby(["y", "x"], observed=False)["colour"].median().unstack("x")
    finite = rows[np.isfinite(rows["colour"])]
    means = finite.groupby([key for key in rows if key != "colour"], observed=True)["colour"].median()
    scale = {"vmin": means.min(), "vmax": means.max(), "cmap": style.HEAT}
    sns.heatmap(cells, ax=axes, cbar=False, xticklabels=False, yticklabels=False, rasterized=True, **scale)


def _axis_label(plot: Plot, key: str) -> str:
    counted = "Rows" if plot.declared.mark == "histogram" else "Share of rows"
    declared = plot.declared
    if (given := getattr(declared.labels, key)) is not None:
        return given
    name = plot.columns.get(key, counted)
    if not declared.baseline or key not in plot.number_keys:
        return name
    baseline = ", ".join(f"{column} = {value}" for column, value in declared.baseline.items())
    return f"{name} at {baseline}\nover {name}" if declared.invert else f"{name}\nover that at {baseline}"


def _label_axes(axes: Axes, plot: Plot, rows: pd.DataFrame, renamed: Renamer, width: float) -> None:
    for key, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        axis.set_label_text(_axis_label(plot, key))
        axis.label.set_visible(True)
        if key not in rows:
            continue
        if is_numeric(rows[key]):
            if rows[key].dtype.kind in "iu" and key not in plot.number_keys:
                parts.whole_ticks(axis)
            continue
        names = list(map(renamed, rows[key].cat.categories))
        is_heat_map = plot.declared.mark == "heat-map"
        is_long_scale = is_heat_map and is_numeric(plot.rows[plot.columns[key]])
        stride = math.ceil(len(names) / _MOST_CELL_LABELS) if is_long_scale else 1
        axis.set_ticks(np.arange(len(names))[::stride] + (0.5 if is_heat_map else 0), names[::stride])
        if key == "x" and max(map(len, names)) * len(names[::stride]) > _LETTERS_PER_INCH * width:
            axes.tick_params("x", labelrotation=90)
    axes.label_outer()


def _value_label(plot: Plot, key: str, name: str, renamed: Renamer) -> str:
    """Return the label of a value. A panel's, and a bare number, follow the name of their column."""
    column = plot.columns[key]
    has_title = key == "colour" and plot.declared.labels.colour is not None
    is_bare = key in ("row", "column") or plot.rows[column].dtype.kind in "fiub" or spells_numbers(plot.rows[column])
    if renamed(name) != name or has_title or not is_bare:
        return renamed(name)
    return f"{renamed(column)} = {name}"


def _add_legend(figure: Figure, plot: Plot, rows: pd.DataFrame, looks: dict[str, Look], renamed: Renamer) -> None:
    markers = _markers(rows)
    mark = plot.declared.mark
    share_a_column = plot.columns.get("colour") == plot.columns.get("marker")
    has_own_shape = mark in ("line", "dot") and not markers and not _is_dense(plot, rows)
    entries: list[tuple[str, Artist]] = []
    for name, look in looks.items():
        shape = markers[name] if share_a_column else look.marker if has_own_shape or mark == "dot" else ""
        key: Artist = Line2D([], [], color=look.colour, linestyle="" if mark == "dot" else look.dash, marker=shape)
        if mark in ("bar", "box", "histogram"):
            key = Patch(**_area_style(look), alpha=0.4 if mark == "histogram" else None)
        entries.append((_value_label(plot, "colour", name, renamed), key))
    if not share_a_column:
        for name, marker in markers.items():
            entries.append((_value_label(plot, "marker", name, renamed), parts.marker_key(style.INK, marker)))
    if not entries:
        return
    parts.legend(figure, entries)
    for text, (label, _) in zip(figure.legends[0].get_texts(), entries, strict=True):
        if label in renamed.names.values():  # the user's own words are never cut
            text.set_text(label)
    if plot.declared.labels.colour:
        figure.legends[0].set_title(plot.declared.labels.colour)
