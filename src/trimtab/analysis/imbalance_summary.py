"""What summary.json holds for a task trace. docs/metrics.md defines the figures."""

from enum import StrEnum
from typing import NamedTuple, cast

from typing_extensions import TypedDict

from trimtab.model.result import Result

OCCASIONAL_DELAYS = 0.05
"""A host delays a rank now and then, which can cost this share of the run. Medians do not show it."""


class StragglerPattern(StrEnum):
    NONE = "none"
    PERSISTENT = "persistent"
    ROTATING = "rotating"
    UNCLEAR = "unclear"  # too close to call between those two, or work cannot be told from waiting


class Limit(StrEnum):
    """What limits a run of ranks. The first sentence names it."""

    RANK = "rank"
    NODE = "node"
    STAGE = "stage"
    UNEVEN_WORK = "uneven_work"
    LATE_START = "late_start"
    THREADS = "threads"
    HOST = "host"
    BUBBLE = "bubble"
    SERIALISATION = "serialisation"
    TRANSFER = "transfer"
    NONE = "none"
    UNKNOWN = "unknown"


OF_WORK = (Limit.RANK, Limit.NODE, Limit.STAGE, Limit.UNEVEN_WORK)


class RankFigures(TypedDict):
    """Between ranks where the trace has them, and otherwise between resources."""

    run_ms: float
    load_balance: float
    communication_efficiency: float
    parallel_efficiency: float
    lost_ms: float


class Stragglers(TypedDict):
    """Who is to blame: by the causes in a trace of ranks, and otherwise by busy time."""

    straggler_pattern: str  # a value of StragglerPattern
    stragglers: list[str]  # the busiest first; empty unless the pattern is persistent
    lasting_share: list[float] | None  # lost_ms / lost_in_steps_ms, and the two ends of its 95% interval
    slow_kind: str | None  # this and the last go by busy time, so they are None where there are causes


class Cause(TypedDict):
    rank: str | None
    node: str | None
    stage: int | None  # in a pipeline, from 0: the one that is too heavy, or that of the rank
    thread: str | None  # the resource that the other threads wait for
    kind: str
    gain_ms: float
    gain_low_ms: float
    gain_high_ms: float
    why: str | None  # a value of Why
    largest_kind: str | None  # where the kind is all work: the one with the largest share of the excess
    largest_share: float | None


class BusiestRank(TypedDict):
    rank: str
    most_gain_ms: float
    times_the_median: float  # its work over the median of the others'


class PipelineFacts(TypedDict):
    stages: int
    replicas: int
    bubble_ms: float  # what a worker would still wait with even work and an instant network
    varying_ms: float  # what the run would gain if each worker's microbatches were alike


class Causes(TypedDict):
    """For a trace of ranks. docs/causes.md defines these."""

    ranks: int
    missing_ranks: list[str]
    limit: str  # a value of Limit
    cause: Cause | None
    even_ms: float
    even_low_ms: float
    even_high_ms: float
    slowdown: float  # run_ms / even_ms
    pipeline: PipelineFacts | None
    is_on_demand: bool  # work is handed out on demand, so nothing is predicted
    confirmed: str | None  # a value of Confirmed, after reruns
    slow_ranks: list[str]
    light_ranks: list[str]  # where the work is uneven only in that these have less
    busiest_rank: BusiestRank
    thread_efficiency: float
    serialisation_efficiency: float
    transfer_efficiency: float
    ideal_ms: float
    noise_ms: float
    rounds: int
    unmatched_ms: float
    unknown_ms: float
    nobodys_ms: float
    doubts: list[str]  # values of Doubt
    rank_timeline_sampled: bool
    launched_ranks: int  # with the missing ones, and without copies
    stall_ms: float | None  # from the run's start, if most of a rank's excess lies in one round


class NoCauses(TypedDict):
    """For a trace of workers, or of one rank."""

    limit: str | None  # a value of Limit for one rank with a GPU
    cause: None
    serialisation_efficiency: None
    transfer_efficiency: None


NO_CAUSES = NoCauses(limit=None, cause=None, serialisation_efficiency=None, transfer_efficiency=None)


class StepFacts(TypedDict):
    step_ms: float
    origin_ms: int
    compat: str | None
    tasks: int
    resources: int
    peer_type: str | None  # the type that the whole-run figures are among, if they are not among all resources
    peer_kind: str | None  # the main work of the group that they are among, if resources do different kinds of work
    unsure_kinds: list[str]  # those that may be work or waiting, where that leaves the straggler unclear
    single_rank: bool
    overlaps: int
    power_task: str | None
    timeline_sampled: bool
    duration_percentiles_ms: list[float]
    lost_in_steps_ms: float


class WorkCounts(TypedDict):
    """Totals over the useful work of all threads."""

    work_ms: float
    instructions: float
    cycles: float


class Counted(TypedDict):
    work_counts: WorkCounts | None  # None for a trace without counters


class Devices(TypedDict):
    device_efficiency: float | None  # the share of the run for which a GPU works; None without GPUs


class ImbalanceSummary(StepFacts, RankFigures, Stragglers, Counted, Devices):
    """The keys that every result has."""


WHOLE_RUN = [*RankFigures.__annotations__, "lost_in_steps_ms"]


class Definition(NamedTuple):
    heading: str
    formula: str
    ideal: str


WHOLE_RUN_DEFINITIONS = {
    "load_balance": Definition("Load balance", "mean / max busy time", "1"),
    "communication_efficiency": Definition("Communication efficiency", "max busy time / run time", "1"),
    "parallel_efficiency": Definition("Parallel efficiency", "mean busy time / run time", "1"),
    "lost_ms": Definition("Time lost, whole run (ms)", "max - mean busy time", "0"),
    "lost_in_steps_ms": Definition("Time lost, by step (ms)", "sum over steps of (M - m) x width", "0"),
}


def summary_of(result: Result) -> ImbalanceSummary:
    return cast(ImbalanceSummary, result.summary)


def causes_of(result: Result) -> Causes | None:
    return cast(Causes, result.summary) if "ranks" in result.tables else None


def is_of_slow_work(causes: Causes) -> bool:
    """Return whether the cause is a row of the table `causes`."""
    return causes["limit"] in OF_WORK and not causes["light_ranks"]
