"""What a stored result's summary must hold, and how to read one of format 1."""

import math
from operator import itemgetter
from typing import Any

from trimtab.analysis.placements import format_1
from trimtab.analysis.replay.summary import CostBasis, ReplaySummary
from trimtab.model.result import Result

SUMMARY = ReplaySummary
_FREE_MOVES = {"transfer_time": 0.0, "within_memory": True}
_RANGE = ["total_time_low", "total_time_high"]
_NOT_COUNTED = ["balancings", "break_even_s"]


def from_format_1(result: Result) -> Result:
    unknown = {
        **format_1.NO_COSTS,
        **dict.fromkeys(["unbalanced_max_memory", "unbalanced_crossing_bytes", "evidence"]),
        "overtaking": [],
        "cost_basis": CostBasis.GIVEN.value,
        "migration_byte_cost": result.summary.get("byte_cost", 0.0),
        **dict.fromkeys(["step_cost", "phase_overhead"], 0.0),
        "no_object_recurs": False,
        "is_cluster": result.summary["unit"] == "cores",  # release 1 measured no other loads in cores
    }
    for key in ("recommended", "recommended_charm"):
        if total := result.summary[key]:
            result.summary[key] = _whole_total(total)
    if evidence := result.summary.get("evidence"):
        evidence["best"] = _whole_total(evidence["best"])
    return result.filled_in(
        unknown,
        phases={**format_1.PHASE, "transfer_time": 0.0},
        totals={
            "total_max_time": itemgetter("total_load"),
            **format_1.MEMORY,
            **_FREE_MOVES,
            **dict.fromkeys(_RANGE, itemgetter("total_time")),
            **dict.fromkeys(_NOT_COUNTED, math.nan),
        },
        known_loads=format_1.KNOWN_LOADS,
        pe_loads=format_1.PE_LOADS,
        frontier={**format_1.TIME, "within_memory": True},
    )


def _whole_total(total: dict[str, Any]) -> dict[str, Any]:
    lacking = dict.fromkeys([*format_1.MEMORY, *_NOT_COUNTED]) | dict.fromkeys(_RANGE, total["total_time"])
    return {"total_max_time": total["total_load"], **lacking, **_FREE_MOVES, **total}
