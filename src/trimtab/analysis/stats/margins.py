"""95% confidence intervals, and which of several effects they show."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtr, fdtri, ndtri, stdtr, stdtrit

from trimtab.model.arrays import Floats

FALSE_ALARM_RATE = 0.05
QUANTILE = 1 - FALSE_ALARM_RATE / 2
MIN_RUNS_FOR_DRIFT = 10
"""Fewer runs cannot show that neighbours in time are alike."""
_MOST_BATCHES = 30
_DRIFT_IN_STANDARD_ERRORS = 1.3  # one-sided, at 10%
_MIN_RUNS_FOR_WELCH = 5
_ROUNDING = 1e-9


class Error(NamedTuple):
    """A standard error."""

    size: float
    degrees_of_freedom: float


class Effect(NamedTuple):
    """All but the value are NaN without repeats."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan


def margin(standard_error: float, degrees_of_freedom: float) -> float:
    """Half of the interval's width; NaN with no degree of freedom."""
    if degrees_of_freedom < 1:
        return np.nan
    return float(standard_error * stdtrit(float(degrees_of_freedom), QUANTILE))


def margins_of_means(groups: pd.api.typing.SeriesGroupBy) -> list[float]:
    return [margin(*error_of_mean(values.dropna().to_numpy(float))) for _, values in groups]


def error_of_mean(values: Floats) -> Error:
    """`values` are in order of time. Where neighbours are alike, they count as fewer independent runs."""
    if len(values) < 2:
        return Error(np.nan, 0)
    independent = Error(values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)
    if len(values) < MIN_RUNS_FOR_DRIFT:
        return independent
    batches = np.array([batch.mean() for batch in np.array_split(values, min(len(values), _MOST_BATCHES))])
    worth = _independent_runs(batches)
    # Alike values lie closer to their own mean than to the true one, hence worth - 1.
    batched = Error(batches.std() / np.sqrt(worth - 1), worth - 1)
    return max(independent, batched, key=lambda error: margin(*error))


def _independent_runs(values: Floats) -> float:
    """What `values` are worth: 30 with a correlation of 0.5 between neighbours are worth 30 x 0.5 / 1.5 = 10."""
    count = len(values)
    deviations = values - values.mean()
    if not deviations.any():
        return count
    seen = deviations[1:] @ deviations[:-1] / (deviations @ deviations)
    if seen + 1 / count < _DRIFT_IN_STANDARD_ERRORS / np.sqrt(count):
        return count
    correlation = (count * seen + 1) / (count - 4)  # a short series understates it
    return max(2.0, count * (1 - correlation) / (1 + correlation))


def ratio_of_means(above: pd.Series, below: pd.Series) -> Effect:
    """Of the geometric means of two sets of runs, with Welch's interval."""
    logs_above = np.log(above.to_numpy(float))
    logs_below = np.log(below.to_numpy(float))
    centre = logs_above.mean() - logs_below.mean()
    if min(len(above), len(below)) < 2:
        return Effect(float(np.exp(centre)))
    error = _error_of_difference(error_of_mean(logs_above), error_of_mean(logs_below))
    half_width = margin(*error)
    p_value = 2 * stdtr(error.degrees_of_freedom, -abs(centre) / error.size)
    value, low, high = np.exp([centre, centre - half_width, centre + half_width]).tolist()
    return Effect(value, low, high, float(p_value))


def _error_of_difference(first: Error, second: Error) -> Error:
    size = float(np.hypot(first.size, second.size))
    fewest = min(first.degrees_of_freedom, second.degrees_of_freedom)
    if size < _ROUNDING:
        return Error(_ROUNDING, fewest)
    is_balanced = first.degrees_of_freedom == second.degrees_of_freedom
    if not is_balanced and fewest + 1 < _MIN_RUNS_FOR_WELCH:  # there, Welch's rule gives too many false alarms
        return Error(size, fewest)
    shares = sum((error.size / size) ** 4 / error.degrees_of_freedom for error in (first, second))
    return Error(size, max(fewest, 1 / shares))


def ratio_of_spreads(above: pd.Series, below: pd.Series) -> Effect:
    """Of the standard deviations of two sets of runs, each relative to its mean."""
    if min(len(above), len(below)) < 2:
        return Effect(np.nan)
    spread_above, spread_below = (max(np.log(runs).std(), _ROUNDING) for runs in (above, below))
    value = spread_above / spread_below
    freedoms = (len(above) - 1.0, len(below) - 1.0)
    low, high = value / np.sqrt(fdtri(*freedoms, [QUANTILE, 1 - QUANTILE]))
    share_below = fdtr(*freedoms, value**2)
    return Effect(value, low, high, 2 * min(share_below, 1 - share_below))


def rank_correlation(first: pd.Series, second: pd.Series) -> Effect:
    """Spearman's, with Bonett and Wright's interval. It takes four pairs."""
    pairs = pd.DataFrame({"first": first, "second": second}).dropna()
    value = pairs.corr(method="spearman").iloc[0, 1]
    count = len(pairs)
    if count < 4 or np.isnan(value):
        return Effect(value)
    # A few pairs can be in perfect order by chance, so that counts as half a swap short of it.
    highest = 1 - 6 / (count * (count**2 - 1))
    centre = np.arctanh(np.clip(value, -highest, highest))
    half_width = ndtri(QUANTILE) * np.sqrt((1 + value**2 / 2) / (count - 3))
    low, high = np.tanh([centre - half_width, centre + half_width])
    return Effect(value, min(low, value), max(high, value))


def stand_out(p_values: pd.Series) -> pd.Series:
    """The effects that remain once their number is allowed for, by Holm's rule. Among 20, one passes by chance."""
    smallest_first = p_values.dropna().sort_values()
    limits = FALSE_ALARM_RATE / np.arange(len(smallest_first), 0, -1)
    return (smallest_first < limits).cummin().reindex(p_values.index, fill_value=False).astype(bool)
