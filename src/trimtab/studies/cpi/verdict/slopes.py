"""How the two CPIs move with frequency."""

from typing import Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from trimtab.analysis.counts.runs import TimeSource, level_of, ns_per_instruction, numbers, time_source
from trimtab.model.counts import UNPINNED
from trimtab.studies.cpi.verdict.slope_margins import (
    FITTED_TERMS,
    fitted_slope,
    margin_of_drift,
    margin_of_levels,
    margin_of_runs,
    margin_of_stretches,
)

MIN_SPAN = 1.1
"""Frequencies must differ by this factor, or a slope is only noise."""

FrequencySource = Literal["achieved", "relative", "requested"]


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
    """One instruction takes core_cpi / GHz + stall_ns nanoseconds."""

    core_cpi: float = np.nan
    stall_ns: float = np.nan
    residual: float = np.nan  # the root mean square of the relative errors


def slope_row(runs: pd.DataFrame) -> SlopeRow:
    """For one group's usable runs, of which there may be none."""
    runs = in_order_of_time(runs)
    frequency, source = _frequency(runs)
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
    """By the column time_s if every run has one, and otherwise as they stand."""
    if "time_s" not in runs:
        return runs
    time_s = pd.to_numeric(runs["time_s"], errors="coerce")
    return runs if time_s.isna().any() else runs.iloc[time_s.argsort(kind="stable")]


def log_slope(frequency: pd.Series, cpi: pd.Series, levels: pd.Series | None = None) -> Slope:
    """The least-squares slope of log CPI against log frequency, and its 95% margin.

    Runs at one of the `levels` may share their noise. So may neighbours in time, which is the order of the runs.
    """
    known = frequency.notna() & cpi.notna()
    if not _spans_enough(frequency[known]):
        return Slope()
    x = np.log(frequency[known].to_numpy(float))
    y = np.log(cpi[known].to_numpy(float))
    if levels is None:
        with_shared_noise = margin_of_stretches(x, y)
    else:
        with_shared_noise = np.fmax(margin_of_levels(x, y, levels[known]), margin_of_drift(x, y, levels[known]))
    return Slope(fitted_slope(x, y), float(np.fmax(margin_of_runs(x, y), with_shared_noise)))


def _spans_enough(frequency: pd.Series) -> bool:
    if frequency.empty:
        return False
    return bool(np.ptp(np.log(frequency.to_numpy())) >= np.log(MIN_SPAN))


def _set_levels(runs: pd.DataFrame) -> pd.Series | None:
    """None unless the clock was set to two levels or more."""
    levels = level_of(runs)
    return levels if levels[levels != UNPINNED].nunique() > 1 else None


def _frequency(runs: pd.DataFrame) -> tuple[pd.Series, FrequencySource]:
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
    if len(ghz) == FITTED_TERMS:
        return TwoTerms(core_cpi, stall_ns)
    relative_errors = terms @ [core_cpi, stall_ns] - 1
    return TwoTerms(core_cpi, stall_ns, np.sqrt(np.mean(relative_errors**2)))
