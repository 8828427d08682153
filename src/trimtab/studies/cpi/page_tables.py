"""The CPI study's tables as the report shows them."""

import pandas as pd

from trimtab.analysis.counts.groups import in_group_order
from trimtab.model.result import Result
from trimtab.report.section import columns

_TABLES = {
    "slopes": (
        "Verdicts",
        {
            "verdict": "Use",
            "ruled_out": "Ruled out",
            "clock": "Clock",
            "cpi_slope": "Cycles slope",
            "cpi_slope_margin": "±",
            "ref_cpi_slope": "Ref-cycles slope",
            "core_cpi": "Core CPI",
            "stall_ns": "Stall (ns)",
            "fit_residual": "Residual",
        },
    ),
    "levels": (
        "Means at each level",
        {
            "clock_level": "Level",
            "runs": "Runs",
            "achieved_ghz": "GHz",
            "cpi": "Cycles CPI",
            "cpi_margin": "± cycles",
            "ref_cpi": "Ref-cycles CPI",
            "ref_cpi_margin": "± ref",
            "mips": "MIPS",
            "latency_p99_ms": "p99 (ms)",
            "cpu_utilization": "CPU use",
            "ref_utilization": "By ref-cycles",
        },
    ),
    "interference": (
        "Disturbed / quiet",
        {
            "clock_level": "Level",
            "slowdown": "Time",
            "slowdown_low": "From",
            "slowdown_high": "To",
            "shown": "Effect shown",
            "ghz_ratio": "Clock",
            "cpi_ratio": "Cycles CPI",
            "ref_cpi_ratio": "Ref-cycles CPI",
            "hidden_from_ghz": "Looks quiet at (GHz)",
        },
    ),
    "detector": (
        "CPI2 detector",
        {
            "metric": "Metric",
            "false_alarm_rate": "False alarms a sample",
            "baseline_alarm_rate": "At the baseline",
            "rate_margin": "± difference",
            "false_alarms": "Runs with a false alarm",
            "clock_changes": "Clock changes",
            "missed": "Missed",
            "interfered": "Interfered",
            "too_short": "Too short to judge",
            "antagonist_score": "Antagonist score",
        },
    ),
    "tracking": (
        "Rank correlation with performance",
        {
            "outcome": "Outcome",
            "cpi_correlation": "Cycles CPI",
            "cpi_correlation_low": "Cycles from",
            "cpi_correlation_high": "Cycles to",
            "ref_cpi_correlation": "Ref-cycles CPI",
            "ref_cpi_correlation_low": "Ref from",
            "ref_cpi_correlation_high": "Ref to",
        },
    ),
    "timings": (
        "Mean duration",
        {
            "clock_level": "Level",
            "runs": "Runs",
            "elapsed_s": "Elapsed (s)",
            "elapsed_margin_s": "±",
            "elapsed_std_s": "Standard deviation",
            "elapsed_min_s": "Least",
            "elapsed_max_s": "Most",
            "latency_p50_ms": "Median latency (ms)",
            "latency_p99_ms": "p99 (ms)",
            "throughput_per_s": "Throughput (1/s)",
        },
    ),
    "energy": (
        "Energy of a run",
        {
            "clock_level": "Level",
            "runs": "Runs",
            "energy_j": "Energy (J)",
            "energy_margin_j": "± J",
            "time_s": "Time (s)",
            "time_margin_s": "± s",
            "power_w": "Power (W)",
            "energy_delay_js": "Energy x delay (J s)",
            "may_be_least_energy": "May be the least energy",
        },
    ),
}
"""The title of each table, and the heading of each column that is shown."""


def page_tables(named: dict[str, pd.DataFrame], result: Result) -> dict[str, pd.DataFrame]:
    """Return the page's tables by title. `named` are the result's tables, with the column `group`."""
    tables = dict(named)
    if len(named["slopes"]):
        # A verdict from the intervals of one run has a slope where the runs have none.
        with_verdicts = named["slopes"].combine_first(named["verdicts"])
        tables["slopes"] = with_verdicts.dropna(subset="cpi_slope")
    shown = {}
    for name, (title, headings) in _TABLES.items():
        if name in tables and len(tables[name]):
            rows = in_group_order(tables[name], result)
            shown[title] = columns(rows, group="Group", **headings, basis="Basis")
    return shown
