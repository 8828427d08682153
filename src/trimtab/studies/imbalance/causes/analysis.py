"""From a trace of ranks to the tables and summary of its causes."""

import math

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import OF_WORK, BusiestRank, Cause, Causes, Devices, Limit, RankFigures
from trimtab.model.arrays import Floats
from trimtab.model.result import Part
from trimtab.model.trace import Role
from trimtab.studies.imbalance.causes.gpus import devices_part
from trimtab.studies.imbalance.causes.model import waits
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.run_replay import RunReplay
from trimtab.studies.imbalance.causes.perfetto import MarkedTrace
from trimtab.studies.imbalance.causes.timeline import PATH_INSTANTS, PathTimeline, RankTimeline, with_names
from trimtab.studies.imbalance.causes.training_steps import step_table
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison
from trimtab.studies.imbalance.causes.verdict.confirm import Confirmation, confirmation
from trimtab.studies.imbalance.causes.verdict.doubts import doubts_and_notes
from trimtab.studies.imbalance.causes.verdict.evidence import Evidence
from trimtab.studies.imbalance.causes.verdict.gains import ALL_RANKS, REPLAYED_CALLS, Candidate, Gains
from trimtab.studies.imbalance.causes.verdict.limit import Answer, doubts_about, what_limits
from trimtab.studies.imbalance.causes.verdict.stages import pipeline_facts, stage_table
from trimtab.studies.imbalance.causes.verdict.what_if import what_if_table
from trimtab.studies.imbalance.causes.verdict.why import Why, explain
from trimtab.support.names import listed

PERFETTO_TRACE = "perfetto.json"
LATE_START = "a late start"
MOST_RANGES = 16
REPLAYS_IN_A_RANGE = 5
_GAINS = ["gain_ms", "gain_low_ms", "gain_high_ms"]


def analyse(run: ModelledRun, what_if: list[str]) -> tuple[Part[Causes], RankFigures, Part[Devices]]:
    names = run.rows.names
    run_ms = run.run_ms
    comparison = Comparison(run)
    likely = Gains(comparison, RunReplay(run))
    path = waits.path_facts(likely.replay)
    doubts, notes = doubts_and_notes(run, path)
    evidence = Evidence(likely, doubts)
    if evidence.gains is not likely:
        path = waits.path_facts(evidence.gains.replay)
    answer = what_limits(evidence)
    slow_rank = answer.cause if answer.limit == Limit.RANK else None
    stall = evidence.stall_ms(slow_rank) if slow_rank else None

    named = [answer.cause.rank] if answer.cause and answer.cause.rank != ALL_RANKS else answer.slow_ranks[:1]
    totals, drawn, drawn_path = waits.WaitTotals(run), RankTimeline(run, named), PathTimeline(run, path.stretches)
    marked = MarkedTrace(run, stall)
    critical_ms = np.zeros(run.ranks)
    for window, its_path in waits.critical_path(evidence.gains.replay):
        waiting = waits.waiting(run, window)
        totals.add(window, waiting)
        drawn.add(window, waiting)
        drawn_path.add(its_path)
        marked.add(window, waiting, its_path)
        critical_ms += window.by_rank(window.work * evidence.gains.replay.critical_path(window)[1])
    tables = {
        "ranks": totals.rank_table(critical_ms),
        "causes": _cause_table(evidence, answer),
        "waits": totals.waits_table(),
        "what_if": what_if_table(comparison, evidence.predictor, what_if),
        "critical_path": with_names(drawn_path.table(), names),
        "rank_timeline": with_names(drawn.table(), names),
    }
    if marked.is_cut:
        notes.append(f"{PERFETTO_TRACE} shows {marked.stretch_in_words}. For another stretch, choose a range of time.")
    if drawn_path.is_sampled:
        notes.append(
            f"critical_path.csv samples the path's {path.stretches:,} stretches at {PATH_INSTANTS:,} instants."
        )
    if run.whole and run.rows.is_step.any() and not len(run.whole.model.left_out.lane):
        tables["steps"] = step_table(*run.whole)
    if run.pipeline:
        tables["stages"] = stage_table(evidence, run.pipeline)
    explanation = explain(comparison, slow_rank) if slow_rank else None
    if explanation:
        tables["why"] = explanation.table
    confirmed = _confirmation(likely.replay, slow_rank)
    if confirmed:
        tables["confirm"] = confirmed.table
    if skipped := int(evidence.gains.table["gain_ms"].isna().sum()):
        notes.append(
            f"The {skipped:,} rows of causes.csv with the least to gain were not modelled, and have no gain_ms."
        )

    work_ms = run.work_by_rank
    seen_ms = work_ms[comparison.seen_ranks]
    ideal_ms = evidence.ideal_ms
    devices = devices_part(evidence.gpus)
    of_threads = seen_ms.mean() / run_ms * evidence.threads.efficiency
    figures = RankFigures(
        run_ms=run_ms,
        load_balance=seen_ms.mean() / work_ms.max(),
        communication_efficiency=work_ms.max() / run_ms,
        parallel_efficiency=devices.summary["device_efficiency"] or of_threads,
        lost_ms=work_ms.max() - seen_ms.mean(),
    )
    causes = Causes(
        ranks=len(names),
        missing_ranks=list(run.rows.ranks.missing),
        limit=answer.limit.value,
        cause=_cause(evidence, answer, explanation.why if explanation else None),
        even_ms=evidence.even.ms,
        even_low_ms=evidence.even.low_ms,
        even_high_ms=evidence.even.high_ms,
        slowdown=run_ms / evidence.even.ms,
        pipeline=pipeline_facts(evidence, run.pipeline) if run.pipeline else None,
        is_on_demand=evidence.is_on_demand,
        confirmed=confirmed.confirmed.value if confirmed else None,
        slow_ranks=names[answer.slow_ranks].to_list(),
        light_ranks=names[answer.light_ranks].to_list(),
        busiest_rank=_busiest(evidence, work_ms),
        thread_efficiency=evidence.threads.efficiency,
        serialisation_efficiency=work_ms.max() / ideal_ms,
        transfer_efficiency=ideal_ms / run_ms,
        ideal_ms=ideal_ms,
        noise_ms=evidence.bar.noise_ms,
        rounds=evidence.bar.rounds,
        unmatched_ms=path.unmatched_ms,
        unknown_ms=run.unknown_ms,
        nobodys_ms=run.rows.nobodys_ms,
        doubts=[doubt.value for doubt in doubts_about(evidence, answer)],
        rank_timeline_sampled=drawn.is_sampled,
        launched_ranks=run.rows.ranks.launched,
        stall_ms=stall,
    )
    perfetto = {PERFETTO_TRACE: marked.write}
    return Part(causes, tables, [*notes, *_left_out(run.rows)], perfetto), figures, devices


