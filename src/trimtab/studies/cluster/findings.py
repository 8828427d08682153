"""How evenly a cluster's machines were loaded."""

import pandas as pd

from trimtab.analysis.cluster.summary import ClusterSummary, SeriesName, summary_of
from trimtab.analysis.cluster.windows import MAX_HOLD_S
from trimtab.analysis.counts.cpi2 import OUTLIERS_IN_AN_ANOMALY, SIGMAS, WINDOW_SAMPLES
from trimtab.model.result import Result
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, number

_LOADS = {
    "measured": "the CPU use that the machines report",
    "attributed": "what their jobs and containers use",
    "requested": "what their jobs and containers ask for",
}


def findings(result: Result) -> Findings:
    summary = summary_of(result)
    spreads = _over_the_windows(result.tables["metrics"])
    with_specs = result.tables["applications"].dropna(subset="threshold")
    sentences = _on_spreads(spreads, summary)
    method = [
        f"From {summary['start_s']:,} to {summary['end_s']:,} s. Measured load is the table machine_usage. "
        "Attributed load adds up the use of batch attempts and containers, and requested load their plans.",
        f"Samples are weighted by time and held for at most {MAX_HOLD_S} s. Longer gaps are missing, not zero, and "
        "lower the coverage, which is the share of the load that is known.",
    ]
    if len(with_specs):
        sentences.append(_anomalies(result.tables["anomalies"]))
        method.append(
            f"As in the CPI2 detector, an application's threshold is its mean CPI plus {SIGMAS} standard deviations. "
            f"An anomaly is a container's sample that makes {OUTLIERS_IN_AN_ANOMALY} above it within {WINDOW_SAMPLES} "
            "minutes."
        )
    caveats = [
        "Do not compare one kind of load with another: in the real trace, attributed load explains only part of the "
        "measured load."
    ]
    numbers = {f"{series}-imbalance": number(pi) for series, pi in spreads["pi"].items()}
    return Findings("Cluster imbalance", sentences, _tables(spreads, with_specs), method, caveats, numbers)


def _over_the_windows(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each series that has any load."""
    by_series = metrics.groupby("series")
    figures = by_series[["pi", "cv", "p99_over_mean"]].median().join(by_series[["avg", "coverage"]].mean())
    return figures.reindex([name.value for name in SeriesName]).dropna(subset="pi")


def _on_spreads(spreads: pd.DataFrame, summary: ClusterSummary) -> list[str]:
    if spreads.empty:
        return ["The chosen machines have no load in this time range; choose other machines or times."]
    first, *others = (spread for _, spread in spreads.iterrows())
    lead = (
        f"{_by_load(first)}, the busiest of {count(summary['machines'], 'machine')} is {first.pi:.0%} above the mean; "
        "resources.csv shows which machines to relieve or to fill. "
        f"That is the median over windows of {summary['window_s']} s, and {_level(first)}."
    )
    return [
        lead,
        *(f"{_by_load(each)}, the busiest is {each.pi:.0%} above the mean, and {_level(each)}." for each in others),
    ]


def _by_load(spread: pd.Series) -> str:
    return f"By {spread.name} load ({_LOADS[spread.name]})"


def _level(spread: pd.Series) -> str:
    return f"{spread.coverage:.1%} of the load is known. Mean load is {spread.avg:.1%} of capacity"


def _anomalies(found: pd.DataFrame) -> str:
    subject = "container's CPI (cycles per instruction)"
    if found.empty:
        return f"No {subject} stayed well above the usual for its application."
    sentence = (
        f"A {subject} stayed well above the usual for its application in {count(len(found), 'sample')}, "
        f"of {count(found['application'].nunique(), 'application')}"
    )
    if found["machine_measured"].notna().any():
        sentence += f", on machines at a median measured load of {found['machine_measured'].median():.0%}"
    return f"{sentence}. That may be interference or noise; anomalies.csv says where to look."


def _tables(spreads: pd.DataFrame, with_specs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "Over the windows": columns(
            spreads.reset_index(),
            series="Series",
            pi="Median max / mean - 1",
            cv="Median std / mean",
            p99_over_mean="Median p99 / mean",
            avg="Mean load",
            coverage="Coverage",
        ),
        "Applications": columns(
            with_specs.sort_values("anomalies", ascending=False, kind="stable"),
            application="Application",
            mean_cpi="Mean CPI",
            threshold="Threshold",
            anomalies="Anomalies",
        ),
    }


def settings(result: Result, table: str) -> list[str]:
    return ["model", "series"]
