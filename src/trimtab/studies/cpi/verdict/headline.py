"""One answer for all groups: which CPI to watch."""

from typing import Literal

import numpy as np
import pandas as pd

from trimtab.studies.cpi.verdict.slopes import Slope
from trimtab.studies.cpi.verdict.verdicts import CpiName, ruled_out

Watch = Literal[CpiName, "depends", "undecided"]
OTHER: dict[CpiName, CpiName] = {"cycles": "ref-cycles", "ref-cycles": "cycles"}


def which_to_watch(verdicts: pd.DataFrame) -> Watch:
    """A CPI is named only if it holds steady somewhere, and every group with a verdict speaks against the other."""
    judged = verdicts[verdicts["verdict"] != "none"]
    if all(speak_against(judged, name).any() for name in OTHER):
        return "depends"
    for name, other in OTHER.items():
        if (judged["verdict"] == name).any() and speak_against(judged, other).all():
            return name
    return "undecided"


def speak_against(verdicts: pd.DataFrame, name: CpiName) -> pd.Series:
    return verdicts["ruled_out"].isin([name, "both"]) | (verdicts["verdict"] == OTHER[name])


def with_intervals(verdicts: pd.DataFrame, slopes: pd.DataFrame) -> pd.DataFrame:
    """Release 1 kept a verdict's margin only in `slopes`, whose rows are the same groups."""
    if "ruled_out" in verdicts:
        return verdicts
    spans = (1 + verdicts["cpi_change"]) / (1 + verdicts["ref_cpi_change"])
    values = np.log1p(verdicts["cpi_change"]) / np.log(spans)
    margins = slopes["cpi_slope_margin"]
    out = [ruled_out(Slope(value, margin), span) for value, margin, span in zip(values, margins, spans, strict=True)]
    return verdicts.assign(
        ruled_out=out, clock="pinned", cpi_slope=values, cpi_slope_margin=margins, clock_levels=np.nan
    )
