"""What each stage and replica of a pipeline costs, and what the bubble does."""

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import PipelineFacts
from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.pipeline import Pipeline
from trimtab.studies.imbalance.causes.verdict.evidence import Evidence
from trimtab.studies.imbalance.causes.verdict.gains import FEWEST_REPLAYS, REPLAYED_CALLS


def pipeline_facts(evidence: Evidence, pipeline: Pipeline) -> PipelineFacts:
    return PipelineFacts(
        stages=pipeline.stages,
        replicas=pipeline.replicas,
        bubble_ms=evidence.ideal_ms(evidence.even_work) - float(evidence.model.calls.work_by_rank.mean()),
        varying_ms=evidence.varying_ms,
    )


def stage_table(evidence: Evidence, pipeline: Pipeline) -> pd.DataFrame:
    work_ms = evidence.model.calls.work_by_rank
    columns = {
        "rank": evidence.model.rows.names,
        "stage": pipeline.stage,
        "replica": pipeline.replica,
        "work_ms": work_ms,
        "relative_work": work_ms / work_ms.mean(),
        "stage_slowdown": _slowdowns(evidence, pipeline.stage),
        "replica_slowdown": _slowdowns(evidence, pipeline.replica),
    }
    return pd.DataFrame(columns).sort_values(["stage", "replica"], ignore_index=True)


def _slowdowns(evidence: Evidence, group: Ints) -> Floats:
    """Return, by rank, the run in which only its group keeps its own work, over the even run.

    In a large trace only the busiest groups are replayed, and the others get NaN.
    """
    calls = evidence.model.calls
    replay = evidence.gains.replay
    even_ms = replay.predicted_ms(evidence.even_work)
    slowdown = np.full(group.max() + 1, np.nan)
    busiest_first = np.argsort(-np.bincount(group, calls.work_by_rank), kind="stable")
    for one in busiest_first[: max(FEWEST_REPLAYS, REPLAYED_CALLS // len(calls))]:
        work = np.where(group[calls.rank] == one, calls.work, evidence.even_work)
        slowdown[one] = replay.predicted_ms(work) / even_ms
    return slowdown[group]
