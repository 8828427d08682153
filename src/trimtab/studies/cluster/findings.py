"""How evenly a cluster's machines were loaded."""

import pandas as pd

from trimtab.analysis.cluster.summary import ClusterSummary, summary_of
from trimtab.analysis.cluster.windows import MAX_HOLD_S
from trimtab.analysis.counts.cpi2 import OUTLIERS_IN_AN_ANOMALY, SIGMAS, WINDOW_SAMPLES
from trimtab.model.result import Result
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, number
from trimtab.studies.cluster.advice import Anomalies, ClusterAdvice, Spread, advise

_LOADS = {
    "measured": "the CPU use that the machines report",
    "attributed": "what their jobs and containers use",
    "requested": "what their jobs and containers ask for",
}


def findings(result: Result) -> Findings:
    summary = summary_of(result)
    advice = advise(result)
    sentences = _spreads(advice.spreads, summary)
    if advice.anomalies:
        sentences.append(_anomalies(advice.anomalies))
    method = [
        f"From {summary['start_s']:,} to {summary['end_s']:,} s. Measured load is the table machine_usage. "
        "Attributed load adds up the use of batch attempts and containers, and requested load their plans.",
        f"Samples are weighted by time and held for at most {MAX_HOLD_S} s. Longer gaps are missing, not zero, and "
        "lower the coverage, which is the share of the load that is known.",
    ]
    if advice.anomalies:
        method.append(
            f"As in the CPI2 detector, an application's threshold is its mean CPI plus {SIGMAS} standard deviations. "
            f"An anomaly is a container's sample that makes {OUTLIERS_IN_AN_ANOMALY} above it within {WINDOW_SAMPLES} "
            "minutes."
        )
    caveats = [
        "Do not compare one kind of load with another: in the real trace, attributed load explains only part of the "
        "measured load."
    ]
    numbers = {f"{spread.series}-imbalance": number(spread.pi) for spread in advice.spreads}
    return Findings("Cluster imbalance", sentences, _tables(result, advice), method, caveats, numbers)


def _spreads(spreads: list[Spread], summary: ClusterSummary) -> list[str]:
    if not spreads:
        return ["The chosen machines have no load in this time range; choose other machines or times."]
    first, *others = spreads
    lead = (
        f"{_by_load(first)}, the busiest of {count(summary['machines'], 'machine')} is {first.pi:.0%} above the mean; "
        "resources.csv shows which machines to relieve or to fill. "
        f"That is the median over windows of {summary['window_s']} s, and {_level(first)}."
    )
    return [
        lead,
        *(f"{_by_load(each)}, the busiest is {each.pi:.0%} above the mean, and {_level(each)}." for each in others),
    ]


def _by_load(spread: Spread) -> str:
    return f"By {spread.series} load ({_LOADS[spread.series]})"


def _level(spread: Spread) -> str:
    return f"{spread.coverage:.1%} of the load is known. Mean load is {spread.avg:.1%} of capacity"


def _anomalies(found: Anomalies) -> str:
    subject = "container's CPI (cycles per instruction)"
    if not found.samples:
        return f"No {subject} stayed well above the usual for its application."
    sentence = (
        f"A {subject} stayed well above the usual for its application in {count(found.samples, 'sample')}, "
        f"of {count(found.applications, 'application')}"
    )
    if found.median_machine_load is not None:
        sentence += f", on machines at a median measured load of {found.median_machine_load:.0%}"
    return f"{sentence}. That may be interference or noise; anomalies.csv says where to look."


def _tables(result: Result, advice: ClusterAdvice) -> dict[str, pd.DataFrame]:
    with_specs = result.tables["applications"].dropna(subset="threshold")
    return {
        "Over the windows": columns(
            pd.DataFrame(advice.spreads),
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
