"""The tables alerts, anomalies, gaps and samples."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats
from trimtab.model.result import Result
from trimtab.model.series import COUNT_COLUMNS, SAMPLE_COLUMNS, CountSeries, with_cpis
from trimtab.studies.cpi.part import CpiPart, Watch
from trimtab.studies.cpi.production.alerts import AlertRow, EpisodeRow, alert
from trimtab.studies.cpi.production.gaps import GapRow, gap_rows, marks_of


def production_part(watched: Sequence[CountSeries]) -> CpiPart:
    """Judge each watched scope. With none, the part is empty."""
    if not watched:
        return CpiPart()
    alerts = []
    anomalies = []
    gaps = []
    for series in watched:
        marks = marks_of(series)
        row, found = alert(series, marks)
        alerts.append(row)
        anomalies += found
        gaps += gap_rows(series, marks)
    tables = {
        "alerts": pd.DataFrame(alerts),
        "anomalies": _stretch_table(anomalies, EpisodeRow.__annotations__),
        "gaps": _stretch_table(gaps, GapRow.__annotations__),
        "samples": _samples_table(watched),
    }
    return CpiPart(tables, _which_to_watch(alerts))


def is_all_watched(tables: Mapping[str, pd.DataFrame]) -> bool:
    """Tell whether every run was only watched, so that the alerts answer the study's question."""
    return "alerts" in tables and len(tables["alerts"]) == len(tables["runs"])


def outside_incidents(intervals: pd.DataFrame | None, production: CpiPart) -> pd.DataFrame | None:
    """Return the intervals that lie in no incident."""
    if intervals is None or not production.tables or production.tables["anomalies"].empty:
        return intervals
    samples = production.tables["samples"]
    rows_of = samples.groupby("scope", observed=True).indices
    time_s = samples["time_s"].to_numpy()
    in_incidents = [
        rows_of[scope][within(time_s[rows_of[scope]], incidents)]
        for scope, incidents in production.tables["anomalies"].groupby("scope")
    ]
    # Intervals name their run and samples their scope, so the two are matched by what they hold.
    shared = ["time_s", "cpi", "ref_cpi"]
    raised = samples[shared].take(np.concatenate(in_incidents))
    candidates = intervals[intervals["time_s"].isin(raised["time_s"])]
    return intervals.drop(index=candidates.reset_index().merge(raised, on=shared)["index"])


def within(time_s: Floats, stretches: pd.DataFrame) -> Flags:
    """Mark the intervals, given by their ends, that lie in one of the stretches, which are in order."""
    begun = np.searchsorted(stretches["start_s"].to_numpy(), time_s)
    ended = np.searchsorted(stretches["end_s"].to_numpy(), time_s)
    return begun > ended


def _stretch_table(rows: Sequence[EpisodeRow | GapRow], types: dict[str, object]) -> pd.DataFrame:
    """Return the rows by their start. The columns have the same types with no rows as with some."""
    table = pd.DataFrame(rows, columns=list(types))
    table = table.astype({name: kind if kind in (int, float) else "str" for name, kind in types.items()})
    return table.sort_values("start_s", kind="stable", ignore_index=True)


def _samples_table(watched: Sequence[CountSeries]) -> pd.DataFrame:
    """Return all intervals in order of time. There may be millions, so the table is built a column at a time."""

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
    """Sort alerts.csv by the sum of each scope's rises over its incidents' intervals, then by how much is known."""
    anomalies = result.tables["anomalies"]
    harm = (anomalies["rise"] * anomalies["intervals"]).groupby(anomalies["scope"]).sum()
    alerts = result.tables["alerts"]
    alerts = alerts.assign(harm=alerts["scope"].map(harm).astype(float).fillna(0), unjudged=alerts["threshold"].isna())
    return alerts.sort_values(["harm", "unjudged"], ascending=[False, True]).drop(columns=["harm", "unjudged"])
