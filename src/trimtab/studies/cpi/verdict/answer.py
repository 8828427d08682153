"""What the groups' verdicts answer to the study's question: which CPI should be watched?"""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from trimtab.analysis.stats.estimates import rank_correlation
from trimtab.studies.cpi.part import CpiName, Watch
from trimtab.studies.cpi.verdict.verdicts import EVEN_SLOPE, OTHER, Verdict, speak_against, which_to_watch

MIN_GROUPS_FOR_A_TREND = 8
CLEAR_CORRELATION = 0.5

Standing = Literal[Verdict, "not-cycles", "not-ref-cycles"]
"""A group's verdict. An undecided group may still rule one CPI out."""
_RULING_OUT: dict[CpiName, Standing] = {"cycles": "not-cycles", "ref-cycles": "not-ref-cycles"}


@dataclass(frozen=True)
class Trend:
    """A numeric label, such as threads, with which the stall share clearly moves."""

    label: str
    correlation: float  # of ranks
    low: float
    high: float
    low_values_favour: CpiName


@dataclass(frozen=True)
class Verdicts:
    """The answer where some groups ran at several frequencies that the counters show."""

    watch: Watch
    groups: int  # with a verdict or without
    names: dict[Standing, list[str]]
    ruled_out: list[CpiName]  # by any group
    observed: list[str]  # the groups whose clock was not pinned
    has_two_levels: bool
    cycles_steadier: int
    ref_cycles_steadier: int
    trends: list[Trend]
    evidence: dict[str, str]  # of the groups with the least and the greatest stall share


def overall_verdict(verdicts: pd.DataFrame) -> Verdicts | None:
    """Sum up the groups' verdicts, or return None if no group has one. `verdicts` has the column `group`."""
    judged = verdicts[verdicts["verdict"] != "none"]
    if judged.empty:
        return None
    extremes = judged.sort_values("stall_share").iloc[[0, -1]].drop_duplicates("group")
    cycles_steadier, ref_cycles_steadier = shown_steadier(judged)
    return Verdicts(
        watch=which_to_watch(verdicts),
        groups=len(verdicts),
        names={standing: names.to_list() for standing, names in verdicts["group"].groupby(_group_standings(verdicts))},
        ruled_out=[name for name in OTHER if speak_against(judged, name).any()],
        observed=judged["group"][judged["clock"] == "observed"].to_list(),
        has_two_levels=bool((judged["clock_levels"] == 2).any()),
        cycles_steadier=cycles_steadier,
        ref_cycles_steadier=ref_cycles_steadier,
        trends=_trends(judged),
        evidence=extremes.set_index("group")["evidence"].to_dict(),
    )


def _group_standings(verdicts: pd.DataFrame) -> pd.Series:
    if_undecided = verdicts["ruled_out"].map(lambda name: _RULING_OUT.get(name, "undecided"))
    return verdicts["verdict"].mask(verdicts["verdict"] == "undecided", if_undecided)


def shown_steadier(slopes: pd.DataFrame) -> tuple[int, int]:
    """Count the groups whose whole interval favours cycles CPI, and those where it favours ref-cycles CPI."""
    lead = EVEN_SLOPE - slopes["cpi_slope"]
    return int((lead > slopes["cpi_slope_margin"]).sum()), int((-lead > slopes["cpi_slope_margin"]).sum())


def _trends(verdicts: pd.DataFrame) -> list[Trend]:
    if len(verdicts) < MIN_GROUPS_FOR_A_TREND:
        return []
    trends = []
    labels = verdicts.columns[: verdicts.columns.get_loc("basis")]
    for label in labels:
        values = pd.to_numeric(verdicts[label], errors="coerce")
        if values.isna().any() or values.nunique() == 1:
            continue
        correlation, low, high, _ = rank_correlation(values, verdicts["stall_share"])
        if correlation >= CLEAR_CORRELATION and low > 0:
            trends.append(Trend(label, correlation, low, high, "cycles"))
        elif correlation <= -CLEAR_CORRELATION and high < 0:
            trends.append(Trend(label, correlation, low, high, "ref-cycles"))
    return trends
