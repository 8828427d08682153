"""One scope's alert: its CPI, its threshold and its incidents."""

import math
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.series import CountSeries, Mark, floats, is_mostly_multiplexed
from trimtab.studies.cpi.production.clock import (
    Following,
    Grounds,
    Metric,
    MetricChoice,
    choose_metric,
    following,
    rough_stall_share,
)
from trimtab.studies.cpi.production.episodes import AlertLimit, alert_limit, episodes, lowered, ordinary, rough_limit
from trimtab.studies.cpi.production.gaps import counts_of_cycles

MIN_INTERVALS = 20
"""Fewer tell too little of the noise to set a threshold."""
_MOST_ROUNDS = 6
_THRESHOLD_DIGITS = 3


class AlertRow(TypedDict):
    """The columns of alerts.csv."""

    scope: str
    alert_on: Metric | Literal[""]
    threshold: float
    typical: float
    episodes: int
    grounds: Grounds
    ref_weight: float  # the CPI is cycles^(1 - ref_weight) x ref-cycles^ref_weight / instructions
    stall_share: float
    stall_share_margin: float
    clock_span: float  # the fastest clock over the slowest
    lower_share: float  # of the intervals, in stretches as far below the typical CPI as the threshold is above it
    intervals: int
    basis: Literal["counted", "estimated"]


class EpisodeRow(TypedDict):
    """The columns of anomalies.csv."""

    scope: str
    start_s: float
    end_s: float
    alert_on: Metric
    value: float  # the median
    threshold: float
    rise: float  # over the typical value
    intervals: int


@dataclass(frozen=True)
class _Judgement:
    choice: MetricChoice
    fit: Following
    values: Floats
    limit: AlertLimit


def alert(series: CountSeries, marks: Ints) -> tuple[AlertRow, list[EpisodeRow]]:
    rows = series.rows[marks == Mark.NONE]
    names = counts_of_cycles(series)
    logs = [np.log(floats(rows[name]) / floats(rows["instructions"])) for name in names]
    only: Metric = "cycles" if names[0] == "cycles" else "ref-cycles"
    row = AlertRow(
        scope=series.scope,
        alert_on=only if len(rows) else "",
        threshold=math.nan,
        typical=math.exp(np.median(logs[0])) if len(rows) else math.nan,
        episodes=0,
        grounds="too few intervals",
        ref_weight=0.0 if only == "cycles" else 1.0,
        stall_share=math.nan,
        stall_share_margin=math.nan,
        clock_span=math.nan,
        lower_share=math.nan,
        intervals=len(rows),
        basis="estimated" if is_mostly_multiplexed(series.rows) else "counted",
    )
    if len(rows) < MIN_INTERVALS:
        return row, []
    judged = _judge(cpi=logs[0], clock=logs[0] - logs[-1])
    metric = only
    if len(names) == 1:
        row["grounds"] = "one CPI"
    else:
        metric = judged.choice.metric
        _add_choice(row, judged)
    found = _episode_rows(series.scope, metric, judged, floats(rows["start_s"]), floats(rows["time_s"]))
    row["threshold"] = _from_log(judged.limit.threshold)
    row["typical"] = math.exp(judged.limit.typical)
    row["episodes"] = len(found)
    row["lower_share"] = float(lowered(judged.values, judged.limit).mean())
    return row, found


def _add_choice(row: AlertRow, judged: _Judgement) -> None:
    row["alert_on"] = judged.choice.metric
    row["grounds"] = judged.choice.grounds
    row["ref_weight"] = judged.choice.weight
    row["clock_span"] = math.exp(judged.fit.span)
    if judged.choice.grounds != "steady clock":
        row["stall_share"] = judged.fit.stall_share
        row["stall_share_margin"] = judged.fit.margin


def _judge(cpi: Floats, clock: Floats) -> _Judgement:
    """Learn from the intervals outside incidents, find the incidents anew, and go on until they stay the same."""
    without_clock = cpi - rough_stall_share(clock, cpi) * clock
    quiet = ordinary(without_clock, rough_limit(without_clock))
    for _ in range(_MOST_ROUNDS):
        judged = _learn(cpi, clock, quiet)
        before = quiet
        quiet = ordinary(judged.values, judged.limit)
        if np.array_equal(quiet, before):
            break
    return judged


def _learn(cpi: Floats, clock: Floats, quiet: Flags) -> _Judgement:
    fit = following(clock[quiet], cpi[quiet])
    choice = choose_metric(fit)
    values = cpi - choice.weight * clock
    ends = np.array([fit.slowest, fit.fastest]) - np.median(clock[quiet])
    by_clock = float(((fit.stall_share - choice.weight) * ends).max())
    exact = alert_limit(values[quiet], (cpi - fit.stall_share * clock)[quiet], by_clock)
    # The threshold that is applied is the one that is told.
    return _Judgement(choice, fit, values, AlertLimit(exact.typical, math.log(_from_log(exact.threshold))))


def _from_log(threshold: float) -> float:
    return float(f"{np.exp(threshold):.{_THRESHOLD_DIGITS}g}")


def _episode_rows(scope: str, metric: Metric, judged: _Judgement, start_s: Floats, time_s: Floats) -> list[EpisodeRow]:
    rows = []
    for episode in episodes(judged.values, judged.limit, start_s, time_s):
        value = np.median(judged.values[episode])
        rows.append(
            EpisodeRow(
                scope=scope,
                start_s=start_s[episode][0],
                end_s=time_s[episode][-1],
                alert_on=metric,
                value=math.exp(value),
                threshold=_from_log(judged.limit.threshold),
                rise=math.expm1(value - judged.limit.typical),
                intervals=len(time_s[episode]),
            )
        )
    return rows
