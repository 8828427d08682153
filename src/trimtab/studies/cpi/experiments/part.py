"""The tables interference, tracking, multiplexing, projected and detector."""

import numpy as np
import pandas as pd

from trimtab.analysis.counts.groups import Rows, by_group
from trimtab.analysis.counts.runs import CPIS, is_disturbed, numbers, texts
from trimtab.analysis.stats.estimates import Estimate, rank_correlation, ratio_of_means, ratio_of_spreads, stand_out
from trimtab.studies.cpi.experiments.detector import detector
from trimtab.studies.cpi.experiments.interference import interference, with_shown_harm
from trimtab.studies.cpi.part import GroupedRuns

MIN_RUNS_TO_CORRELATE = 4
LOWEST_PROJECTED_CLOCK = 0.4
"""As a share of the clock that the runs had."""
PROJECTED_POINTS = 7


def experiments_part(grouped: GroupedRuns, intervals: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """Make the tables of those experiments that the valid runs allow."""
    keys = [key for key in grouped.keys if key != "antagonist"]  # quiet and disturbed runs are compared within a group
    valid = grouped.valid
    experiment = texts(valid, "experiment")
    sweep = grouped.valid_sweep
    counted = sweep[sweep["basis"] == "counted"]
    tables = {}
    if is_disturbed(sweep).any():
        tables["interference"] = with_shown_harm(by_group(sweep, keys, interference))
    tables["tracking"] = by_group(counted, keys, tracking)
    tables["multiplexing"] = with_shown_errors(by_group(valid[experiment == "multiplexing"], keys, multiplexing))
    if (experiment == "twin").any():
        tables["projected"] = by_group(valid[experiment != "multiplexing"], keys, projection).assign(basis="projected")
    if intervals is not None and len(intervals):
        tables["detector"] = _detector_table(counted, keys, intervals)
    return {name: table for name, table in tables.items() if len(table)}


def _detector_table(runs: pd.DataFrame, keys: list[str], intervals: pd.DataFrame) -> pd.DataFrame:
    """Score CPI2 on each group. It gets that group's intervals only, since in all there may be millions."""
    rows_of = intervals.groupby("record").indices

    def own(group: pd.DataFrame) -> pd.DataFrame:
        rows = [rows_of[record] for record in group["record"].unique() if record in rows_of]
        return intervals.take(np.sort(np.concatenate(rows)) if rows else [])

    return by_group(runs, keys, lambda group: detector(group, own(group)))


def tracking(runs: pd.DataFrame) -> Rows:
    """Rank-correlate each CPI with latency and throughput, over all levels and with or without antagonist."""
    if numbers(runs, "latency_p50_ms").notna().any():
        outcomes = ["latency_p50_ms", "latency_p99_ms", "throughput_per_s"]
    else:
        outcomes = ["throughput_per_s", "mips"]
    for outcome in outcomes:
        pairs = runs[list(CPIS)].assign(outcome=numbers(runs, outcome)).dropna(subset="outcome")
        if len(pairs) < MIN_RUNS_TO_CORRELATE:
            continue
        cycles = rank_correlation(pairs["cpi"], pairs["outcome"])
        ref_cycles = rank_correlation(pairs["ref_cpi"], pairs["outcome"])
        yield {
            "outcome": outcome,
            "runs": len(pairs),
            "cpi_correlation": cycles.value,
            "ref_cpi_correlation": ref_cycles.value,
            **cycles.ends("cpi_correlation"),
            **ref_cycles.ends("ref_cpi_correlation"),
        }


def multiplexing(runs: pd.DataFrame) -> Rows:
    """Measure how far CPI strays from its value with the counters to itself."""
    events = texts(runs, "events")
    alone = runs["cpi"][events == "alone"]
    true_cpi = alone.median()
    if np.isnan(true_cpi):
        return
    for arrangement in ("alone", "grouped", "ungrouped"):
        chosen = runs[events == arrangement]
        if chosen.empty:
            continue
        error = (chosen["cpi"] / true_cpi - 1).abs()
        bias = scatter = Estimate(np.nan)
        if arrangement != "alone":
            bias = ratio_of_means(chosen["cpi"], alone)
            scatter = ratio_of_spreads(chosen["cpi"], alone)
        yield {
            "events": arrangement,
            "runs": len(chosen),
            "running_pct": chosen["running_pct"].mean() if "running_pct" in chosen else np.nan,
            "mean_error": error.mean(),
            "max_error": error.max(),
            "bias": bias.value,
            **bias.ends("bias"),
            "bias_p_value": bias.p_value,
            "scatter": scatter.value,
            **scatter.ends("scatter"),
            "scatter_p_value": scatter.p_value,
        }


def with_shown_errors(table: pd.DataFrame) -> pd.DataFrame:
    """Add whether each row shows a bias, and more scatter, once the number of tests is allowed for."""
    if table.empty:
        return table
    shown = stand_out(pd.concat({"bias": table["bias_p_value"], "scatter": table["scatter_p_value"]}))
    return table.assign(bias_shown=shown["bias"], scatter_shown=shown["scatter"] & (table["scatter"] > 1))


def worst_overbooking(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each arrangement of the events: its largest error that is shown, or else its largest."""
    rows = table[table["events"] != "alone"].sort_values("mean_error")
    rows = rows.assign(shown=rows["bias_shown"] | rows["scatter_shown"]).sort_values("shown", kind="stable")
    return rows.drop_duplicates("events", keep="last").sort_values("events")


def projection(runs: pd.DataFrame) -> Rows:
    """Project both CPIs by a model: the cache-resident twin's time scales with the clock, and the rest does not.

    A CPI of 4 whose twin has 1 stalls for 3 cycles, so its stall share is 0.75. At 2 GHz the stall is 1.5 ns.
    """
    runs = runs[~is_disturbed(runs)]
    runs = runs.assign(ghz=runs["cycles"].astype(float) / numbers(runs, "cpu_s") / 1e9)
    is_twin = texts(runs, "experiment") == "twin"
    twins = runs[is_twin]
    originals = runs[~is_twin]
    if twins.empty or originals.empty or runs["ghz"].isna().all():
        return
    measured_ghz = originals["ghz"].median()
    measured_cpi = originals["cpi"].median()
    nominal_ghz = numbers(runs, "nominal_ghz").median()
    core_cpi = min(measured_cpi, twins["cpi"].median())
    stall_ns = (measured_cpi - core_cpi) / measured_ghz
    stall_share = 1 - core_cpi / measured_cpi
    for ghz in np.linspace(LOWEST_PROJECTED_CLOCK * measured_ghz, measured_ghz, PROJECTED_POINTS):
        cpi = core_cpi + stall_ns * ghz
        yield {"ghz": ghz, "cpi": cpi, "ref_cpi": cpi * nominal_ghz / ghz, "stall_share": stall_share}
