"""How the two CPIs move with frequency, and which one to trust."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from trimtab.model.arrays import Floats
from trimtab.studies.cpi.runs import numbers, texts

MIN_SPAN = 1.1
"""Frequencies must differ by this factor, or a slope is only noise."""
STEADY = 0.10
"""A CPI that the clock alone moves by more than this is no good for spotting interference."""
SLOPE_COLUMNS = (
    *("cpi_slope", "ref_cpi_slope", "basis", "cpi_slope_margin", "ref_cpi_slope_margin", "runs"),
    *("frequency", "ref_source", "core_cpi", "stall_ns", "fit_residual"),
)
VERDICT_COLUMNS = ("basis", "verdict", "steadier", "stall_share", "cpi_change", "ref_cpi_change", "evidence")


def _margin(error: Any, freedom: Any) -> Any:
    """Half of a 95% confidence interval; NaN with no degree of freedom."""
    return error * stdtrit(np.where(freedom > 0, freedom, np.nan), 0.975)


def log_slope(frequency: pd.Series, value: pd.Series) -> tuple[float, float]:
    """The least-squares slope of log value against log frequency, and its margin."""
    known = frequency.notna() & value.notna()
    x, y = np.log(frequency[known].to_numpy()), np.log(value[known].to_numpy())
    if len(x) < 2 or np.ptp(x) < np.log(MIN_SPAN):
        return np.nan, np.nan
    x, y = x - x.mean(), y - y.mean()
    slope = x @ y / (x @ x)
    error = np.sqrt(((y - slope * x) ** 2).sum() / max(len(x) - 2, 1) / (x @ x))
    return float(slope), float(_margin(error, len(x) - 2))


def _time_per_instruction(runs: pd.DataFrame) -> tuple[pd.Series, str]:
    """Nanoseconds, from the best source there is. Elapsed time is the last: a service's is fixed by its rate."""
    nanoseconds = {
        "ref_cycles": numbers(runs, "ref_cycles") / numbers(runs, "nominal_ghz"),
        "cpu_s": numbers(runs, "cpu_s") * 1e9,
        "elapsed_s": numbers(runs, "elapsed_s") * 1e9,
    }
    source = next((name for name, times in nanoseconds.items() if times.notna().any()), "")
    return nanoseconds[source or "cpu_s"] / numbers(runs, "instructions"), source


def ns_per_instruction(runs: pd.DataFrame) -> pd.Series:
    return _time_per_instruction(runs)[0]


def _frequency(runs: pd.DataFrame) -> tuple[pd.Series, str]:
    if runs["achieved_ghz"].notna().any():
        return runs["achieved_ghz"], "achieved"
    if runs["ref_cpi"].notna().any():  # a slope needs the frequency only up to a factor
        return runs["cpi"] / runs["ref_cpi"], "relative"
    return numbers(runs, "requested_ghz"), "requested"


def _two_term_fit(ghz: Floats, nanoseconds: Floats) -> dict[str, float]:
    """time = core cycles / f + stall time, for one instruction."""
    terms = np.stack([1 / ghz, np.ones(len(ghz))], axis=1) / nanoseconds[:, None]
    core, stall = np.linalg.lstsq(terms, np.ones(len(ghz)))[0]
    residual = np.sqrt(np.mean((terms @ [core, stall] - 1) ** 2)) if len(ghz) > 2 else np.nan
    return {"core_cpi": core, "stall_ns": stall, "fit_residual": residual}


def slope_row(runs: pd.DataFrame) -> dict[str, Any]:
    """The row of slopes.csv for one group's usable runs."""
    frequency, source = _frequency(runs)
    # An estimate's clock is a probe's, whose noise would pass for a slope.
    if (runs["basis"] == "estimated").any() and numbers(runs, "requested_ghz").nunique() < 2:
        frequency = frequency * np.nan
    has_ref, (time, time_source) = runs["ref_cpi"].notna().any(), _time_per_instruction(runs)
    cpi_slope, cpi_margin = log_slope(frequency, runs["cpi"])
    ref_slope, ref_margin = log_slope(frequency, runs["ref_cpi"] if has_ref else time)
    known = frequency.notna() & time.notna()
    can_fit = source != "relative" and not np.isnan(log_slope(frequency, time)[0])
    fit = _two_term_fit(frequency[known].to_numpy(), time[known].to_numpy()) if can_fit else {}
    return {
        "cpi_slope": cpi_slope,
        "ref_cpi_slope": ref_slope,
        "cpi_slope_margin": cpi_margin,
        "ref_cpi_slope_margin": ref_margin,
        "runs": len(runs),
        "frequency": source,
        "ref_source": "ref_cycles" if has_ref else time_source,
        **dict.fromkeys(["core_cpi", "stall_ns", "fit_residual"], np.nan),
        **fit,
        "basis": "".join(runs["basis"][:1]),
    }


