"""From a task trace to its tables by resource, kind and step."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import RankFigures, StepFacts, StragglerPattern, Stragglers
from trimtab.analysis.spread import spread_metrics
from trimtab.errors import InputError
from trimtab.model.result import Part
from trimtab.model.trace import Tasks
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.steps import blame, families, starvz
from trimtab.studies.imbalance.steps.observed import Observed, observed
from trimtab.studies.imbalance.steps.peers import peers_in
from trimtab.studies.imbalance.steps.selection import Selection, select
from trimtab.studies.imbalance.steps.slicing import (
    Sliced,
    busy_by_kind_and_resource,
    busy_segments,
    round_step,
    slice_steps,
)
from trimtab.studies.imbalance.steps.slow_kinds import charges, fine_steps
from trimtab.studies.imbalance.steps.straggler import UNCLEAR, stragglers
from trimtab.studies.imbalance.steps.unsure_kinds import unsure_kinds

METRICS = ["ip", "it", "std", "avg", "pi", "abe_ms", "nmabe_ms"]
_NCCL_IS_BUSY = (
    "NCCL kernels count as busy, though they may only wait for other ranks; set the option idle to 'nccl*' if so."
)

_NOTHING_IN_THE_RANGE = "no busy task takes any time inside the chosen range; widen the range or the kinds"


class BusyTime(NamedTuple):
    part: Part[StepFacts]
    figures: RankFigures
    stragglers: Stragglers | None
    """None where busy time is not to blame anybody."""


def busy_time(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None, blames: bool) -> BusyTime:
    """Analyse each resource's busy time. Unless it `blames`, no table or key says that one of them causes a loss."""
    selection = selected(tasks, options, roster, blames)
    return busy_tables(
        observed(selection, options.step_ms or round_step(selection.run_ms)), tasks, options, roster, blames
    )


def selected(
    tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None, blames: bool, is_an_outline: bool = False
) -> Selection:
    if options.compat and options.has_range:
        raise InputError("StarVZ's metrics have no time range; drop the range or --compat")
    selection = select(
        tasks,
        roster,
        options.busy,
        options.idle,
        options.from_ms,
        options.to_ms,
        of_workers=blames and not options.compat,
        never_before_zero=bool(options.compat),
        is_an_outline=is_an_outline,
    )
    return selection.counting_only_the_span() if options.has_range and not blames else selection


def refuse_a_range_beside_the_work(outline: Selection) -> None:
    low, high = outline.span
    if not (outline.start[outline.busy] < high).any() or not (outline.end[outline.busy] > low).any():
        raise InputError(_NOTHING_IN_THE_RANGE)


def busy_tables(
    seen: Observed, tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None, blames: bool
) -> BusyTime:
    selection, segments, corrected, step_ms = seen.selection, seen.segments, seen.sliced, seen.step_ms
    if not len(segments.task):
        raise InputError(_NOTHING_IN_THE_RANGE)
    sliced = starvz.slice_steps(selection, step_ms) if options.compat else corrected
    cells = busy_by_kind_and_resource(selection, segments)
    # A roster is the user's word on who the workers are, and StarVZ compares them all.
    by_kinds = blames and roster is None and not options.compat
    peers = peers_in(selection, cells, corrected, has_ranks=tasks.ranks is not None, by_kinds=by_kinds)
    unsure = unsure_kinds(selection, cells, peers) if blames and not (options.busy or options.compat) else []
    by_resource = blame.resources(selection, segments, peers, blames and not unsure)
    if peers.is_brief.any():
        by_resource["is_brief"] = peers.is_brief
    ranks = tasks.ranks.of_resource.nunique() if tasks.ranks else 0
    # Between ranks the replay names the slow kind, so finer steps are not worth their time.
    steps_to_charge = corrected if ranks > 1 else fine_steps(selection, segments, corrected, peers)
    charged = charges(selection, steps_to_charge, peers)
    measured = selection if peers.kind is None else selection.only(peers.is_peer)
    power_kind = _power_kind(selection, measured, options)
    its_steps = sliced if peers.kind is None else slice_steps(measured, busy_segments(measured)[0], step_ms)
    metrics = _metrics(measured, its_steps, options, power_kind)
    tables = {
        "utilization": _utilization(selection, sliced),
        "metrics": metrics,
        "resources": by_resource,
        "nodes": blame.nodes(by_resource, peers),
        "kinds": blame.kinds(selection, cells, peers, charged.lost_ms),
        "intervals": blame.worst_intervals(corrected, peers, blames and not unsure),
        "timeline": seen.timeline,
        **(tasks.ranks.tables if tasks.ranks else {}),
    }
    summary: StepFacts = {
        "step_ms": step_ms,
        "origin_ms": selection.origin_ms,
        "compat": options.compat,
        "tasks": int(selection.busy.sum() if selection.weight is None else selection.weight[selection.busy].sum()),
        "resources": len(selection.roster),
        "peer_type": peers.resource_type,
        "peer_kind": peers.kind,
        "unsure_kinds": unsure,
        "single_rank": ranks == 1,
        "overlaps": seen.overlaps,
        "power_task": None if power_kind is None else selection.kinds[power_kind],
        "timeline_sampled": seen.is_sampled,
        "duration_percentiles_ms": seen.duration_percentiles_ms,
        "lost_in_steps_ms": float(peers.lost_ms.sum()),
    }
    named = None
    if blames:
        named = UNCLEAR if unsure else stragglers(peers.names, peers.utilization, corrected.edges, charged.slow_kind)
        # If the brief threads are idle workers, the typical worker is one of them, and the busy ones are stragglers.
        if named["straggler_pattern"] == StragglerPattern.NONE and peers.is_brief.sum() >= len(peers.names):
            named = UNCLEAR
    return BusyTime(
        Part(summary, tables, selection.notes + _notes(selection, options, summary, ranks, seen.early)),
        blame.whole_run(selection, by_resource, peers),
        named,
    )


