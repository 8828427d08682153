"""What summary.json holds for a frequency-aware replay."""

from typing import TypedDict, cast

from trimtab.model.result import Result


class FrequencySummary(TypedDict):
    unit: str
    reference_ghz: float
    stall_share: float  # of the whole trace's load
    share_basis: str  # where the share comes from, in words
    speeds_differ: bool  # between the PEs of some phase


_IN_RELEASE_1 = {"speeds_differ": True}


def summary_of(result: Result) -> FrequencySummary:
    return cast(FrequencySummary, _IN_RELEASE_1 | result.summary)
