"""95% confidence intervals."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

QUANTILE = 0.975
"""Leaves 2.5% of Student's distribution on each side."""


def margin(standard_error: float, degrees_of_freedom: int) -> float:
    """Half of the interval's width; NaN with no degree of freedom."""
    if degrees_of_freedom < 1:
        return np.nan
    return float(standard_error * stdtrit(float(degrees_of_freedom), QUANTILE))


def margins_of_means(groups: pd.api.typing.SeriesGroupBy) -> list[float]:
    return [margin(error, size - 1) for error, size in zip(groups.sem(), groups.count(), strict=True)]
