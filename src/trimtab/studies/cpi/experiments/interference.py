"""What an antagonist costs, and whether a faster clock would hide it."""

import numpy as np
import pandas as pd

from trimtab.analysis.counts.groups import Rows
from trimtab.analysis.counts.runs import CPIS, best_known_ghz, is_disturbed, level_of, ns_per_instruction
from trimtab.analysis.stats.estimates import Estimate, ratio_of_means, stand_out
from trimtab.model.counts import FREQUENCY_TOLERANCE

REAL_SLOWDOWN = 1.05
"""A disturbed run counts as harmed from this many times a quiet run's time."""


def with_conditions(runs: pd.DataFrame) -> pd.DataFrame:
    """Add clock_level, disturbed, time (nanoseconds an instruction) and ghz (achieved, or else requested)."""
    return runs.assign(
        clock_level=level_of(runs),
        disturbed=is_disturbed(runs),
        time=ns_per_instruction(runs),
        ghz=best_known_ghz(runs),
    )


def clock_differs(ghz_ratio: pd.Series) -> pd.Series:
    """Mark where the clock is known to differ. Busy neighbours may lower it, and that is no interference."""
    return abs(ghz_ratio - 1) > FREQUENCY_TOLERANCE


def interference(runs: pd.DataFrame) -> Rows:
    """Compare disturbed with quiet runs at each level, and find the slower clock at which quiet runs look the same."""
    runs = with_conditions(runs)
    quiet = _means_by_level(runs[~runs["disturbed"]])
    disturbed = _means_by_level(runs[runs["disturbed"]])
    shared_levels = disturbed.index.intersection(quiet.index)
    ratios = disturbed.loc[shared_levels] / quiet.loc[shared_levels]
    slowdowns = ratios["time"]
    if (runs["basis"] == "counted").any():  # an estimate's probe is too noisy to tell two clocks apart
        slowdowns = slowdowns.mask(clock_differs(ratios["ghz"]))
    times = dict(list(runs.dropna(subset="time").groupby(["disturbed", "clock_level"])["time"]))
    for level, ratio in ratios.iterrows():
        slowdown = Estimate(np.nan)
        hidden_from_ghz = np.nan
        if not np.isnan(slowdowns[level]):
            slowdown = _time_ratio(times[True, level], times[False, level])
        if slowdown.value >= REAL_SLOWDOWN:
            slower = quiet["ghz"][(quiet["ghz"] < quiet["ghz"][level]) & quiet["time"].notna()]
            hides = [_is_no_slower(times[True, level], times[False, other]) for other in slower.index]
            hidden_from_ghz = slower.loc[hides].max()
        yield {
            "clock_level": level,
            "slowdown": slowdown.value,
            "ghz_ratio": ratio["ghz"],
            "cpi_ratio": ratio["cpi"],
            "ref_cpi_ratio": ratio["ref_cpi"],
            "hidden_from_ghz": hidden_from_ghz,
            **slowdown.ends("slowdown"),
            "p_value": slowdown.p_value,
        }


def with_shown_harm(table: pd.DataFrame) -> pd.DataFrame:
    """Add `shown`, which allows for the number of rows, since the findings quote the worst."""
    if table.empty:
        return table
    leaves_out_one = (table["slowdown_low"] > 1) | (table["slowdown_high"] < 1)
    return table.assign(shown=stand_out(table["p_value"]) & leaves_out_one)


def worst_harm(table: pd.DataFrame) -> pd.Series | None:
    """Return the row of the largest harm that is shown, or else that has an interval, or else of all."""
    rows = [row for _, row in table.dropna(subset="slowdown").iterrows()]
    return max(rows, key=lambda row: (row["shown"], pd.notna(row["slowdown_low"]), row["slowdown"]), default=None)


def worst_hidden_harm(table: pd.DataFrame) -> pd.Series | None:
    """Return the row of the largest harm that a faster clock hides from ref-cycles CPI."""
    return worst_harm(table[table["shown"] & table["hidden_from_ghz"].notna()])


def _time_ratio(disturbed: pd.Series, quiet: pd.Series) -> Estimate:
    """Return the ratio of the plain means. Its interval also holds that of the geometric ones, which is tested."""
    value = disturbed.mean() / quiet.mean()
    geometric = ratio_of_means(disturbed, quiet)
    return Estimate(value, np.minimum(geometric.low, value), np.maximum(geometric.high, value), geometric.p_value)


def _is_no_slower(disturbed: pd.Series, quiet: pd.Series) -> bool:
    """Tell whether the disturbed runs are no slower, over the whole interval if there is one."""
    ratio = _time_ratio(disturbed, quiet)
    return bool(np.fmax(ratio.value, ratio.high) <= 1)


def _means_by_level(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.groupby("clock_level")[["ghz", "time", *CPIS]].mean().sort_values("ghz")
