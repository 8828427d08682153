"""Which rows and columns a declared plot shows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.report.paper.adjust import LOGARITHMIC
from trimtab.report.paper.data import is_numeric, require_column, spells_numbers
from trimtab.report.paper.declared import Declared
from trimtab.report.paper.estimates import baselines, estimates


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