def verdict_row(runs: pd.DataFrame) -> dict[str, Any]:
    """Which CPI holds still when only the clock changes. Only counted runs at verified frequencies count."""
    runs = runs[runs["verified"]]
    ghz = runs["achieved_ghz"]
    slope, margin = log_slope(ghz, runs["cpi"])
    row = {"verdict": "none", "steadier": "", "stall_share": np.nan, "cpi_change": np.nan, "ref_cpi_change": np.nan}
    if np.isnan(margin) or numbers(runs, "requested_ghz").nunique() < 2:
        return row | {"evidence": "Needs three counted runs at two or more verified frequencies, 10% apart."}
    span = ghz.max() / ghz.min()
    cpi_change, ref_change = span**slope - 1, span ** (slope - 1) - 1
    steadier, drift = ("cycles", abs(slope)) if slope < 0.5 else ("ref-cycles", abs(slope - 1))
    # The whole confidence interval must lie on one side of the limit.
    least, most = (span ** (drift + side * margin) - 1 for side in (-1, 1))
    verdict = steadier if most <= STEADY else "neither" if least > STEADY else "undecided"
    evidence = (
        f"From {ghz.min():.2f} to {ghz.max():.2f} GHz the clock alone moves cycles CPI by {cpi_change:+z.0%} and "
        f"ref-cycles CPI by {ref_change:+z.0%} (slope {slope:z.2f} ± {margin:.2f}, {len(runs)} verified runs)."
    )
    changes = {"cpi_change": cpi_change, "ref_cpi_change": ref_change}
    return {
        "verdict": verdict,
        "steadier": steadier,
        "stall_share": float(np.clip(slope, 0, 1)),
        **changes,
        "evidence": evidence,
    }


def level_of(runs: pd.DataFrame) -> pd.Series:
    """What was asked of the clock: a frequency, turbo, or nothing."""
    asked = numbers(runs, "requested_ghz").map("{:g}".format, na_action="ignore")
    return asked.astype("str").fillna(texts(runs, "clock_level", "unpinned").replace("", "unpinned"))


def levels(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Means over the valid runs at each level, with 95% margins."""
    runs = runs.assign(clock_level=level_of(runs), ns_per_instruction=ns_per_instruction(runs) if len(runs) else np.nan)
    groups = runs.groupby(list(dict.fromkeys([*keys, "clock_level", "basis"])), sort=False)
    table = groups.size().to_frame("runs")
    for name in ("cpi", "ref_cpi"):
        table[name], table[f"{name}_margin"] = (
            groups[name].mean(),
            _margin(groups[name].sem(), groups[name].count() - 1),
        )
    means = ["requested_ghz", "achieved_ghz", "ns_per_instruction", "mips", "latency_p50_ms", "latency_p99_ms"]
    means += ["cpu_utilization", "ref_utilization", "cycle_utilization"]
    return table.join(groups[[name for name in means if name in runs and name not in keys]].mean()).reset_index()


def timings(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean duration at each level, with its 95% margin, for runs that were only timed."""
    runs = runs.assign(clock_level=level_of(runs), elapsed_s=numbers(runs, "elapsed_s")).dropna(subset="elapsed_s")
    elapsed_s = runs.groupby(list(dict.fromkeys([*keys, "clock_level", "basis"])), sort=False)["elapsed_s"]
    table = elapsed_s.size().to_frame("runs")
    table["elapsed_s"] = elapsed_s.mean()
    table["elapsed_margin_s"] = _margin(elapsed_s.sem(), table["runs"] - 1)
    return table.reset_index()
