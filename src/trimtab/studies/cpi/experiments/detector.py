"""How the CPI2 detector fares with each CPI: does a clock change fool it, and does it notice an antagonist?

Noise raises some false alarms at any clock, so the baseline frequency is the control.

A false alarm is an anomaly in a quiet run at another frequency. A miss is a disturbed run that is 5% slower and has no
anomaly. A long run nearly always has one, so the clock is blamed only if the share of samples with an anomaly exceeds
the baseline's by more than `rate_margin`.
"""

from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from trimtab.analysis.counts import cpi2
from trimtab.analysis.counts.groups import Rows
from trimtab.analysis.counts.runs import CPIS
from trimtab.analysis.stats.margins import margin
from trimtab.studies.cpi.experiments.interference import REAL_SLOWDOWN, clock_differs, with_conditions

MIN_SPEC_SAMPLES = 2
"""A standard deviation needs as many."""


class RateColumns(TypedDict):
    clock_samples: int  # of the quiet runs at other frequencies
    false_alarm_rate: float
    baseline_runs: int
    baseline_alarm_rate: float
    rate_margin: float  # of the difference between the two rates


class AlarmRates(NamedTuple):
    other_clocks: float
    baseline: float
    margin: float  # of their difference


class DetectorScore(NamedTuple):
    """CPI2's errors with one CPI, in runs summed over all groups."""

    metric: str
    false_alarms: int
    clock_changes: int
    missed: int
    interfered: int
    rates: AlarmRates | None


def alarm_rates(runs: pd.DataFrame, samples: pd.DataFrame, metric: str, limit: float) -> RateColumns:
    """Return the false alarms a sample. `runs` are by record, and have the roles `teaches` and `clock_only`."""
    samples = samples[samples["record"].isin(runs.index[~runs["disturbed"]])]
    run_number, records = pd.factorize(samples["record"])
    quiet = runs.loc[records]
    cpi = samples[metric].to_numpy(float)
    teaches = quiet["teaches"].to_numpy()
    limits = np.full(len(quiet), limit)
    # A run passes too easily under a threshold that it helped to set.
    for number in np.flatnonzero(teaches):
        others = cpi[teaches[run_number] & (run_number != number)]
        if len(others) > 1:
            limits[number] = cpi2.threshold(others.mean(), others.std(ddof=1))
    anomaly = cpi2.anomalies(run_number, samples["number"].to_numpy(), cpi > limits[run_number])
    sizes = np.bincount(run_number)
    quiet = quiet.assign(samples=sizes, rate=np.bincount(run_number, anomaly) / sizes)
    baseline = quiet[quiet["teaches"]]
    other_clocks = quiet[quiet["clock_only"] & (quiet["samples"] >= cpi2.OUTLIERS_IN_AN_ANOMALY)]
    return RateColumns(
        clock_samples=int(other_clocks["samples"].sum()),
        false_alarm_rate=_pooled_alarm_rate(other_clocks),
        baseline_runs=len(baseline),
        baseline_alarm_rate=_pooled_alarm_rate(baseline),
        rate_margin=_margin_of_difference(other_clocks, baseline),
    )


def _weights(runs: pd.DataFrame) -> pd.Series:
    return runs["samples"] / runs["samples"].sum()


def _pooled_alarm_rate(runs: pd.DataFrame) -> float:
    return float(_weights(runs) @ runs["rate"]) if len(runs) else np.nan


def _margin_of_difference(other_clocks: pd.DataFrame, baseline: pd.DataFrame) -> float:
    """Return the margin from how runs at one level differ. A run counts once, since its alarms come in bursts."""
    if other_clocks.empty or len(baseline) < 2:
        return np.nan
    runs = pd.concat([other_clocks, baseline])
    deviations = runs["rate"] - runs.groupby("clock_level")["rate"].transform("mean")
    degrees_of_freedom = len(runs) - runs["clock_level"].nunique()
    variance = deviations @ deviations / degrees_of_freedom
    # A few baseline runs without a burst do not show that they are any quieter than the rest.
    baseline_variance = max(variance, baseline["rate"].var())
    squares = variance * (_weights(other_clocks) ** 2).sum() + baseline_variance * (_weights(baseline) ** 2).sum()
    return margin(np.sqrt(squares), degrees_of_freedom)


