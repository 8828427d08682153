"""The cluster's imbalance. Time ranges are analysed apart and then merged, to the same result for any split."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.analysis.cluster import anomalies
from trimtab.analysis.cluster.series import LoadSeries, load_series
from trimtab.analysis.cluster.summary import ClusterSummary, SeriesName
from trimtab.analysis.cluster.windows import Windows
from trimtab.analysis.spread import spread_metrics
from trimtab.model.arrays import Ints
from trimtab.model.result import Result

PART = "cluster-part"
"""The `study` of the result for one range of time."""
HEAT_ROWS = 64
MAX_UTILIZATION_CELLS = 3_000_000
"""utilization.csv is left out past this many windows times machines; heat.csv always has groups of machines."""
SHARE_UNIT = 10**9
"""Shares are summed over time in whole billionths, so that sums do not depend on the split."""


def analyse_part(windows: Windows, part: range) -> Result:
    """Return the metrics and sums of one range of windows, or no tables if it lies outside the trace."""
    part = windows.within_trace(part)
    if not part:
        return Result(PART, {})
    machines = windows.machines.index
    frames: dict[str, list[pd.DataFrame]] = defaultdict(list)
    sums: dict[str, Ints] = defaultdict(lambda: np.zeros(len(machines), np.int64))
    for piece in windows.slices(part):
        steps = np.array(piece)
        for name, series in load_series(windows, piece).items():
            frames["metrics"].append(_metrics(name, series, steps, windows.width))
            frames["heat"].append(_heat(name, series, steps, machines))
            if _keeps_utilization(windows):
                frames["utilization"].append(_utilization(name, series, steps, machines))
            is_known = ~np.isnan(series.utilization)
            billionths = np.rint(np.where(is_known, series.utilization, 0) * SHARE_UNIT).astype(np.int64)
            sums[f"{name}_sum"] += billionths.sum(axis=0)
            sums[f"{name}_windows"] += is_known.sum(axis=0)
    tables = {table: pd.concat(pieces, ignore_index=True) for table, pieces in frames.items()}
    tables["sums"] = pd.DataFrame({"resource": machines, **sums})
    tables["moments"] = anomalies.moments(windows, part)
    return Result(PART, tables)


def _keeps_utilization(windows: Windows) -> bool:
    return len(windows.all) * len(windows.machines) <= MAX_UTILIZATION_CELLS


def _metrics(name: SeriesName, series: LoadSeries, steps: Ints, width: int) -> pd.DataFrame:
    metrics = spread_metrics(series.utilization)
    mean = np.where(metrics["avg"] > 0, metrics["avg"], np.nan)
    p99 = pd.DataFrame(series.utilization).quantile(0.99, axis=1).to_numpy()
    return pd.DataFrame(
        {
            "model": "homogeneous",
            "step": steps,
            **metrics,
            "abe_ms": np.nan,
            "nmabe_ms": np.nan,
            "series": name.value,
            "start_s": steps * width,
            "cv": metrics["std"] / mean,
            "p99_over_mean": p99 / mean,
            "coverage": series.coverage,
        }
    )


def _heat(name: SeriesName, series: LoadSeries, steps: Ints, machines: pd.Index) -> pd.DataFrame:
    """Return the mean load of each group of neighbouring machines."""
    groups = min(HEAT_ROWS, len(machines))
    group = np.arange(len(machines)) * groups // len(machines)
    means = pd.DataFrame(series.utilization.T).groupby(group).mean().to_numpy().T
    first_of_group = np.searchsorted(group, np.arange(groups))
    return pd.DataFrame(
        {
            "series": name.value,
            "step": np.repeat(steps, groups),
            "first_machine": machines[np.tile(first_of_group, len(steps))],
            "utilization": means.ravel(),
        }
    )


def _utilization(name: SeriesName, series: LoadSeries, steps: Ints, machines: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "step": np.repeat(steps, len(machines)),
            "resource": machines[np.tile(np.arange(len(machines)), len(steps))],
            "utilization": series.utilization.ravel(),
            "series": name.value,
        }
    )


def specs_of(parts: Sequence[Result]) -> pd.DataFrame:
    return anomalies.specs(anomalies.add_moments([part.tables["moments"] for part in parts if part.tables]))


def merge(windows: Windows, parts: Sequence[Result], found: Sequence[pd.DataFrame], synthetic: bool = False) -> Result:
    """Join the parts into the study's result. `found` holds each part's anomalies."""
    parts = [part for part in parts if part.tables]
    tables = {"metrics": _in_order_of_time(parts, "metrics"), "heat": _in_order_of_time(parts, "heat")}
    if _keeps_utilization(windows):
        tables["utilization"] = _in_order_of_time(parts, "utilization")
    names = [SeriesName(name) for name in tables["metrics"]["series"].unique()]
    tables["resources"] = _resources(parts, names, windows.width)
    tables["anomalies"] = pd.concat(found, ignore_index=True)
    tables["applications"] = _applications(specs_of(parts), tables["anomalies"])
    summary = ClusterSummary(
        window_s=windows.width,
        start_s=windows.all.start * windows.width,
        end_s=windows.all.stop * windows.width,
        machines=len(windows.machines),
        synthetic=synthetic,
    )
    return Result("cluster", tables, dict(summary), _notes(windows, tables["applications"]))


def _in_order_of_time(parts: Sequence[Result], table: str) -> pd.DataFrame:
    rows = pd.concat([part.tables[table] for part in parts])
    return rows.sort_values(["series", "step"], kind="stable", ignore_index=True)


def _resources(parts: Sequence[Result], names: Sequence[SeriesName], window_s: int) -> pd.DataFrame:
    """Return each machine's busy time, and its mean load by each series."""
    sums = pd.concat([part.tables["sums"] for part in parts]).groupby("resource", sort=False).sum()
    means = {name.value: sums[f"{name}_sum"] / sums[f"{name}_windows"] / SHARE_UNIT for name in names}
    most_direct = next(name for name in SeriesName if name in names)
    busy_ms = sums[f"{most_direct}_sum"] / SHARE_UNIT * window_s * 1000
    return pd.DataFrame({"busy_ms": busy_ms, **means}).reset_index()


def _applications(specs: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    counts = found["application"].value_counts()
    return specs.assign(anomalies=specs["application"].map(counts).fillna(0).astype(int))


def _notes(windows: Windows, applications: pd.DataFrame) -> list[str]:
    notes = list(windows.notes)
    if thin := int(applications["threshold"].isna().sum()):
        need = f"{anomalies.MIN_CONTAINERS} containers with {anomalies.MIN_SAMPLES} samples each"
        notes.append(
            f"{thin:,} of {len(applications):,} applications are not checked for high cycles per instruction, "
            f"which takes {need}."
        )
    if not _keeps_utilization(windows):
        notes.append(
            f"utilization.csv is left out past {MAX_UTILIZATION_CELLS:,} windows times machines; see heat.csv."
        )
    return notes


def cluster_imbalance(windows: Windows, synthetic: bool = False) -> Result:
    """Analyse the whole range in one process."""
    parts = [analyse_part(windows, windows.all)]
    found = anomalies.anomalies(windows, windows.all, specs_of(parts))
    return merge(windows, parts, [found], synthetic)
