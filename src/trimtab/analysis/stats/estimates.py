"""Means, ratios and correlations with their 95% intervals, and which of several effects those show."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtr, fdtri, ndtri, stdtr

from trimtab.analysis.stats.margins import (
    FALSE_ALARM_RATE,
    QUANTILE,
    StandardError,
    error_of_mean,
    independent_error,
    margin,
)

_MIN_RUNS_FOR_WELCH = 5
_ROUNDING = 1e-9


class Estimate(NamedTuple):
    """A value with its interval, which is NaN without repeats. Only an estimate that was tested has a p-value."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan

    @classmethod
    def from_logs(cls, centre: float, half_width: float, p_value: float = np.nan) -> "Estimate":
        value, low, high = np.exp([centre, centre - half_width, centre + half_width]).tolist()
        return cls(value, low, high, p_value)

    @classmethod
    def from_columns(cls, row: pd.Series, name: str) -> "Estimate":
        return cls(row[name], row[f"{name}_low"], row[f"{name}_high"])

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    def ends(self, name: str) -> dict[str, float]:
        """Return the interval as the columns NAME_low and NAME_high."""
        return {f"{name}_low": self.low, f"{name}_high": self.high}

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def at_most(self, limit: float) -> "Estimate":
        return Estimate(*np.minimum([self.value, self.low, self.high], limit).tolist())


def as_columns(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Return the columns NAME, NAME_low and NAME_high of each estimate."""
    cells: dict[str, float] = {}
    for name, estimate in estimates.items():
        cells |= {name: estimate.value, **estimate.ends(name)}
    return cells


def with_ends(names: Iterable[str]) -> list[str]:
    """Return the columns NAME, NAME_low and NAME_high of each name."""
    return [name + end for name in names for end in ("", "_low", "_high")]


def geometric_mean(repeats: pd.Series) -> Estimate:
    """Return the geometric mean of independent runs, or NaN if any of them lacks the figure."""
    return Estimate.from_logs(*_log_mean_and_margin(repeats))


def ratio_to_itself(repeats: int) -> Estimate:
    """Return exactly 1. Like any other figure, it has an interval only with repeats."""
    return Estimate(1.0, 1.0, 1.0) if repeats > 1 else Estimate(1.0)


def banerjee_ratio(above: pd.Series, below: pd.Series) -> Estimate:
    """Return the ratio of two geometric means. Its interval keeps its level however their spreads and counts differ."""
    log_above, margin_above = _log_mean_and_margin(above)
    log_below, margin_below = _log_mean_and_margin(below)
    return Estimate.from_logs(log_above - log_below, math.hypot(margin_above, margin_below))


def _log_mean_and_margin(repeats: pd.Series) -> tuple[float, float]:
    logs = np.log(repeats.to_numpy(float))
    return logs.mean(), margin(*independent_error(logs))


def ratio_of_means(above: pd.Series, below: pd.Series) -> Estimate:
    """Return the ratio of the geometric means of two sets of runs, with Welch's interval."""
    logs_above = np.log(above.to_numpy(float))
    logs_below = np.log(below.to_numpy(float))
    centre = logs_above.mean() - logs_below.mean()
    if min(len(above), len(below)) < 2:
        return Estimate(float(np.exp(centre)))
    error = error_of_difference(error_of_mean(logs_above), error_of_mean(logs_below))
    p_value = 2 * stdtr(error.degrees_of_freedom, -abs(centre) / error.size)
    return Estimate.from_logs(centre, margin(*error), float(p_value))


def error_of_difference(first: StandardError, second: StandardError) -> StandardError:
    size = float(np.hypot(first.size, second.size))
    fewest = min(first.degrees_of_freedom, second.degrees_of_freedom)
    if size < _ROUNDING:
        return StandardError(_ROUNDING, fewest)
    is_balanced = first.degrees_of_freedom == second.degrees_of_freedom
    if not is_balanced and fewest + 1 < _MIN_RUNS_FOR_WELCH:  # there, Welch's rule gives too many false alarms
        return StandardError(size, fewest)
    shares = sum((error.size / size) ** 4 / error.degrees_of_freedom for error in (first, second))
    return StandardError(size, max(fewest, 1 / shares))


def ratio_of_spreads(above: pd.Series, below: pd.Series) -> Estimate:
    """Return the ratio of the standard deviations of two sets of runs, each relative to its mean."""
    if min(len(above), len(below)) < 2:
        return Estimate(np.nan)
    spread_above, spread_below = (max(np.log(runs).std(), _ROUNDING) for runs in (above, below))
    value = spread_above / spread_below
    freedoms = (len(above) - 1.0, len(below) - 1.0)
    low, high = value / np.sqrt(fdtri(*freedoms, [QUANTILE, 1 - QUANTILE]))
    share_below = fdtr(*freedoms, value**2)
    return Estimate(value, low, high, 2 * min(share_below, 1 - share_below))


def rank_correlation(first: pd.Series, second: pd.Series) -> Estimate:
    """Return Spearman's correlation. Its interval, Bonett and Wright's, takes four pairs."""
    pairs = pd.DataFrame({"first": first, "second": second}).dropna()
    value = pairs.corr(method="spearman").iloc[0, 1]
    count = len(pairs)
    if count < 4 or np.isnan(value):
        return Estimate(value)
    # A few pairs can be in perfect order by chance, so that counts as half a swap short of it.
    highest = 1 - 6 / (count * (count**2 - 1))
    centre = np.arctanh(np.clip(value, -highest, highest))
    half_width = ndtri(QUANTILE) * np.sqrt((1 + value**2 / 2) / (count - 3))
    low, high = np.tanh([centre - half_width, centre + half_width])
    return Estimate(value, min(low, value), max(high, value))


def stand_out(p_values: pd.Series) -> pd.Series:
    """Mark the effects that remain once Holm's rule allows for their number. Among 20, one passes by chance."""
    smallest_first = p_values.dropna().sort_values()
    limits = FALSE_ALARM_RATE / np.arange(len(smallest_first), 0, -1)
    return (smallest_first < limits).cummin().reindex(p_values.index, fill_value=False).astype(bool)
