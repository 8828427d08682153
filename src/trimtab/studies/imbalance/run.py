"""Composing the result of a task trace from its busy time and, for a trace of ranks, its causes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from trimtab.analysis.cluster.parts import cluster_imbalance
from trimtab.analysis.cluster.selection import DEFAULT_WINDOW_S
from trimtab.analysis.cluster.windows import Windows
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
from trimtab.model.cluster import Cluster
from trimtab.model.long_trace import (
    ALL,
    ALWAYS,
    BYTES_FOR_A_ROW,
    LeftOutError,
    LongSource,
    LongTrace,
    Shard,
    Span,
    WindowStore,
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
from trimtab.studies.imbalance.options import Imbalance, ImbalanceOptions, TaskReading
from trimtab.studies.imbalance.steps.analysis import BusyTime, busy_tables, busy_time
from trimtab.studies.imbalance.steps.selection import roles
from trimtab.studies.imbalance.windows.modelling import RunInWindows
from trimtab.studies.imbalance.windows.plan import NoCutError, WindowPlan, obstacle
from trimtab.studies.imbalance.work_counts import CountedWork, counted_work_of_ranks, counts_of_workers, counts_part
from trimtab.support.room import require_memory

_DATA = "data"
_FOR_TASKS_ONLY = {*ImbalanceOptions.model_fields, *TaskReading.model_fields} - {"step_ms", "models"} | {"shards"}


def run(
    options: Imbalance, roster: pd.DataFrame | None, trace: Tasks | LongSource | Cluster, threads: int = 1
) -> Result:
    if isinstance(trace, Tasks):
        options.refuse_selection()
        return imbalance(trace, options, roster)
    if isinstance(trace, LongSource):
        options.refuse_selection()
        return _of_a_long_trace(options, roster, trace, *_prepared(options, roster, trace, threads))
    return _of_a_cluster(options, trace)


def store_rows(options: Imbalance, trace: LongSource | Cluster, part: int) -> Result:
    if isinstance(trace, Cluster):
        raise InputError("shards applies to task traces only, and this is a cluster's")
    return _part(partial(trace.store_rows, Shard(part, options.shards)))


def store_messages(options: Imbalance, trace: LongSource, part: int, rows: list[Path]) -> Result:
    return _part(partial(trace.store_messages, Shard(part, options.shards), _data(rows)))


def model_windows(
    options: Imbalance,
    roster: pd.DataFrame | None,
    trace: LongSource,
    part: int,
    rows: list[Path],
    messages: list[Path],
) -> Result:
    stored = trace.opened(_data([*rows, *messages]))
    return _part(
        lambda folder: _model(options, roster, stored, trace.window_store([folder]), Shard(part, options.shards), 1)
    )


def join_windows(
    options: Imbalance,
    roster: pd.DataFrame | None,
    trace: Tasks | LongSource | Cluster,
    threads: int,
    **parts: list[Path],
) -> Result:
    """Finish what the shards have begun. Without shards, do it all."""
    if not parts:
        return run(options, roster, trace, threads)
    assert isinstance(trace, LongSource)
    options.refuse_selection()
    stored = trace.opened(_data([*parts["rows"], *parts["messages"]]))
    return _of_a_long_trace(options, roster, trace, stored, trace.window_store(_data(parts["windows"])), None)


def _part(write: Callable[[Path], object]) -> Result:
    return Result("part", {}, folders={_DATA: write})


def _data(parts: list[Path]) -> list[Path]:
    return [part / _DATA for part in parts]


def _prepared(
    options: Imbalance, roster: pd.DataFrame | None, source: LongSource, threads: int
) -> tuple[LongTrace, WindowStore, WindowPlan | None]:
    """Take the steps that shards would, in this process."""

    def stored(wanted: Span) -> tuple[LongTrace, WindowStore, WindowPlan | None]:
        rows, messages, windows = (source.scratch() for _ in range(3))
        source.store_rows(ALL, rows, wanted)
        source.store_messages(ALL, [rows], messages)
        trace, store = source.opened([rows, messages]), source.window_store([windows])
        return trace, store, _model(options, roster, trace, store, ALL, threads)

    try:
        return stored(options.range_from(0))
    except LeftOutError:
        return stored(ALWAYS)


def _model(
    options: Imbalance, roster: pd.DataFrame | None, trace: LongTrace, store: WindowStore, shard: Shard, threads: int
) -> WindowPlan | None:
    """Model a shard's windows; none if the trace has to be analysed whole."""
    if obstacle(trace, options):
        return None
    plan = WindowPlan(trace, options)
    with suppress(NoCutError, NoWorkError):
        RunInWindows(plan, roster, store).model(shard, threads)
    return plan


def _of_a_long_trace(
    options: Imbalance,
    roster: pd.DataFrame | None,
    source: LongSource,
    trace: LongTrace,
    store: WindowStore,
    plan: WindowPlan | None,
) -> Result:
    if not store.numbers():
        why = obstacle(trace, options) or "it has no work in the chosen range, or no place to cut it"
        return imbalance(source.whole(trace.rows, why), options, roster)
    windows = RunInWindows(plan or WindowPlan(trace, options), roster, store)
    busy = busy_tables(windows.observed(), windows.tasks, options, roster, blames=False)
    return _of_ranks(busy, windows.run(source.window_store([source.scratch()])), windows.counts(), options, roster)


def run_in(trace: Tasks | LongSource, options: Imbalance, threads: int) -> ModelledRun:
    """Return the model of a recording, with no verdict."""
    if not isinstance(trace, Tasks):
        stored, store, plan = _prepared(options, None, trace, threads)
        if plan and store.numbers():
            return RunInWindows(plan, None, store).run(trace.window_store([trace.scratch()]))
        trace = trace.whole(stored.rows, obstacle(stored, options) or "it has no place to cut it")
    assert trace.ranks
    return run_of(model_of(RankRows(trace, trace.ranks, trace.rows["role"].to_numpy())))


def _of_a_cluster(options: Imbalance, cluster: Cluster) -> Result:
    options.refuse(_FOR_TASKS_ONLY, "task traces")
    window_s = options.step_ms / 1000 if options.step_ms else DEFAULT_WINDOW_S
    if window_s % 1 or "homogeneous" not in options.models:
        raise InputError(
            "a cluster trace has whole seconds and equal machines: use the homogeneous model, and a step such as 60000"
        )
    return cluster_imbalance(Windows(cluster, options.selection(cluster.span_s, int(window_s))))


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
    return _of_ranks(busy, run_of(model), counted_work_of_ranks(model), options, roster)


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


def _of_ranks(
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
