"""The tables that watched runs add to a CPI study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.model.result import Result
from trimtab.model.series import COUNT_COLUMNS, SAMPLE_COLUMNS, CountSeries, with_cpis
from trimtab.studies.cpi.production.alerts import AlertRow, EpisodeRow, alert
from trimtab.studies.cpi.production.marks import GapRow, gap_rows, marks_of
from trimtab.studies.cpi.verdict.headline import Watch


def add_watched(result: Result, watched: Sequence[CountSeries]) -> None:
    if not watched:
        return
    alerts = []
    anomalies = []
    gaps = []
    for series in watched:
        marks = marks_of(series)
        row, found = alert(series, marks)
        alerts.append(row)
        anomalies += found
        gaps += gap_rows(series, marks)
    result.tables["alerts"] = pd.DataFrame(alerts)
    result.tables["anomalies"] = _table(anomalies, EpisodeRow.__annotations__)
    result.tables["gaps"] = _table(gaps, GapRow.__annotations__)
    result.tables["samples"] = _samples(watched)
    if is_all_watched(result):
        result.summary["watch"] = _which_to_watch(alerts)


def is_all_watched(result: Result) -> bool:
    return len(result.tables.get("alerts", ())) == result.summary["runs"]


def _table(rows: Sequence[EpisodeRow | GapRow], types: dict[str, object]) -> pd.DataFrame:
    """Its columns have the same types with no rows as with some."""
    table = pd.DataFrame(rows, columns=list(types))
    table = table.astype({name: kind if kind in (int, float) else "str" for name, kind in types.items()})
    return table.sort_values("start_s", kind="stable", ignore_index=True)


def _samples(watched: Sequence[CountSeries]) -> pd.DataFrame:
    """In order of time. Built a column at a time, since it may have millions of rows."""

    def column(name: str) -> pd.Series:
        return pd.concat([series.rows[name] for series in watched], ignore_index=True)

    order = np.argsort(column("time_s").to_numpy(), kind="stable")
    columns = {name: column(name).array.take(order) for name in ("time_s", *COUNT_COLUMNS, "running_pct")}
    scope = np.repeat(np.arange(len(watched), dtype=np.int32), [len(series.rows) for series in watched])
    columns["scope"] = pd.Categorical.from_codes(scope[order], [series.scope for series in watched])
    return with_cpis(pd.DataFrame(columns, copy=False))[SAMPLE_COLUMNS]


def _which_to_watch(alerts: Sequence[AlertRow]) -> Watch:
    shown = {row["alert_on"] for row in alerts if row["grounds"] == "shown"}
    if not shown:
        return "undecided"
    if shown == {"cycles"}:
        return "cycles"
    return "ref-cycles" if shown == {"ref-cycles"} else "depends"


def worst_first(result: Result) -> pd.DataFrame:
    """alerts.csv, by the sum of each scope's rises over its incidents' intervals, and then by how much is known."""
    anomalies = result.tables["anomalies"]
    harm = (anomalies["rise"] * anomalies["intervals"]).groupby(anomalies["scope"]).sum()
    alerts = result.tables["alerts"]
    alerts = alerts.assign(harm=alerts["scope"].map(harm).astype(float).fillna(0), unjudged=alerts["threshold"].isna())
    return alerts.sort_values(["harm", "unjudged"], ascending=[False, True]).drop(columns=["harm", "unjudged"])
