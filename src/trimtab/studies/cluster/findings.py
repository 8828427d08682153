"""How evenly a cluster's machines were loaded."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, number


def findings(result: Result) -> Section:
    summary, applications, found = result.summary, result.tables["applications"], result.tables["anomalies"]
    groups = result.tables["metrics"].groupby("series")
    series = groups[["pi", "cv", "p99_over_mean"]].median().join(groups[["avg", "coverage"]].mean()).dropna(subset="pi")
    series = series.reindex([name for name in ("measured", "attributed", "requested") if name in series.index])
    sentences = [
        f"By {row.Index} load, the busiest of {summary['machines']:,} machines is {row.pi:.0%} above the mean in the "
        "median window of "
        f"{summary['window_s']} s; mean load is {row.avg:.1%} of capacity, at a coverage of {row.coverage:.1%}."
        for row in series.itertuples()
    ] or ["The chosen machines have no load in this time range."]
    if applications["threshold"].notna().any():
        load = found["machine_measured"].median()
        beside = f", on machines at a median measured load of {load:.0%}" if pd.notna(load) else ""
        sentences.append(
            f"CPI2 finds {len(found):,} anomalous samples, in "
            f"{count(found['application'].nunique(), 'application')}{beside}."
        )
    tables = {
        "Over the windows": columns(
            series.reset_index(),
            series="Series",
            pi="Median max / mean - 1",
            cv="Median std / mean",
            p99_over_mean="Median p99 / mean",
            avg="Mean load",
            coverage="Coverage",
        ),
        "Applications": columns(
            applications.dropna(subset="threshold").sort_values("anomalies", ascending=False, kind="stable"),
            application="Application",
            mean_cpi="Mean CPI",
            threshold="Threshold",
            anomalies="Anomalies",
        ),
    }
    method = [
        f"From {summary['start_s']:,} to {summary['end_s']:,} s. Measured load is machine_usage; attributed is batch "
        "attempts plus containers; requested is their plans.",
        "Samples are weighted by time and held for at most 300 s. Longer gaps are missing, not zero, and lower the "
        "coverage.",
    ]
    caveats = [
        "Do not compare across the series: in the real trace, attributed load explains only part of the measured load."
    ]
    numbers = {f"{row.Index}-imbalance": number(row.pi) for row in series.itertuples()}
    return Section("Cluster imbalance", sentences, tables, method, caveats, numbers)
