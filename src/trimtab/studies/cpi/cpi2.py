"""The CPI2 detector (Zhang et al., EuroSys 2013): outliers, anomalies and the antagonist score."""

from typing import Any

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints

MIN_CPU_USE = 0.25
OUTLIERS_IN_AN_ANOMALY = 3
WINDOW_SAMPLES = 5
"""CPI2 samples once a minute and looks back five minutes."""


def threshold(mean: Any, deviation: Any) -> Any:
    return mean + 2 * deviation


def anomalies(task: Ints, sample: Ints, outlier: Flags) -> Flags:
    """The outliers that are a task's third within the window. Rows are sorted by task, then sample number."""
    at, back = np.flatnonzero(outlier), OUTLIERS_IN_AN_ANOMALY - 1
    now, then = at[back:], at[:-back]
    anomaly = np.zeros(len(outlier), bool)
    anomaly[now] = (task[now] == task[then]) & (sample[now] - sample[then] < WINDOW_SAMPLES)
    return anomaly


def antagonist_score(victim_cpi: Floats, suspect_use: Floats, limit: float) -> float:
    """In [-1, 1]: how far the victim is above `limit` while the suspect uses the CPU."""
    if not suspect_use.sum():
        return np.nan
    harm = np.where(victim_cpi > limit, 1 - limit / victim_cpi, victim_cpi / limit - 1)
    return float(harm @ suspect_use / suspect_use.sum())
