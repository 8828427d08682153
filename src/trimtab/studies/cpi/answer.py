"""The best answer that the runs allow to the study's question: which CPI should be watched?"""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from trimtab.studies.cpi.runs import level_of
from trimtab.studies.cpi.verdicts import EVEN_SLOPE, CpiName, Verdict

MIN_GROUPS_FOR_A_TREND = 8
CLEAR_CORRELATION = 0.5


@dataclass(frozen=True)
class Trend:
    """A numeric label, such as threads, with which the stall share clearly moves."""

    label: str
    correlation: float  # of ranks
    low_values_favour: CpiName
    high_values_favour: CpiName


@dataclass(frozen=True)
class Verdicts:
    """Some groups ran at several verified frequencies."""

    overall: Verdict
    groups: int
    names: dict[Verdict, list[str]]  # the groups that have each verdict
    cycles_steadier: int
    ref_cycles_steadier: int
    trends: list[Trend]
    evidence: dict[str, str]  # of the groups with the least and the greatest stall share


@dataclass(frozen=True)
class UnverifiedSlopes:
    """Frequencies differed, but too few were verified."""

    groups: int
    cycles_steadier: int
    least: float
    greatest: float


@dataclass(frozen=True)
class Level:
    """A group's means at one level of the clock."""

    group: str
    basis: str
    runs: int
    cpi: float
    cpi_margin: float
    ref_cpi: float
    achieved_ghz: float
    is_verified: bool


@dataclass(frozen=True)
class OnlyLevels:
    """There are CPIs, but no counted slope."""

    any_counted: bool
    lowest: Level  # by cycles CPI
    highest: Level
    levels: list[Level]


Answer = Verdicts | UnverifiedSlopes | OnlyLevels


def best_answer(tables: Mapping[str, pd.DataFrame]) -> Answer | None:
    """`tables` have the column `group`. None if no run gave a CPI."""
    verdicts = tables["verdicts"]
    # Release 1 wrote no header for a table with no rows.
    if len(verdicts) and (verdicts["verdict"] != "none").any():
        return _verdicts(verdicts[verdicts["verdict"] != "none"])
    if tables["levels"].empty:
        return None
    any_counted = bool((tables["levels"]["basis"] == "counted").any())
    slopes = tables["slopes"]["cpi_slope"].dropna()
    if any_counted and len(slopes):
        return UnverifiedSlopes(len(slopes), int((slopes < EVEN_SLOPE).sum()), slopes.min(), slopes.max())
    levels = _levels(tables["levels"], tables["runs"])
    lowest = levels[tables["levels"]["cpi"].argmin()]
    highest = levels[tables["levels"]["cpi"].argmax()]
    return OnlyLevels(any_counted, lowest, highest, levels)


def _verdicts(verdicts: pd.DataFrame) -> Verdicts:
    extremes = verdicts.sort_values("stall_share").iloc[[0, -1]].drop_duplicates("group")
    return Verdicts(
        overall=_overall(set(verdicts["verdict"])),
        groups=len(verdicts),
        names={verdict: rows["group"].to_list() for verdict, rows in verdicts.groupby("verdict")},
        cycles_steadier=int((verdicts["steadier"] == "cycles").sum()),
        ref_cycles_steadier=int((verdicts["steadier"] == "ref-cycles").sum()),
        trends=_trends(verdicts),
        evidence=extremes.set_index("group")["evidence"].to_dict(),
    )


def _overall(verdicts: set[Verdict]) -> Verdict:
    settled = verdicts - {"undecided"}
    if not settled:
        return "undecided"
    if len(settled) > 1:
        return "neither"
    return settled.pop()


def _trends(verdicts: pd.DataFrame) -> list[Trend]:
    if len(verdicts) < MIN_GROUPS_FOR_A_TREND:
        return []
    trends = []
    labels = verdicts.columns[: verdicts.columns.get_loc("basis")]
    for label in labels:
        values = pd.to_numeric(verdicts[label], errors="coerce")
        if values.isna().any() or values.nunique() == 1:
            continue
        correlation = values.corr(verdicts["stall_share"], method="spearman")
        if correlation >= CLEAR_CORRELATION:
            trends.append(Trend(label, correlation, low_values_favour="cycles", high_values_favour="ref-cycles"))
        elif correlation <= -CLEAR_CORRELATION:
            trends.append(Trend(label, correlation, low_values_favour="ref-cycles", high_values_favour="cycles"))
    return trends


def _levels(levels: pd.DataFrame, runs: pd.DataFrame) -> list[Level]:
    verified = runs[runs["verified"]]
    verified_levels = set(zip(verified["group"], level_of(verified), strict=True))
    return [
        Level(
            group=row.group,
            basis=row.basis,
            runs=row.runs,
            cpi=row.cpi,
            cpi_margin=row.cpi_margin,
            ref_cpi=row.ref_cpi,
            achieved_ghz=row.achieved_ghz,
            is_verified=(row.group, row.clock_level) in verified_levels,
        )
        for row in levels.itertuples()
    ]
