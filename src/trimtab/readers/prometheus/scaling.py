"""Multiplexing in cAdvisor's counters. It scales each by the share of the container's whole life that was counted.

That is undone here, so multiplexing marks the intervals in which it happened, and no later ones.
"""

import numpy as np
import pandas as pd

from trimtab.model.series import Mark

_NEXT_TO_NEVER = 1e-3
"""A smaller share of an interval is too little to scale up."""


def counter_intervals(totals: pd.DataFrame, ratios: pd.DataFrame) -> pd.DataFrame:
    """Return the counts since the point before, scaled by that interval's own running share; running_pct; and mark.

    `ratios` has the same columns as `totals`, and NaN where the export does not tell.
    """
    scaled = totals.diff()
    counted = (totals * ratios).diff()
    # Cycles stand for time. So the scaled total grows with the time enabled, and the raw one with the time running.
    clock = totals.columns[0]
    enabled_before = (totals[clock].shift() / scaled[clock]).where(scaled[clock] > 0)
    shares = (ratios + ratios.diff().mul(enabled_before, axis=0)).clip(0, 1)
    is_unscaled = (ratios == 1) & (ratios.shift() == 1)
    shares = shares.mask(is_unscaled | (counted.gt(0) & scaled[[clock]].lt(0).to_numpy()), 1)
    counts = (counted.clip(lower=0) / shares).where(shares >= _NEXT_TO_NEVER, scaled)
    mark = pd.Series(Mark.NONE, totals.index, np.int8)
    mark[(shares < _NEXT_TO_NEVER).any(axis=1)] = Mark.MULTIPLEXED
    # A scaled total also falls when its ratio rises fast; the raw one does not.
    mark[((scaled < 0) & ~(counted > 0)).any(axis=1)] = Mark.COUNTER_RESET
    return counts.assign(running_pct=100 * shares.min(axis=1), mark=mark)


def rate_intervals(rates: pd.DataFrame, ratios: pd.DataFrame) -> pd.DataFrame:
    """Return the rates with running_pct and mark. With no totals, a fall of the ratio cannot be sized or undone."""
    mark = np.where((ratios.diff() < 0).any(axis=1), Mark.MULTIPLEXED, Mark.NONE).astype(np.int8)
    return rates.assign(running_pct=100 * ratios.min(axis=1), mark=mark)
