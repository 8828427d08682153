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
from trimtab.studies.imbalance.causes.model.call_paths import work_of
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.perfetto import MarkedTrace
from trimtab.studies.imbalance.causes.timeline import drawable, with_names
from trimtab.studies.imbalance.causes.training_steps import step_table
from trimtab.studies.imbalance.causes.verdict.cause import stall_ms
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison
from trimtab.studies.imbalance.causes.verdict.confirm import Confirmation, confirmation
from trimtab.studies.imbalance.causes.verdict.doubts import doubts_and_notes, queued_ms, unmatched_ms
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


def analyse(model: RunModel, what_if: list[str]) -> tuple[Part[Causes], RankFigures, Part[Devices]]:
    names = model.rows.names
    run_ms = model.replay.run_ms
    comparison = Comparison(model, work_of(model))
    likely = Gains(comparison, model.replay)
    path = waits.critical_path(model, *likely.critical_path)
    doubts, notes = doubts_and_notes(model, path, queued_ms(model, comparison.work, *likely.critical_path))
    evidence = Evidence(likely, doubts)
    if evidence.gains is not likely:
        path = waits.critical_path(model, *evidence.gains.critical_path)
    answer = what_limits(evidence)
    slow_rank = answer.cause if answer.limit == Limit.RANK else None

    waiting = waits.waiting(model)
    by_rank = waits.rank_table(model, waiting, evidence.gains.critical_path[1])
    named = [answer.cause.rank] if answer.cause and answer.cause.rank != ALL_RANKS else answer.slow_ranks[:1]
    drawn, is_sampled = drawable(model.calls, waiting, named)
    tables = {
        "ranks": by_rank,
        "causes": _cause_table(evidence, answer),
        "waits": waits.waits_table(model, waiting.until_released),
        "what_if": what_if_table(comparison, evidence.predictor, what_if),
        "critical_path": with_names(path, names),
        "rank_timeline": with_names(drawn, names),
    }
    if model.rows.is_step.any() and not len(model.left_out.lane):
        tables["steps"] = step_table(model, comparison.work)
    if model.pipeline:
        tables["stages"] = stage_table(evidence, model.pipeline)
    explanation = explain(comparison, slow_rank) if slow_rank else None
    if explanation:
        tables["why"] = explanation.table
    confirmed = _confirmation(model, slow_rank)
    if confirmed:
        tables["confirm"] = confirmed.table
    if skipped := int(evidence.gains.table["gain_ms"].isna().sum()):
        notes.append(
            f"The {skipped:,} rows of causes.csv with the least to gain were not modelled, and have no gain_ms."
        )

    work_ms = by_rank["work_ms"].to_numpy()
    seen_ms = work_ms[comparison.rounds.compared[1].ravel()]
    ideal_ms = evidence.ideal_ms(model.calls.work)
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
        missing_ranks=list(model.rows.ranks.missing),
        limit=answer.limit.value,
        cause=_cause(evidence, answer, explanation.why if explanation else None),
        even_ms=evidence.even.ms,
        even_low_ms=evidence.even.low_ms,
        even_high_ms=evidence.even.high_ms,
        slowdown=run_ms / evidence.even.ms,
        pipeline=pipeline_facts(evidence, model.pipeline) if model.pipeline else None,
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
        unmatched_ms=unmatched_ms(path),
        unknown_ms=waits.unknown_ms(model),
        nobodys_ms=model.rows.nobodys_ms,
        doubts=[doubt.value for doubt in doubts_about(evidence, answer)],
        rank_timeline_sampled=is_sampled,
        launched_ranks=model.rows.ranks.launched,
        stall_ms=stall_ms(comparison, slow_rank, evidence.bar) if slow_rank else None,
    )
    perfetto = {PERFETTO_TRACE: MarkedTrace(model, comparison.work, waiting, path).write}
    return Part(causes, tables, [*notes, *_left_out(model.rows)], perfetto), figures, devices


def _cause_table(evidence: Evidence, answer: Answer) -> pd.DataFrame:
    gains = evidence.gains
    rows = gains.table.assign(gain_low_ms=gains.table["gain_ms"], gain_high_ms=gains.table["gain_ms"])
    if gains.model.unknown:
        rows[_GAINS[1:]] = math.nan
        affordable = min(MOST_RANGES, max(2, REPLAYED_CALLS // REPLAYS_IN_A_RANGE // len(gains.model.calls)))
        largest = rows.sort_values(["gain_ms", "excess_ms"], ascending=False, kind="stable").head(affordable)
        for path, own in largest.groupby("path"):
            saving = gains.comparison.savings(path)[1]
            rows.loc[own.index, _GAINS] = np.array(
                [evidence.predictor.gain(gains.work_without(saving, at)) for at in own["rank"]]
            )
    if answer.cause and answer.limit in OF_WORK and not answer.light_ranks:
        rows.loc[(rows["rank"] == answer.cause.rank) & (rows["path"] == answer.cause.path), _GAINS] = list(answer.gain)
    if not evidence.can_predict:
        rows[_GAINS] = math.nan
    elif answer.limit == Limit.UNKNOWN:
        rows["gain_ms"] = math.nan
    labels = {path: gains.work.label(path) for path in rows["path"].unique()}
    columns = {
        "rank": pd.Categorical.from_codes(rows["rank"], gains.model.rows.names).astype("str"),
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
        rank=None if answer.cause.rank == ALL_RANKS else gains.model.rows.names[answer.cause.rank],
        node=answer.node,
        stage=answer.stage,
        thread=evidence.threads.thread if answer.limit == Limit.THREADS else None,
        kind=other_kinds.get(answer.limit) or gains.work.label(answer.cause.path),
        gain_ms=answer.gain.ms,
        gain_low_ms=answer.gain.low_ms,
        gain_high_ms=answer.gain.high_ms,
        why=why.value if why else None,
        largest_kind=gains.work.label(part[0]) if part else None,
        largest_share=part[1] if part else None,
    )


def _confirmation(model: RunModel, cause: Candidate | None) -> Confirmation | None:
    """Return what the reruns say of the cause. Reruns speak only of the rank that they tested, and of the whole run."""
    begin, end = model.rows.span
    if cause is None or model.rows.with_start_up or model.replay.run_ms < end.max() - begin.min() - TOLERANCE_MS:
        return None
    reruns = [rerun for rerun in model.rows.ranks.reruns if rerun.rank == model.rows.names[cause.rank]]
    return confirmation(model, reruns, cause.gain_ms) if reruns else None


def _busiest(evidence: Evidence, work_ms: Floats) -> BusiestRank:
    """Return the busiest rank, and the most that a run without any of its work may gain. People suspect it first."""
    calls = evidence.gains.model.calls
    rank = int(work_ms.argmax())
    median_ms = np.median(np.delete(work_ms, rank))
    return BusiestRank(
        rank=calls.rows.names[rank],
        most_gain_ms=evidence.predictor.gain(calls.work * (calls.rank != rank)).high_ms,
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
