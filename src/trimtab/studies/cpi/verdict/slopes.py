"""How the two CPIs move with frequency, with 95% margins that allow for runs that are not independent.

`x` and `y` are logs of frequency and cycles CPI.

Time is core cycles / frequency + stall time. So the slope of cycles CPI is the stall share, and that of ref-cycles
CPI is exactly 1 lower. A slope's margin is the widest of those that apply.
"""

from typing import Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from trimtab.analysis.counts.runs import TimeSource, level_of, ns_per_instruction, numbers, time_source
from trimtab.analysis.stats.margins import margin
from trimtab.model.arrays import Floats
from trimtab.model.counts import UNPINNED

MIN_SPAN = 1.1
"""Frequencies must differ by this factor, or a slope is only noise."""

FrequencySource = Literal["achieved", "relative", "requested"]
_FITTED_TERMS = 2
"""Both fits have two unknowns, so two runs fit exactly and say nothing of the error."""
STRETCHES = 6
"""Samples in order of time are cut into this many. Few and long ones hold up against slow noise."""
_CORRELATIONS = np.linspace(0, 0.95, 20)
_MIN_REPEATS_FOR_DRIFT = 3
_LONGEST_LAG = 200  # 0.95 to this power is nothing


class SlopeRow(TypedDict):
    """The columns of slopes.csv, after a group's labels."""

    cpi_slope: float
    ref_cpi_slope: float
    basis: str
    cpi_slope_margin: float
    ref_cpi_slope_margin: float
    runs: int
    frequency: FrequencySource
    ref_source: TimeSource
    core_cpi: float
    stall_ns: float
    fit_residual: float


class Slope(NamedTuple):
    value: float = np.nan
    margin: float = np.nan


class TwoTerms(NamedTuple):
    """A fit in which one instruction takes core_cpi / GHz + stall_ns nanoseconds."""

    core_cpi: float = np.nan
    stall_ns: float = np.nan
    residual: float = np.nan  # the root mean square of the relative errors


def slope_row(runs: pd.DataFrame) -> SlopeRow:
    """Fit the slopes of one group's usable runs, of which there may be none."""
    runs = in_order_of_time(runs)
    frequency, source = _best_frequency(runs)
    # An estimate's clock is a probe's, whose noise would pass for a slope.
    if (runs["basis"] == "estimated").any() and numbers(runs, "requested_ghz").nunique() < 2:
        frequency = pd.Series(np.nan, runs.index)
    time = ns_per_instruction(runs)
    has_ref_cycles = runs["ref_cpi"].notna().any()
    levels = _set_levels(runs)
    cycles = log_slope(frequency, runs["cpi"], levels)
    # The margin expects the shape of cycles CPI, which a time has once it is multiplied by the frequency.
    time_in_cycles = log_slope(frequency, frequency * (runs["ref_cpi"] if has_ref_cycles else time), levels)
    fit = TwoTerms() if source == "relative" else _two_term_fit(frequency, time)
    return SlopeRow(
        cpi_slope=cycles.value,
        ref_cpi_slope=time_in_cycles.value - 1,
        basis=runs["basis"].iloc[0] if len(runs) else "",
        cpi_slope_margin=cycles.margin,
        ref_cpi_slope_margin=time_in_cycles.margin,
        runs=len(runs),
        frequency=source,
        ref_source="ref_cycles" if has_ref_cycles else time_source(runs),
        core_cpi=fit.core_cpi,
        stall_ns=fit.stall_ns,
        fit_residual=fit.residual,
    )


def in_order_of_time(runs: pd.DataFrame) -> pd.DataFrame:
    """Sort the runs by the column time_s, if every run has one."""
    if "time_s" not in runs:
        return runs
    time_s = pd.to_numeric(runs["time_s"], errors="coerce")
    return runs if time_s.isna().any() else runs.iloc[time_s.argsort(kind="stable")]


def log_slope(frequency: pd.Series, cpi: pd.Series, levels: pd.Series | None = None) -> Slope:
    """Return the least-squares slope of log CPI against log frequency, and its 95% margin.

    Runs at one of the `levels` may share their noise. So may neighbours in time, which is the order of the runs.
    """
    known = frequency.notna() & cpi.notna()
    if not _spans_enough(frequency[known]):
        return Slope()
    x = np.log(frequency[known].to_numpy(float))
    y = np.log(cpi[known].to_numpy(float))
    if levels is None:
        with_shared_noise = _margin_of_stretches(x, y)
    else:
        with_shared_noise = np.fmax(_margin_of_levels(x, y, levels[known]), _margin_of_drift(x, y, levels[known]))
    return Slope(_fitted_slope(x, y), float(np.fmax(_margin_of_runs(x, y), with_shared_noise)))


def _spans_enough(frequency: pd.Series) -> bool:
    if frequency.empty:
        return False
    return bool(np.ptp(np.log(frequency.to_numpy())) >= np.log(MIN_SPAN))


