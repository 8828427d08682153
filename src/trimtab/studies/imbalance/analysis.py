"""The tables of `trimtab imbalance`, and two runs side by side."""

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.model.trace import Tasks
from trimtab.spread import spread_metrics
from trimtab.studies.imbalance import blame, families, starvz
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.selection import Selection, select
from trimtab.studies.imbalance.slicing import Sliced, busy_segments, round_step, slice_steps
from trimtab.studies.imbalance.timeline import timeline

METRICS = ["ip", "it", "std", "avg", "pi", "abe_ms", "nmabe_ms"]
WHOLE_RUN = ["run_ms", "load_balance", "communication_efficiency", "parallel_efficiency", "lost_ms", "lost_in_steps_ms"]


def imbalance(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None = None) -> Result:
    if options.compat and (options.from_ms is not None or options.to_ms is not None):
        raise InputError("StarVZ's metrics have no time range; drop the range or --compat")
    selection = select(tasks, roster, options.busy, options.idle, options.from_ms, options.to_ms)
    step_ms = options.step_ms or round_step(selection.span[1] - selection.span[0])
    segments, overlaps = busy_segments(selection)
    if not len(segments.task):
        raise InputError(
            "no busy task takes any time after 0 and inside the chosen range; widen the range or the kinds"
        )
    corrected = slice_steps(selection, segments, step_ms)
    sliced = starvz.slice_steps(selection, step_ms) if options.compat else corrected
    metrics, power_task = _metrics(selection, sliced, options)
    by_resource = blame.resources(selection, segments, corrected)
    drawn, sampled = timeline(selection, segments)
    tables = {
        "utilization": _utilization(selection, sliced),
        "metrics": metrics,
        "resources": by_resource,
        "nodes": blame.nodes(by_resource),
        "kinds": blame.kinds(selection, segments),
        "intervals": blame.worst_intervals(selection, corrected),
        "timeline": drawn,
    }
    summary = {
        "step_ms": step_ms,
        "origin_ms": selection.origin_ms,
        "compat": options.compat,
        "tasks": int(selection.busy.sum()),
        "resources": len(selection.roster),
        "overlaps": overlaps,
        "power_task": power_task,
        "timeline_sampled": sampled,
        "duration_percentiles_ms": _duration_percentiles(selection),
        **blame.whole_run(selection, by_resource, corrected),
    }
    return Result("imbalance", tables, summary, selection.notes + _notes(selection, options, overlaps, power_task))


def _metrics(selection: Selection, sliced: Sliced, options: ImbalanceOptions) -> tuple[pd.DataFrame, str | None]:
    rules = starvz if options.compat else families
    by_model, power_task = {"homogeneous": spread_metrics(sliced.utilization)}, None
    if "power" in options.models:
        group = np.arange(len(selection.roster)) if options.compat else selection.resource_type
        if (kind := families.reference_kind(selection, group, options.power_task)) is not None:
            by_model["power"], power_task = rules.power_family(selection, sliced, kind), selection.kinds[kind]
    if "heterogeneous" in options.models:
        by_model["heterogeneous"] = rules.heterogeneous_family(selection, sliced)
    edges = sliced.edges
    shared = {"step": sliced.first_step + np.arange(len(edges) - 1), "start_ms": edges[:-1], "end_ms": edges[1:]}
    shared["std"] = by_model["homogeneous"]["std"]
    frames = [pd.DataFrame({"model": model} | shared | values) for model, values in by_model.items()]
    table = pd.concat(frames).reindex(columns=["model", "step", *METRICS, "start_ms", "end_ms"])
    return table[table["model"].isin(options.models)].reset_index(drop=True), power_task


def _duration_percentiles(selection: Selection) -> list[float]:
    """From an even sample, which is enough to tell whether the clock can time the tasks."""
    every = max(1, len(selection.busy) // 50_000)
    durations = (selection.end[::every] - selection.start[::every])[selection.busy[::every]]
    return np.percentile(durations, range(101)).tolist() if len(durations) else []


def _utilization(selection: Selection, sliced: Sliced) -> pd.DataFrame:
    steps, count = sliced.utilization.shape
    resource = pd.Categorical.from_codes(np.tile(np.arange(count, dtype=np.int32), steps), selection.roster.index)
    step = np.repeat(sliced.first_step + np.arange(steps), count)
    return pd.DataFrame({"step": step, "resource": resource, "utilization": sliced.utilization.ravel()}, copy=False)


def _notes(selection: Selection, options: ImbalanceOptions, overlaps: int, power_task: str | None) -> list[str]:
    notes = []
    if options.compat:
        notes.append("Utilisation and the step metrics follow StarVZ 0.8.4, quirks included; whole-run figures do not.")
    if selection.origin_ms:
        notes.append(
            f"To keep their precision, start_ms and end_ms in the results count from {selection.origin_ms} ms."
        )
    if any(kind.lower().startswith("nccl") for kind in selection.kinds[pd.unique(selection.kind[selection.busy])]):
        notes.append(
            "NCCL kernels count as busy, though they may only wait for other ranks; see the idle option, as 'nccl*'."
        )
    if overlaps:
        notes.append(f"{overlaps:,} tasks start inside another on their resource; the later one owns that time.")
    if early := int((selection.start < -selection.origin_ms).sum()):
        notes.append(f"{early:,} tasks start before time 0; time before 0 counts nowhere.")
    if "power" in options.models and power_task is None:
        where = "resource" if options.compat else "resource type"
        what = f"{options.power_task} does not run" if options.power_task else "no task kind runs"
        notes.append(f"The power metrics are left out: {what} on every {where}.")
    return notes
