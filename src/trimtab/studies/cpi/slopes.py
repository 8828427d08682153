"""How the two CPIs move with frequency."""

from typing import Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.studies.cpi.margins import margin
from trimtab.studies.cpi.runs import TimeSource, ns_per_instruction, numbers, time_source

MIN_SPAN = 1.1
"""Frequencies must differ by this factor, or a slope is only noise."""
FITTED_TERMS = 2
"""Both fits have two unknowns, so two runs fit exactly and say nothing of the error."""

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
    frequency, source = _frequency(runs)
    # An estimate's clock is a probe's, whose noise would pass for a slope.
    if (runs["basis"] == "estimated").any() and numbers(runs, "requested_ghz").nunique() < 2:
        frequency = pd.Series(np.nan, runs.index)
    time = ns_per_instruction(runs)
    has_ref_cycles = runs["ref_cpi"].notna().any()
    cycles = log_slope(frequency, runs["cpi"])
    ref_cycles = log_slope(frequency, runs["ref_cpi"] if has_ref_cycles else time)
    fit = TwoTerms() if source == "relative" else _two_term_fit(frequency, time)
    return SlopeRow(
        cpi_slope=cycles.value,
        ref_cpi_slope=ref_cycles.value,
        basis=runs["basis"].iloc[0] if len(runs) else "",
        cpi_slope_margin=cycles.margin,
        ref_cpi_slope_margin=ref_cycles.margin,
        runs=len(runs),
        frequency=source,
        ref_source="ref_cycles" if has_ref_cycles else time_source(runs),
        core_cpi=fit.core_cpi,
        stall_ns=fit.stall_ns,
        fit_residual=fit.residual,
    )


def log_slope(frequency: pd.Series, value: pd.Series) -> Slope:
    """The least-squares slope of log value against log frequency, and its 95% margin."""
    known = frequency.notna() & value.notna()
    if not _spans_enough(frequency[known]):
        return Slope()
    x = _centred_logs(frequency[known])
    y = _centred_logs(value[known])
    slope = float(x @ y / (x @ x))
    degrees_of_freedom = len(x) - FITTED_TERMS
    if not degrees_of_freedom:
        return Slope(slope)
    variance = ((y - slope * x) ** 2).sum() / degrees_of_freedom
    standard_error = np.sqrt(variance / (x @ x))
    return Slope(slope, margin(standard_error, degrees_of_freedom))


def _spans_enough(frequency: pd.Series) -> bool:
    if frequency.empty:
        return False
    return bool(np.ptp(np.log(frequency.to_numpy())) >= np.log(MIN_SPAN))


def _centred_logs(values: pd.Series) -> Floats:
    logs = np.log(values.to_numpy())
    return logs - logs.mean()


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
