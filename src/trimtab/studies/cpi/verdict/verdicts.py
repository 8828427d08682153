"""Which CPI holds still when only the clock changes, in each group and in all of them."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from trimtab.analysis.counts.cpi2 import MIN_CPU_USE
from trimtab.analysis.counts.runs import level_of, numbers
from trimtab.model.counts import TURBO
from trimtab.studies.cpi.part import CpiName, Watch
from trimtab.studies.cpi.verdict.slopes import MIN_SPAN, STRETCHES, Slope, in_order_of_time, log_slope

STEADY = 0.10
"""A CPI that the clock alone moves by more than this is no good for spotting interference."""
EVEN_SLOPE = 0.5
"""The slopes of the two CPIs differ by 1, so at this slope of cycles CPI they are equally steep."""
_BULK = (0.05, 0.95)
"""These quantiles of an observed clock must differ, so that a few odd samples make no range."""

Verdict = Literal[CpiName, "neither", "undecided", "none"]
RuledOut = Literal[CpiName, "both", ""]
Clock = Literal["pinned", "observed", ""]
SamplesOf = Callable[[pd.DataFrame], pd.DataFrame]
OTHER: dict[CpiName, CpiName] = {"cycles": "ref-cycles", "ref-cycles": "cycles"}


class VerdictRow(TypedDict):
    """The columns of verdicts.csv, after a group's labels and basis."""

    verdict: Verdict
    steadier: CpiName | Literal[""]
    stall_share: float
    cpi_change: float
    ref_cpi_change: float
    evidence: str
    ruled_out: RuledOut
    clock: Clock
    cpi_slope: float
    cpi_slope_margin: float
    clock_levels: float  # NaN where the clock was observed


_NO_VERDICT = VerdictRow(
    verdict="none",
    steadier="",
    stall_share=np.nan,
    cpi_change=np.nan,
    ref_cpi_change=np.nan,
    evidence=(
        "Needs three counted runs at two or more verified frequencies, 10% apart, "
        f"or {STRETCHES} samples whose clock varied as much."
    ),
    ruled_out="",
    clock="",
    cpi_slope=np.nan,
    cpi_slope_margin=np.nan,
    clock_levels=np.nan,
)


class _Fit(NamedTuple):
    slope: Slope
    frequency: pd.Series
    in_ghz: bool  # otherwise it is known only up to a factor
    clock: Clock
    points: str  # how many, and of what
    levels: float = np.nan


def samples_by_run(intervals: pd.DataFrame | None) -> SamplesOf:
    """Return a function that gives the busy intervals of some runs, each with its run's nominal rate."""
    rows_of = {} if intervals is None else intervals.groupby("record", observed=True).indices

    def samples_of(runs: pd.DataFrame) -> pd.DataFrame:
        if intervals is None or "record" not in runs:
            return pd.DataFrame()
        rates = zip(runs["record"], numbers(runs, "nominal_ghz"), strict=True)
        frames = [intervals.iloc[rows_of[name]].assign(nominal_ghz=ghz) for name, ghz in rates if name in rows_of]
        if not frames:
            return pd.DataFrame()
        samples = pd.concat(frames, ignore_index=True)
        return samples[~(samples["cpu_use"] < MIN_CPU_USE)]

    return samples_of


def verdict_row(runs: pd.DataFrame, samples_of: SamplesOf) -> VerdictRow:
    """Judge one group by the runs whose clock was set, or else by those whose clock was left to wander."""
    runs = in_order_of_time(runs[runs["valid"] & (runs["basis"] == "counted")])
    fit = _pinned_fit(runs)
    if fit is None and numbers(runs, "requested_ghz").isna().any():
        fit = _observed_fit(runs, "run") or _observed_fit(samples_of(runs), "sample")
    return _NO_VERDICT if fit is None else _judged(fit)


def _pinned_fit(runs: pd.DataFrame) -> _Fit | None:
    is_turbo = (level_of(runs) == TURBO) & runs["achieved_ghz"].notna()
    runs = runs[runs["verified"] | is_turbo]
    levels = level_of(runs)
    if levels.nunique() < 2:
        return None
    slope = log_slope(runs["achieved_ghz"], runs["cpi"], levels)
    if np.isnan(slope.margin):
        return None
    points = f"{runs['verified'].sum():,} verified runs"
    if is_turbo.any():
        points = f"{len(runs):,} runs, {is_turbo.sum():,} of them at turbo"
    return _Fit(slope, runs["achieved_ghz"], True, "pinned", points, levels.nunique())


