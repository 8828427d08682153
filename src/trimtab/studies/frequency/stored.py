"""What a stored result's summary must hold, and how to read one of format 1."""

from typing import cast

from typing_extensions import TypedDict

from trimtab.model.result import Result


class FrequencySummary(TypedDict):
    unit: str
    reference_ghz: float
    stall_share: float  # of the whole trace's load
    share_basis: str  # where the share comes from, in words
    speeds_differ: bool  # between the PEs of some phase


def summary_of(result: Result) -> FrequencySummary:
    return cast(FrequencySummary, result.summary)


SUMMARY = FrequencySummary


def from_format_1(result: Result) -> Result:
    return result.filled_in({"speeds_differ": True})
