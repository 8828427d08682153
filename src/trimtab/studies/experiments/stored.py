"""What summary.json holds for an experiment."""

from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from trimtab.model.result import Result

Kind = Literal["choice", "number", "condition", "strong", "weak"]
"""Of an axis. The last two are sizes: ranks or threads, for one problem or for one that grows with them."""


class Axis(TypedDict):
    """A setting that varies, or several that go together."""

    names: list[str]
    kind: Kind
    sizes: list[str]  # of ranks and threads, those that grow along it


class Interval(TypedDict):
    """A mean and its 95% interval. The ends are null for a single run."""

    value: float
    low: float
    high: float
    half_width: float  # before the ends were cut to what the measure can be


class VariantEstimates(TypedDict):
    name: str
    runs: int
    measures: dict[str, Interval]


class BusyHost(TypedDict):
    host: str
    others_cpus: float


class FirstRun(TypedDict):
    variant: str
    times_the_others: float


class Crowding(TypedDict):
    variant: str
    tasks: int  # ranks x threads
    cpus: int


class Noise(TypedDict):
    busy_hosts: list[BusyHost]
    first_runs: list[FirstRun]  # the one that stands out most comes first
    crowded: list[Crowding]


class CampaignHost(TypedDict):
    name: str
    cpu_model: str
    cpu: int


class CampaignFacts(TypedDict):
    """The parts of a campaign's plan that the report tells of. The JSON has more."""

    host: CampaignHost
    cpus: list[int]  # if it is empty, the host's `cpu` was measured
    nodes: NotRequired[str]  # the list of the Slurm job whose nodes ran the ranks


class ExperimentSummary(TypedDict):
    objective: str  # the column by which variants are compared
    maximise: bool
    scan: dict[str, list[str]]  # declared figures keep its order
    settings: list[str]  # the columns that tell variants apart
    axes: list[Axis]
    metrics: list[str]
    is_recorded: bool
    runs: int
    valid: int
    estimates: list[VariantEstimates]
    noise: Noise
    campaigns: list[CampaignFacts]


SUMMARY = ExperimentSummary


def summary_of(result: Result) -> ExperimentSummary:
    return cast(ExperimentSummary, result.summary)


def crowded_names(summary: ExperimentSummary) -> set[str]:
    return {one["variant"] for one in summary["noise"]["crowded"]}


def cpus_of(campaign: CampaignFacts) -> list[int]:
    return campaign["cpus"] or [campaign["host"]["cpu"]]
