"""What summary.json holds for a replay."""

from enum import StrEnum
from typing import NotRequired, cast

from typing_extensions import TypedDict

from trimtab.analysis.replay.causal import Labels
from trimtab.model.result import Result

SETTING = ["strategy", "period", "budget"]
"""The columns that name a setting."""


class CostBasis(StrEnum):
    GIVEN = "given"
    FITTED = "fitted"
    UNKNOWN = "unknown"


class Total(TypedDict):
    """A row of totals.csv: one setting, summed over the phases. JSON has null where the trace gives no number."""

    strategy: str
    period: int
    budget: str
    total_time: float  # total_max_time, and the cost of the migrations
    speedup: float
    total_load: float
    total_bound: float
    migrations: int
    crossing_bytes: float | None
    memory_moved: float | None
    within_budget: bool
    stranded: int
    over_capacity: float | None
    charm_options: str  # empty for a balancer that Charm++ lacks
    total_max_time: float
    transfer_time: float  # the byte cost of the objects that moved
    max_memory: float | None
    memory_excess: float | None
    within_memory: bool  # in every phase but the first, which runs as recorded
    balancings: int | None
    total_time_low: float  # these two are at the ends of a fitted cost's interval, or of the plausible costs
    total_time_high: float
    break_even_s: float | None  # the cost of a move, in the trace's unit, at which it gains nothing


class Overtaking(TypedDict):
    """A setting whose placements beat the recommended ones once a byte costs more than this."""

    strategy: str
    period: int
    budget: str
    byte_cost: float


class Evidence(TypedDict):
    """The speed-up of choosing the best setting, on phases that did not choose it, with its interval."""

    best: Total  # on all phases
    speedup: float
    speedup_low: float
    speedup_high: float
    phases: int  # that were scored; with only one, the interval comes from the change in the PEs' times
    is_shown: bool  # the whole interval is above 1


class ReplaySummary(TypedDict):
    unit: str
    is_cluster: bool
    may_be_charm: bool
    phase_spacing: int  # the usual difference between one phase's id and the next
    memory_unit: str
    phases: int
    objects: int  # the most in any phase
    pes: int
    cost_basis: str  # a value of CostBasis
    migration_cost: float
    migration_byte_cost: float
    step_cost: float
    phase_overhead: float  # what a phase takes beyond its slowest PE, with no balancing
    unbalanced_total: float
    candidates: int
    recommended: Total | None
    recommended_charm: Total | None  # the best of Charm++'s own balancers, where its gain is shown
    byte_cost: float
    homing_cost: float
    unbalanced_max_memory: float | None
    unbalanced_crossing_bytes: float | None
    overtaking: list[Overtaking]  # empty where a byte cost was given
    no_object_recurs: bool  # no migratable object is in two phases in a row
    evidence: Evidence | None  # None where no balancer is ahead
    detail_phase: NotRequired[int]  # the phase of pe_loads.csv and frontier.csv


def labels_of(setting: Total | Overtaking) -> Labels:
    return setting["strategy"], setting["period"], setting["budget"]


def summary_of(result: Result) -> ReplaySummary:
    return cast(ReplaySummary, result.summary)
