"""Standard errors, and the margins of confidence intervals. A margin is half of an interval's width."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints

FALSE_ALARM_RATE = 0.05
QUANTILE = 1 - FALSE_ALARM_RATE / 2
MIN_RUNS_FOR_DRIFT = 10
"""Fewer runs cannot show that neighbours in time are alike."""
_MOST_BATCHES = 30
_DRIFT_IN_STANDARD_ERRORS = 1.3  # one-sided, at 10%

Values = TypeVar("Values", Floats, Ints)


class StandardError(NamedTuple):
    size: float
    degrees_of_freedom: float


def t_quantile(degrees_of_freedom: float, probability: float) -> float:
    """Return the value that Student's t stays below with this probability."""
    from scipy.special import stdtrit  # slow to import, and many commands need no interval

    return float(stdtrit(float(degrees_of_freedom), probability))


def exceeds_t_quantile(t: float, degrees_of_freedom: float, probability: float) -> bool:
    """Wallace's bounds (1959) on the normal score of t settle nearly every case, without the slow import."""
    spread = math.log1p(t * t / degrees_of_freedom)
    least, most = (math.copysign(math.sqrt(spread * (degrees_of_freedom - less)), t) for less in (0.5, 0))
    score = NormalDist().inv_cdf(probability)
    return t > t_quantile(degrees_of_freedom, probability) if (least > score) != (most > score) else least > score


def margin(standard_error: float, degrees_of_freedom: float) -> float:
    """Return the 95% margin, or NaN with no degree of freedom."""
    if degrees_of_freedom < 1:
        return np.nan
    return float(standard_error * t_quantile(degrees_of_freedom, QUANTILE))


def welch_interval(samples: Sequence[Floats], level: float) -> tuple[float, float]:
    """Return the sum of the samples' means, and its margin after Welch. That is NaN if a sample has one value."""
    total = float(sum(sample.mean() for sample in samples))
    sizes = [len(sample) for sample in samples]
    if min(sizes) < 2:
        return total, math.nan
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    return total, welch_margin(variances, sizes, (1 + level) / 2)


def welch_margin(variances: Floats, sizes: Sequence[int], probability: float) -> float:
    """Return the margin of a sum of means, from each mean's variance and the size of its sample."""
    if not variances.any():
        return 0.0
    degrees_of_freedom = variances.sum() ** 2 / (variances**2 / [size - 1 for size in sizes]).sum()
    return t_quantile(degrees_of_freedom, probability) * math.sqrt(variances.sum())


def batches(values: Values, most: int) -> list[Values]:
    """Cut a series into at most this many batches of neighbours, of nearly equal length."""
    return np.array_split(values, min(len(values), most))


def independent_error(values: Floats) -> StandardError:
    """Return the standard error of the mean of independent values."""
    if len(values) < 2:
        return StandardError(np.nan, 0)
    return StandardError(values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)


def error_of_mean(values: Floats) -> StandardError:
    """Return the standard error of the mean of values in order of time. Batch means widen it if neighbours agree."""
    independent = independent_error(values)
    if len(values) < MIN_RUNS_FOR_DRIFT:
        return independent
    means = np.array([batch.mean() for batch in batches(values, _MOST_BATCHES)])
    worth = _effective_sample_size(means)
    # Alike values lie closer to their own mean than to the true one, hence worth - 1.
    batched = StandardError(means.std() / np.sqrt(worth - 1), worth - 1)
    return max(independent, batched, key=lambda error: margin(*error))


def margins_of_means(groups: pd.api.typing.SeriesGroupBy) -> list[float]:
    return [margin(*error_of_mean(values.dropna().to_numpy(float))) for _, values in groups]


def neighbour_correlation(values: Floats) -> float:
    """Return the correlation of each value with the next, or 0 if that is negative."""
    deviations = values - values.mean()
    squares = deviations @ deviations
    return max(float(deviations[1:] @ deviations[:-1] / squares), 0.0) if squares else 0.0


def _effective_sample_size(values: Floats) -> float:
    """Return how many independent values these are worth: 30 with a correlation of 0.5, 30 x 0.5 / 1.5 = 10."""
    count = len(values)
    seen = neighbour_correlation(values)
    if seen + 1 / count < _DRIFT_IN_STANDARD_ERRORS / np.sqrt(count):
        return count
    correlation = (count * seen + 1) / (count - 4)  # a short series understates it
    return max(2.0, count * (1 - correlation) / (1 + correlation))
