"""What each CPI makes of interference, of clock changes and of multiplexing, and what it says of performance."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from trimtab.model.counts import FREQUENCY_TOLERANCE
from trimtab.studies.cpi import cpi2
from trimtab.studies.cpi.runs import is_disturbed, numbers, texts
from trimtab.studies.cpi.slopes import level_of, ns_per_instruction

METRICS = ("cpi", "ref_cpi")
REAL_SLOWDOWN = 1.05
Rows = Iterator[dict[str, Any]]


def _clock(runs: pd.DataFrame) -> pd.Series:
    return runs["achieved_ghz"].fillna(numbers(runs, "requested_ghz"))


def _same_clock(ghz_ratio: Any, runs: pd.DataFrame) -> Any:
    """Busy neighbours lower an unpinned or turbo clock, and that is no interference. A probe is too noisy to tell."""
    return np.logical_not(abs(ghz_ratio - 1) > FREQUENCY_TOLERANCE) | (runs["basis"] != "counted").all()


def interference(runs: pd.DataFrame) -> Rows:
    """Disturbed against quiet runs at each level, and the slower clock at which quiet runs look the same."""
    runs = runs.assign(clock_level=level_of(runs), time=ns_per_instruction(runs), ghz=_clock(runs))
    quiet, disturbed = (
        runs[is_disturbed(runs) == wanted].groupby("clock_level")[["ghz", "time", *METRICS]].mean().sort_values("ghz")
        for wanted in (False, True)
    )
    for level in disturbed.index.intersection(quiet.index):
        ratio = disturbed.loc[level] / quiet.loc[level]
        slowdown = ratio["time"] if _same_clock(ratio["ghz"], runs) else np.nan
        as_slow = quiet[(quiet["time"] >= disturbed["time"][level]) & (quiet["ghz"] < quiet["ghz"][level])]
        yield {
            "clock_level": level,
            "slowdown": slowdown,
            "ghz_ratio": ratio["ghz"],
            "cpi_ratio": ratio["cpi"],
            "ref_cpi_ratio": ratio["ref_cpi"],
            "hidden_from_ghz": as_slow["ghz"].max() if slowdown >= REAL_SLOWDOWN else np.nan,
        }


def tracking(runs: pd.DataFrame) -> Rows:
    """Rank correlation of each CPI with latency and throughput, over all levels and with or without antagonist."""
    has_latency = numbers(runs, "latency_p50_ms").notna().any()
    for outcome in (
        ("latency_p50_ms", "latency_p99_ms", "throughput_per_s") if has_latency else ("throughput_per_s", "mips")
    ):
        pairs = runs[list(METRICS)].assign(outcome=numbers(runs, outcome)).dropna(subset="outcome")
        if len(pairs) >= 4:
            correlation = pairs.corr(method="spearman")["outcome"]
            yield {"outcome": outcome, "runs": len(pairs)} | {
                f"{name}_correlation": correlation[name] for name in METRICS
            }


def multiplexing(runs: pd.DataFrame) -> Rows:
    """How far CPI strays from its value with the PMU to itself."""
    events = texts(runs, "events")
    truth = runs["cpi"][events == "alone"].median()
    for name in ("alone", "grouped", "ungrouped"):
        chosen = runs[events == name]
        if len(chosen) and not np.isnan(truth):
            error = (chosen["cpi"] / truth - 1).abs()
            running = chosen["running_pct"].mean() if "running_pct" in chosen else np.nan
            yield {
                "events": name,
                "runs": len(chosen),
                "running_pct": running,
                "mean_error": error.mean(),
                "max_error": error.max(),
            }


def detector(runs: pd.DataFrame, intervals: pd.DataFrame) -> Rows:
    """CPI2 with each CPI, its spec learnt from the quiet runs at the middle frequency."""
    runs = runs.assign(clock_level=level_of(runs), disturbed=is_disturbed(runs), time=ns_per_instruction(runs))
    runs = runs[runs["record"].isin(intervals["record"])].set_index("record")
    quiet = runs[~runs["disturbed"]]
    if quiet.empty:
        return
    clocks = _clock(quiet).groupby(quiet["clock_level"]).mean().sort_values()
    baseline = clocks.index[(len(clocks) - 1) // 2]
    slowdown = runs["time"] / runs["clock_level"].map(quiet.groupby("clock_level")["time"].mean())
    clock_only = ~runs["disturbed"] & (runs["clock_level"] != baseline)
    same_clock = _same_clock(_clock(runs) / runs["clock_level"].map(clocks), runs)
    harmed, learnt = runs["disturbed"] & same_clock & ~(slowdown < REAL_SLOWDOWN), ~runs["disturbed"] & ~clock_only
    samples = intervals[intervals["record"].isin(runs.index)]
    samples = samples.assign(number=samples.groupby("record").cumcount())
    for metric in METRICS:
        used = samples[~(samples["cpu_use"] < cpi2.MIN_CPU_USE)].dropna(subset=metric)
        spec = used[metric][used["record"].map(learnt).astype(bool)]
        if len(spec) < 2:
            continue
        limit = cpi2.threshold(spec.mean(), spec.std())
        outlier = (used[metric] > limit).to_numpy()
        anomaly = cpi2.anomalies(pd.factorize(used["record"])[0], used["number"].to_numpy(), outlier)
        alarmed = runs.index.isin(used["record"][anomaly])
        could_alarm = used["record"].value_counts().reindex(runs.index) >= cpi2.OUTLIERS_IN_AN_ANOMALY
        suspect = used["record"].map(runs["disturbed"]).to_numpy(float)
        yield {
            "metric": metric,
            "baseline_level": baseline,
            "threshold": limit,
            "samples": len(used),
            "outliers": int(outlier.sum()),
            "anomalies": int(anomaly.sum()),
            "clock_changes": int((clock_only & could_alarm).sum()),
            "false_alarms": int((clock_only & alarmed).sum()),
            "interfered": int((harmed & could_alarm).sum()),
            "missed": int((harmed & could_alarm & ~alarmed).sum()),
            "too_short": int((~could_alarm).sum()),
            "antagonist_score": cpi2.antagonist_score(used[metric].to_numpy(), suspect, limit),
        }


def projection(runs: pd.DataFrame) -> Rows:
    """A model's curves: the cache-resident twin's time scales with the clock, and the rest does not."""
    runs = runs[~is_disturbed(runs)]
    is_twin = texts(runs, "experiment") == "twin"
    ghz = runs["cycles"].astype(float) / numbers(runs, "cpu_s") / 1e9
    if not is_twin.any() or is_twin.all() or ghz.isna().all():
        return
    clock, nominal = ghz[~is_twin].median(), numbers(runs, "nominal_ghz").median()
    cpi = runs["cpi"][~is_twin].median()
    core = min(cpi, runs["cpi"][is_twin].median())
    stall_ns = (cpi - core) / clock
    for at in np.linspace(0.4 * clock, clock, 7):
        projected = core + stall_ns * at
        yield {"ghz": at, "cpi": projected, "ref_cpi": projected * nominal / at, "stall_share": 1 - core / cpi}
