"""What summary.json holds for a frequency-aware replay."""

from typing import TypedDict, cast

from trimtab.model.result import Result


class Summary(TypedDict):
    unit: str
    reference_ghz: float
    stall_share: float  # of the whole trace's load
    share_basis: str  # where the share comes from, in words


def summary_of(result: Result) -> Summary:
    return cast(Summary, result.summary)
