"""What summary.json holds for a task trace. docs/metrics.md defines the figures."""

from enum import StrEnum
from typing import TypedDict, cast

from trimtab.model.result import Result


class StragglerPattern(StrEnum):
    NONE = "none"
    PERSISTENT = "persistent"
    ROTATING = "rotating"


class WholeRun(TypedDict):
    run_ms: float
    load_balance: float
    communication_efficiency: float
    parallel_efficiency: float
    lost_ms: float
    lost_in_steps_ms: float


class Stragglers(TypedDict):
    straggler_pattern: str  # a value of StragglerPattern
    stragglers: list[str]  # the busiest first; empty unless the pattern is persistent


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
