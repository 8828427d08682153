"""The numbers that the findings tell, from a frequency-aware replay's tables."""

from dataclasses import dataclass

import pandas as pd

from trimtab.studies.frequency.run import CAUSAL, KNOWN_LOADS
from trimtab.studies.frequency.views import BOTH_TERMS, TIME_X_SPEED, WALL_TIME

NEGLIGIBLE_PCT = 1.0
"""The balancer itself gives up 0.3% to save migrations, so a loss of that order says nothing of a view."""


@dataclass(frozen=True)
class Losses:
    """How much longer a run takes under each simple view than under the one that knows both terms."""

    wall_time_pct: float
    time_x_speed_pct: float

    @property
    def simplest_good_view(self) -> str:
        if self.wall_time_pct < NEGLIGIBLE_PCT:
            return WALL_TIME
        if self.time_x_speed_pct < NEGLIGIBLE_PCT:
            return TIME_X_SPEED
        return BOTH_TERMS


def worst_losses(rows: pd.DataFrame) -> Losses:
    worst = rows.groupby("view")["lost_pct"].max()
    return Losses(float(worst[WALL_TIME]), float(worst[TIME_X_SPEED]))


def losses_in(mode: str, totals: pd.DataFrame) -> Losses:
    return worst_losses(totals[totals["mode"] == mode])


def is_fixed_by_repeating(totals: pd.DataFrame) -> bool:
    """Return whether ignoring the speeds loses time in one balancing, but not in a replay."""
    if not totals["migrations"][totals["mode"] == CAUSAL].any():
        return False  # a replay in which no view moves anything, such as that of one phase, shows nothing
    return losses_in(CAUSAL, totals).wall_time_pct < NEGLIGIBLE_PCT <= losses_in(KNOWN_LOADS, totals).wall_time_pct
