"""The run as a whole: how much time imbalance cost, when, and on which resources and kinds."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.families import TIE, busiest
from trimtab.studies.imbalance.selection import Selection
from trimtab.studies.imbalance.slicing import Segments, Sliced
from trimtab.studies.imbalance.summary import StragglerPattern, Stragglers, WholeRun

NEGLIGIBLE_LOSS = 0.01
"""A run that loses no more than this share of its time has no straggler."""
WORST_INTERVALS = 5
WORST_RESOURCES = 3


def lost_by_step(sliced: Sliced) -> Floats:
    """The time by which each step's busiest resource exceeds the mean."""
    return np.maximum(0, sliced.utilization.max(axis=1) - sliced.utilization.mean(axis=1)) * sliced.widths


def resources(selection: Selection, segments: Segments, sliced: Sliced) -> pd.DataFrame:
    busy = np.bincount(selection.resource[segments.task], segments.end - segments.start, len(selection.roster))
    lost = lost_by_step(sliced)
    lost_while_busiest = np.einsum("i,ij->j", lost, busiest(sliced.utilization))
    share = lost_while_busiest / lost.sum() if lost.sum() else np.nan
    table = pd.DataFrame({"resource": selection.roster.index, "busy_ms": busy.astype(float)})
    roster = selection.roster.reset_index(drop=True)
    thread_names = roster.filter(["name"])
    return table.join(roster.drop(columns=thread_names.columns)).assign(busiest_share=share).join(thread_names)


def whole_run(selection: Selection, by_resource: pd.DataFrame, sliced: Sliced) -> WholeRun:
    busy = by_resource["busy_ms"].to_numpy()
    return WholeRun(
        run_ms=selection.run_ms,
        load_balance=busy.mean() / busy.max(),
        communication_efficiency=busy.max() / selection.run_ms,
        parallel_efficiency=busy.mean() / selection.run_ms,
        lost_ms=busy.max() - busy.mean(),
        lost_in_steps_ms=float(lost_by_step(sliced).sum()),
    )


def persistent_share(resources: int) -> float:
    """Half of the lost time, or for two resources more, since one of them always has half."""
    return 0.75 if resources == 2 else 0.5


def stragglers(by_resource: pd.DataFrame, run: WholeRun) -> Stragglers:
    often_busiest = by_resource[by_resource["busiest_share"] >= persistent_share(len(by_resource))]
    is_negligible = run["lost_in_steps_ms"] <= NEGLIGIBLE_LOSS * run["run_ms"]
    are_the_majority = len(often_busiest) > len(by_resource) / 2
    if is_negligible or are_the_majority:
        return Stragglers(straggler_pattern=StragglerPattern.NONE.value, stragglers=[])
    if often_busiest.empty:
        return Stragglers(straggler_pattern=StragglerPattern.ROTATING.value, stragglers=[])
    names = often_busiest.sort_values("busy_ms", ascending=False)["resource"].to_list()
    return Stragglers(straggler_pattern=StragglerPattern.PERSISTENT.value, stragglers=names)


def nodes(by_resource: pd.DataFrame) -> pd.DataFrame:
    grouped = by_resource.groupby(["resource_type", "node"], sort=False)["busy_ms"]
    return grouped.agg(resources="size", mean_busy_ms="mean", max_busy_ms="max").reset_index()


def kinds(selection: Selection, segments: Segments) -> pd.DataFrame:
    """Each kind's spread over the resources of the types that run it, the costliest first."""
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
    table.insert(0, "kind", selection.kinds[table.index])
    return table.reset_index(drop=True).sort_values(["lost_ms", "kind"], ascending=[False, True], ignore_index=True)


def _busy_by_kind_and_resource(selection: Selection, segments: Segments) -> pd.DataFrame:
    """kind, resource, type and busy, the busiest first."""
    count = len(selection.roster)
    pair = selection.kind[segments.task].astype(np.int64) * count + selection.resource[segments.task]
    cell, pairs = pd.factorize(pair)
    kind, resource = np.divmod(pairs, count)
    busy = np.bincount(cell, segments.end - segments.start)
    cells = pd.DataFrame({"kind": kind, "resource": resource, "type": selection.resource_type[resource], "busy": busy})
    return cells.sort_values(["busy", "resource"], ascending=[False, True])


def worst_intervals(selection: Selection, sliced: Sliced) -> pd.DataFrame:
    """Runs of steps that each lost at least half as much as the worst step, the costliest run first."""
    lost = lost_by_step(sliced)
    is_bad = (lost >= lost.max() / 2) & (lost > TIE * sliced.widths)
    changes = np.flatnonzero(np.diff(is_bad, prepend=False, append=False))
    first = changes[0::2]
    past = changes[1::2]
    lost_so_far = np.concatenate([[0], np.cumsum(lost)])
    lost_in_run = lost_so_far[past] - lost_so_far[first]
    rows = []
    for run in np.argsort(-lost_in_run, kind="stable")[:WORST_INTERVALS]:
        steps = slice(first[run], past[run])
        busy = np.einsum("i,ij->j", sliced.widths[steps], sliced.utilization[steps])
        name = selection.roster.index[busy.argmax()]
        rows.append((sliced.edges[steps.start], sliced.edges[steps.stop], lost[steps].sum(), name))
    return pd.DataFrame(rows, columns=["start_ms", "end_ms", "lost_ms", "busiest"])
