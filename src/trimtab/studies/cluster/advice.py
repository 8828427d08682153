"""The numbers that the findings quote. They follow from a result alone, so a stored result gives them too."""

from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.cluster.summary import SeriesName
from trimtab.model.result import Result


@dataclass(frozen=True)
class Spread:
    """One series over all the windows. The first three figures are medians, and the last two are means."""

    series: str
    pi: float
    cv: float
    p99_over_mean: float
    avg: float
    coverage: float


@dataclass(frozen=True)
class Anomalies:
    samples: int
    applications: int
    median_machine_load: float | None  # measured


@dataclass(frozen=True)
class ClusterAdvice:
    spreads: list[Spread]  # of the series that have any load
    anomalies: Anomalies | None  # None if no application has a CPI spec


def advise(result: Result) -> ClusterAdvice:
    has_specs = result.tables["applications"]["threshold"].notna().any()
    return ClusterAdvice(
        spreads=_spreads(result.tables["metrics"]),
        anomalies=_anomalies(result.tables["anomalies"]) if has_specs else None,
    )


def _spreads(metrics: pd.DataFrame) -> list[Spread]:
    by_series = metrics.groupby("series")
    medians = by_series[["pi", "cv", "p99_over_mean"]].median()
    means = by_series[["avg", "coverage"]].mean()
    figures = medians.join(means).dropna(subset="pi")
    return [Spread(name.value, **figures.loc[name.value]) for name in SeriesName if name.value in figures.index]


def _anomalies(found: pd.DataFrame) -> Anomalies:
    loads = found["machine_measured"].dropna()
    return Anomalies(
        samples=len(found),
        applications=found["application"].nunique(),
        median_machine_load=loads.median() if len(loads) else None,
    )
