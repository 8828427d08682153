"""Each group's means at each level of the clock, with 95% margins."""

import pandas as pd

from trimtab.analysis.counts.runs import CPIS, level_of, ns_per_instruction, numbers
from trimtab.analysis.stats.margins import (
    margins_of_means,
)

_MEANS_WITHOUT_MARGINS = (
    "requested_ghz",
    "achieved_ghz",
    "ns_per_instruction",
    "mips",
    "latency_p50_ms",
    "latency_p99_ms",
    "cpu_utilization",
    "ref_utilization",
    "cycle_utilization",
)
_REPORTED = ("latency_p50_ms", "latency_p99_ms", "throughput_per_s")


def levels(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    runs = runs.assign(ns_per_instruction=ns_per_instruction(runs))
    groups = _by_level(runs, keys)
    table = groups.size().to_frame("runs")
    for name in CPIS:
        table[name] = groups[name].mean()
        table[f"{name}_margin"] = margins_of_means(groups[name])
    others = [name for name in _MEANS_WITHOUT_MARGINS if name in runs and name not in keys]
    return table.join(groups[others].mean()).reset_index()


def timings(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean duration and its spread, for runs that were only timed."""
    runs = runs.assign(elapsed_s=numbers(runs, "elapsed_s")).dropna(subset="elapsed_s")
    reported = {name: numbers(runs, name) for name in _REPORTED if name in runs and name not in keys}
    groups = _by_level(runs.assign(**reported), keys)
    elapsed_s = groups["elapsed_s"]
    table = elapsed_s.size().to_frame("runs")
    table["elapsed_s"] = elapsed_s.mean()
    table["elapsed_margin_s"] = margins_of_means(elapsed_s)
    table["elapsed_std_s"] = elapsed_s.std()
    table["elapsed_min_s"] = elapsed_s.min()
    table["elapsed_max_s"] = elapsed_s.max()
    for name in reported:
        table[name] = groups[name].mean()
    return table.reset_index()


def _by_level(runs: pd.DataFrame, keys: list[str]) -> pd.api.typing.DataFrameGroupBy:
    columns = list(dict.fromkeys([*keys, "clock_level", "basis"]))
    return runs.assign(clock_level=level_of(runs)).groupby(columns, sort=False)
