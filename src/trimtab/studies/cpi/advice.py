"""The numbers that the findings tell, from a CPI study's tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trimtab.analysis.counts.names import named_tables
from trimtab.analysis.stats.estimates import (
    Estimate,
)
from trimtab.model.result import Result
from trimtab.studies.cpi.experiments.alarm_rates import AlarmRates, overall_rates
from trimtab.studies.cpi.verdict.answer import Answer, best_answer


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
class CpiAdvice:
    answer: Answer | None
    worst_harm: Harm | None
    worst_hidden_harm: Harm | None  # that a faster clock hides from ref-cycles CPI
    detector: list[DetectorScore]
    overbooking: list[Overbooking] | None  # None without that experiment


def advise(result: Result) -> CpiAdvice:
    tables = named_tables(result)
    interference = tables.get("interference")
    return CpiAdvice(
        answer=best_answer(tables),
        worst_harm=_worst_harm(interference),
        worst_hidden_harm=_worst_hidden_harm(interference),
        detector=_detector_scores(tables.get("detector")),
        overbooking=_overbooking(tables.get("multiplexing")),
    )


def _effect(row: pd.Series, name: str) -> Estimate:
    """Release 1 stored no intervals."""
    return Estimate(*(row.get(column, np.nan) for column in (name, f"{name}_low", f"{name}_high")))


def _harms(interference: pd.DataFrame | None) -> list[Harm]:
    if interference is None:
        return []
    return [
        Harm(
            group=row["group"],
            clock_level=row["clock_level"],
            basis=row["basis"],
            slowdown=_effect(row, "slowdown"),
            is_shown=row.get("shown", False),
            hidden_from_ghz=row["hidden_from_ghz"],
        )
        for _, row in interference.dropna(subset="slowdown").iterrows()
    ]


def _worst_harm(interference: pd.DataFrame | None) -> Harm | None:
    """One that is shown comes before one that has an interval, and that before the rest."""
    return max(
        _harms(interference),
        key=lambda harm: (harm.is_shown, pd.notna(harm.slowdown.low), harm.slowdown.value),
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
            bias=_effect(row, "bias"),
            scatter=_effect(row, "scatter"),
            is_biased=row.get("bias_shown", False),
            is_scattered=row.get("scatter_shown", False),
        )
        worst[found.events] = max(found, worst.get(found.events, found), key=lambda each: each.shows_an_error)
    return [worst[events] for events in sorted(worst)]