def overall_rates(rows: pd.DataFrame) -> AlarmRates | None:
    """Return the rates over the rows of detector.csv for one CPI, or None if they have no sample at another clock."""
    if not rows["clock_samples"].any():
        return None
    rows = rows[rows["clock_samples"] > 0]
    weights = rows["clock_samples"] / rows["clock_samples"].sum()
    return AlarmRates(
        other_clocks=weights @ rows["false_alarm_rate"],
        baseline=weights @ rows["baseline_alarm_rate"],
        margin=float(np.linalg.norm(weights * rows["rate_margin"])),
    )


def detector_scores(table: pd.DataFrame) -> list[DetectorScore]:
    scores = []
    for metric, rows in table.groupby("metric"):
        sums = rows[["false_alarms", "clock_changes", "missed", "interfered"]].sum()
        scores.append(DetectorScore(metric, **sums.to_dict(), rates=overall_rates(rows)))
    return [score for score in scores if score.clock_changes or score.interfered]  # else it had nothing to find


def detector(runs: pd.DataFrame, intervals: pd.DataFrame) -> Rows:
    """Score CPI2 on one group's counted runs. It learns its spec from the quiet runs at the middle frequency."""
    runs = with_conditions(runs)
    runs = runs[runs["record"].isin(intervals["record"].unique())].set_index("record")
    quiet = runs[~runs["disturbed"]]
    if quiet.empty:
        return
    quiet_means = quiet.groupby("clock_level")[["ghz", "time"]].mean()
    slowest_first = quiet_means["ghz"].sort_values().index
    baseline = slowest_first[(len(slowest_first) - 1) // 2]  # the slower, if two are in the middle
    runs = _with_roles(runs, quiet_means, baseline)
    samples = intervals[intervals["record"].isin(runs.index)]
    samples = samples.assign(number=samples.groupby("record").cumcount())
    mostly_idle = samples["cpu_use"] < cpi2.MIN_CPU_USE
    for metric in CPIS:
        used = samples[~mostly_idle].dropna(subset=metric)
        spec = used[metric][used["record"].isin(runs.index[runs["teaches"]])]
        if len(spec) < MIN_SPEC_SAMPLES:
            continue
        limit = cpi2.threshold(spec.mean(), spec.std())
        yield {
            "metric": metric,
            "baseline_level": baseline,
            "threshold": limit,
            **_alarm_counts(runs, used, metric, limit),
            **alarm_rates(runs, used, metric, limit),
        }


def _with_roles(runs: pd.DataFrame, quiet_means: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Add each run's role: it `teaches` the spec, is `clock_only` (no alarm is due), or is `harmed` (one is)."""
    at_baseline = runs["clock_level"] == baseline
    slowdown = runs["time"] / runs["clock_level"].map(quiet_means["time"])
    ghz_ratio = runs["ghz"] / runs["clock_level"].map(quiet_means["ghz"])
    unharmed = (slowdown < REAL_SLOWDOWN) | clock_differs(ghz_ratio)
    return runs.assign(
        teaches=~runs["disturbed"] & at_baseline,
        clock_only=~runs["disturbed"] & ~at_baseline,
        harmed=runs["disturbed"] & ~unharmed,
    )


def _alarm_counts(runs: pd.DataFrame, samples: pd.DataFrame, metric: str, limit: float) -> dict[str, float]:
    cpi = samples[metric].to_numpy()
    outlier = cpi > limit
    run_number, _ = pd.factorize(samples["record"])
    anomaly = cpi2.anomalies(run_number, samples["number"].to_numpy(), outlier)
    alarmed = runs.index.isin(samples["record"][anomaly].unique())
    samples_in_run = samples["record"].value_counts().reindex(runs.index)
    could_alarm = samples_in_run >= cpi2.OUTLIERS_IN_AN_ANOMALY
    antagonist_use = samples["record"].map(runs["disturbed"]).to_numpy(float)
    return {
        "samples": len(samples),
        "outliers": int(outlier.sum()),
        "anomalies": int(anomaly.sum()),
        "clock_changes": int((runs["clock_only"] & could_alarm).sum()),
        "false_alarms": int((runs["clock_only"] & alarmed).sum()),
        "interfered": int((runs["harmed"] & could_alarm).sum()),
        "missed": int((runs["harmed"] & could_alarm & ~alarmed).sum()),
        "too_short": int((~could_alarm).sum()),
        "antagonist_score": cpi2.antagonist_score(cpi, antagonist_use, limit),
    }
