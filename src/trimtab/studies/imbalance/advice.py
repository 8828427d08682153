"""The numbers that the findings quote. They follow from a result alone, so a stored result gives them too."""

from dataclasses import dataclass

import pandas as pd

from trimtab.model.result import Result
from trimtab.studies.imbalance.summary import ImbalanceSummary, StragglerPattern, summary_of

STEP_METRICS = ["ip", "it", "std", "avg", "pi"]


@dataclass(frozen=True)
class Resource:
    name: str
    type: str


@dataclass(frozen=True)
class Blame:
    """A resource's share is the part of the lost time during which it was the busiest."""

    pattern: StragglerPattern
    stragglers: list[Resource]
    least_straggler_share: float  # NaN without stragglers
    largest_share: float  # NaN if no time was lost
    busiest: Resource
    max_busy_ms: float
    mean_busy_ms: float


@dataclass(frozen=True)
class BusiestNode:
    """Among the nodes that have resources of one type."""

    resource_type: str
    name: str
    nodes: int
    above_mean: float


@dataclass(frozen=True)
class Interval:
    start_ms: float
    end_ms: float
    lost_ms: float
    busiest: str


@dataclass(frozen=True)
class UnevenKind:
    name: str
    max_ms: float
    mean_ms: float
    worst_resources: str


@dataclass(frozen=True)
class Advice:
    blame: Blame
    busiest_nodes: list[BusiestNode]
    worst_interval: Interval | None
    most_uneven_kind: UnevenKind | None
    step_means: pd.DataFrame  # STEP_METRICS by family
    has_several_types: bool


def advise(result: Result) -> Advice:
    tables = result.tables
    return Advice(
        blame=_blame(tables["resources"].set_index("resource"), summary_of(result)),
        busiest_nodes=_busiest_nodes(tables["nodes"]),
        worst_interval=_worst_interval(tables["intervals"]),
        most_uneven_kind=_most_uneven_kind(tables["kinds"]),
        step_means=tables["metrics"].groupby("model", sort=False)[STEP_METRICS].mean().T,
        has_several_types=tables["resources"]["resource_type"].nunique() > 1,
    )


def _blame(resources: pd.DataFrame, summary: ImbalanceSummary) -> Blame:
    types = resources["resource_type"]
    busy_ms = resources["busy_ms"]
    shares = resources["busiest_share"]
    busiest = busy_ms.idxmax()
    return Blame(
        pattern=StragglerPattern(summary["straggler_pattern"]),
        stragglers=[Resource(name, types[name]) for name in summary["stragglers"]],
        least_straggler_share=shares[summary["stragglers"]].min(),
        largest_share=shares.max(),
        busiest=Resource(busiest, types[busiest]),
        max_busy_ms=busy_ms.max(),
        mean_busy_ms=busy_ms.mean(),
    )


def _busiest_nodes(nodes: pd.DataFrame) -> list[BusiestNode]:
    """One for each resource type that does any work and lies on several nodes."""
    found = []
    for resource_type, group in nodes.groupby("resource_type"):
        busy_ms = group.set_index("node")["mean_busy_ms"]
        if len(busy_ms) > 1 and busy_ms.any():
            above_mean = busy_ms.max() / busy_ms.mean() - 1
            found.append(BusiestNode(resource_type, busy_ms.idxmax(), len(busy_ms), above_mean))
    return found


def _worst_interval(intervals: pd.DataFrame) -> Interval | None:
    if intervals.empty:
        return None
    worst = intervals.iloc[0]
    return Interval(worst["start_ms"], worst["end_ms"], worst["lost_ms"], worst["busiest"])


def _most_uneven_kind(kinds: pd.DataFrame) -> UnevenKind | None:
    worst = kinds.iloc[0]
    if worst["lost_ms"] > 0:
        return UnevenKind(worst["kind"], worst["max_ms"], worst["mean_ms"], worst["worst_resources"])
    return None