def _cause_table(evidence: Evidence, answer: Answer) -> pd.DataFrame:
    gains = evidence.gains
    rows = gains.table.assign(gain_low_ms=gains.table["gain_ms"], gain_high_ms=gains.table["gain_ms"])
    if gains.run.has_unknown_time:
        rows[_GAINS[1:]] = math.nan
        affordable = min(MOST_RANGES, max(2, REPLAYED_CALLS // REPLAYS_IN_A_RANGE // gains.run.calls))
        largest = rows.sort_values(["gain_ms", "excess_ms"], ascending=False, kind="stable").head(affordable)
        largest = largest.sort_values("path", kind="stable")
        mended = [gains.mended(rank, path) for rank, path in zip(largest["rank"], largest["path"], strict=True)]
        rows.loc[largest.index, _GAINS] = np.array(evidence.predictor.gains(mended))
    if answer.cause and answer.limit in OF_WORK and not answer.light_ranks:
        rows.loc[(rows["rank"] == answer.cause.rank) & (rows["path"] == answer.cause.path), _GAINS] = list(answer.gain)
    if not evidence.can_predict:
        rows[_GAINS] = math.nan
    elif answer.limit == Limit.UNKNOWN:
        rows["gain_ms"] = math.nan
    labels = {path: gains.paths.label(path) for path in rows["path"].unique()}
    columns = {
        "rank": pd.Categorical.from_codes(rows["rank"], gains.run.rows.names).astype("str"),
        "kind": rows["path"].map(labels).to_numpy(),
        **{name: rows[name].to_numpy() for name in ("gain_ms", "critical_ms", "time_ms", "excess_ms", *_GAINS[1:])},
    }
    return pd.DataFrame(columns)


def _cause(evidence: Evidence, answer: Answer, why: Why | None) -> Cause | None:
    gains = evidence.gains
    if answer.cause is None:
        return None
    other_kinds = {Limit.THREADS: evidence.threads.kind, Limit.LATE_START: LATE_START}
    part = None if answer.limit in other_kinds or answer.light_ranks else gains.largest_part(answer.cause)
    return Cause(
        rank=None if answer.cause.rank == ALL_RANKS else gains.run.rows.names[answer.cause.rank],
        node=answer.node,
        stage=answer.stage,
        thread=evidence.threads.thread if answer.limit == Limit.THREADS else None,
        kind=other_kinds.get(answer.limit) or gains.paths.label(answer.cause.path),
        gain_ms=answer.gain.ms,
        gain_low_ms=answer.gain.low_ms,
        gain_high_ms=answer.gain.high_ms,
        why=why.value if why else None,
        largest_kind=gains.paths.label(part[0]) if part else None,
        largest_share=part[1] if part else None,
    )


def _confirmation(replay: RunReplay, cause: Candidate | None) -> Confirmation | None:
    """Return what the reruns say of the cause. Reruns speak only of the rank that they tested, and of the whole run."""
    run = replay.run
    begin, end = run.rows.span
    if cause is None or run.rows.with_start_up or run.run_ms < end.max() - begin.min() - TOLERANCE_MS:
        return None
    reruns = [rerun for rerun in run.rows.ranks.reruns if rerun.rank == run.rows.names[cause.rank]]
    return confirmation(replay, reruns, cause.gain_ms) if reruns else None


def _busiest(evidence: Evidence, work_ms: Floats) -> BusiestRank:
    """Return the busiest rank, and the most that a run without any of its work may gain. People suspect it first."""
    rank = int(work_ms.argmax())
    median_ms = np.median(np.delete(work_ms, rank))
    return BusiestRank(
        rank=evidence.run.rows.names[rank],
        most_gain_ms=evidence.predictor.gain(lambda window: window.work * (window.rank != rank)).high_ms,
        times_the_median=work_ms[rank] / median_ms if median_ms else math.nan,
    )


def _left_out(rows: RankRows) -> list[str]:
    notes = []
    if rows.ranks.missing:
        notes.append(f"Missing from the trace: {listed(rows.ranks.missing)}, of {rows.ranks.launched:,} ranks.")
    outside = np.unique(rows.resource[(rows.rank < 0) & (rows.role == Role.BUSY)])
    if len(outside):
        notes.append(f"These work but belong to no rank, so the causes omit them: {listed(rows.resources[outside])}.")
    return notes
