"""The study's stages. A long trace is stored, modelled in windows and joined, by shards or in one process."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd

from trimtab.analysis.cluster.parts import cluster_imbalance
from trimtab.analysis.cluster.selection import DEFAULT_WINDOW_S
from trimtab.analysis.cluster.windows import Windows
from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.long_trace import (
    ALL,
    ALWAYS,
    LeftOutError,
    LongSource,
    LongTrace,
    Shard,
    Span,
    WindowStore,
)
from trimtab.model.result import Result
from trimtab.model.trace import Tasks
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run import ModelledRun, run_of
from trimtab.studies.imbalance.causes.model.run_model import NoWorkError, model_of
from trimtab.studies.imbalance.composing import imbalance, of_ranks
from trimtab.studies.imbalance.options import Imbalance, ImbalanceOptions, TaskReading
from trimtab.studies.imbalance.steps.analysis import busy_tables, refuse_a_range_beside_the_work, selected
from trimtab.studies.imbalance.windows.modelling import RunInWindows
from trimtab.studies.imbalance.windows.plan import NoCutError, WindowPlan, obstacle

_DATA = "data"
_FOR_TASKS_ONLY = {*ImbalanceOptions.model_fields, *TaskReading.model_fields} - {"step_ms", "models"} | {"shards"}


def run(
    options: Imbalance, roster: pd.DataFrame | None, trace: Tasks | LongSource | Cluster, threads: int = 1
) -> Result:
    if isinstance(trace, Tasks):
        options.refuse_selection()
        return _whole(trace, options, roster, "it is in memory already")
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
    rows, messages, windows = (source.scratch() for _ in range(3))

    def stored(wanted: Span) -> tuple[LongTrace, WindowStore, WindowPlan | None]:
        source.discard([rows, messages, windows])  # of a try that was too narrow
        source.store_rows(ALL, rows, wanted, threads)
        source.store_messages(ALL, [rows], messages)
        trace, store = source.opened([rows, messages]), source.window_store([windows])
        return trace, store, _model(options, roster, trace, store, ALL, threads)

    low, high = options.range_from(0)
    try:
        return stored((low, high))
    except LeftOutError as error:
        margin_ms = error.margin_ms
    with suppress(LeftOutError):
        return stored((low - margin_ms, high + margin_ms))
    return stored(ALWAYS)


def _model(
    options: Imbalance, roster: pd.DataFrame | None, trace: LongTrace, store: WindowStore, shard: Shard, threads: int
) -> WindowPlan | None:
    """Model a shard's windows; none if the trace has to be analysed whole."""
    if obstacle(trace, options):
        return None
    if trace.outline.ranks and trace.outline.ranks.is_exact:
        # The search for a cut near such a range would read the recording again.
        refuse_a_range_beside_the_work(selected(trace.outline, options, roster, blames=False, is_an_outline=True))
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
        return _whole(source.whole(trace.rows, why), options, roster, why)
    windows = RunInWindows(plan or WindowPlan(trace, options), roster, store)
    busy = busy_tables(windows.observed(), windows.tasks, options, roster, blames=False)
    with windows.replaying(source.window_store([source.scratch()])) as modelled:
        return of_ranks(busy, modelled, windows.counts(), options, roster)


def _whole(tasks: Tasks, options: Imbalance, roster: pd.DataFrame | None, why: str) -> Result:
    result = imbalance(tasks, options, roster)
    if options.window_rows or options.shards > 1:
        result.notes.append(f"The trace was analysed whole, and not in windows, since {why}.")
    return result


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
