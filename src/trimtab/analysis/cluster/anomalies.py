"""CPI2 on the containers' CPI samples, with a spec for each application."""

import numpy as np
import pandas as pd

from trimtab.analysis.cluster.series import load_series
from trimtab.analysis.cluster.summary import SeriesName
from trimtab.analysis.cluster.windows import Windows
from trimtab.analysis.counts import cpi2
from trimtab.model.cluster import ClusterTable

MIN_CONTAINERS = 5
MIN_SAMPLES = 100
"""An application gets a spec once this many containers have this many samples each, as in CPI2."""
MINUTE_S = 60
CPI_UNIT = 1000
"""CPI is summed in whole thousandths, so that sums do not depend on how the trace is split."""
MAX_CPI = 1000
"""A sample this large is corrupt."""


def _samples(windows: Windows, part: range, look_back_min: int = 0) -> pd.DataFrame:
    """Return each container's first usable sample of each minute, which is the rate that CPI2 assumes."""
    start = part.start * windows.width
    columns = ["container", "application", "time_s", "cores", "cpi"]
    into_the_minute_s = start % MINUTE_S
    rows = windows.read(ClusterTable.CONTAINER_SAMPLES, part, columns, into_the_minute_s + look_back_min * MINUTE_S)
    rows = rows[(rows["cores"] >= cpi2.MIN_CPU_USE) & (rows["cpi"] > 0) & (rows["cpi"] < MAX_CPI)]
    rows = rows.dropna(subset="application").sort_values(["container", "time_s"], kind="stable")
    rows = rows.assign(minute=rows["time_s"] // MINUTE_S).drop_duplicates(["container", "minute"])
    return rows.assign(inside=rows["time_s"] >= start)


def moments(windows: Windows, part: range) -> pd.DataFrame:
    """Return the CPI's samples, total and squares for each application and container."""
    so_far: list[pd.DataFrame] = []
    for piece in windows.slices(part):
        rows = _samples(windows, piece).query("inside")
        cpi = (rows["cpi"] * CPI_UNIT).round().astype(np.int64)
        new = rows[["application", "container"]].assign(samples=1, total=cpi, squares=cpi**2)
        so_far = [add_moments([*so_far, new])]  # added up at once, so that memory does not grow with the range
    return so_far[0]


def add_moments(parts: list[pd.DataFrame]) -> pd.DataFrame:
    joined = pd.concat([part.astype({"application": "str", "container": "str"}) for part in parts])
    return joined.groupby(["application", "container"]).sum().reset_index()


def specs(sums: pd.DataFrame) -> pd.DataFrame:
    """Return the CPI spec of each application. One with too few samples has no threshold."""
    has_enough = sums["samples"] >= MIN_SAMPLES
    by_container = sums.assign(containers=has_enough, squares=sums["squares"].astype(float))
    totals = by_container.groupby("application")[["containers", "samples", "total", "squares"]].sum()
    mean = totals["total"] / totals["samples"]
    variance = (totals["squares"] - totals["total"] * mean) / (totals["samples"] - 1)
    table = totals[["containers", "samples"]].copy()
    table["mean_cpi"] = mean / CPI_UNIT
    table["std_cpi"] = np.sqrt(variance.clip(lower=0)) / CPI_UNIT
    threshold = cpi2.threshold(table["mean_cpi"], table["std_cpi"])
    table["threshold"] = threshold.where(table["containers"] >= MIN_CONTAINERS)
    return table.reset_index()


def anomalies(windows: Windows, part: range, spec: pd.DataFrame) -> pd.DataFrame:
    """Return each anomaly, with its machine's load in that window."""
    thresholds = spec.set_index("application")["threshold"]
    found = []
    for piece in windows.slices(windows.within_trace(part)):
        rows = _anomalous_samples(windows, piece, thresholds)
        found.append(_with_machine_loads(windows, piece, rows))
    if not found:
        return pd.DataFrame()
    return pd.concat(found).sort_values(["time_s", "container"], ignore_index=True)


def _anomalous_samples(windows: Windows, piece: range, thresholds: pd.Series) -> pd.DataFrame:
    rows = _samples(windows, piece, cpi2.WINDOW_SAMPLES)
    rows["threshold"] = rows["application"].astype("str").map(thresholds).astype(float)
    # The spec rests on rounded samples, so a steady CPI can lie above its own threshold by up to half a unit.
    is_outlier = (rows["cpi"] > rows["threshold"] + 0.5 / CPI_UNIT).to_numpy()
    container, _ = pd.factorize(rows["container"])
    is_anomaly = cpi2.anomalies(container, rows["minute"].to_numpy(), is_outlier)
    return rows[is_anomaly & rows["inside"]]


def _with_machine_loads(windows: Windows, piece: range, rows: pd.DataFrame) -> pd.DataFrame:
    window = rows["time_s"].to_numpy(int) // windows.width - piece.start
    machine = rows["machine"].to_numpy(int)
    types = {"time_s": int, "application": "str", "container": "str", "machine": "str", "cpi": float}
    table = rows[[*types, "threshold"]].assign(machine=windows.machines.index[machine]).astype(types)
    series = load_series(windows, piece) if len(rows) else {}
    for name in (SeriesName.MEASURED, SeriesName.ATTRIBUTED):
        table[f"machine_{name}"] = series[name].utilization[window, machine] if name in series else np.nan
    return table
