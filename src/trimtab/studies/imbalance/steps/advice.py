"""The numbers that the findings quote. They follow from a result alone, so a stored result gives them too."""

from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.imbalance_summary import ImbalanceSummary, StragglerPattern, summary_of
from trimtab.model.result import Result

STEP_METRICS = ["ip", "it", "std", "avg", "pi"]


@dataclass(frozen=True)
class Resource:
    name: str
    type: str
    thread_name: str  # empty if the trace gives none


@dataclass(frozen=True)
class Blame:
    """Among the resources that are peers."""

    pattern: StragglerPattern
    stragglers: list[Resource]
    peers: int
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
class WorstInterval:
    start_ms: float
    end_ms: float
    lost_ms: float
    busiest: Resource


@dataclass(frozen=True)
class UnevenKind:
    name: str
    lost_in_steps_ms: float  # NaN where it is not known
    max_ms: float
    mean_ms: float
    worst_resources: str


@dataclass(frozen=True)
class StepAdvice:
    blame: Blame
    busiest_nodes: list[BusiestNode]
    worst_interval: WorstInterval | None
    most_uneven_kind: UnevenKind | None
    step_means: pd.DataFrame  # STEP_METRICS by family
    has_several_types: bool  # among the peers


def advise(result: Result) -> StepAdvice:
    tables = result.tables
    summary = summary_of(result)
    peers = tables["resources"].set_index("resource")
    if summary["peer_type"] is not None:
        peers = peers[peers["resource_type"] == summary["peer_type"]]
    return StepAdvice(
        blame=_blame(peers, summary),
        busiest_nodes=_busiest_nodes(tables["nodes"]),
        worst_interval=_worst_interval(tables["intervals"], peers),
        most_uneven_kind=_most_uneven_kind(tables["kinds"]),
        step_means=tables["metrics"].groupby("model", sort=False)[STEP_METRICS].mean().T,
        has_several_types=peers["resource_type"].nunique() > 1,
    )


def _resource(peers: pd.DataFrame, name: str) -> Resource:
    row = peers.loc[name]
    thread_name = row.get("name")
    return Resource(name, row["resource_type"], "" if pd.isna(thread_name) or thread_name == name else thread_name)


def _blame(peers: pd.DataFrame, summary: ImbalanceSummary) -> Blame:
    busy_ms = peers["busy_ms"]
    return Blame(
        pattern=StragglerPattern(summary["straggler_pattern"]),
        stragglers=[_resource(peers, name) for name in summary["stragglers"]],
        peers=len(peers),
        busiest=_resource(peers, busy_ms.idxmax()),
        max_busy_ms=busy_ms.max(),
        mean_busy_ms=busy_ms.mean(),
    )


def _busiest_nodes(nodes: pd.DataFrame) -> list[BusiestNode]:
    """Return the busiest node of each resource type that does any work and lies on several nodes."""
    found = []
    for resource_type, group in nodes.groupby("resource_type"):
        busy_ms = group.set_index("node")["mean_busy_ms"]
        if len(busy_ms) > 1 and busy_ms.any():
            above_mean = busy_ms.max() / busy_ms.mean() - 1
            found.append(BusiestNode(resource_type, busy_ms.idxmax(), len(busy_ms), above_mean))
    return found


def _worst_interval(intervals: pd.DataFrame, peers: pd.DataFrame) -> WorstInterval | None:
    if intervals.empty or not intervals["busiest"].iloc[0]:
        return None
    worst = intervals.iloc[0]
    return WorstInterval(worst["start_ms"], worst["end_ms"], worst["lost_ms"], _resource(peers, worst["busiest"]))


def _most_uneven_kind(kinds: pd.DataFrame) -> UnevenKind | None:
    worst = kinds.iloc[0]
    charged_ms = worst["lost_in_steps_ms"]
    if (worst["lost_ms"] if pd.isna(charged_ms) else charged_ms) > 0:
        return UnevenKind(worst["kind"], charged_ms, worst["max_ms"], worst["mean_ms"], worst["worst_resources"])
    return None
