"""From a trace of ranks to the tables and summary of its causes."""

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import BusiestRank, Cause, Causes, RankFigures
from trimtab.model.result import Part
from trimtab.model.trace import Role
from trimtab.studies.imbalance.causes.model import waits
from trimtab.studies.imbalance.causes.model.call_paths import work_of
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.perfetto import MarkedTrace
from trimtab.studies.imbalance.causes.timeline import drawable, with_names
from trimtab.studies.imbalance.causes.training_steps import step_table
from trimtab.studies.imbalance.causes.verdict.confirm import Confirmation, confirmation
from trimtab.studies.imbalance.causes.verdict.doubts import doubts_and_notes, queued_ms, unmatched_ms
from trimtab.studies.imbalance.causes.verdict.gains import ALL_RANKS, Gains, Verdict
from trimtab.studies.imbalance.causes.verdict.what_if import predicted_ms, what_if_table
from trimtab.studies.imbalance.causes.verdict.why import Why, explain
from trimtab.support.names import listed

PERFETTO_TRACE = "perfetto.json"


def analyse(model: RunModel, what_if: list[str]) -> tuple[Part[Causes], RankFigures]:
    replay = model.replay
    names = model.rows.names
    work = work_of(model)
    has_transfer, has_work = replay.critical_path()
    path = waits.critical_path(model, has_transfer, has_work)
    waiting = waits.waiting(model)
    by_rank = waits.rank_table(model, waiting, has_work)
    gains = Gains(model, work, has_work)
    verdict = gains.verdict(unmatched_ms(path))
    culprits = [verdict.cause.rank] if verdict.cause and verdict.cause.rank != ALL_RANKS else []
    drawn, is_sampled = drawable(model.calls, waiting, culprits)
    tables = {
        "ranks": by_rank,
        "causes": _cause_table(gains),
        "what_if": what_if_table(model, what_if),
        "critical_path": with_names(path, names),
        "rank_timeline": with_names(drawn, names),
    }
    if model.rows.is_step.any():
        tables["steps"] = step_table(model, work)

    explanation = explain(gains, verdict.cause) if verdict.cause and culprits else None
    if explanation:
        tables["why"] = explanation.table
    confirmed = _confirmation(model, verdict)
    if confirmed:
        tables["confirm"] = confirmed.table

    doubts, notes = doubts_and_notes(model, path, queued_ms(model, work, has_transfer, has_work))
    if skipped := int(tables["causes"]["gain_ms"].isna().sum()):
        notes.append(
            f"The {skipped:,} rows of causes.csv with the least to gain were not modelled, and have no gain_ms."
        )
    work_ms = by_rank["work_ms"].to_numpy()
    ideal_ms = max(replay.ideal_ms(), work_ms.max())
    figures = RankFigures(
        run_ms=replay.run_ms,
        load_balance=work_ms.mean() / work_ms.max(),
        communication_efficiency=work_ms.max() / replay.run_ms,
        parallel_efficiency=work_ms.mean() / replay.run_ms,
        lost_ms=work_ms.max() - work_ms.mean(),
    )
    causes = Causes(
        ranks=len(names),
        missing_ranks=list(model.rows.ranks.missing),
        cause=_cause(gains, verdict, explanation.why if explanation else None),
        even_ms=gains.even_ms(),
        confirmed=confirmed.confirmed.value if confirmed else None,
        slow_ranks=names[verdict.slow_ranks].to_list(),
        busiest_rank=_busiest(model, work_ms),
        serialisation_efficiency=work_ms.max() / ideal_ms,
        transfer_efficiency=ideal_ms / replay.run_ms,
        ideal_ms=ideal_ms,
        noise_ms=verdict.noise_ms,
        rounds=verdict.rounds,
        unmatched_ms=unmatched_ms(path),
        doubts=[doubt.value for doubt in doubts],
        rank_timeline_sampled=is_sampled,
        launched_ranks=model.rows.ranks.launched,
        stall_ms=gains.stall_ms(verdict),
    )
    perfetto = {PERFETTO_TRACE: MarkedTrace(model, work, waiting, path).write}
    return Part(causes, tables, [*notes, *_left_out(model.rows)], perfetto), figures


def _cause_table(gains: Gains) -> pd.DataFrame:
    rows = gains.table
    labels = {path: gains.work.label(path) for path in rows["path"].unique()}
    columns = {
        "rank": pd.Categorical.from_codes(rows["rank"], gains.model.rows.names).astype("str"),
        "kind": rows["path"].map(labels).to_numpy(),
        **{name: rows[name].to_numpy() for name in ("gain_ms", "critical_ms", "time_ms", "excess_ms")},
    }
    return pd.DataFrame(columns)


def _cause(gains: Gains, verdict: Verdict, why: Why | None) -> Cause | None:
    if verdict.cause is None:
        return None
    rank, path, gain_ms = verdict.cause
    name = None if rank == ALL_RANKS else gains.model.rows.names[rank]
    part = gains.largest_part(verdict.cause)
    return Cause(
        rank=name,
        kind=gains.work.label(path),
        gain_ms=gain_ms,
        why=why.value if why else None,
        largest_kind=gains.work.label(part[0]) if part else None,
        largest_share=part[1] if part else None,
    )


def _confirmation(model: RunModel, verdict: Verdict) -> Confirmation | None:
    """Return what the reruns say of the cause. Reruns speak only of the rank that they tested, and of the whole run."""
    cause = verdict.cause
    begin, end = model.rows.span
    if cause is None or cause.rank == ALL_RANKS or model.replay.run_ms < end.max() - begin.min() - TOLERANCE_MS:
        return None
    reruns = [rerun for rerun in model.rows.ranks.reruns if rerun.rank == model.rows.names[cause.rank]]
    return confirmation(model, reruns, cause.gain_ms) if reruns else None


def _busiest(model: RunModel, work_ms: np.ndarray) -> BusiestRank:
    """Return the busiest rank, and the gain without any of its work. People suspect it first."""
    rank = int(work_ms.argmax())
    most_gain_ms = max(0.0, model.replay.run_ms - predicted_ms(model, rank, 0))
    return BusiestRank(rank=model.rows.names[rank], most_gain_ms=round(most_gain_ms, 9))


def _left_out(rows: RankRows) -> list[str]:
    notes = []
    if rows.ranks.missing:
        notes.append(f"Missing from the trace: {listed(rows.ranks.missing)}, of {rows.ranks.launched:,} ranks.")
    outside = np.unique(rows.resource[(rows.rank < 0) & (rows.role == Role.BUSY)])
    if len(outside):
        notes.append(f"These work but belong to no rank, so the causes omit them: {listed(rows.resources[outside])}.")
    return notes
