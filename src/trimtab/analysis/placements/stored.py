"""Results of release 1, which scored a placement by its load alone."""

import numpy as np
import pandas as pd

_LOAD_FOR_TIME = {
    "max_time": "max_load",
    "max_time_before": "max_load_before",
    "time_bound": "load_bound",
    "total_max_time": "total_load",
    "time": "load",
}
_UNKNOWN = (
    "max_memory",
    "max_memory_before",
    "memory_excess",
    "crossing_bytes",
    "crossing_bytes_before",
    "memory",
    "memory_limit",
)


def with_times(table: pd.DataFrame) -> pd.DataFrame:
    """The table with the columns that findings and figures read, whichever release wrote it."""
    times = {time: table[load] for time, load in _LOAD_FOR_TIME.items() if load in table and time not in table}
    return table.assign(**times, **{name: np.nan for name in _UNKNOWN if name not in table})
