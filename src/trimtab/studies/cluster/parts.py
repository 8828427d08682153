"""The cluster's imbalance. Time ranges are analysed apart and then merged, to the same result for any split."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from trimtab.model.result import Result
from trimtab.spread import spread_metrics
from trimtab.studies.cluster import anomalies
from trimtab.studies.cluster.windows import Series, Windows

HEAT_ROWS = 64
MAX_UTILIZATION_CELLS = 3_000_000
"""Past this many windows times machines, utilization.csv is left out; heat.csv always has groups of machines."""
SHARE_UNIT = 10**9
"""Shares are summed over time in whole billionths, so that sums do not depend on the split."""


def analyse_part(windows: Windows, part: range) -> Result:
    """A part that lies outside the trace has no tables."""
    if not (part := windows.within_trace(part)):
        return Result("cluster-part", {})
    frames: dict[str, list[pd.DataFrame]] = {"metrics": [], "heat": [], "utilization": []}
    names = windows.machines.index
    totals: dict[str, Any] = {}
    for piece in windows.slices(part):
        for name, series in windows.series(piece).items():
            steps, known = np.array(piece), ~np.isnan(series.utilization)
            frames["metrics"].append(_metrics(name, series, steps, windows.width))
            frames["heat"].append(_heat(name, series, steps, names))
            if len(windows.all) * len(names) <= MAX_UTILIZATION_CELLS:
                cells = {
                    "step": np.repeat(steps, len(names)),
                    "resource": names[np.tile(np.arange(len(names)), len(steps))],
                }
                frames["utilization"].append(
                    pd.DataFrame(cells | {"utilization": series.utilization.ravel(), "series": name})
                )
            shares = np.rint(np.where(known, series.utilization, 0) * SHARE_UNIT).astype(np.int64)
            for key, value in ((f"{name}_sum", shares), (f"{name}_windows", known)):
                totals[key] = totals.get(key, 0) + value.sum(axis=0)
    tables = {name: pd.concat(parts, ignore_index=True) for name, parts in frames.items() if parts}
    tables |= {"sums": pd.DataFrame({"resource": names} | totals), "moments": anomalies.moments(windows, part)}
    return Result("cluster-part", tables)


def _metrics(name: str, series: Series, steps: Any, width: int) -> pd.DataFrame:
    metrics = spread_metrics(series.utilization)
    mean = np.where(metrics["avg"] > 0, metrics["avg"], np.nan)
    p99 = pd.DataFrame(series.utilization).quantile(0.99, axis=1).to_numpy()
    return pd.DataFrame(
        {"model": "homogeneous", "step": steps, **metrics, "abe_ms": np.nan, "nmabe_ms": np.nan, "series": name}
        | {
            "start_s": steps * width,
            "cv": metrics["std"] / mean,
            "p99_over_mean": p99 / mean,
            "coverage": series.coverage,
        }
    )


def _heat(name: str, series: Series, steps: Any, machines: pd.Index) -> pd.DataFrame:
    group = np.arange(len(machines)) * min(HEAT_ROWS, len(machines)) // len(machines)
    means = pd.DataFrame(series.utilization.T).groupby(group).mean().to_numpy().T
    first = np.searchsorted(group, np.arange(means.shape[1]))
    cells = {"step": np.repeat(steps, len(first)), "first_machine": machines[np.tile(first, len(steps))]}
    return pd.DataFrame({"series": name} | cells | {"utilization": means.ravel()})


def specs_of(parts: Sequence[Result]) -> pd.DataFrame:
    return anomalies.specs(anomalies.add_moments([part.tables["moments"] for part in parts if part.tables]))


def merge(windows: Windows, parts: Sequence[Result], found: Sequence[pd.DataFrame], synthetic: bool = False) -> Result:
    """`found` holds each part's anomalies."""
    tables: dict[str, pd.DataFrame] = {}
    parts = [part for part in parts if part.tables]
    for name in ("metrics", "heat", "utilization"):
        if name in parts[0].tables:
            rows = pd.concat([part.tables[name] for part in parts])
            tables[name] = rows.sort_values(["series", "step"], kind="stable", ignore_index=True)
    sums: Any = sum(part.tables["sums"].set_index("resource") for part in parts)
    means = {
        name: sums[f"{name}_sum"] / sums[f"{name}_windows"] / SHARE_UNIT
        for name in tables["metrics"]["series"].unique()
    }
    actual = "measured" if "measured" in means else next(iter(means))
    busy_ms = sums[f"{actual}_sum"] / SHARE_UNIT * windows.width * 1000
    tables["resources"] = pd.DataFrame({"busy_ms": busy_ms} | means).reset_index()
    tables["anomalies"] = pd.concat(found, ignore_index=True)
    spec = specs_of(parts)
    counts = tables["anomalies"]["application"].value_counts()
    tables["applications"] = spec.assign(anomalies=spec["application"].map(counts).fillna(0).astype(int))
    notes = list(windows.notes)
    if thin := int(spec["threshold"].isna().sum()):
        need = f"{anomalies.MIN_CONTAINERS} containers with {anomalies.MIN_SAMPLES} samples each"
        notes.append(f"{thin:,} of {len(spec):,} applications have no CPI spec, which takes {need}.")
    if "utilization" not in tables:
        notes.append(
            f"utilization.csv is left out past {MAX_UTILIZATION_CELLS:,} windows times machines; see heat.csv."
        )
    span = {"start_s": windows.all.start * windows.width, "end_s": windows.all.stop * windows.width}
    summary = {"window_s": windows.width, **span, "machines": len(windows.machines), "synthetic": synthetic}
    return Result("cluster", tables, summary, notes)


def cluster_imbalance(windows: Windows, synthetic: bool = False) -> Result:
    """The whole range in one process."""
    parts = [analyse_part(windows, windows.all)]
    return merge(windows, parts, [anomalies.anomalies(windows, windows.all, specs_of(parts))], synthetic)
