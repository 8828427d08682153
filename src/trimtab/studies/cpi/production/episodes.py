"""A threshold for one scope's CPI, and the episodes above it. All values are logarithms.

An alarm is CPI2's: three of five intervals above the threshold. That is, the median of five is above it, so the
threshold is set by how much that median varies.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from trimtab.analysis.counts.cpi2 import OUTLIERS_IN_AN_ANOMALY, WINDOW_SAMPLES
from trimtab.analysis.stats.margins import neighbour_correlation, t_quantile
from trimtab.model.arrays import Flags, Floats
from trimtab.studies.cpi.verdict.verdicts import STEADY

FALSE_ALARM_CHANCE = 0.005
"""That noise alone raises an alarm anywhere in one scope's recording."""
_ONE_SIGMA_BELOW = 0.1587
_UPPER_QUANTILES = np.array([0.8413, 0.95])
_LEAST_DEGREES_OF_FREEDOM = 5
_SUSPECT_SIGMAS = 4


@dataclass(frozen=True)
class AlertLimit:
    typical: float
    threshold: float


def medians(values: Floats) -> Floats:
    """Return the median of each value and its neighbours. The first and last few share a window."""
    windows = np.sort(sliding_window_view(values, WINDOW_SAMPLES), axis=1)
    return np.pad(windows[:, WINDOW_SAMPLES // 2], WINDOW_SAMPLES // 2, mode="edge")


def rough_limit(values: Floats) -> AlertLimit:
    """Set a limit by the narrower half of the values: an incident widens the upper, and a light phase the lower."""
    low, typical, high = np.quantile(medians(values), [_ONE_SIGMA_BELOW, 0.5, 1 - _ONE_SIGMA_BELOW])
    sigma = min(typical - low, high - typical)
    return AlertLimit(typical, typical + max(_SUSPECT_SIGMAS * sigma, math.log1p(STEADY)))


def alert_limit(quiet: Floats, without_clock: Floats, by_clock: float) -> AlertLimit:
    """Set the limit above noise, and above `by_clock`: how far the clock alone raises this CPI."""
    typical = float(np.median(quiet))
    return AlertLimit(typical, typical + max(by_clock + _reach_of_noise(without_clock), math.log1p(STEADY)))


def _reach_of_noise(values: Floats) -> float:
    """Return how high noise may reach. Student's t allows for slow noise, of which a short recording shows less."""
    smooth = medians(values)
    above = np.quantile(smooth, _UPPER_QUANTILES) - np.median(smooth)
    sigma = max(float(smooth.std()), *(above / ndtri(_UPPER_QUANTILES)))
    alike = neighbour_correlation(smooth) ** 2
    degrees_of_freedom = max(len(values) * (1 - alike) / (1 + alike), _LEAST_DEGREES_OF_FREEDOM)
    chances_to_cross = max(len(values) * math.sqrt(1 - alike), 1)
    return float(-sigma * t_quantile(degrees_of_freedom, FALSE_ALARM_CHANCE / chances_to_cross))


def raised(values: Floats, limit: AlertLimit) -> Flags:
    """Mark each alarm, with the intervals around it until the CPI is half-way back. One incident is one stretch."""
    smooth = medians(values)
    is_high = smooth > (limit.typical + limit.threshold) / 2
    stretch = np.cumsum(np.append(True, is_high[1:] != is_high[:-1]))
    return np.isin(stretch, stretch[smooth > limit.threshold])


def lowered(values: Floats, limit: AlertLimit) -> Flags:
    """Mark the stretches that lie as far below the typical value as an alarm does above it."""
    return raised(2 * limit.typical - values, limit)


def ordinary(values: Floats, limit: AlertLimit) -> Flags:
    """Mark the intervals to learn from: those neither raised nor lowered, or all if too few would be left."""
    is_ordinary = ~raised(values, limit) & ~lowered(values, limit)
    return is_ordinary if is_ordinary.sum() >= 2 * WINDOW_SAMPLES else np.ones(len(values), bool)


def episodes(values: Floats, limit: AlertLimit, start_s: Floats, time_s: Floats) -> list[slice]:
    """Return each episode, from its first interval above the threshold to its last. A long gap ends one."""
    rows = np.flatnonzero(raised(values, limit))
    longest_gap_s = WINDOW_SAMPLES * np.median(np.diff(time_s))
    is_break = (np.diff(rows) > 1) | (start_s[rows[1:]] - time_s[rows[:-1]] > longest_gap_s)
    found = []
    for stretch in np.split(rows, np.flatnonzero(is_break) + 1):
        above = stretch[values[stretch] > limit.threshold]
        if len(above) >= OUTLIERS_IN_AN_ANOMALY:
            found.append(slice(above[0], above[-1] + 1))
    return found
