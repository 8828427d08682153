"""The tables slopes, verdicts, levels and timings."""

import pandas as pd

from trimtab.analysis.counts.groups import by_group
from trimtab.analysis.counts.runs import CPIS, in_sweep, level_of, ns_per_instruction, numbers, usable
from trimtab.analysis.stats.margins import margins_of_means
from trimtab.studies.cpi.part import CpiPart, GroupedRuns
from trimtab.studies.cpi.verdict.slopes import SlopeRow, slope_row
from trimtab.studies.cpi.verdict.verdicts import VerdictRow, samples_by_run, verdict_row, which_to_watch

_WITHOUT_REF_CYCLES = (
    "Without ref-cycles, a counter that ticks at a fixed rate, the frequency that was asked for is taken on trust. "
    "CPU time stands in for them, or else elapsed time, which includes time off the CPU; ref_source in slopes.csv "
    "says which."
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


def verdict_part(grouped: GroupedRuns, intervals: pd.DataFrame | None) -> CpiPart:
    """Fit each group's slopes, and judge which CPI holds steady."""
    keys = grouped.keys
    samples_of = samples_by_run(intervals)
    slopes = by_group(grouped.sweep, keys, lambda group: [slope_row(group[usable(group)])])
    verdicts = by_group(grouped.sweep, keys, lambda group: [verdict_row(group, samples_of)])
    tables = {**with_headers(slopes, verdicts, keys), "levels": levels(grouped.valid_sweep, keys)}
    valid = grouped.valid
    durations = timings(valid[in_sweep(valid) & (valid["basis"] == "timed")], keys)
    if len(durations):
        tables["timings"] = durations
    fitted = tables["slopes"].dropna(subset="cpi_slope")
    notes = [_WITHOUT_REF_CYCLES] if fitted["ref_source"].isin(["elapsed_s", "cpu_s"]).any() else []
    return CpiPart(tables, which_to_watch(tables["verdicts"]), notes)


def with_headers(slopes: pd.DataFrame, verdicts: pd.DataFrame, keys: list[str]) -> dict[str, pd.DataFrame]:
    """Return both tables by name, with all of their columns even if they have no rows."""
    return {
        "slopes": slopes.reindex(columns=pd.Index([*keys, *SlopeRow.__annotations__]).unique()),
        "verdicts": verdicts.reindex(columns=pd.Index([*keys, "basis", *VerdictRow.__annotations__]).unique()),
    }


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
    """Return the mean duration and its spread, for runs that were only timed."""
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
