"""What summary.json holds for a CPI study."""

from typing import Literal, NotRequired, TypedDict, cast

from trimtab.model.result import Result
from trimtab.studies.cpi.verdict.headline import Watch


class CampaignHost(TypedDict):
    name: str
    cpu_model: str
    cpu: int


class CampaignMethod(TypedDict):
    basis: Literal["counted", "estimated", "timed"]
    hardware_events: list[str]
    ref_source: str


class CampaignFacts(TypedDict):
    """The parts of a campaign's plan that the report tells of. The JSON has more."""

    host: CampaignHost
    method: CampaignMethod
    cpus: NotRequired[list[int]]  # release 1 wrote none


class CpiSummary(TypedDict):
    by: list[str]  # the columns that make a group
    runs: int
    valid: int
    verified: int
    watch: NotRequired[Watch]  # release 1 wrote none
    campaigns: NotRequired[list[CampaignFacts]]  # one for each node type that trimtab measured


def summary_of(result: Result) -> CpiSummary:
    """Only for a result that has tables."""
    return cast(CpiSummary, result.summary)
