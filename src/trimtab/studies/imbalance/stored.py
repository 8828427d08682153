"""What a stored result's summary must hold, and how to read one of format 1."""

import math

from trimtab.analysis.imbalance_summary import NO_CAUSES, Causes, ImbalanceSummary, NoCauses
from trimtab.model.result import Result


class _OfWorkers(ImbalanceSummary, NoCauses):
    pass


class _OfRanks(ImbalanceSummary, Causes):
    pass


SUMMARY = _OfRanks | _OfWorkers


def from_format_1(result: Result) -> Result:
    unknown = {"lasting_share": None, "peer_type": None, "single_rank": False, "slow_kind": None, **NO_CAUSES}
    if "ranks" in result.tables:
        unknown |= {"even_ms": math.nan, "confirmed": None}
    if cause := result.summary.get("cause"):
        result.summary["cause"] = {"why": None, "largest_kind": None, "largest_share": None} | cause
    return result.filled_in(unknown, kinds={"lost_in_steps_ms": math.nan})
