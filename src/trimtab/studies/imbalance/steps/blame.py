"""The run as a whole: how much time imbalance cost, when, and on which resources and kinds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import RankFigures
from trimtab.model.arrays import Flags, Floats
from trimtab.studies.imbalance.steps.families import TIE, busiest
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments, Sliced

GPU = "GPU"
"""The resource type that the readers give to a GPU's streams."""
WORST_INTERVALS = 5
WORST_RESOURCES = 3


@dataclass(frozen=True)
class Peers:
    """The resources that are compared with each other."""

    resource_type: str | None  # None if they are all of the resources
    is_peer: Flags
    names: pd.Index
    utilization: Floats  # steps by peers
    lost_ms: Floats  # by step


def peers(by_resource: pd.DataFrame, sliced: Sliced, has_ranks: bool) -> Peers:
    """Choose the resources to compare.

    A rank's CPU threads feed its GPU streams, and are not meant to be as busy. Workers of any type share work.
    """
    types = by_resource["resource_type"]
    resource_type = None
    if has_ranks and types.nunique() > 1 and types.eq(GPU).any():
        busy_ms = by_resource.groupby("resource_type")["busy_ms"].sum()
        resource_type = GPU if busy_ms[GPU] > 0 else busy_ms.idxmax()
    is_peer = np.ones(len(types), bool) if resource_type is None else types.eq(resource_type).to_numpy()
    utilization = sliced.utilization if resource_type is None else sliced.utilization[:, is_peer]
    names = pd.Index(by_resource["resource"][is_peer])
    return Peers(resource_type, is_peer, names, utilization, lost_by_step(utilization, sliced.widths))


def lost_by_step(utilization: Floats, widths: Floats) -> Floats:
    """Return the time by which each step's busiest resource exceeds the mean."""
    return np.maximum(0, utilization.max(axis=1) - utilization.mean(axis=1)) * widths


def resources(selection: Selection, segments: Segments, sliced: Sliced, blames: bool) -> pd.DataFrame:
    roster = selection.roster.reset_index(drop=True)
    busy = np.bincount(selection.resource[segments.task], segments.end - segments.start, len(roster))
    lost = lost_by_step(sliced.utilization, sliced.widths)
    lost_while_busiest = np.einsum("i,ij->j", lost, busiest(sliced.utilization))
    share = lost_while_busiest / lost.sum() if blames and lost.sum() else np.nan
    table = pd.DataFrame({"resource": selection.roster.index, "busy_ms": busy.astype(float)})
    table = table.join(roster.drop(columns="name", errors="ignore")).assign(busiest_share=share)
    return table.assign(name=roster["name"].fillna("")) if "name" in roster else table


def whole_run(selection: Selection, by_resource: pd.DataFrame, peers: Peers) -> RankFigures:
    busy = by_resource["busy_ms"].to_numpy()[peers.is_peer]
    return RankFigures(
        run_ms=selection.run_ms,
        load_balance=busy.mean() / busy.max(),
        communication_efficiency=busy.max() / selection.run_ms,
        parallel_efficiency=busy.mean() / selection.run_ms,
        lost_ms=busy.max() - busy.mean(),
    )


def nodes(by_resource: pd.DataFrame) -> pd.DataFrame:
    grouped = by_resource.groupby(["resource_type", "node"], sort=False)["busy_ms"]
    return grouped.agg(resources="size", mean_busy_ms="mean", max_busy_ms="max").reset_index()


def kinds(selection: Selection, segments: Segments, lost_by_kind: Floats) -> pd.DataFrame:
    """Return each kind's spread over the resources that could run it, and its part of the loss, costliest first."""
    cells = _busy_by_kind_and_resource(selection, segments)
    ran = cells.drop_duplicates(["kind", "type"])
    size_of_type = np.bincount(selection.resource_type)
    able_resources = pd.Series(size_of_type[ran["type"]]).groupby(ran["kind"].to_numpy()).sum()
    table = cells.groupby("kind")["busy"].agg(total_ms="sum", max_ms="max")
    table["mean_ms"] = table["total_ms"] / able_resources
    table["lost_ms"] = table["max_ms"] - table["mean_ms"]
    table["pi"] = table["max_ms"] / table["mean_ms"] - 1
    worst = cells.groupby("kind").head(WORST_RESOURCES)
    names = pd.Series(selection.roster.index[worst["resource"]].to_numpy(object))
    table["worst_resources"] = names.groupby(worst["kind"].to_numpy()).agg(", ".join)
    table["lost_in_steps_ms"] = lost_by_kind[table.index]
    table.insert(0, "kind", selection.kinds[table.index])
    order = ["lost_in_steps_ms", "lost_ms", "kind"]
    return table.reset_index(drop=True).sort_values(order, ascending=[False, False, True], ignore_index=True)


def _busy_by_kind_and_resource(selection: Selection, segments: Segments) -> pd.DataFrame:
    """Return kind, resource, type and busy, the busiest first."""
    count = len(selection.roster)
    pair = selection.kind[segments.task].astype(np.int64) * count + selection.resource[segments.task]
    cell, pairs = pd.factorize(pair)
    kind, resource = np.divmod(pairs, count)
    busy = np.bincount(cell, segments.end - segments.start)
    cells = pd.DataFrame({"kind": kind, "resource": resource, "type": selection.resource_type[resource], "busy": busy})
    return cells.sort_values(["busy", "resource"], ascending=[False, True])


def worst_intervals(sliced: Sliced, peers: Peers, blames: bool) -> pd.DataFrame:
    """Return the runs of steps that each lost at least half as much as the worst step, the costliest run first."""
    lost = peers.lost_ms
    is_bad = (lost >= lost.max() / 2) & (lost > TIE * sliced.widths)
    changes = np.flatnonzero(np.diff(is_bad, prepend=False, append=False))
    first = changes[0::2]
    past = changes[1::2]
    lost_so_far = np.concatenate([[0], np.cumsum(lost)])
    lost_in_run = lost_so_far[past] - lost_so_far[first]
    rows = []
    for run in np.argsort(-lost_in_run, kind="stable")[:WORST_INTERVALS]:
        steps = slice(first[run], past[run])
        busy = np.einsum("i,ij->j", sliced.widths[steps], peers.utilization[steps])
        name = peers.names[busy.argmax()] if blames else ""
        rows.append((sliced.edges[steps.start], sliced.edges[steps.stop], lost[steps].sum(), name))
    return pd.DataFrame(rows, columns=["start_ms", "end_ms", "lost_ms", "busiest"])
