"""Composing the result of a task trace from its busy time and, for a trace of ranks, its causes."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from trimtab.analysis.imbalance_summary import (
    NO_CAUSES,
    Causes,
    Limit,
    StepFacts,
    StragglerPattern,
    Stragglers,
    is_of_slow_work,
)
from trimtab.errors import InputError
from trimtab.model.long_trace import (
    BYTES_FOR_A_ROW,
)
from trimtab.model.result import Part, Result, composed
from trimtab.model.trace import Ranks, Tasks
from trimtab.studies.imbalance.causes.analysis import analyse
from trimtab.studies.imbalance.causes.busy_rows import as_modelled
from trimtab.studies.imbalance.causes.gpus import devices_part, of_one_rank
from trimtab.studies.imbalance.causes.model.call_paths import work_of
from trimtab.studies.imbalance.causes.model.gpu_time import gpu_table
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run import ModelledRun, run_of
from trimtab.studies.imbalance.causes.model.run_model import NoWorkError, RunModel, model_of
from trimtab.studies.imbalance.causes.model.unnamed_calls import rank_rows
from trimtab.studies.imbalance.causes.training_steps import step_table
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.steps.analysis import BusyTime, busy_time
from trimtab.studies.imbalance.steps.selection import roles
from trimtab.studies.imbalance.work_counts import CountedWork, counted_work_of_ranks, counts_of_workers, counts_part
from trimtab.support.room import require_memory


def imbalance(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None = None) -> Result:
    what = f"analysing {len(tasks.rows):,} rows at once"
    require_memory(BYTES_FOR_A_ROW * len(tasks.rows), what, "use a larger machine or, for MPI ranks, set window_rows")
    keeps_all, function = options.keeps_all, options.function
    rows = rank_rows(tasks, roles(tasks.rows, (), options.idle), with_start_up=keeps_all, searches=not options.busy)
    if rows is None or len(rows.names) < 2:
        if options.what_if or function:
            option = "what-if" if options.what_if else "region"
            raise InputError(f"{option} needs a trace of two or more ranks, with the calls in which they wait")
        if rows is not None and _is_a_training_rank(rows) and not (options.busy or options.compat) and roster is None:
            with suppress(NoWorkError):
                return _of_one_rank(tasks, options, model_of(rows, *options.range_from(tasks.origin_ms)))
        return of_workers(tasks, options if keeps_all else _without_start_up(tasks, options), roster)
    try:
        model = model_of(rows, *options.range_from(tasks.origin_ms), function)
    except NoWorkError as error:
        if options.what_if or function:
            raise
        return of_workers(tasks, options, roster, f"No cause was looked for, since {error}.")
    tasks = replace(rows.tasks, ranks=rows.ranks)
    # StarVZ takes the times as they are.
    busy = busy_time(tasks if options.compat else as_modelled(tasks, model), options, roster, blames=False)
    return of_ranks(busy, run_of(model), counted_work_of_ranks(model), options, roster)


def _is_a_training_rank(rows: RankRows) -> bool:
    return bool(rows.is_gpu_rank.any() or rows.is_step.any())


def _of_one_rank(tasks: Tasks, options: ImbalanceOptions, model: RunModel) -> Result:
    """Split its steps and its GPU's time. With nobody to compare it with, there are no causes."""
    gpus = gpu_table(model)
    busy = busy_time(tasks if gpus is None else as_modelled(tasks, model), options, None, blames=True)
    assert busy.stragglers
    steps = {"steps": step_table(model, work_of(model))} if model.rows.is_step.any() else {}
    causes, figures = (NO_CAUSES, busy.figures) if gpus is None else of_one_rank(gpus)
    parts = [
        Part(figures),
        Part(busy.stragglers),
        Part(causes, steps),
        devices_part(gpus),
        counts_part(counted_work_of_ranks(model)),
    ]
    return composed("imbalance", busy.part, *parts)


def _without_start_up(tasks: Tasks, options: ImbalanceOptions) -> ImbalanceOptions:
    """Give one rank's run the bounds that a run of several has, or scaling would count start-up on one side only."""
    if tasks.ranks is None or options.compat:
        return options
    rows = RankRows(tasks, tasks.ranks, tasks.rows["role"].to_numpy())
    if not rows.is_init.any():
        return options
    begin, end = (float(bound[0]) + tasks.origin_ms for bound in rows.span)
    low, high = options.range_from(0)
    return options.model_copy(update={"from_ms": max(low, begin), "to_ms": min(high, end)})


def of_workers(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None = None, *notes: str) -> Result:
    """Go by busy time alone."""
    busy = busy_time(tasks, options, roster, blames=True)
    assert busy.stragglers
    counts = counts_of_workers(
        tasks, roles(tasks.rows, options.busy, options.idle), *options.range_from(tasks.origin_ms)
    )
    parts = [Part(busy.figures), Part(busy.stragglers), Part(NO_CAUSES, notes=notes), devices_part(None), counts]
    return composed("imbalance", busy.part, *parts)


def of_ranks(
    busy: BusyTime, run: ModelledRun, counts: CountedWork, options: ImbalanceOptions, roster: pd.DataFrame | None
) -> Result:
    causes, figures, devices = analyse(run, options.what_if)
    notes = []
    if options.compat and run.offsets.are_evident:
        notes.append("As in StarVZ, the results by resource and by step are not corrected for the clocks.")
    if options.busy or roster is not None:
        notes.append("The whole-run figures follow the busy kinds and the roster. The ranks and causes do not.")
        figures = busy.figures
    stragglers = _stragglers(causes.summary, run.rows.ranks, busy.part)
    return composed(
        "imbalance", busy.part, causes, Part(figures, notes=notes), Part(stragglers), devices, counts_part(counts)
    )


def _stragglers(causes: Causes, ranks: Ranks, steps: Part[StepFacts]) -> Stragglers:
    """Name the busiest resource of each rank that the causes name."""
    cause = causes["cause"]
    blames_work = is_of_slow_work(causes)
    named: list[str] = []
    if cause is not None and blames_work:
        named = [cause["rank"]] if cause["rank"] else causes["slow_ranks"]
    peers = steps.tables["resources"]
    if peer_type := steps.summary["peer_type"]:
        peers = peers[peers["resource_type"] == peer_type]
    busiest_last = peers.sort_values("busy_ms", kind="stable")["resource"]
    resource_of = dict(zip(ranks.of_resource.reindex(busiest_last), busiest_last, strict=True))
    stragglers = [resource_of[rank] for rank in named if rank in resource_of]  # the roster may leave them out
    if cause and cause["thread"]:
        stragglers = [cause["thread"]]
    pattern = StragglerPattern.PERSISTENT if stragglers else StragglerPattern.NONE
    if blames_work and not named:
        pattern = StragglerPattern.ROTATING
    if causes["limit"] == Limit.UNKNOWN:
        pattern = StragglerPattern.UNCLEAR
    return Stragglers(straggler_pattern=pattern.value, stragglers=stragglers, lasting_share=None, slow_kind=None)
