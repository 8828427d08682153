"""What summary.json holds for a task trace. docs/metrics.md defines the figures."""

from enum import StrEnum
from typing import TypedDict, cast

from trimtab.model.result import Result


class StragglerPattern(StrEnum):
    NONE = "none"
    PERSISTENT = "persistent"
    ROTATING = "rotating"


class RankFigures(TypedDict):
    """Between ranks where the trace has them, and otherwise between resources."""

    run_ms: float
    load_balance: float
    communication_efficiency: float
    parallel_efficiency: float
    lost_ms: float


class WholeRun(RankFigures):
    lost_in_steps_ms: float


class Stragglers(TypedDict):
    straggler_pattern: str  # a value of StragglerPattern
    stragglers: list[str]  # the busiest first; empty unless the pattern is persistent


class Cause(TypedDict):
    rank: str | None
    kind: str
    gain_ms: float


class BusiestRank(TypedDict):
    rank: str
    most_gain_ms: float


class Causes(TypedDict):
    """For a trace of ranks. docs/causes.md defines these."""

    ranks: int
    missing_ranks: list[str]
    cause: Cause | None
    slow_ranks: list[str]
    busiest_rank: BusiestRank
    serialisation_efficiency: float
    transfer_efficiency: float
    ideal_ms: float
    noise_ms: float
    rounds: int
    unmatched_ms: float
    doubts: list[str]  # values of Doubt
    rank_timeline_sampled: bool


NO_CAUSES = {"cause": None, "serialisation_efficiency": None, "transfer_efficiency": None}
"""For a trace of workers."""


class ImbalanceSummary(WholeRun, Stragglers):
    step_ms: float
    origin_ms: int
    compat: str | None
    tasks: int
    resources: int
    overlaps: int
    power_task: str | None
    timeline_sampled: bool
    duration_percentiles_ms: list[float]


WHOLE_RUN = list(WholeRun.__annotations__)


def summary_of(result: Result) -> ImbalanceSummary:
    return cast(ImbalanceSummary, result.summary)


def causes_of(result: Result) -> Causes | None:
    return cast(Causes, result.summary) if "ranks" in result.tables else None
