"""Arithmetic means of repeats, which may be zero or negative, and how two of them differ."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from trimtab.analysis.stats.estimates import Estimate, error_of_difference
from trimtab.analysis.stats.margins import StandardError, error_of_mean, margin
from trimtab.model.arrays import Floats

_ROUNDING = 1e-9
MOST_REPEATS = 1000
POWER = 0.8
"""The chance that the advised number of repeats shows a difference."""
Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


class Mean(NamedTuple):
    value: float
    error: StandardError
    runs: int
    bounds: Bounds = UNBOUNDED
    """What the quantity can be. The interval is cut there, which loses no true value."""

    @classmethod
    def of(cls, values: Floats, bounds: Bounds = UNBOUNDED) -> "Mean":
        """Return the mean of those values that are finite. They are in order of time."""
        known = values[np.isfinite(values)]
        if not len(known):
            return cls(math.nan, StandardError(math.nan, 0), 0)
        # Taken from the first, equal values have no spread at all, whatever a sum would round to.
        offsets = known - known[0]
        # A run outside the bounds shows that they do not hold.
        lowest = bounds[0] if known.min() >= bounds[0] else -math.inf
        highest = bounds[1] if known.max() <= bounds[1] + _ROUNDING else math.inf
        return cls(float(known[0] + offsets.mean()), error_of_mean(offsets), len(known), (lowest, highest))

    @property
    def half_width(self) -> float:
        return margin(*self.error)

    @property
    def estimate(self) -> Estimate:
        half_width = self.half_width
        lowest, highest = self.bounds
        low, high = max(self.value - half_width, lowest), min(self.value + half_width, highest)
        return Estimate(min(self.value, highest), min(low, highest), high)

    def error_over(self, unit: float) -> StandardError:
        return StandardError(self.error.size / unit, self.error.degrees_of_freedom)


def difference(first: Mean, second: Mean) -> Estimate:
    """Return first - second, with Welch's interval and test."""
    gap = first.value - second.value
    if min(first.runs, second.runs) < 2:
        return Estimate(gap)
    unit = max(first.error.size, second.error.size)
    if unit == 0:
        return Estimate(gap, gap, gap, _chance_of_no_spread(first.runs + second.runs) if gap else 1.0)
    size, freedom = error_of_difference(first.error_over(unit), second.error_over(unit))
    half_width = margin(size * unit, freedom)
    return Estimate(gap, gap - half_width, gap + half_width, float(2 * stdtr(freedom, -abs(gap) / unit / size)))


def _chance_of_no_spread(runs: int) -> float:
    """Return how often a number that is rounded up or down by chance goes one way in each of two sets of runs."""
    return 2.0 ** (1 - runs)


def ratio(above: Mean, below: Mean) -> Estimate:
    """Return the ratio of two means, or NaN unless both are positive. Its interval is Welch's, on a log scale."""
    if not (above.value > 0 and below.value > 0):
        return Estimate(math.nan)
    centre = math.log(above.value) - math.log(below.value)
    if min(above.runs, below.runs) < 2:
        return Estimate.from_logs(centre, math.nan)
    error = error_of_difference(above.error_over(above.value), below.error_over(below.value))
    with np.errstate(over="ignore"):  # a mean near 0 leaves the ratio without an upper end
        return Estimate.from_logs(centre, margin(*error))


def repeats_to_tell(first: Mean, second: Mean, false_alarm_rate: float) -> float:
    """Return how many repeats of each would show the difference, if it and the spreads stay as they are.

    That is infinite above MOST_REPEATS, and NaN where a single run leaves the spread unknown.
    """
    if min(first.runs, second.runs) < 2:
        return math.nan
    gap = abs(first.value - second.value)
    spreads = [mean.error.size * math.sqrt(mean.runs) for mean in (first, second)]
    spread = math.hypot(*spreads)
    if spread == 0:
        repeats = math.floor((1 - math.log2(false_alarm_rate)) / 2) + 1
        return max(repeats, min(first.runs, second.runs) + 1) if gap else math.inf
    tried = np.arange(min(first.runs, second.runs) + 1.0, MOST_REPEATS + 1)

    def would_do(repeats: float) -> bool:
        freedom = (repeats - 1) / sum((own / spread) ** 4 for own in spreads)
        errors = stdtrit(freedom, 1 - false_alarm_rate / 2) + stdtrit(freedom, POWER)
        return bool(gap * math.sqrt(repeats) >= errors * spread)

    first_to_do = bisect_left(tried, True, key=would_do)
    return float(tried[first_to_do]) if first_to_do < len(tried) else math.inf
