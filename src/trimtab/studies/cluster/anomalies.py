"""CPI2 on the containers' CPI samples, with a spec for each application."""

import numpy as np
import pandas as pd

from trimtab.studies.cluster.windows import Windows
from trimtab.studies.cpi import cpi2

MIN_CONTAINERS = 5
MIN_SAMPLES = 100
MINUTE_S = 60
CPI_UNIT = 1000
"""CPI is summed in whole thousandths, so that sums do not depend on how the trace is split."""
MAX_CPI = 1000


def _samples(windows: Windows, part: range, look_back_min: int = 0) -> pd.DataFrame:
    """Each container's first usable sample of each minute, which is the rate that CPI2 assumes."""
    start = part.start * windows.width
    columns = ["container", "application", "time_s", "cores", "cpi"]
    rows = windows.read("container_usage", part, columns, start % MINUTE_S + look_back_min * MINUTE_S)
    rows = rows[(rows["cores"] >= cpi2.MIN_CPU_USE) & (rows["cpi"] > 0) & (rows["cpi"] < MAX_CPI)]
    rows = rows.dropna(subset="application").sort_values(["container", "time_s"], kind="stable")
    rows = rows.assign(minute=rows["time_s"] // MINUTE_S).drop_duplicates(["container", "minute"])
    return rows.assign(inside=rows["time_s"] >= start)


def moments(windows: Windows, part: range) -> pd.DataFrame:
    """samples, total and squares for each application and container."""
    sums: list[pd.DataFrame] = []
    for piece in windows.slices(part):
        rows = _samples(windows, piece).query("inside")
        cpi = (rows["cpi"] * CPI_UNIT).round().astype(np.int64)
        sums = [add_moments([*sums, rows[["application", "container"]].assign(samples=1, total=cpi, squares=cpi**2)])]
    return sums[0]


def add_moments(parts: list[pd.DataFrame]) -> pd.DataFrame:
    joined = pd.concat([part.astype({"application": "str", "container": "str"}) for part in parts])
    return joined.groupby(["application", "container"]).sum().reset_index()


def specs(sums: pd.DataFrame) -> pd.DataFrame:
    """The CPI spec of each application. One with too few samples has no threshold."""
    groups = sums.assign(containers=sums["samples"] >= MIN_SAMPLES, squares=sums["squares"].astype(float))
    table = groups.groupby("application")[["containers", "samples", "total", "squares"]].sum()
    mean = table["total"] / table["samples"]
    variance = ((table.pop("squares") - table.pop("total") * mean) / (table["samples"] - 1)).clip(lower=0)
    table = table.assign(mean_cpi=mean / CPI_UNIT, std_cpi=np.sqrt(variance) / CPI_UNIT)
    limit = cpi2.threshold(table["mean_cpi"], table["std_cpi"])
    return table.assign(threshold=limit.where(table["containers"] >= MIN_CONTAINERS)).reset_index()


def anomalies(windows: Windows, part: range, spec: pd.DataFrame) -> pd.DataFrame:
    """Each anomaly, with its machine's load in that window."""
    limits, found = spec.set_index("application")["threshold"], []
    for piece in windows.slices(windows.within_trace(part)):
        rows = _samples(windows, piece, cpi2.WINDOW_SAMPLES)
        rows["threshold"] = rows["application"].astype("str").map(limits).astype(float)
        outlier = (rows["cpi"] > rows["threshold"] + 0.5 / CPI_UNIT).to_numpy()
        rows = rows[
            cpi2.anomalies(pd.factorize(rows["container"])[0], rows["minute"].to_numpy(), outlier) & rows["inside"]
        ]
        series = windows.series(piece) if len(rows) else {}
        cell = rows["time_s"].to_numpy(int) // windows.width - piece.start, rows["machine"].to_numpy(int)
        loads = {
            f"machine_{name}": series[name].utilization[cell] if name in series else np.nan
            for name in ("measured", "attributed")
        }
        shown = rows[["time_s", "application", "container", "machine", "cpi", "threshold"]]
        found.append(shown.assign(machine=windows.machines.index[cell[1]], **loads))
    if not found:
        return pd.DataFrame()
    types = {"time_s": int, "application": "str", "container": "str", "machine": "str", "cpi": float}
    return pd.concat([rows.astype(types) for rows in found]).sort_values(["time_s", "container"], ignore_index=True)
