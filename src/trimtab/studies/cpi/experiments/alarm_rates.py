"""CPI2's false alarms for each sample. Noise raises some at any clock, so the baseline frequency is the control."""

from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from trimtab.analysis.counts import cpi2
from trimtab.analysis.stats.margins import (
    margin,
)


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


def alarm_rates(runs: pd.DataFrame, samples: pd.DataFrame, metric: str, limit: float) -> RateColumns:
    """`runs` are by record, and say which one `teaches` the spec and which is `clock_only`."""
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
        false_alarm_rate=_rate(other_clocks),
        baseline_runs=len(baseline),
        baseline_alarm_rate=_rate(baseline),
        rate_margin=_margin_of_difference(other_clocks, baseline),
    )


def _weights(runs: pd.DataFrame) -> pd.Series:
    return runs["samples"] / runs["samples"].sum()


def _rate(runs: pd.DataFrame) -> float:
    return float(_weights(runs) @ runs["rate"]) if len(runs) else np.nan


def _margin_of_difference(other_clocks: pd.DataFrame, baseline: pd.DataFrame) -> float:
    """A run counts once, since its alarms come in bursts. The noise is how runs at one level differ."""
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
