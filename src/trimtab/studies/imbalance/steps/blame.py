"""The run as a whole: how much time imbalance cost, when, and on which resources and kinds."""

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import RankFigures
from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.steps.families import TIE, busiest
from trimtab.studies.imbalance.steps.peers import Peers
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments, Sliced

WORST_INTERVALS = 5
WORST_RESOURCES = 3


def resources(selection: Selection, segments: Segments, peers: Peers, blames: bool) -> pd.DataFrame:
    roster = selection.roster.reset_index(drop=True)
    busy = np.bincount(selection.resource[segments.task], segments.end - segments.start, len(roster))
    share = np.full(len(roster), np.nan)
    if blames and peers.lost_ms.sum():
        share[peers.is_peer] = np.einsum("i,ij->j", peers.lost_ms, busiest(peers.utilization)) / peers.lost_ms.sum()
    table = pd.DataFrame({"resource": selection.roster.index, "busy_ms": busy.astype(float)})
    table = table.join(roster.drop(columns="name", errors="ignore")).assign(busiest_share=share)
    if "name" in roster:
        table["name"] = roster["name"].fillna("")
    return table if peers.kind is None else table.assign(peer_group=peers.group)


def whole_run(selection: Selection, by_resource: pd.DataFrame, peers: Peers) -> RankFigures:
    busy = by_resource["busy_ms"].to_numpy()[peers.is_peer]
    return RankFigures(
        run_ms=selection.run_ms,
        load_balance=busy.mean() / busy.max(),
        communication_efficiency=busy.max() / selection.run_ms,
        parallel_efficiency=busy.mean() / selection.run_ms,
        lost_ms=busy.max() - busy.mean(),
    )


def nodes(by_resource: pd.DataFrame, peers: Peers) -> pd.DataFrame:
    compared = by_resource if peers.kind is None else by_resource[peers.is_peer]
    grouped = compared.groupby(["resource_type", "node"], sort=False)["busy_ms"]
    return grouped.agg(resources="size", mean_busy_ms="mean", max_busy_ms="max").reset_index()


def kinds(selection: Selection, cells: pd.DataFrame, peers: Peers, lost_by_kind: Floats) -> pd.DataFrame:
    """Return each kind's spread over the resources that could run it, and its part of the loss, costliest first."""
    team = peers.team(selection)
    ran = cells.assign(team=team[cells["resource"]]).drop_duplicates(["kind", "team"])
    able_resources = pd.Series(np.bincount(team)[ran["team"]]).groupby(ran["kind"].to_numpy()).sum()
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
