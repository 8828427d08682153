"""How evenly a cluster's machines were loaded."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number
from trimtab.studies.cluster.advice import Advice, Anomalies, Spread, advise
from trimtab.studies.cluster.summary import ClusterSummary, summary_of
from trimtab.studies.cluster.windows import MAX_HOLD_S


def findings(result: Result) -> Section:
    summary = summary_of(result)
    advice = advise(result)
    sentences = [_spread(spread, summary) for spread in advice.spreads]
    if not sentences:
        sentences.append("The chosen machines have no load in this time range.")
    if advice.anomalies:
        sentences.append(_anomalies(advice.anomalies))
    method = [
        f"From {summary['start_s']:,} to {summary['end_s']:,} s. Measured load is machine_usage; attributed is batch "
        "attempts plus containers; requested is their plans.",
        f"Samples are weighted by time and held for at most {MAX_HOLD_S} s. Longer gaps are missing, not zero, and "
        "lower the coverage.",
    ]
    caveats = [
        "Do not compare across the series: in the real trace, attributed load explains only part of the measured load."
    ]
    numbers = {f"{spread.series}-imbalance": number(spread.pi) for spread in advice.spreads}
    return Section("Cluster imbalance", sentences, _tables(result, advice), method, caveats, numbers)


def _spread(spread: Spread, summary: ClusterSummary) -> str:
    return (
        f"By {spread.series} load, the busiest of {summary['machines']:,} machines is {spread.pi:.0%} above the mean "
        f"in the median window of {summary['window_s']} s; mean load is {spread.avg:.1%} of capacity, "
        f"at a coverage of {spread.coverage:.1%}."
    )


def _anomalies(found: Anomalies) -> str:
    sentence = f"CPI2 finds {found.samples:,} anomalous samples, in {count(found.applications, 'application')}"
    if found.median_machine_load is not None:
        sentence += f", on machines at a median measured load of {found.median_machine_load:.0%}"
    return f"{sentence}."


def _tables(result: Result, advice: Advice) -> dict[str, pd.DataFrame]:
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
