"""The numbers that the findings tell, from a frequency-aware replay's tables."""

from dataclasses import dataclass

import pandas as pd

from trimtab.model.result import Result
from trimtab.studies.frequency.tables import CAUSAL, KNOWN_LOADS
from trimtab.studies.frequency.views import TIME_X_SPEED, WALL_TIME


@dataclass(frozen=True)
class Losses:
    """How much longer a run takes under each simple view than under the one that knows both terms."""

    wall_time_pct: float
    time_x_speed_pct: float


@dataclass(frozen=True)
class Advice:
    known_loads: Losses
    causal: Losses
    worst_in_sweep: Losses


def advise(result: Result) -> Advice:
    totals = result.tables["totals"]
    return Advice(
        known_loads=_worst_losses(totals[totals["mode"] == KNOWN_LOADS]),
        causal=_worst_losses(totals[totals["mode"] == CAUSAL]),
        worst_in_sweep=_worst_losses(result.tables["sweep"]),
    )


def _worst_losses(rows: pd.DataFrame) -> Losses:
    worst = rows.groupby("view")["lost_pct"].max()
    return Losses(float(worst[WALL_TIME]), float(worst[TIME_X_SPEED]))
