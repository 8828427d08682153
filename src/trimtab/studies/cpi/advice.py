"""The numbers that the findings tell, from a CPI study's tables."""

from dataclasses import dataclass

import pandas as pd

from trimtab.model.result import Result
from trimtab.studies.cpi.answer import Answer, best_answer
from trimtab.studies.cpi.names import named_tables


@dataclass(frozen=True)
class Harm:
    """What an antagonist does to one group at one level of the clock."""

    group: str
    clock_level: str
    basis: str
    extra_time: float  # as a share of a quiet run's time per instruction
    hidden_from_ghz: float


@dataclass(frozen=True)
class DetectorScore:
    """How CPI2 did with one CPI, in runs summed over all groups."""

    metric: str
    false_alarms: int
    clock_changes: int
    missed: int
    interfered: int


@dataclass(frozen=True)
class Advice:
    answer: Answer | None
    worst_harm: Harm | None
    worst_hidden_harm: Harm | None  # that a faster clock hides from ref-cycles CPI
    detector: list[DetectorScore]
    multiplexing_errors: dict[str, float]  # the worst, for each arrangement of the events
    invalid_runs: int
    invalid_causes: dict[str, int]  # the commonest first


def advise(result: Result) -> Advice:
    tables = named_tables(result)
    invalid = tables["runs"][~tables["runs"]["valid"]]
    interference = tables.get("interference")
    return Advice(
        answer=best_answer(tables),
        worst_harm=_worst_harm(interference, having="slowdown"),
        worst_hidden_harm=_worst_harm(interference, having="hidden_from_ghz"),
        detector=_detector_scores(tables.get("detector")),
        multiplexing_errors=_multiplexing_errors(tables.get("multiplexing")),
        invalid_runs=len(invalid),
        invalid_causes=_causes(invalid["reason"]),
    )


def _worst_harm(interference: pd.DataFrame | None, having: str) -> Harm | None:
    """Among the rows that have a value in the column `having`."""
    if interference is None or interference[having].isna().all():
        return None
    rows = interference.dropna(subset=having)
    worst = rows.loc[rows["slowdown"].idxmax()]
    return Harm(worst["group"], worst["clock_level"], worst["basis"], worst["slowdown"] - 1, worst["hidden_from_ghz"])


def _detector_scores(detector: pd.DataFrame | None) -> list[DetectorScore]:
    if detector is None:
        return []
    sums = detector.groupby("metric")[["false_alarms", "clock_changes", "missed", "interfered"]].sum()
    scores = [DetectorScore(**row) for row in sums.reset_index().to_dict("records")]
    return [score for score in scores if score.clock_changes or score.interfered]  # else it had nothing to find


def _multiplexing_errors(multiplexing: pd.DataFrame | None) -> dict[str, float]:
    if multiplexing is None:
        return {}
    return multiplexing.groupby("events")["max_error"].max().to_dict()


def _causes(reasons: pd.Series) -> dict[str, int]:
    """A reason is written as `cause: detail`."""
    causes = reasons.str.split(":").str[0]
    return causes.value_counts().to_dict()
