"""Testing the named rank by reruns, in which the recorder stretches the work of some ranks."""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.model.calls import ADDED_DELAY
from trimtab.model.trace import Experiment, Rerun, Role, Tasks
from trimtab.studies.imbalance.causes.rows import RankRows
from trimtab.studies.imbalance.causes.run_model import RunModel

STRETCH = 1.5
MOST_STRETCH = 10
"""A larger factor on a rank with next to no work would stretch little but its noise."""
FEWEST_REPEATS = 3
AGREEMENT = 1 / 3
"""A growth agrees with the prediction if it is off by less than this share of what is at stake."""
LEAST_DISAGREEMENT = 0.05
"""Of the run. The stretch itself disturbs a run a little, so a smaller miss refutes nothing."""
DECIDING_LEVEL = 0.99
"""Stricter than the table's 95%, because the reruns are looked at after each round until they decide."""


class Confirmed(StrEnum):
    YES = "yes"
    NO = "no"
    UNDECIDED = "undecided"


class Confirmation(NamedTuple):
    confirmed: Confirmed
    table: pd.DataFrame


def experiments(work_ms: pd.Series, rank: str) -> dict[Experiment, dict[str, float]]:
    """Return each experiment's factors by rank, given each rank's work."""
    level = (work_ms[rank] / work_ms.drop(rank)).clip(upper=MOST_STRETCH).round(3)
    return {
        Experiment.UNCHANGED: {},
        Experiment.RANK_STRETCHED: {rank: STRETCH},
        Experiment.OTHERS_STRETCHED: level[level > 1].to_dict(),
    }


def as_rerun(tasks: Tasks, experiment: Experiment, rank: str, factors: Mapping[str, float]) -> Rerun:
    assert tasks.ranks
    begin, end = RankRows(tasks, tasks.ranks, tasks.rows["role"].to_numpy()).span
    return Rerun(experiment, rank, dict(factors), float(end.max() - begin.min()), _own_work_ms(tasks))


def _own_work_ms(tasks: Tasks) -> float:
    rows = tasks.rows
    return float((rows["end_ms"] - rows["start_ms"])[(rows["role"] == Role.BUSY) & (rows["kind"] != ADDED_DELAY)].sum())


def confirmation(model: RunModel, reruns: Sequence[Rerun], gain_ms: float) -> Confirmation:
    """Set each experiment's growth over the unchanged reruns against the growth that the replay predicts."""
    traced_work_ms = _own_work_ms(model.rows.tasks)
    predicted = {}
    measured: dict[Experiment, list[float]] = {}
    for rerun in reruns:
        factor = pd.Series(rerun.factors, dtype=float).reindex(model.rows.names, fill_value=1).to_numpy()
        work = model.calls.work * factor[model.calls.rank]
        predicted[rerun.experiment] = model.replay.predicted_ms(work)
        # One speed for all ranks. With one for each, a rank that was slow only once would be confirmed.
        at_its_speed = model.replay.predicted_ms(work * rerun.work_ms / traced_work_ms)
        measured.setdefault(rerun.experiment, []).append(rerun.run_ms * predicted[rerun.experiment] / at_its_speed)
    rows = []
    for experiment in (experiment for experiment in Experiment if experiment in measured):
        mean, half = _interval([np.array(measured[experiment])], 0.95)
        raw_ms = np.mean([rerun.run_ms for rerun in reruns if rerun.experiment == experiment])
        rows.append(
            (experiment.value, predicted[experiment], mean, mean - half, mean + half, raw_ms, len(measured[experiment]))
        )
    columns = ["experiment", "predicted_ms", "measured_ms", "measured_low_ms", "measured_high_ms", "raw_ms", "runs"]
    return Confirmation(decide(predicted, measured, gain_ms), pd.DataFrame(rows, columns=columns))


def decide(
    predicted: Mapping[Experiment, float], measured: Mapping[Experiment, Sequence[float]], gain_ms: float
) -> Confirmed:
    if min(len(measured.get(experiment, ())) for experiment in Experiment) < FEWEST_REPEATS:
        return Confirmed.UNDECIDED
    run_ms = predicted[Experiment.UNCHANGED]
    at_stake = {
        Experiment.RANK_STRETCHED: predicted[Experiment.RANK_STRETCHED] - run_ms,
        Experiment.OTHERS_STRETCHED: gain_ms,
    }
    agrees = []
    for experiment, stake_ms in at_stake.items():
        samples = [np.array(measured[experiment]), -np.array(measured[Experiment.UNCHANGED])]
        growth, half = _interval(samples, DECIDING_LEVEL)
        miss = abs(growth - (predicted[experiment] - run_ms))
        if miss - half > max(AGREEMENT * stake_ms, LEAST_DISAGREEMENT * run_ms):
            return Confirmed.NO
        agrees.append(miss + half <= AGREEMENT * stake_ms)
    return Confirmed.YES if all(agrees) else Confirmed.UNDECIDED


def _interval(samples: Sequence[Floats], level: float) -> tuple[float, float]:
    """Return the sum of the samples' means, and half the width of its interval, after Welch."""
    from scipy.special import stdtrit

    total = float(sum(sample.mean() for sample in samples))
    if min(map(len, samples)) < 2:
        return total, math.nan
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return total, 0.0
    freedom = variances.sum() ** 2 / (variances**2 / [len(sample) - 1 for sample in samples]).sum()
    return total, float(stdtrit(freedom, (1 + level) / 2) * math.sqrt(variances.sum()))
