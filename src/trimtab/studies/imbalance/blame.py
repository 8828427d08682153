"""The run as a whole: how much time imbalance cost, when, and on which resources and kinds."""

from typing import Any

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.families import busiest
from trimtab.studies.imbalance.selection import Selection
from trimtab.studies.imbalance.slicing import Segments, Sliced

NEGLIGIBLE_LOSS = 0.01
WORST_INTERVALS = 5


def lost_by_step(sliced: Sliced) -> Floats:
    """The time by which each step's busiest resource exceeds the mean."""
    return np.maximum(0, sliced.utilization.max(axis=1) - sliced.utilization.mean(axis=1)) * sliced.widths


def resources(selection: Selection, segments: Segments, sliced: Sliced) -> pd.DataFrame:
    busy = np.bincount(selection.resource[segments.task], segments.end - segments.start, len(selection.roster))
    lost = lost_by_step(sliced)
    share = np.einsum("i,ij->j", lost, busiest(sliced.utilization)) / lost.sum() if lost.sum() else np.nan
    table = pd.DataFrame({"resource": selection.roster.index, "busy_ms": busy.astype(float)})
    return table.join(selection.roster.reset_index(drop=True)).assign(busiest_share=share)


def persistent_share(resources: int) -> float:
    """Half of the lost time, or for two resources more, since one of them always has half."""
    return 0.75 if resources == 2 else 0.5


def whole_run(selection: Selection, by_resource: pd.DataFrame, sliced: Sliced) -> dict[str, Any]:
    busy, run_ms = by_resource["busy_ms"].to_numpy(), selection.span[1] - selection.span[0]
    lost = float(lost_by_step(sliced).sum())
    often = by_resource[by_resource["busiest_share"] >= persistent_share(len(busy))].sort_values(
        "busy_ms", ascending=False
    )
    if lost <= NEGLIGIBLE_LOSS * run_ms or len(often) > len(busy) / 2:
        pattern = "none"
    else:
        pattern = "persistent" if len(often) else "rotating"
    return {
        "run_ms": run_ms,
        "load_balance": busy.mean() / busy.max() if busy.max() else np.nan,
        "communication_efficiency": busy.max() / run_ms,
        "parallel_efficiency": busy.mean() / run_ms,
        "lost_ms": busy.max() - busy.mean(),
        "lost_in_steps_ms": lost,
        "straggler_pattern": pattern,
        "stragglers": often["resource"].to_list() if pattern == "persistent" else [],
    }


def nodes(by_resource: pd.DataFrame) -> pd.DataFrame:
    grouped = by_resource.groupby(["resource_type", "node"], sort=False)["busy_ms"]
    return grouped.agg(resources="size", mean_busy_ms="mean", max_busy_ms="max").reset_index()


def kinds(selection: Selection, segments: Segments) -> pd.DataFrame:
    """Each kind's spread over the resources of the types that run it, the costliest first."""
    count, type_of = len(selection.roster), selection.resource_type
    cell, keys = pd.factorize(
        selection.kind[segments.task].astype(np.int64) * count + selection.resource[segments.task]
    )
    busy = np.bincount(cell, segments.end - segments.start)
    cells = pd.DataFrame({"kind": keys // count, "resource": keys % count, "busy": busy.astype(float)})
    cells = cells.assign(type=type_of[cells["resource"]]).sort_values(["busy", "resource"], ascending=[False, True])
    ran = cells.drop_duplicates(["kind", "type"])
    able = pd.Series(np.bincount(type_of)[ran["type"]]).groupby(ran["kind"].to_numpy()).sum()
    table = cells.groupby("kind")["busy"].agg(total_ms="sum", max_ms="max")
    table["mean_ms"] = table["total_ms"] / able
    table = table.assign(lost_ms=table["max_ms"] - table["mean_ms"], pi=table["max_ms"] / table["mean_ms"] - 1)
    worst = cells.groupby("kind").head(3)
    names = pd.Series(selection.roster.index[worst["resource"]].to_numpy(object))
    table["worst_resources"] = names.groupby(worst["kind"].to_numpy()).agg(", ".join)
    table.insert(0, "kind", selection.kinds[table.index])
    return table.reset_index(drop=True).sort_values(["lost_ms", "kind"], ascending=[False, True], ignore_index=True)


def worst_intervals(selection: Selection, sliced: Sliced) -> pd.DataFrame:
    """Runs of steps that each lost at least half as much as the worst step, the costliest run first."""
    lost = lost_by_step(sliced)
    bad = np.concatenate([[False], (lost >= lost.max() / 2) & (lost > 1e-9 * sliced.widths), [False]])
    first, past = np.flatnonzero(bad[1:] != bad[:-1]).reshape(-1, 2).T
    so_far = np.concatenate([[0], np.cumsum(lost)])
    rows = []
    for at in np.argsort(so_far[first] - so_far[past], kind="stable")[:WORST_INTERVALS]:
        steps = slice(first[at], past[at])
        busy = np.einsum("i,ij->j", sliced.widths[steps], sliced.utilization[steps])
        start, end = sliced.edges[[first[at], past[at]]]
        rows.append((start, end, lost[steps].sum(), selection.roster.index[busy.argmax()]))
    return pd.DataFrame(rows, columns=["start_ms", "end_ms", "lost_ms", "busiest"])
