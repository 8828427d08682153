"""The columns that a placement's tables lack in release 1, which scored a placement by its load alone."""

import math
from operator import itemgetter

NO_COSTS = {"byte_cost": 0.0, "homing_cost": 0.0}
TIME = {"max_time": itemgetter("max_load")}
MEMORY = dict.fromkeys(["max_memory", "memory_excess"], math.nan)
PHASE = {
    **TIME,
    "time_bound": itemgetter("load_bound"),
    **MEMORY,
    **dict.fromkeys(["over_limit_pe", "over_limit_memory", "pes_over_limit"], math.nan),
}
KNOWN_LOADS = {
    **PHASE,
    "max_time_before": itemgetter("max_load_before"),
    **dict.fromkeys(["crossing_bytes_before", "crossing_bytes", "max_memory_before"], math.nan),
}
PE_LOADS = {"time": itemgetter("load"), "memory": math.nan, "memory_limit": math.nan}
