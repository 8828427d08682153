"""The CPI2 detector (Zhang et al., EuroSys 2013): outliers, anomalies and the antagonist score."""

from typing import TypeVar

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints

MIN_CPU_USE = 0.25
"""A sample that used less of a CPU says too little, and is ignored."""
SIGMAS = 2
"""An outlier lies more than this many standard deviations above the mean."""
OUTLIERS_IN_AN_ANOMALY = 3
WINDOW_SAMPLES = 5
"""CPI2 samples once a minute and looks back five minutes."""

Cpis = TypeVar("Cpis", float, Floats, pd.Series)


def threshold(mean: Cpis, deviation: Cpis) -> Cpis:
    return mean + SIGMAS * deviation


def anomalies(task: Ints, sample: Ints, outlier: Flags) -> Flags:
    """Mark the outliers that are a task's third within the window. Rows are sorted by task, then sample number."""
    outliers = np.flatnonzero(outlier)
    # Each outlier is paired with the one that came two outliers before it.
    back = OUTLIERS_IN_AN_ANOMALY - 1
    last = outliers[back:]
    first = outliers[:-back]
    same_task = task[last] == task[first]
    within_window = sample[last] - sample[first] < WINDOW_SAMPLES
    anomaly = np.zeros(len(outlier), bool)
    anomaly[last] = same_task & within_window
    return anomaly


def antagonist_score(victim_cpi: Floats, suspect_use: Floats, limit: float) -> float:
    """Return how far the victim is above `limit` while the suspect uses the CPU, from -1 to 1."""
    if not suspect_use.sum():
        return np.nan
    harm = np.where(victim_cpi > limit, 1 - limit / victim_cpi, victim_cpi / limit - 1)
    return float(harm @ suspect_use / suspect_use.sum())
