"""How the CPI2 detector fares with each CPI: does a clock change fool it, and does it notice an antagonist?"""

import pandas as pd

from trimtab.analysis.counts import cpi2
from trimtab.analysis.counts.groups import Rows
from trimtab.analysis.counts.runs import CPIS
from trimtab.studies.cpi.experiments.alarm_rates import alarm_rates
from trimtab.studies.cpi.experiments.interference import REAL_SLOWDOWN, clock_differs, with_conditions

MIN_SPEC_SAMPLES = 2
"""A standard deviation needs as many."""


def detector(runs: pd.DataFrame, intervals: pd.DataFrame) -> Rows:
    """For one group's counted runs. What is normal, the spec, is learnt from the quiet runs at the middle frequency."""
    runs = with_conditions(runs)
    runs = runs[runs["record"].isin(intervals["record"].unique())].set_index("record")
    quiet = runs[~runs["disturbed"]]
    if quiet.empty:
        return
    quiet_means = quiet.groupby("clock_level")[["ghz", "time"]].mean()
    baseline = _middle_level(quiet_means["ghz"])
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
            **_score(runs, used, metric, limit),
            **alarm_rates(runs, used, metric, limit),
        }


def _middle_level(ghz_by_level: pd.Series) -> str:
    """Of two in the middle, the slower."""
    slowest_first = ghz_by_level.sort_values().index
    return slowest_first[(len(slowest_first) - 1) // 2]


def _with_roles(runs: pd.DataFrame, quiet_means: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """A run `teaches` the spec, or is `clock_only` and should raise no alarm, or is `harmed` and should raise one."""
    at_baseline = runs["clock_level"] == baseline
    slowdown = runs["time"] / runs["clock_level"].map(quiet_means["time"])
    ghz_ratio = runs["ghz"] / runs["clock_level"].map(quiet_means["ghz"])
    unharmed = (slowdown < REAL_SLOWDOWN) | clock_differs(ghz_ratio)
    return runs.assign(
        teaches=~runs["disturbed"] & at_baseline,
        clock_only=~runs["disturbed"] & ~at_baseline,
        harmed=runs["disturbed"] & ~unharmed,
    )


def _score(runs: pd.DataFrame, samples: pd.DataFrame, metric: str, limit: float) -> dict[str, float]:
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
