"""A file of counts over time, cut into a series for each scope and run."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats
from trimtab.model.series import COUNT_COLUMNS, CountSeries, Mark, floats, is_mostly_multiplexed, multiplexed
from trimtab.readers.perf.intervals import total_of_known
from trimtab.readers.tables.cells import Column
from trimtab.readers.tables.headers import closest_header, missing_columns
from trimtab.readers.tables.schemas import SAMPLES
from trimtab.readers.tables.table import read_table

Labels = Mapping[str, str | float]

_EXPERIMENT_LABELS = {"requested_ghz", "antagonist", "clock_level", "experiment"}
_GAP_STEPS = 1.75
"""One missing interval makes two steps."""
_LATENESS_S = 0.5
"""On a busy host perf may read its counters this much too late. It then misses nothing."""
_TIME_DECIMALS = 9


@dataclass(frozen=True)
class Recording:
    path: Path
    series: list[CountSeries]
    notes: list[str]
    labels: Labels
    covers_its_time: bool = True
    """Not so for an export, whose numbers may be rates, or counts over a part of each interval."""

    @classmethod
    def of_table(cls, path: Path, table: pd.DataFrame, notes: list[str], labels: Labels) -> "Recording":
        """Cut a table, with the columns that `read_perf_table` gives, into series."""
        series = list(_series_of(table))
        if untimed := len(table) - sum(len(each.rows) for each in series):
            note = "rows with no time, beside rows that have one, are taken for their summary and left out"
            notes = [*notes, f"{path.name}: {note}: {untimed:,} in all."]
        return cls(path, series, notes, labels)

    def workload(self, series: CountSeries) -> str:
        name = str(self.labels.get("workload") or self.path.stem)
        return f"{name} [{series.scope}]" if series.scope not in ("", name) else name

    def counts_row(self, series: CountSeries) -> dict[str, str | float]:
        """Add up the series as one run. An interval that lacks one of the run's events counts for none."""
        rows = sound_rows(series)
        counts = {name: floats(rows[name]) for name in (*COUNT_COLUMNS, "cpu_s")}
        whole = np.ones(len(rows), bool)
        for name in COUNT_COLUMNS:
            if not np.isnan(counts[name]).all():
                whole &= ~np.isnan(counts[name])
        left_out = series.rows[_is_spoilt(series.rows)]
        elapsed_s = series.rows["time_s"].iloc[-1] - (left_out["time_s"] - left_out["start_s"]).sum()
        return {
            **self.labels,
            "workload": self.workload(series),
            **{name: total_of_known(values[whole].tolist()) for name, values in counts.items()},
            "running_pct": rows["running_pct"].min(),
            "elapsed_s": elapsed_s if self.covers_its_time and not series.is_dated else math.nan,
        }


def _is_spoilt(rows: pd.DataFrame) -> Flags:
    return np.zeros(len(rows), bool) if is_mostly_multiplexed(rows) else multiplexed(rows)


def sound_rows(series: CountSeries) -> pd.DataFrame:
    """Drop the multiplexed intervals if they are few. If they are the rule, they stay and make the run invalid."""
    spoilt = _is_spoilt(series.rows)
    return series.rows[~spoilt] if spoilt.any() else series.rows


def _series_of(table: pd.DataFrame) -> Iterator[CountSeries]:
    """Yield a series for each scope and run.

    A run begins wherever a scope's time starts again. Counts with no time beside intervals are their summary.
    """
    time_s = floats(table["time_s"])
    start_s, end_s = _starts_and_ends(time_s)
    table = table.assign(start_s=start_s, mark=np.int8(Mark.NONE))
    counts = table.drop(columns="scope")
    by_scope = table.groupby("scope", sort=False, observed=True).indices
    for scope, positions in sorted(by_scope.items(), key=lambda item: item[1][0]):
        timed = positions[~np.isnan(time_s[positions])]
        if len(timed):
            runs = np.split(timed, np.flatnonzero(np.diff(time_s[timed]) <= 0) + 1)
        else:
            runs = np.split(positions, len(positions))
        for run in runs:
            yield CountSeries(scope, counts.take(run).reset_index(drop=True), end_s[run[-1]])


def _starts_and_ends(time_s: Floats) -> tuple[Floats, Floats]:
    """Return when each row's interval began, and when its recording ended. All scopes share their times."""
    start_s = np.full(len(time_s), np.nan)
    end_s = np.full(len(time_s), np.nan)
    timed = np.flatnonzero(~np.isnan(time_s))
    if not len(timed):
        return start_s, end_s
    for rows in np.split(timed, np.flatnonzero(np.diff(time_s[timed]) < 0) + 1):
        times = pd.unique(time_s[rows])
        lengths = np.diff(times, prepend=0)
        step = np.median(lengths[1:]) if len(times) > 1 else lengths[0]
        after_a_gap = lengths > max(_GAP_STEPS * step, step + _LATENESS_S)
        starts = np.where(after_a_gap, (times - step).round(_TIME_DECIMALS), np.append(0, times[:-1]))
        start_s[rows] = starts[np.searchsorted(times, time_s[rows])]
        end_s[rows] = times[-1]
    return start_s, end_s


def watched_series(recordings: Sequence[Recording]) -> list[CountSeries]:
    """Return the series over time that are no part of an experiment, each with a name of its own."""
    found = [
        (recording, series)
        for recording in recordings
        if not recording.labels.keys() & _EXPERIMENT_LABELS
        for series in recording.series
        if series.rows["time_s"].notna().all()
    ]
    files_with = Counter(scope for scope, _ in {(series.scope, recording.path) for recording, series in found})
    seen: Counter[str] = Counter()
    named = []
    for recording, series in found:
        name = series.scope if series.scope and files_with[series.scope] == 1 else recording.workload(series)
        seen[name] += 1
        named.append(replace(series, scope=name if seen[name] == 1 else f"{name} #{seen[name]}"))
    return named


def is_samples_table(path: Path) -> bool:
    """Tell whether this is the table of `trimtab counters` or `trimtab watch`, with times and no workloads."""
    header = closest_header(path, SAMPLES)
    return not missing_columns(header, SAMPLES) and bool(missing_columns(header, [Column("workload", "text")]))


def read_samples(path: Path) -> pd.DataFrame:
    """Read a table of counts over time, with the columns that `read_perf_table` gives."""
    table = read_table(path, SAMPLES)
    rows = table.rows
    numbers = rows.reindex(columns=["time_s", *COUNT_COLUMNS, "running_pct", "cpu_s"]).astype(float)
    table.refuse_negative(*numbers)
    scope = rows["scope"].astype("str").fillna("") if "scope" in rows else ""
    return numbers.assign(scope=scope)