def _set_levels(runs: pd.DataFrame) -> pd.Series | None:
    """Return each run's level, or None unless the clock was set to two levels or more."""
    levels = level_of(runs)
    return levels if levels[levels != UNPINNED].nunique() > 1 else None


def _best_frequency(runs: pd.DataFrame) -> tuple[pd.Series, FrequencySource]:
    if runs["achieved_ghz"].notna().any():
        return runs["achieved_ghz"], "achieved"
    if runs["ref_cpi"].notna().any():  # a slope needs the frequency only up to a factor
        return runs["cpi"] / runs["ref_cpi"], "relative"
    return numbers(runs, "requested_ghz"), "requested"


def _two_term_fit(frequency: pd.Series, time: pd.Series) -> TwoTerms:
    known = frequency.notna() & time.notna()
    if not _spans_enough(frequency[known]):
        return TwoTerms()
    ghz = frequency[known].to_numpy()
    nanoseconds = time[known].to_numpy()
    ones = np.ones(len(ghz))
    # Each run's equation is divided by its time, so that slow runs weigh no more than fast ones.
    terms = np.column_stack([1 / ghz, ones]) / nanoseconds[:, None]
    core_cpi, stall_ns = np.linalg.lstsq(terms, ones)[0]
    if len(ghz) == _FITTED_TERMS:
        return TwoTerms(core_cpi, stall_ns)
    relative_errors = terms @ [core_cpi, stall_ns] - 1
    return TwoTerms(core_cpi, stall_ns, np.sqrt(np.mean(relative_errors**2)))


def _fitted_slope(x: Floats, y: Floats) -> float:
    """Return the least-squares slope, or NaN if `x` never changes."""
    if not np.ptp(x):
        return np.nan
    centred = x - x.mean()
    return float(centred @ (y - y.mean()) / (centred @ centred))


def _margin_of_runs(x: Floats, y: Floats) -> float:
    """Return the margin if every run is independent."""
    degrees_of_freedom = len(x) - _FITTED_TERMS
    if degrees_of_freedom < 1:
        return np.nan
    variance = _squares_about_line(x, y) / degrees_of_freedom
    return margin(np.sqrt(variance / (len(x) * x.var())), degrees_of_freedom)


def _margin_of_levels(x: Floats, y: Floats, levels: pd.Series) -> float:
    """Return the margin if a level's repeats share an offset. It is NaN with two levels, which any line fits."""
    level, _ = pd.factorize(levels)
    runs = np.bincount(level)
    degrees_of_freedom = len(runs) - _FITTED_TERMS
    if degrees_of_freedom < 1:
        return np.nan
    level_x = np.bincount(level, x) / runs
    level_y = np.bincount(level, y) / runs
    # Core cycles plus stall time make a curve on log axes, and that bend is no noise.
    squares = min(_squares_about_line(level_x, level_y), _squares_about_two_terms(level_x, level_y))
    weights = runs * (level_x - x.mean()) / (len(x) * x.var())  # of each level's mean in the slope
    return margin(np.sqrt(squares / degrees_of_freedom * (weights @ weights)), degrees_of_freedom)


def _margin_of_drift(x: Floats, y: Floats, levels: pd.Series) -> float:
    """Return the margin if levels ran in turn, so that slow noise passes for a slope. It is NaN for shuffled runs.

    Repeats that differ less from their neighbours than from their level's mean tell how slow the noise is.
    """
    level, _ = pd.factorize(levels)
    runs = np.bincount(level)
    if (np.diff(level) < 0).any() or runs.min() < _MIN_REPEATS_FOR_DRIFT:
        return np.nan
    residuals = y - _fitted_slope(x, y) * x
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
    """Return the variance of a weighted sum of unit noise, at each of the correlations between neighbours."""
    lags = np.arange(1, min(len(weights), _LONGEST_LAG))
    products = np.array([weights[lag:] @ weights[:-lag] for lag in lags])
    return weights @ weights + 2 * (_CORRELATIONS[:, None] ** lags) @ products


def _margin_of_stretches(x: Floats, y: Floats) -> float:
    """Return the jackknife's margin: how far the slope moves as each stretch of time is left out."""
    if len(x) < STRETCHES:
        return np.nan
    stretch = np.arange(len(x)) * STRETCHES // len(x)
    slopes = np.array([_fitted_slope(x[stretch != out], y[stretch != out]) for out in range(STRETCHES)])
    return margin(np.sqrt((STRETCHES - 1) * slopes.var()), STRETCHES - 1)


def _squares_about_line(x: Floats, y: Floats) -> float:
    residuals = y - y.mean() - _fitted_slope(x, y) * (x - x.mean())
    return float(residuals @ residuals)


def _squares_about_two_terms(x: Floats, y: Floats) -> float:
    """Sum the squared relative errors of CPI = core cycles + stall time x frequency."""
    ones = np.ones(len(x))
    terms = np.column_stack([ones, np.exp(x)]) / np.exp(y)[:, None]
    residuals = terms @ np.linalg.lstsq(terms, ones)[0] - 1
    return float(residuals @ residuals)
