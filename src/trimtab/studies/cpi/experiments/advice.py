"""The numbers that the findings tell, from the tables of the experiments."""

from dataclasses import dataclass

import pandas as pd

from trimtab.studies.cpi.experiments.detector import AlarmRates, overall_rates


@dataclass(frozen=True)
class DetectorScore:
    """CPI2's errors with one CPI, in runs summed over all groups."""

    metric: str
    false_alarms: int
    clock_changes: int
    missed: int
    interfered: int
    rates: AlarmRates | None


def worst_harm(interference: pd.DataFrame) -> pd.Series | None:
    """Return the row of the largest harm that is shown, or else that has an interval, or else of all."""
    rows = [row for _, row in interference.dropna(subset="slowdown").iterrows()]
    return max(rows, key=lambda row: (row["shown"], pd.notna(row["slowdown_low"]), row["slowdown"]), default=None)


def worst_hidden_harm(interference: pd.DataFrame) -> pd.Series | None:
    """Return the row of the largest harm that a faster clock hides from ref-cycles CPI."""
    return worst_harm(interference[interference["shown"] & interference["hidden_from_ghz"].notna()])


def detector_scores(detector: pd.DataFrame) -> list[DetectorScore]:
    scores = []
    for metric, rows in detector.groupby("metric"):
        sums = rows[["false_alarms", "clock_changes", "missed", "interfered"]].sum()
        scores.append(DetectorScore(metric, **sums.to_dict(), rates=overall_rates(rows)))
    return [score for score in scores if score.clock_changes or score.interfered]  # else it had nothing to find


def worst_overbooking(multiplexing: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each arrangement of the events: its largest error that is shown, or else its largest."""
    rows = multiplexing[multiplexing["events"] != "alone"].sort_values("mean_error")
    rows = rows.assign(shown=rows["bias_shown"] | rows["scatter_shown"]).sort_values("shown", kind="stable")
    return rows.drop_duplicates("events", keep="last").sort_values("events")
