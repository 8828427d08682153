"""How well one phase's loads predict the next, which is all that a causal balancer has to go on."""

from typing import NamedTuple

import numpy as np

from trimtab.analysis.replay.causal import Step
from trimtab.model.arrays import Floats


class Persistence(NamedTuple):
    """The columns of persistence.csv."""

    phase: int
    common_objects: int
    correlation: float
    relative_error: float


def persistence(previous: Step, step: Step) -> Persistence:
    """Compare the loads of the migratable objects that are in both phases."""
    common = step.was_there_before & step.problem.migratable
    predicted = previous.problem.work[step.earlier_object[common]]
    actual = step.problem.work[common]
    correlation = np.nan
    if _varies(predicted) and _varies(actual):
        correlation = float(np.corrcoef(predicted, actual)[0, 1])
    relative_error = np.nan
    if actual.sum():
        relative_error = float(np.abs(actual - predicted).sum() / actual.sum())
    return Persistence(step.phase.id, len(actual), correlation, relative_error)


def _varies(work: Floats) -> bool:
    return len(work) > 0 and bool(np.ptp(work) > 0)
