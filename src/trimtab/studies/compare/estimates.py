"""Means and ratios of repeated runs, with 95% intervals.

They are geometric, so that the efficiencies of a size multiply as those of one run do.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.analysis.stats.margins import margin


class Estimate(NamedTuple):
    """The ends are NaN without repeats."""

    value: float
    low: float
    high: float

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def at_most(self, limit: float) -> "Estimate":
        return Estimate(*np.minimum(self, limit).tolist())


def mean(repeats: pd.Series) -> Estimate:
    return _from_logs(*_log_mean_and_margin(repeats))


def against_itself(repeats: pd.DataFrame) -> Estimate:
    """Exactly 1. Like any other figure, it has an interval only with repeats."""
    end = 1.0 if len(repeats) > 1 else math.nan
    return Estimate(1.0, end, end)


def ratio(above: pd.Series, below: pd.Series) -> Estimate:
    """Of two independent sets of runs. Banerjee's interval keeps its level however their spreads and counts differ."""
    log_above, margin_above = _log_mean_and_margin(above)
    log_below, margin_below = _log_mean_and_margin(below)
    return _from_logs(log_above - log_below, math.hypot(margin_above, margin_below))


def _log_mean_and_margin(repeats: pd.Series) -> tuple[float, float]:
    """NaN if any of the runs lacks the figure."""
    logs = np.log(repeats.to_numpy(float))
    if len(logs) < 2:
        return logs[0], math.nan
    return logs.mean(), margin(logs.std(ddof=1) / math.sqrt(len(logs)), len(logs) - 1)


def _from_logs(centre: float, half_width: float) -> Estimate:
    return Estimate(*np.exp([centre, centre - half_width, centre + half_width]).tolist())


def as_columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    cells: dict[str, float] = {}
    for name, estimate in estimates.items():
        cells |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return cells


def from_columns(row: pd.Series, name: str) -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])