def _power_kind(whole: Selection, selection: Selection, options: ImbalanceOptions) -> int | None:
    """Return the kind that sets the resources' powers, if the power family is wanted and can be had."""
    if "power" not in options.models:
        return None
    if selection is not whole and options.power_task in set(whole.kinds).difference(
        whole.kinds[np.unique(selection.kind)]
    ):
        return None  # another group's work
    # StarVZ needs the kind on every resource. Otherwise one resource of each type will do.
    group = np.arange(len(selection.roster)) if options.compat else selection.resource_type
    return families.reference_kind(selection, group, options.power_task)


def _metrics(selection: Selection, sliced: Sliced, options: ImbalanceOptions, power_kind: int | None) -> pd.DataFrame:
    rules = starvz if options.compat else families
    by_model = {"homogeneous": spread_metrics(sliced.utilization)}
    if power_kind is not None:
        by_model["power"] = rules.power_family(selection, sliced, power_kind)
    if "heterogeneous" in options.models:
        by_model["heterogeneous"] = rules.heterogeneous_family(selection, sliced)
    shared = {
        "step": sliced.steps,
        "start_ms": sliced.edges[:-1],
        "end_ms": sliced.edges[1:],
        "std": by_model["homogeneous"]["std"],
    }
    frames = [pd.DataFrame({"model": model, **shared, **values}) for model, values in by_model.items()]
    table = pd.concat(frames).reindex(columns=["model", "step", *METRICS, "start_ms", "end_ms"])
    return table[table["model"].isin(options.models)].reset_index(drop=True)


def _utilization(selection: Selection, sliced: Sliced) -> pd.DataFrame:
    steps, resources = sliced.utilization.shape
    positions = np.tile(np.arange(resources, dtype=np.int32), steps)
    cells = {
        "step": np.repeat(sliced.steps, resources),
        "resource": pd.Categorical.from_codes(positions, selection.roster.index),
        "utilization": sliced.utilization.ravel(),
    }
    return pd.DataFrame(cells, copy=False)


def _notes(selection: Selection, options: ImbalanceOptions, summary: StepFacts, ranks: int, early: int) -> list[str]:
    notes = []
    if options.compat:
        notes.append("Utilisation and the step metrics follow StarVZ 0.8.4, quirks included; whole-run figures do not.")
    if selection.origin_ms:
        notes.append(
            f"To keep their precision, start_ms and end_ms in the results count from {selection.origin_ms} ms."
        )
    busy_kinds = selection.kinds[pd.unique(selection.kind[selection.busy])]
    if any(kind.lower().startswith("nccl") for kind in busy_kinds):
        notes.append(_NCCL_IS_BUSY)
    if overlaps := summary["overlaps"]:
        notes.append(
            f"{overlaps:,} tasks start inside another, as nested calls do. That time counts once, for the inner one."
        )
    if early and selection.span[0] >= -selection.origin_ms:
        counts = "counts only for the ranks and causes" if ranks > 1 else "counts nowhere"
        notes.append(f"{early:,} tasks start before time 0; time before 0 {counts}.")
    if "power" in options.models and summary["power_task"] is None:
        where = "resource" if options.compat else "resource type"
        what = f"{options.power_task} does not run" if options.power_task else "no task kind runs"
        notes.append(f"The power metrics, which weight resources by speed, are left out: {what} on every {where}.")
    return notes
