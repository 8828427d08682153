"""What summary.json holds for a cluster, and the names of its series."""

from enum import StrEnum
from typing import cast

from typing_extensions import TypedDict

from trimtab.model.result import Result


class SeriesName(StrEnum):
    """The three views of a machine's load, in the order in which they are reported."""

    MEASURED = "measured"  # what the machine itself reports
    ATTRIBUTED = "attributed"  # what its batch attempts and containers used
    REQUESTED = "requested"  # what they asked for


class ClusterSummary(TypedDict):
    window_s: int
    start_s: int
    end_s: int
    machines: int
    synthetic: bool


def summary_of(result: Result) -> ClusterSummary:
    return cast(ClusterSummary, result.summary)
