"""Testing the named rank by reruns, in which the recorder stretches the work of some ranks."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.analysis.stats.margins import welch_interval
from trimtab.model.arrays import Floats
from trimtab.model.calls import ADDED_DELAY
from trimtab.model.trace import Experiment, Rerun
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.run_replay import RunReplay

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


class ExperimentOutcome(NamedTuple):
    """Of one experiment."""

    predicted_ms: float
    raw_ms: Floats
    measured_ms: Floats
    error_of_the_mean: Floats
    """The jackknife's values, around 0, for what `measured_ms` owes to the ranks' mean work over all reruns."""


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


def as_rerun(run: ModelledRun, experiment: Experiment, rank: str, factors: Mapping[str, float]) -> Rerun:
    return Rerun(experiment, rank, dict(factors), run.run_ms, _own_work_ms(run).to_dict())


def _own_work_ms(run: ModelledRun) -> pd.Series:
    is_own = np.array(run.paths.tree.name) != ADDED_DELAY
    return pd.Series(run.by_rank(lambda window: window.by_call(is_own)), run.rows.names)


def confirmation(replay: RunReplay, reruns: Sequence[Rerun], gain_ms: float) -> Confirmation:
    """Set each experiment's growth over the unchanged reruns against the growth that the replay predicts.

    The replay takes out of each rerun how fast the host was, and how far each rank was from its mean over the reruns.
    That mean stays in. Otherwise a rank that was slow only in the traced run would be confirmed.
    """
    names = replay.run.rows.names
    traced = _own_work_ms(replay.run).to_numpy()
    work = pd.DataFrame([rerun.work_ms for rerun in reruns], columns=names).fillna(0).to_numpy()
    slowness = np.divide(work, traced, out=np.ones_like(work), where=traced > 0)
    relative = slowness * traced.sum() / work.sum(axis=1, keepdims=True)
    means_without_one = (relative.sum(axis=0) - relative) / max(1, len(reruns) - 1)

    def replayed(factors: Floats) -> float:
        return replay.predicted_ms(lambda window: window.work * factors[window.rank])

    outcomes = {}
    for experiment in Experiment:
        own = [at for at, rerun in enumerate(reruns) if rerun.experiment == experiment]
        if not own:
            continue
        factors = pd.Series(reruns[own[0]].factors, dtype=float).reindex(names, fill_value=1).to_numpy()
        raw = np.array([reruns[at].run_ms for at in own])
        measured = raw / [replayed(factors * slowness[at]) for at in own] * replayed(factors * relative.mean(axis=0))
        without_one = np.array([replayed(factors * mean) for mean in means_without_one])
        outcomes[experiment] = ExperimentOutcome(
            replayed(factors), raw, measured, (len(reruns) - 1) * (without_one.mean() - without_one)
        )
    return Confirmation(decide(outcomes, gain_ms), pd.DataFrame(_row(*item) for item in outcomes.items()))


def _row(experiment: Experiment, outcome: ExperimentOutcome) -> dict[str, object]:
    mean, half = welch_interval([outcome.measured_ms, outcome.error_of_the_mean], 0.95)
    return {
        "experiment": experiment.value,
        "predicted_ms": outcome.predicted_ms,
        "measured_ms": mean,
        "measured_low_ms": mean - half,
        "measured_high_ms": mean + half,
        "raw_ms": outcome.raw_ms.mean(),
        "runs": len(outcome.raw_ms),
    }


def decide(outcomes: Mapping[Experiment, ExperimentOutcome], gain_ms: float) -> Confirmed:
    if len(outcomes) < len(Experiment) or min(len(one.raw_ms) for one in outcomes.values()) < FEWEST_REPEATS:
        return Confirmed.UNDECIDED
    unchanged = outcomes[Experiment.UNCHANGED]
    at_stake = {
        Experiment.RANK_STRETCHED: outcomes[Experiment.RANK_STRETCHED].predicted_ms - unchanged.predicted_ms,
        Experiment.OTHERS_STRETCHED: gain_ms,
    }
    agrees = []
    for experiment, stake_ms in at_stake.items():
        stretched = outcomes[experiment]
        shared_error = stretched.error_of_the_mean - unchanged.error_of_the_mean
        growth, half = welch_interval([stretched.measured_ms, -unchanged.measured_ms, shared_error], DECIDING_LEVEL)
        miss = abs(growth - (stretched.predicted_ms - unchanged.predicted_ms))
        if miss - half > max(AGREEMENT * stake_ms, LEAST_DISAGREEMENT * unchanged.predicted_ms):
            return Confirmed.NO
        agrees.append(miss + half <= AGREEMENT * stake_ms)
    return Confirmed.YES if all(agrees) else Confirmed.UNDECIDED
