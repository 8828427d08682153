"""What summary.json holds for a replay."""

from typing import NotRequired, TypedDict, cast

from trimtab.model.result import Result


class Total(TypedDict):
    """A row of totals.csv: one setting, summed over the phases. JSON has null where the trace gives no number."""

    strategy: str
    period: int
    budget: str
    total_time: float  # total_load, and the cost of the migrations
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


class Summary(TypedDict):
    unit: str
    is_cluster: bool
    may_be_charm: bool
    phase_spacing: int  # the usual difference between one phase's id and the next
    memory_unit: str
    phases: int
    objects: int  # the most in any phase
    pes: int
    migration_cost: float
    unbalanced_total: float
    candidates: int
    recommended: Total | None
    recommended_charm: Total | None  # the best of Charm++'s own balancers
    detail_phase: NotRequired[int]  # the phase of pe_loads.csv and frontier.csv


def summary_of(result: Result) -> Summary:
    summary = dict(result.summary)
    if "is_cluster" not in summary:  # release 1 wrote none, and measured only a cluster's loads in cores
        summary["is_cluster"] = summary["unit"] == "cores"
    return cast(Summary, summary)
