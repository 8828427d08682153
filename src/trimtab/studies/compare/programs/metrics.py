"""What is compared."""

from typing import Literal, NamedTuple

import pandas as pd

from trimtab.analysis.counts.runs import numbers

Role = Literal["time", "outcome", "part", "other"]
"""Time and the other outcomes are what a user cares for. Parts multiply to give time."""


class Metric(NamedTuple):
    words: str
    role: Role
    from_counters: bool = False
    """It is comparable only between runs of one basis."""
    power_in_time: int = 0
    """time = instructions x CPI / clock / busy CPUs"""


METRICS = {
    "elapsed_s": Metric("elapsed time", "time"),
    "cpu_s": Metric("CPU time", "time"),
    "ref_cycles": Metric("time in ref-cycles", "time", from_counters=True),
    "cycles": Metric("time in cycles", "time", from_counters=True),
    "instructions": Metric("instructions", "part", from_counters=True, power_in_time=1),
    "cpi": Metric("cycles CPI", "part", from_counters=True, power_in_time=1),
    "achieved_ghz": Metric("the clock", "part", from_counters=True, power_in_time=-1),
    "relative_clock": Metric("the clock", "part", from_counters=True, power_in_time=-1),
    "busy_cpus": Metric("busy CPUs", "part", from_counters=True, power_in_time=-1),
    "ref_cpi": Metric("ref-cycles CPI", "other", from_counters=True),
    "latency_p50_ms": Metric("median latency", "outcome"),
    "latency_p95_ms": Metric("95th-percentile latency", "outcome"),
    "latency_p99_ms": Metric("99th-percentile latency", "outcome"),
    "throughput_per_s": Metric("throughput", "outcome"),
    "energy_j": Metric("energy", "outcome"),
}
"""By column. Of the times, the first that both sides have is taken."""


def measures(runs: pd.DataFrame) -> pd.DataFrame:
    """Each run's basis and metrics, with NaN for what it lacks."""
    # A column that the reader of Counts tables does not know is text.
    table = runs.reindex(columns=list(METRICS)).apply(pd.to_numeric, errors="coerce").astype(float)
    table = table.where(table > 0)
    table["relative_clock"] = table["cycles"] / table["ref_cycles"]
    busy_s = table["ref_cycles"] / (1e9 * numbers(runs, "nominal_ghz"))
    table["busy_cpus"] = busy_s.fillna(table["cpu_s"]) / table["elapsed_s"]
    return table.assign(basis=runs["basis"])


def comparable(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    """The metrics to compare between two tables of `measures`."""
    names = [name for name in METRICS if before[name].notna().any() and after[name].notna().any()]
    if len({*before["basis"], *after["basis"]}) > 1:
        names = [name for name in names if not METRICS[name].from_counters]
    if "cpi" not in names:  # a timed run's CPU time explains nothing alone
        names = [name for name in names if METRICS[name].role != "part"]
    times = [name for name in names if METRICS[name].role == "time"]
    spare = set(times[1:])
    if "achieved_ghz" in names:
        spare.add("relative_clock")
    return [name for name in names if name not in spare]
