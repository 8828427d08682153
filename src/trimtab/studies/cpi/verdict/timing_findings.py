"""What runs that were only timed can tell."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from trimtab.analysis.counts.groups import group_names
from trimtab.analysis.counts.runs import in_sweep, is_disturbed, level_of, numbers
from trimtab.analysis.counts.words import ANTAGONIST, by_chance, interval, level_in_words, percent
from trimtab.analysis.stats.estimates import Estimate, ratio_of_means, stand_out
from trimtab.model.counts import UNPINNED
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.cpi.verdict.findings import MOST_NAMED

_LATENCIES = {"latency_p50_ms": "a median latency", "latency_p99_ms": "a 99th-percentile latency"}


class TimingFindings(NamedTuple):
    lead: str
    lead_has_margin: bool
    others: list[str]


def timing_findings(timings: pd.DataFrame, runs: pd.DataFrame, keys: Sequence[str]) -> TimingFindings:
    """Tell how long the runs take. `timings` has the column `group`."""
    rows = [row for _, row in timings.sort_values("elapsed_s", kind="stable").iterrows()]
    sentences = [_timing(row) for row in rows[:MOST_NAMED]]
    if len(rows) > MOST_NAMED:
        sentences.append(f"timings.csv has {len(rows) - MOST_NAMED:,} more.")
    has_margin = any(pd.notna(row["elapsed_margin_s"]) for row in (rows[0], rows[-1]))
    if len(rows) == 1:
        return TimingFindings(sentences[0], has_margin, [])
    if antagonist := _antagonist(runs, keys):
        return TimingFindings(antagonist, False, sentences)
    ends = [f"{_mean_time(row)} ({row['group']}{_at(row['clock_level'])})" for row in (rows[0], rows[-1])]
    return TimingFindings(f"A run takes from {ends[0]} to {ends[1]}.", has_margin, sentences)


def _duration_of(row: pd.Series, column: str) -> str:
    return duration(1e3 * row[column])


def _mean_time(row: pd.Series) -> str:
    margin = "" if pd.isna(row["elapsed_margin_s"]) else f" ± {_duration_of(row, 'elapsed_margin_s')}"
    return f"{_duration_of(row, 'elapsed_s')}{margin}"


def _at(clock_level: str) -> str:
    return "" if clock_level == UNPINNED else f" at {level_in_words(clock_level)}"


def _timing(row: pd.Series) -> str:
    spread = ""
    if pd.notna(row["elapsed_std_s"]):
        spread = f", from {_duration_of(row, 'elapsed_min_s')} to {_duration_of(row, 'elapsed_max_s')}"
        spread += f", with a standard deviation of {_duration_of(row, 'elapsed_std_s')}"
    runs = f"{count(row['runs'], 'run')}{spread}"
    return f"{row['group']} takes {_mean_time(row)}{_at(row['clock_level'])} ({runs}).{_service_figures(row)}"


def _service_figures(row: pd.Series) -> str:
    parts = [f"{words} of {duration(row[name])}" for name, words in _LATENCIES.items() if pd.notna(row.get(name))]
    if pd.notna(row.get("throughput_per_s")):
        parts.append(f"a throughput of {number(row['throughput_per_s'])} a second")
    return f" The runs report, on average, {listing(parts)}." if parts else ""


def _antagonist(runs: pd.DataFrame, keys: Sequence[str]) -> str:
    """Tell what the antagonist costs the group that fares worst; nothing, if no group ran with and without it."""
    ratios = _disturbed_over_quiet(runs, keys)
    if not ratios:
        return ""
    is_shown = stand_out(pd.Series({name: ratio.p_value for name, ratio in ratios.items()}))
    name = max(ratios, key=lambda other: (is_shown[other], ratios[other].value))
    ratio = ratios[name]
    if not ratio.has_interval:
        return f"To tell what the {ANTAGONIST} costs, repeat the runs, with it and without."
    if not is_shown[name]:
        return f"For the {ANTAGONIST} no effect is shown on the time of {name} ({interval(ratio)}{by_chance(ratio)})."
    advice = ", so keep the two apart" if ratio.value > 1 else ""
    return f"Beside the {ANTAGONIST}, the time of {name} changes by {percent(ratio.value)} ({interval(ratio)}){advice}."


def _disturbed_over_quiet(runs: pd.DataFrame, keys: Sequence[str]) -> dict[str, Estimate]:
    seconds = numbers(runs, "elapsed_s")
    timed = runs[runs["valid"] & in_sweep(runs) & (runs["basis"] == "timed") & (seconds > 0)]
    names = group_names(timed, keys, runs, apart=["antagonist"]) + level_of(timed).map(_at)
    ratios = {}
    for name, group in timed.groupby(names, sort=False):
        disturbed = is_disturbed(group)
        if disturbed.any() and not disturbed.all():
            own = numbers(group, "elapsed_s")
            ratios[str(name)] = ratio_of_means(own[disturbed], own[~disturbed])
    return ratios
