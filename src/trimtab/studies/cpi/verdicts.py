"""Which CPI holds still when only the clock changes."""

from typing import Literal, TypedDict

import numpy as np
import pandas as pd

from trimtab.studies.cpi.runs import numbers
from trimtab.studies.cpi.slopes import log_slope

STEADY = 0.10
"""A CPI that the clock alone moves by more than this is no good for spotting interference."""
EVEN_SLOPE = 0.5
"""The slopes of the two CPIs differ by 1, so at this slope of cycles CPI they are equally steep."""

CpiName = Literal["cycles", "ref-cycles"]
Verdict = Literal[CpiName, "neither", "undecided", "none"]


class VerdictRow(TypedDict):
    """The columns of verdicts.csv, after a group's labels and basis."""

    verdict: Verdict
    steadier: CpiName | Literal[""]
    stall_share: float
    cpi_change: float
    ref_cpi_change: float
    evidence: str


_NO_VERDICT = VerdictRow(
    verdict="none",
    steadier="",
    stall_share=np.nan,
    cpi_change=np.nan,
    ref_cpi_change=np.nan,
    evidence="Needs three counted runs at two or more verified frequencies, 10% apart.",
)


def verdict_row(runs: pd.DataFrame) -> VerdictRow:
    """Only counted runs at verified frequencies count."""
    runs = runs[runs["verified"]]
    ghz = runs["achieved_ghz"]
    slope, margin = log_slope(ghz, runs["cpi"])
    if np.isnan(margin) or numbers(runs, "requested_ghz").nunique() < 2:
        return _NO_VERDICT
    span = ghz.max() / ghz.min()
    slopes: dict[CpiName, float] = {"cycles": slope, "ref-cycles": slope - 1}
    cpi_change = _change(span, slopes["cycles"])
    ref_cpi_change = _change(span, slopes["ref-cycles"])
    steadier: CpiName = "cycles" if slope < EVEN_SLOPE else "ref-cycles"
    evidence = (
        f"From {ghz.min():.2f} to {ghz.max():.2f} GHz the clock alone moves cycles CPI by {cpi_change:+z.0%} and "
        f"ref-cycles CPI by {ref_cpi_change:+z.0%} (slope {slope:z.2f} ± {margin:.2f}, {len(runs)} verified runs)."
    )
    return VerdictRow(
        verdict=_verdict(steadier, abs(slopes[steadier]), margin, span),
        steadier=steadier,
        stall_share=float(np.clip(slope, 0, 1)),
        cpi_change=cpi_change,
        ref_cpi_change=ref_cpi_change,
        evidence=evidence,
    )


def _change(span: float, slope: float) -> float:
    """How far a CPI moves when the clock rises by the factor `span`: 4 times the clock at slope 0.5 gives +100%."""
    return span**slope - 1


def _verdict(steadier: CpiName, steepness: float, margin: float, span: float) -> Verdict:
    """The slope's whole confidence interval must lie on one side of the limit."""
    if _change(span, steepness + margin) <= STEADY:
        return steadier
    if _change(span, steepness - margin) > STEADY:
        return "neither"
    return "undecided"
