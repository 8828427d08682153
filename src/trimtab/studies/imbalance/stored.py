"""What a stored result's summary must hold, and how to read one of format 1."""

import math
from typing import Any

from trimtab.analysis.imbalance_summary import NO_CAUSES, Causes, ImbalanceSummary, Limit, NoCauses
from trimtab.model.result import Result


class _OfWorkers(ImbalanceSummary, NoCauses):
    pass


class _OfRanks(ImbalanceSummary, Causes):
    pass


SUMMARY = _OfRanks | _OfWorkers
_GAIN_RANGE = ["gain_low_ms", "gain_high_ms"]


def from_format_1(result: Result) -> Result:
    unknown = {"lasting_share": None, "peer_type": None, "single_rank": False, "slow_kind": None, **NO_CAUSES}
    unknown |= {"work_counts": None, "device_efficiency": None}
    summary = result.summary
    unknown |= {"peer_kind": None, "unsure_kinds": []}
    if "ranks" in result.tables:
        unknown |= dict.fromkeys(["even_ms", "even_low_ms", "even_high_ms", "thread_efficiency"], math.nan)
        unknown |= {"slowdown": math.nan, "pipeline": None}
        unknown |= {"confirmed": None, "is_on_demand": False, "light_ranks": [], "unknown_ms": 0.0, "nobodys_ms": 0.0}
        unknown["limit"] = _limit(summary).value
        summary["busiest_rank"] = {"times_the_median": math.nan} | summary["busiest_rank"]
    if cause := summary.get("cause"):
        lacking = dict.fromkeys(["node", "stage", "thread", "why", "largest_kind", "largest_share"])
        summary["cause"] = lacking | dict.fromkeys(_GAIN_RANGE, math.nan) | cause
    return result.filled_in(
        unknown,
        kinds={"lost_in_steps_ms": math.nan},
        causes=dict.fromkeys(_GAIN_RANGE, math.nan),
        what_if={"predicted_low_ms": math.nan, "predicted_high_ms": math.nan},
    )


def _limit(summary: dict[str, Any]) -> Limit:
    """Return what the first sentence of release 2 named."""
    if cause := summary["cause"]:
        return Limit.RANK if cause["rank"] else Limit.UNEVEN_WORK
    if {"unmatched", "late_start", "missing_ranks"} & set(summary["doubts"]):
        return Limit.UNKNOWN
    transfer = summary["transfer_efficiency"]
    if summary["serialisation_efficiency"] < min(transfer, 0.9) and "no_calls" not in summary["doubts"]:
        return Limit.SERIALISATION
    return Limit.TRANSFER if transfer < 0.9 else Limit.NONE
