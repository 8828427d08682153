"""The kind `plot`: any columns, drawn by seaborn. Only the job of such a figure imports this."""

import itertools
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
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
from trimtab.report.paper.data import as_names, in_order, is_numeric, require_column, spells_numbers
from trimtab.report.paper.declared import Declared
from trimtab.report.paper.estimates import baselines, estimates, place_of
from trimtab.report.paper.labels import Renamer
from trimtab.report.paper.looks import Look, looks_of

_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h")
_MOST_COLOURS = 40
_MOST_PANELS = 48
_MOST_VECTOR_POINTS = 5000
_MOST_CELL_LABELS = 10
_LETTERS_PER_INCH = 12
_CAP_PT = 2
_NOT_DATA = "not-data"
"""The id of lines that, unlike points, may reach below a log axis."""


@dataclass(frozen=True)
class Plot:
    declared: Declared
    rows: pd.DataFrame
    """The selected rows, in the columns that it uses."""
    columns: dict[str, str]
    """By the key that names them."""
    lies_flat: bool
    """Its y axis has names or a setting, and its x axis the values."""

    @property
    def is_drawable(self) -> pd.Series:
        numbers = [column for key, column in self.columns.items() if self.shows_numbers(key)]
        return np.isfinite(self.rows[numbers].astype(float)).all(axis="columns")

    @property
    def omissions(self) -> str:
        missing = int((~self.is_drawable).sum())
        return f"No value in {missing:,} of {len(self.rows):,} rows" if missing else ""

    @property
    def shows_estimates(self) -> bool:
        declared = self.declared
        is_summed_up = bool(declared.interval or declared.errors or declared.estimator != "mean")
        return declared.mark in ("line", "bar", "heat-map") or (declared.mark == "dot" and is_summed_up)

    @property
    def pooled_keys(self) -> list[str]:
        """Return the keys whose values are pooled over the rows that agree in the other keys."""
        shows_every_row = self.declared.mark == "dot" and not self.shows_estimates and not self.declared.baseline
        return [] if shows_every_row else self.number_keys

    @property
    def places(self) -> list[str]:
        """The columns that say where a value is drawn."""
        return list(dict.fromkeys(column for key, column in self.columns.items() if key not in self.number_keys))

    @property
    def value(self) -> str:
        return self.columns[self.number_keys[0]]

    @cached_property
    def drawn(self) -> pd.DataFrame:
        """The drawable rows' estimate, low and high, after any baseline. A row that is shown alone is all three."""
        declared = self.declared
        rows = self.rows[self.is_drawable]
        if self.shows_estimates:
            drawn = estimates(rows, self.value, self.places, declared)
        else:
            drawn = pd.DataFrame(dict.fromkeys(["estimate", "low", "high"], rows[self.value].astype(float)))
        if not declared.baseline:
            return drawn
        drawn = drawn.div(baselines(rows, self.value, self.places, declared), axis="index")
        if declared.invert and (drawn <= 0).any(axis=None):
            raise InputError("invert: a value or its interval reaches 0, which has no inverse; try `interval: range`")
        drawn = 1 / drawn if declared.invert else drawn
        return drawn.assign(low=drawn.min(axis="columns"), high=drawn.max(axis="columns"))

    def shows_numbers(self, key: str) -> bool:
        return key in self.number_keys or (
            key in ("x", "y") and self.declared.mark in ("line", "dot") and is_numeric(self.rows[self.columns[key]])
        )

    @property
    def number_keys(self) -> list[str]:
        """Return the keys whose columns must hold numbers."""
        match self.declared.mark:
            case "heat-map":
                return ["colour"]
            case "histogram" | "ecdf":
                return ["x"]
            case _:
                return ["x" if self.lies_flat else "y"]


def plot_of(declared: Declared, rows: pd.DataFrame) -> Plot:
    keys = ("x", "colour", "marker", "row", "column")
    columns = {key: getattr(declared, key) for key in keys if getattr(declared, key)}
    for column in declared.y:
        require_column("y", column, rows.columns)
    if len(declared.y) > 1:
        rows = pd.concat([rows.assign(metric=name, value=rows[name]) for name in declared.y], ignore_index=True)
        if "metric" not in columns.values():
            if "colour" in columns:
                raise InputError("y: with several columns, set one of colour, marker, row and column to metric")
            columns["colour"] = "metric"
        columns["y"] = "value"
    elif declared.y:
        columns["y"] = declared.y[0]
    for key, column in columns.items():
        require_column(key, column, rows.columns)
    y = rows[columns["y"]] if "y" in columns else None
    lies_flat = y is not None and not is_numeric(y) and (is_numeric(rows[columns["x"]]) or not spells_numbers(y))
    plot = _with_numbers(Plot(declared, rows, columns, lies_flat))
    _check_numbers(plot)
    return plot


def _with_numbers(plot: Plot) -> Plot:
    """Put a label's numbers, such as a scan's, on a scale wherever the mark has one, unless they are given names."""
    rows = plot.rows
    scales = ["x", "y"] if plot.declared.mark in ("line", "dot") else plot.number_keys
    for name in (plot.columns[key] for key in scales):
        if spells_numbers(rows[name]) and not rows[name].isin(list(plot.declared.labels.names)).any():
            rows = rows.assign(**{name: pd.to_numeric(rows[name].astype("str"))})
    return replace(plot, rows=rows)


def _check_numbers(plot: Plot) -> None:
    for key in plot.number_keys:
        if not is_numeric(plot.rows[plot.columns[key]]):
            raise InputError(f"{key}: the mark {plot.declared.mark} needs numbers, and {plot.columns[key]} has text")
    if not plot.is_drawable.any():
        raise InputError(f"no selected row has a value in all of {', '.join(plot.columns.values())}")
    for key in ("x", "y"):
        if key in plot.columns and plot.shows_numbers(key) and getattr(plot.declared.scales, key) in LOGARITHMIC:
            lowest = plot.rows[plot.columns[key]].min()
            if lowest <= 0:
                raise InputError(f"scales.{key}: a log axis cannot show {lowest:g}; use symlog, or select")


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
