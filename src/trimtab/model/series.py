"""What was counted for one cgroup, process, thread or CPU, interval by interval."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats
from trimtab.model.counts import MIN_RUNNING_PCT

COUNT_COLUMNS = ["cycles", "ref_cycles", "instructions"]
SAMPLE_COLUMNS = ["time_s", "scope", *COUNT_COLUMNS, "running_pct", "cpi", "ref_cpi"]
"""Those of `trimtab counters`."""
FIRST_UNIX_TIME_S = 1e9
"""In 2001. A smaller time counts from the start of its recording."""


class Mark(IntEnum):
    """Why a stretch of time gives no CPI to judge."""

    NONE = 0
    GAP = 1
    COUNTER_RESET = 2
    NOT_COUNTED = 3
    MULTIPLEXED = 4
    NEARLY_IDLE = 5
    ENDED = 6

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class CountSeries:
    scope: str
    rows: pd.DataFrame
    """In order: start_s and time_s (the interval's ends), the three counts, running_pct, cpu_s and mark."""
    end_s: float
    """When the recording ended, which may be after this scope did."""

    @property
    def is_dated(self) -> bool:
        return self.end_s >= FIRST_UNIX_TIME_S


def floats(column: pd.Series) -> Floats:
    return column.to_numpy(float, na_value=np.nan)


def with_cpis(rows: pd.DataFrame) -> pd.DataFrame:
    """Add both CPIs. A count of 0 gives no CPI."""
    cycles, ref_cycles, instructions = (rows[name].astype(float).replace(0, np.nan) for name in COUNT_COLUMNS)
    return rows.assign(cpi=cycles / instructions, ref_cpi=ref_cycles / instructions)


def multiplexed(rows: pd.DataFrame) -> Flags:
    return floats(rows["running_pct"]) < MIN_RUNNING_PCT


def is_mostly_multiplexed(rows: pd.DataFrame) -> bool:
    """Return whether leaving out the multiplexed intervals would leave too little to stand for the whole."""
    is_multiplexed = multiplexed(rows)
    is_sound = (floats(rows["instructions"]) > 0) & ~is_multiplexed
    return bool(is_multiplexed.any() and is_multiplexed.sum() >= is_sound.sum())
