"""What an antagonist costs, and whether a faster clock would hide it."""

import numpy as np
import pandas as pd

from trimtab.model.counts import FREQUENCY_TOLERANCE
from trimtab.studies.cpi.groups import Rows
from trimtab.studies.cpi.runs import CPIS, is_disturbed, level_of, ns_per_instruction, numbers

REAL_SLOWDOWN = 1.05
"""A disturbed run counts as harmed from this many times a quiet run's time."""


def with_conditions(runs: pd.DataFrame) -> pd.DataFrame:
    """Adds clock_level, disturbed, time (nanoseconds an instruction) and ghz (achieved, or else requested)."""
    return runs.assign(
        clock_level=level_of(runs),
        disturbed=is_disturbed(runs),
        time=ns_per_instruction(runs),
        ghz=runs["achieved_ghz"].fillna(numbers(runs, "requested_ghz")),
    )


def clock_differs(ghz_ratio: pd.Series) -> pd.Series:
    """Busy neighbours lower an unpinned or turbo clock, and that is no interference. False for an unknown clock."""
    return abs(ghz_ratio - 1) > FREQUENCY_TOLERANCE


def interference(runs: pd.DataFrame) -> Rows:
    """Disturbed against quiet runs at each level, and the slower clock at which quiet runs look the same."""
    runs = with_conditions(runs)
    quiet = _means_by_level(runs[~runs["disturbed"]])
    disturbed = _means_by_level(runs[runs["disturbed"]])
    shared_levels = disturbed.index.intersection(quiet.index)
    ratios = disturbed.loc[shared_levels] / quiet.loc[shared_levels]
    slowdowns = ratios["time"]
    if (runs["basis"] == "counted").any():  # an estimate's probe is too noisy to tell two clocks apart
        slowdowns = slowdowns.mask(clock_differs(ratios["ghz"]))
    for level, ratio in ratios.iterrows():
        as_slow = quiet["time"] >= disturbed["time"][level]
        at_a_lower_clock = quiet["ghz"] < quiet["ghz"][level]
        hidden_from_ghz = quiet["ghz"][as_slow & at_a_lower_clock].max()
        yield {
            "clock_level": level,
            "slowdown": slowdowns[level],
            "ghz_ratio": ratio["ghz"],
            "cpi_ratio": ratio["cpi"],
            "ref_cpi_ratio": ratio["ref_cpi"],
            "hidden_from_ghz": hidden_from_ghz if slowdowns[level] >= REAL_SLOWDOWN else np.nan,
        }


def _means_by_level(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.groupby("clock_level")[["ghz", "time", *CPIS]].mean().sort_values("ghz")
