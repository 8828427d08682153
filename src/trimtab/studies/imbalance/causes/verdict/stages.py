"""What each stage and replica of a pipeline costs, and what the bubble does."""

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import PipelineFacts
from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.pipeline import Pipeline
from trimtab.studies.imbalance.causes.model.run import Scenario
from trimtab.studies.imbalance.causes.verdict.evidence import Evidence
from trimtab.studies.imbalance.causes.verdict.gains import FEWEST_REPLAYS, REPLAYED_CALLS


def pipeline_facts(evidence: Evidence, pipeline: Pipeline) -> PipelineFacts:
    return PipelineFacts(
        stages=pipeline.stages,
        replicas=pipeline.replicas,
        bubble_ms=evidence.even_ideal_ms - float(evidence.run.work_by_rank.mean()),
        varying_ms=evidence.varying_ms,
    )


def stage_table(evidence: Evidence, pipeline: Pipeline) -> pd.DataFrame:
    work_ms = evidence.run.work_by_rank
    columns = {
        "rank": evidence.run.rows.names,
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
    run = evidence.run
    even = evidence.even_work(run.window(0))

    def even_but_for(one: int) -> Scenario:
        return lambda window: np.where(group[window.rank] == one, window.work, even)

    busiest_first = np.argsort(-np.bincount(group, run.work_by_rank), kind="stable")
    replayed = busiest_first[: max(FEWEST_REPLAYS, REPLAYED_CALLS // run.calls)]
    even_ms, *others_ms = evidence.gains.replay.predicted_for_each([lambda _: even, *map(even_but_for, replayed)])
    slowdown = np.full(group.max() + 1, np.nan)
    slowdown[replayed] = np.divide(others_ms, even_ms)
    return slowdown[group]
