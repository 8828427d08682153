"""The 95% margin of a slope, where runs are not independent. `x` and `y` are logs of frequency and cycles CPI."""

import numpy as np
import pandas as pd

from trimtab.analysis.stats.margins import (
    margin,
)
from trimtab.model.arrays import Floats

FITTED_TERMS = 2
"""Both fits have two unknowns, so two runs fit exactly and say nothing of the error."""
STRETCHES = 6
"""Samples in order of time are cut into this many. Few and long ones hold up against slow noise."""
_CORRELATIONS = np.linspace(0, 0.95, 20)
_MIN_REPEATS_FOR_DRIFT = 3
_LONGEST_LAG = 200  # 0.95 to this power is nothing


def fitted_slope(x: Floats, y: Floats) -> float:
    """NaN if `x` never changes."""
    if not np.ptp(x):
        return np.nan
    centred = x - x.mean()
    return float(centred @ (y - y.mean()) / (centred @ centred))


def margin_of_runs(x: Floats, y: Floats) -> float:
    """Every run counts as independent."""
    degrees_of_freedom = len(x) - FITTED_TERMS
    if degrees_of_freedom < 1:
        return np.nan
    variance = _squares_about_line(x, y) / degrees_of_freedom
    return margin(np.sqrt(variance / (len(x) * x.var())), degrees_of_freedom)


def margin_of_levels(x: Floats, y: Floats, levels: pd.Series) -> float:
    """Each level counts once, since its repeats may share an offset. NaN with two levels, which any line fits."""
    level, _ = pd.factorize(levels)
    runs = np.bincount(level)
    degrees_of_freedom = len(runs) - FITTED_TERMS
    if degrees_of_freedom < 1:
        return np.nan
    level_x = np.bincount(level, x) / runs
    level_y = np.bincount(level, y) / runs
    # Core cycles plus stall time make a curve on log axes, and that bend is no noise.
    squares = min(_squares_about_line(level_x, level_y), _squares_about_two_terms(level_x, level_y))
    weights = runs * (level_x - x.mean()) / (len(x) * x.var())  # of each level's mean in the slope
    return margin(np.sqrt(squares / degrees_of_freedom * (weights @ weights)), degrees_of_freedom)


def margin_of_drift(x: Floats, y: Floats, levels: pd.Series) -> float:
    """For levels that ran one after another, where slow noise passes for a slope. NaN for shuffled runs.

    Repeats that differ less from their neighbours than from their level's mean tell how slow the noise is.
    """
    level, _ = pd.factorize(levels)
    runs = np.bincount(level)
    if (np.diff(level) < 0).any() or runs.min() < _MIN_REPEATS_FOR_DRIFT:
        return np.nan
    residuals = y - fitted_slope(x, y) * x
    residuals -= (np.bincount(level, residuals) / runs)[level]
    steps = np.diff(residuals)[np.diff(level) == 0]
    # The variance of the noise, as the steps give it and as the spread gives it, agree at the right correlation.
    by_steps = np.mean(steps**2) / (2 * (1 - _CORRELATIONS))
    expected_squares = sum(count - _variance_of_sum(np.ones(count)) / count for count in runs)
    by_spread = residuals @ residuals / expected_squares
    best = np.argmin(abs(by_steps - by_spread) / (by_steps + by_spread + np.finfo(float).tiny))
    weights = (x - x.mean()) / (len(x) * x.var())
    return margin(np.sqrt(by_steps[best] * _variance_of_sum(weights)[best]), len(steps))


def _variance_of_sum(weights: Floats) -> Floats:
    """Of noise with a variance of 1, at each of the correlations between neighbours."""
    lags = np.arange(1, min(len(weights), _LONGEST_LAG))
    products = np.array([weights[lag:] @ weights[:-lag] for lag in lags])
    return weights @ weights + 2 * (_CORRELATIONS[:, None] ** lags) @ products


def margin_of_stretches(x: Floats, y: Floats) -> float:
    """A jackknife: how far the slope moves as each stretch of time is left out."""
    if len(x) < STRETCHES:
        return np.nan
    stretch = np.arange(len(x)) * STRETCHES // len(x)
    slopes = np.array([fitted_slope(x[stretch != out], y[stretch != out]) for out in range(STRETCHES)])
    return margin(np.sqrt((STRETCHES - 1) * slopes.var()), STRETCHES - 1)


def _squares_about_line(x: Floats, y: Floats) -> float:
    residuals = y - y.mean() - fitted_slope(x, y) * (x - x.mean())
    return float(residuals @ residuals)


def _squares_about_two_terms(x: Floats, y: Floats) -> float:
    """The relative errors of CPI = core cycles + stall time x frequency."""
    ones = np.ones(len(x))
    terms = np.column_stack([ones, np.exp(x)]) / np.exp(y)[:, None]
    residuals = terms @ np.linalg.lstsq(terms, ones)[0] - 1
    return float(residuals @ residuals)
