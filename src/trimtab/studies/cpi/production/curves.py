"""Each scope's CPIs over time, in few enough points to draw."""

import numpy as np
import pandas as pd

from trimtab.model.result import Result
from trimtab.studies.cpi.production.part import within, worst_first

BLEND = "blend"
MOST_POINTS = 400


def curves(result: Result) -> pd.DataFrame | None:
    """scope, time_s, metric, value and basis, with the worst scope first. The value is NaN where none was judged."""
    samples = result.tables["samples"]
    rows_of = samples.groupby("scope", observed=True).indices
    gaps = result.tables["gaps"]
    anomalies = result.tables["anomalies"]
    frames = []
    for alert in worst_first(result).query("intervals > 0").itertuples():
        own = samples[["time_s", "cpi", "ref_cpi"]].take(rows_of[alert.scope])
        if alert.alert_on == "blend":
            own[BLEND] = own["cpi"] ** (1 - alert.ref_weight) * own["ref_cpi"] ** alert.ref_weight
        points = _points(own, gaps[gaps["scope"] == alert.scope], anomalies[anomalies["scope"] == alert.scope])
        points = points.dropna(axis="columns", how="all").melt("time_s", var_name="metric")
        frames.append(points.assign(scope=alert.scope, basis=alert.basis))
    if not frames:
        return None
    return pd.concat(frames, ignore_index=True)[["scope", "time_s", "metric", "value", "basis"]]


def _points(samples: pd.DataFrame, gaps: pd.DataFrame, anomalies: pd.DataFrame) -> pd.DataFrame:
    """A long recording gets the median of each slice of time. An incident has slices of its own, however brief."""
    samples = samples[~within(samples["time_s"].to_numpy(), gaps)]
    time_s = samples["time_s"].to_numpy()
    width_s = 0.0
    if len(samples) > MOST_POINTS:
        width_s = (time_s[-1] - time_s[0]) / MOST_POINTS
        is_incident = within(time_s, anomalies)
        slices = np.minimum((time_s - time_s[0]) // width_s, MOST_POINTS - 1)
        starts_a_slice = (np.diff(slices) > 0) | (is_incident[1:] != is_incident[:-1])
        samples = samples.groupby(np.append(0, np.cumsum(starts_a_slice))).median()
    visible = gaps[gaps["end_s"] - gaps["start_s"] > width_s]
    breaks = pd.DataFrame({"time_s": visible["end_s"]})
    return pd.concat([samples, breaks]).sort_values("time_s", kind="stable")
