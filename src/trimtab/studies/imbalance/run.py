"""Composing the result of a task trace from its busy time and, for a trace of ranks, its causes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.analysis.cluster.parts import cluster_imbalance
from trimtab.analysis.cluster.selection import DEFAULT_WINDOW_S
from trimtab.analysis.cluster.windows import Windows
from trimtab.analysis.imbalance_summary import NO_CAUSES, Causes, StepFacts, StragglerPattern, Stragglers
from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.result import Part, Result, composed
from trimtab.model.trace import Ranks, Tasks
from trimtab.studies.imbalance.causes.analysis import analyse
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run_model import NoWorkError, RunModel, model_of
from trimtab.studies.imbalance.options import Imbalance, ImbalanceOptions, TaskReading
from trimtab.studies.imbalance.steps.analysis import busy_time
from trimtab.studies.imbalance.steps.selection import roles

_FOR_TASKS_ONLY = {*ImbalanceOptions.model_fields, *TaskReading.model_fields} - {"step_ms", "models"}


def run(options: Imbalance, roster: pd.DataFrame | None, trace: Tasks | Cluster) -> Result:
    if isinstance(trace, Cluster):
        return _of_a_cluster(options, trace)
    options.refuse_selection()
    return imbalance(trace, options, roster)


def _of_a_cluster(options: Imbalance, cluster: Cluster) -> Result:
    options.refuse(_FOR_TASKS_ONLY, "task traces")
    window_s = options.step_ms / 1000 if options.step_ms else DEFAULT_WINDOW_S
    if window_s % 1 or "homogeneous" not in options.models:
        raise InputError(
            "a cluster trace has whole seconds and equal machines: use the homogeneous model, and a step such as 60000"
        )
    return cluster_imbalance(Windows(cluster, options.selection(cluster.span_s, int(window_s))))


def imbalance(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None = None) -> Result:
    rows = RankRows(tasks, tasks.ranks, roles(tasks.rows, (), options.idle)) if tasks.ranks else None
    if rows is None or len(rows.names) < 2:
        if options.what_if:
            raise InputError("what-if needs a trace of two or more ranks, with the calls in which they wait")
        return of_workers(tasks, options, roster)
    try:
        model = model_of(rows, *_range(options, tasks.origin_ms))
    except NoWorkError as error:
        if options.what_if:
            raise
        return of_workers(tasks, options, roster, f"No cause was looked for, since {error}.")
    return _of_ranks(tasks, options, roster, model)


def of_workers(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None = None, *notes: str) -> Result:
    """Go by busy time alone."""
    busy = busy_time(tasks, options, roster, blames=True)
    assert busy.stragglers
    return composed("imbalance", busy.part, Part(busy.figures), Part(busy.stragglers), Part(NO_CAUSES, notes=notes))


def _of_ranks(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None, model: RunModel) -> Result:
    # StarVZ takes the times as they are.
    busy = busy_time(tasks if options.compat else _on_one_clock(tasks, model), options, roster, blames=False)
    causes, figures = analyse(model, options.what_if)
    notes = []
    if options.compat and model.offsets.are_evident:
        notes.append("As in StarVZ, the results by resource and by step are not corrected for the clocks.")
    if options.busy or roster is not None:
        notes.append("The whole-run figures follow the busy kinds and the roster. The ranks and causes do not.")
        figures = busy.figures
    stragglers = _stragglers(causes.summary, model.rows.ranks, busy.part)
    return composed("imbalance", busy.part, causes, Part(figures, notes=notes), Part(stragglers))


def _stragglers(causes: Causes, ranks: Ranks, steps: Part[StepFacts]) -> Stragglers:
    """Name the busiest resource of each rank that the causes name."""
    cause = causes["cause"]
    named = [] if cause is None else [cause["rank"]] if cause["rank"] else causes["slow_ranks"]
    peers = steps.tables["resources"]
    if peer_type := steps.summary["peer_type"]:
        peers = peers[peers["resource_type"] == peer_type]
    busiest_last = peers.sort_values("busy_ms", kind="stable")["resource"]
    resource_of = dict(zip(ranks.of_resource.reindex(busiest_last), busiest_last, strict=True))
    stragglers = [resource_of[rank] for rank in named if rank in resource_of]  # the roster may leave them out
    pattern = StragglerPattern.PERSISTENT if stragglers else StragglerPattern.NONE
    if cause and not named:
        pattern = StragglerPattern.ROTATING
    return Stragglers(straggler_pattern=pattern.value, stragglers=stragglers, lasting_share=None, slow_kind=None)


def _range(options: ImbalanceOptions, origin_ms: int) -> tuple[float, float]:
    low = -np.inf if options.from_ms is None else options.from_ms - origin_ms
    high = np.inf if options.to_ms is None else options.to_ms - origin_ms
    return low, high


def _on_one_clock(tasks: Tasks, model: RunModel) -> Tasks:
    if not model.offsets.are_evident:
        return tasks
    offset = np.append(model.offsets.ms, 0)[model.rows.rank]
    start = tasks.rows["start_ms"] - offset
    end = tasks.rows["end_ms"] - offset
    # Time before 0 counts nowhere, so the correction must not move any there.
    earliest_allowed = min(0, tasks.rows["start_ms"].min())
    delay = max(0, earliest_allowed - start.min())
    return replace(tasks, rows=tasks.rows.assign(start_ms=start + delay, end_ms=end + delay))
