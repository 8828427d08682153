"""The numbers that the findings tell, from the tables of the experiments."""

from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.stats.estimates import Estimate
from trimtab.studies.cpi.experiments.detector import AlarmRates, overall_rates


@dataclass(frozen=True)
class Harm:
    """An antagonist's effect on one group at one level of the clock."""

    group: str
    clock_level: str
    basis: str
    slowdown: Estimate  # over a quiet run's time per instruction
    is_shown: bool
    hidden_from_ghz: float


@dataclass(frozen=True)
class DetectorScore:
    """CPI2's errors with one CPI, in runs summed over all groups."""

    metric: str
    false_alarms: int
    clock_changes: int
    missed: int
    interfered: int
    rates: AlarmRates | None


@dataclass(frozen=True)
class Overbooking:
    """The effect of one arrangement of the events on cycles CPI, in the group where it is largest."""

    events: str
    group: str
    bias: Estimate  # over the CPI with the counters to itself
    scatter: Estimate
    is_biased: bool
    is_scattered: bool

    @property
    def shows_an_error(self) -> bool:
        return self.is_biased or self.is_scattered


def _harms(interference: pd.DataFrame) -> list[Harm]:
    return [
        Harm(
            group=row["group"],
            clock_level=row["clock_level"],
            basis=row["basis"],
            slowdown=Estimate.from_columns(row, "slowdown"),
            is_shown=row["shown"],
            hidden_from_ghz=row["hidden_from_ghz"],
        )
        for _, row in interference.dropna(subset="slowdown").iterrows()
    ]


def worst_harm(interference: pd.DataFrame) -> Harm | None:
    """Return the largest harm that is shown, or else that has an interval, or else of all."""
    harms = _harms(interference)
    return max(harms, key=lambda harm: (harm.is_shown, harm.slowdown.has_interval, harm.slowdown.value), default=None)


def worst_hidden_harm(interference: pd.DataFrame) -> Harm | None:
    """Return the largest harm that a faster clock hides from ref-cycles CPI."""
    hidden = [harm for harm in _harms(interference) if harm.is_shown and pd.notna(harm.hidden_from_ghz)]
    return max(hidden, key=lambda harm: harm.slowdown.value, default=None)


def detector_scores(detector: pd.DataFrame) -> list[DetectorScore]:
    scores = []
    for metric, rows in detector.groupby("metric"):
        sums = rows[["false_alarms", "clock_changes", "missed", "interfered"]].sum()
        scores.append(DetectorScore(metric, **sums.to_dict(), rates=overall_rates(rows)))
    return [score for score in scores if score.clock_changes or score.interfered]  # else it had nothing to find


def worst_overbooking(multiplexing: pd.DataFrame) -> list[Overbooking]:
    worst: dict[str, Overbooking] = {}
    for _, row in multiplexing[multiplexing["events"] != "alone"].sort_values("mean_error").iterrows():
        found = Overbooking(
            events=row["events"],
            group=row["group"],
            bias=Estimate.from_columns(row, "bias"),
            scatter=Estimate.from_columns(row, "scatter"),
            is_biased=row["bias_shown"],
            is_scattered=row["scatter_shown"],
        )
        worst[found.events] = max(found, worst.get(found.events, found), key=lambda each: each.shows_an_error)
    return [worst[events] for events in sorted(worst)]