def _observed_fit(samples: pd.DataFrame, noun: str) -> _Fit | None:
    frequency = numbers(samples, "cpi") / numbers(samples, "ref_cpi")
    nominal_ghz = numbers(samples, "nominal_ghz")
    in_ghz = bool(nominal_ghz.notna().any())
    if in_ghz:
        frequency = frequency * nominal_ghz
    frequency = frequency.dropna()
    if len(frequency) < STRETCHES:
        return None
    slow, fast = frequency.quantile(_BULK)
    if fast / slow < MIN_SPAN:
        return None
    slope = log_slope(frequency, samples["cpi"][frequency.index])
    return _Fit(slope, frequency, in_ghz, "observed", f"{len(frequency):,} {noun}s, observed and not pinned")


def _judged(fit: _Fit) -> VerdictRow:
    slope, margin = fit.slope
    span = fit.frequency.max() / fit.frequency.min()
    steadier: CpiName = "cycles" if slope < EVEN_SLOPE else "ref-cycles"
    out = ruled_out(fit.slope, span)
    verdict: Verdict = "neither" if out == "both" else "undecided"
    if _cpi_change(span, min(abs(slope), abs(slope - 1)) + margin) <= STEADY:
        verdict = steadier
    return VerdictRow(
        verdict=verdict,
        steadier=steadier,
        stall_share=float(np.clip(slope, 0, 1)),
        cpi_change=_cpi_change(span, slope),
        ref_cpi_change=_cpi_change(span, slope - 1),
        evidence=_verdict_evidence(fit, span),
        ruled_out=out,
        clock=fit.clock,
        cpi_slope=slope,
        cpi_slope_margin=margin,
        clock_levels=fit.levels,
    )


def ruled_out(slope: Slope, span: float) -> RuledOut:
    """Return the CPI that the clock moves too far, over the whole interval of the slope of cycles CPI."""
    cycles_moves = _cpi_change(span, abs(slope.value) - slope.margin) > STEADY
    ref_cycles_moves = _cpi_change(span, abs(slope.value - 1) - slope.margin) > STEADY
    if cycles_moves:
        return "both" if ref_cycles_moves else "cycles"
    return "ref-cycles" if ref_cycles_moves else ""


def _cpi_change(span: float, slope: float) -> float:
    """Return how far a CPI moves if the clock rises by the factor `span`: 4 times at slope 0.5 gives +100%."""
    with np.errstate(over="ignore"):
        return float(np.float64(span) ** slope - 1)


def _verdict_evidence(fit: _Fit, span: float) -> str:
    slope, margin = fit.slope
    rise = f"As the clock rises by {span - 1:.0%}"
    if fit.in_ghz:
        rise = f"From {fit.frequency.min():.2f} to {fit.frequency.max():.2f} GHz"
    cycles = _movement("cycles CPI", span, fit.slope)
    ref_cycles = _movement("ref-cycles CPI", span, Slope(slope - 1, margin))
    return f"{rise}, {cycles}, and {ref_cycles}. The slope is {slope:z.2f} ± {margin:.2f}, from {fit.points}."


def _movement(name: str, span: float, slope: Slope) -> str:
    low = _cpi_change(span, slope.value - slope.margin)
    high = _cpi_change(span, slope.value + slope.margin)
    interval = f"({low:+z,.0%} to {high:+z,.0%})"
    if round(low, 2) <= 0 <= round(high, 2):
        return f"no effect is shown on {name} {interval}"
    return f"{name} moves by {_cpi_change(span, slope.value):+z,.0%} {interval}"


def which_to_watch(verdicts: pd.DataFrame) -> Watch:
    """Answer for all groups: a CPI is named if it holds steady in one, and each judged one is against the other."""
    judged = verdicts[verdicts["verdict"] != "none"]
    if all(speak_against(judged, name).any() for name in OTHER):
        return "depends"
    for name, other in OTHER.items():
        if (judged["verdict"] == name).any() and speak_against(judged, other).all():
            return name
    return "undecided"


def speak_against(verdicts: pd.DataFrame, name: CpiName) -> pd.Series:
    return verdicts["ruled_out"].isin([name, "both"]) | (verdicts["verdict"] == OTHER[name])
