"""The numbers that the findings tell, from the tables of the experiments."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.stats.estimates import (
    Estimate,
)
from trimtab.studies.cpi.experiments.alarm_rates import AlarmRates, overall_rates


@dataclass(frozen=True)
class Harm:
    """What an antagonist does to one group at one level of the clock."""

    group: str
    clock_level: str
    basis: str
    slowdown: Estimate  # over a quiet run's time per instruction
    is_shown: bool
    hidden_from_ghz: float


@dataclass(frozen=True)
class DetectorScore:
    """How CPI2 did with one CPI, in runs summed over all groups."""

    metric: str
    false_alarms: int
    clock_changes: int
    missed: int
    interfered: int
    rates: AlarmRates | None


@dataclass(frozen=True)
class Overbooking:
    """What one arrangement of the events does to cycles CPI, in the group where it does most."""

    events: str
    group: str
    bias: Estimate  # over the CPI with the counters to itself
    scatter: Estimate
    is_biased: bool
    is_scattered: bool

    @property
    def shows_an_error(self) -> bool:
        return self.is_biased or self.is_scattered


@dataclass(frozen=True)
class ExperimentsAdvice:
    worst_harm: Harm | None
    worst_hidden_harm: Harm | None  # that a faster clock hides from ref-cycles CPI
    detector: list[DetectorScore]
    overbooking: list[Overbooking] | None  # None without that experiment


def advise(tables: Mapping[str, pd.DataFrame]) -> ExperimentsAdvice:
    """Pick the results to tell from the named tables."""
    interference = tables.get("interference")
    return ExperimentsAdvice(
        worst_harm=_worst_harm(interference),
        worst_hidden_harm=_worst_hidden_harm(interference),
        detector=_detector_scores(tables.get("detector")),
        overbooking=_overbooking(tables.get("multiplexing")),
    )


def _harms(interference: pd.DataFrame | None) -> list[Harm]:
    if interference is None:
        return []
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


def _worst_harm(interference: pd.DataFrame | None) -> Harm | None:
    """One that is shown comes before one that has an interval, and that before the rest."""
    return max(
        _harms(interference),
        key=lambda harm: (harm.is_shown, harm.slowdown.has_interval, harm.slowdown.value),
        default=None,
    )


def _worst_hidden_harm(interference: pd.DataFrame | None) -> Harm | None:
    hidden = [harm for harm in _harms(interference) if harm.is_shown and pd.notna(harm.hidden_from_ghz)]
    return max(hidden, key=lambda harm: harm.slowdown.value, default=None)


def _detector_scores(detector: pd.DataFrame | None) -> list[DetectorScore]:
    if detector is None:
        return []
    scores = []
    for metric, rows in detector.groupby("metric"):
        sums = rows[["false_alarms", "clock_changes", "missed", "interfered"]].sum()
        scores.append(DetectorScore(metric, **sums.to_dict(), rates=overall_rates(rows)))
    return [score for score in scores if score.clock_changes or score.interfered]  # else it had nothing to find


def _overbooking(multiplexing: pd.DataFrame | None) -> list[Overbooking] | None:
    if multiplexing is None:
        return None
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
