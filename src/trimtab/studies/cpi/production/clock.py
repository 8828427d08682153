"""How a scope's cycles CPI follows a clock that nobody set, and so which CPI to alert on.

`clock` is log(cycles / ref-cycles) and `cpi` is log(cycles CPI). Then cpi - weight x clock is log(cycles CPI) at the
weight 0, log(ref-cycles CPI) at 1, and ignores the clock at a weight equal to the stall share.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trimtab.analysis.counts.cpi2 import OUTLIERS_IN_AN_ANOMALY
from trimtab.analysis.stats.margins import margin, neighbour_correlation
from trimtab.model.arrays import Floats
from trimtab.studies.cpi.verdict.verdicts import EVEN_SLOPE, STEADY

Metric = Literal["cycles", "ref-cycles", "blend"]
Grounds = Literal["shown", "unsure", "steady clock", "one CPI", "too few intervals"]

MIN_CLOCK_SPAN = 1.05
"""A clock that moves by less than this factor hardly tells the two CPIs apart."""
_SHARES_TRIED = np.linspace(0, 1, 21)
_LAGS = (1, 3, 9)  # in intervals; a slow clock hardly changes from one to the next
_MOST_CHANGES_TRIED = 1000
_STRETCHES = 10


@dataclass(frozen=True)
class Following:
    stall_share: float
    margin: float
    slowest: float
    fastest: float

    @property
    def span(self) -> float:
        return self.fastest - self.slowest


@dataclass(frozen=True)
class MetricChoice:
    metric: Metric
    weight: float
    grounds: Grounds


def rough_stall_share(clock: Floats, cpi: Floats) -> float:
    """Estimate the stall share from changes between nearby intervals, which an incident spoils only at its ends.

    Square roots let those few pull very little.
    """
    clock_changes = np.concatenate([clock[lag:] - clock[:-lag] for lag in _LAGS])
    cpi_changes = np.concatenate([cpi[lag:] - cpi[:-lag] for lag in _LAGS])
    largest = np.argsort(np.abs(clock_changes))[-_MOST_CHANGES_TRIED:]
    unexplained = cpi_changes[largest] - np.outer(_SHARES_TRIED, clock_changes[largest])
    return float(_SHARES_TRIED[np.sqrt(np.abs(unexplained)).sum(axis=1).argmin()])


def following(clock: Floats, cpi: Floats) -> Following:
    """Fit the stall share to intervals without an incident. The clock's ends are those that could raise an alarm."""
    ordered = np.sort(clock)
    slowest = float(ordered[OUTLIERS_IN_AN_ANOMALY - 1])
    fastest = float(ordered[-OUTLIERS_IN_AN_ANOMALY])
    if fastest == slowest:
        return Following(0.0, math.nan, slowest, fastest)
    x = clock - clock.mean()
    slope = float(x @ cpi / (x @ x))
    residual = cpi - cpi.mean() - slope * x
    return Following(min(max(slope, 0.0), 1.0), _slope_margin(x, residual), slowest, fastest)


def _slope_margin(x: Floats, residual: Floats) -> float:
    """Return the wider of two margins that allow for alike neighbours: by correlation, and by stretches."""
    alike = neighbour_correlation(x) * neighbour_correlation(residual)
    independent = max(len(x) * (1 - alike) / (1 + alike) - 2, 1)
    by_correlation = margin(math.sqrt(residual @ residual / (x @ x) / independent), int(independent))
    pulls = np.array([stretch.sum() for stretch in np.array_split(x * residual, _STRETCHES)])
    by_stretches = margin(math.sqrt(_STRETCHES * pulls.var(ddof=1)) / float(x @ x), _STRETCHES - 1)
    return max(by_correlation, by_stretches)


def choose_metric(fit: Following) -> MetricChoice:
    if fit.span < math.log(MIN_CLOCK_SPAN):
        return MetricChoice("cycles", 0.0, "steady clock")
    steepness = min(fit.stall_share, 1 - fit.stall_share)
    if (steepness - fit.margin) * fit.span > math.log1p(STEADY):
        return MetricChoice("blend", round(fit.stall_share, 2), "shown")
    grounds: Grounds = "shown" if steepness + fit.margin < EVEN_SLOPE else "unsure"
    if fit.stall_share < EVEN_SLOPE:
        return MetricChoice("cycles", 0.0, grounds)
    return MetricChoice("ref-cycles", 1.0, grounds)
