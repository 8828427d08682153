"""What balancing cost a recorded run, from how much longer than their loads its phases took.

Each phase's wall time beyond its slowest PE is fitted by weighted least squares, with no cost below 0. If all objects
have one size, their bytes are part of the migration cost. A run with few moves overrates the cost of many.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trimtab.analysis.placements.capacity import memory_of
from trimtab.analysis.placements.known_loads import problem_of
from trimtab.analysis.replay.causal import Step
from trimtab.analysis.replay.held_out import CONFIDENCE
from trimtab.analysis.stats.margins import t_quantile
from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.model.loads import Loads

TERMS = ["phase_overhead", "step_cost", "migration_cost", "migration_byte_cost"]
_OVERHEAD, _STEP, _MOVE, _BYTE = range(len(TERMS))
_TELLS_APART = 0.05
"""A term is fitted only if this share of its counts does not follow from those of the terms before it."""
_LEAST_NOISE = 0.01
"""A share of the longest excess. It keeps a phase with next to none from outweighing all others."""
_LEAST_WALL_TIME = 0.5
"""A share of the slowest PE's load. Less is no error of a timer."""
_ROUNDING = 1e-9
_FEWEST_TO_SPARE_ONE = 6


@dataclass(frozen=True)
class Fit:
    """The arrays have an entry for each of the TERMS. One that the trace cannot tell from the others is 0."""

    costs: Floats
    spread: Floats
    """The covariance of the costs, scaled to their 95% intervals."""
    is_fitted: np.ndarray

    def margin(self, counts: Floats) -> Floats:
        """Return the half-width of the interval of the cost of each row of counts."""
        return np.sqrt(np.einsum("ij,jk,ik->i", counts, self.spread, counts).clip(0))

    def table(self) -> pd.DataFrame:
        margin = self.margin(np.eye(len(TERMS)))
        columns = {"estimate": self.costs, "low": (self.costs - margin).clip(0), "high": self.costs + margin}
        return pd.DataFrame({"cost": TERMS, **columns})[self.is_fitted].reset_index(drop=True)


def fitted_costs(loads: Loads) -> Fit | None:
    """Return the fit, or None if the trace lacks wall times, moves, or enough phases."""
    counts, excess = _observations(loads)
    balancings = np.flatnonzero(counts[:, _STEP])
    if len(balancings) < _FEWEST_TO_SPARE_ONE:
        return _fit(counts, excess)
    # The first balancing also sets things up, and it moves most. So it would make every move seem dearer.
    first = balancings[0]
    if not (fit := _fit(np.delete(counts, first, axis=0), np.delete(excess, first))):
        return None
    setting_up = max(0, excess[first] - counts[first] @ fit.costs)
    return replace(fit, costs=fit.costs + np.eye(len(TERMS))[_STEP] * setting_up / len(balancings))


def _fit(counts: Floats, excess: Floats) -> Fit | None:
    from scipy.optimize import nnls

    terms = _distinct_terms(counts)
    if _MOVE not in terms:
        return None
    freedom = len(excess) - len(terms)
    # A dearer balancing also varies more, so each phase is weighted by a first fit's size of it.
    expected = counts[:, terms] @ nnls(counts[:, terms], excess)[0]
    weight = 1 / np.sqrt(np.maximum(expected, _LEAST_NOISE * np.abs(excess).max() or 1))
    terms = sorted({*terms, _STEP})
    is_balanced = counts[:, _STEP] > 0
    usual = counts[is_balanced][:, terms].mean(axis=0)
    # Each unknown is then what its term adds to a usual phase with moves.
    design, excess = counts[:, terms] / usual * weight[:, None], excess * weight
    parts, residual = nnls(design, excess)
    noise = max(residual / np.sqrt(freedom), _ROUNDING * np.abs(excess).max(), np.finfo(float).eps)
    design = np.vstack([design / noise, _even_split(terms, max(parts[1:].sum(), noise / weight.max()))])
    parts = nnls(design, np.append(excess / noise, 0))[0]
    costs, spread = np.zeros(len(TERMS)), np.zeros((len(TERMS), len(TERMS)))
    costs[terms] = parts / usual
    margins = t_quantile(freedom, (1 + CONFIDENCE) / 2) * np.linalg.pinv(design) / usual[:, None]
    spread[np.ix_(terms, terms)] = margins @ margins.T
    return Fit(costs, spread, np.isin(np.arange(len(TERMS)), terms))


def _even_split(terms: list[int], balancing_time: float) -> Floats:
    """Return one more observation: that a balancing's fixed time is half of it, give or take all.

    A run's balancings often move about equally many objects, and then show their sum far better than its parts.
    """
    signs = np.array([0, 1, -1, -1])[terms]
    return signs / (balancing_time / np.sqrt(3))  # the deviation of the difference, if every split is as likely


def _observations(loads: Loads) -> tuple[Floats, Floats]:
    """Return each timed phase's count of each term, and its wall time beyond its slowest PE's."""
    counts, excess = [], []
    previous = None
    for phase in loads if loads.has_wall_times else ():
        step = Step.after(previous, phase, problem_of(phase))
        moved = step.was_there_before
        if previous is not None:
            moved[moved] = step.later_pe[previous.phase.home[step.earlier_object[moved]]] != phase.home[moved]
        # Across a gap in the ids, the moves may have been made before any of the phases between.
        if phase.wall_s is not None and (previous is None or phase.id == previous.phase.id + 1):
            counts.append([1, moved.any(), moved.sum(), np.nan_to_num(memory_of(phase, moved))])
            longest = step.problem.max_time(phase.home)
            if phase.wall_s < _LEAST_WALL_TIME * longest:
                raise InputError(
                    f"phase {phase.id} has a wall_s of {phase.wall_s:g}, but its slowest PE's load is {longest:g} s. "
                    "Give both in seconds, or give a migration cost so that none is fitted"
                )
            excess.append(phase.wall_s - longest)
        previous = step
    return np.array(counts, float).reshape(-1, len(TERMS)), np.array(excess)


def _distinct_terms(counts: Floats) -> list[int]:
    """Return the terms that can be told apart, while leaving a phase over to judge the fit by."""
    terms: list[int] = []
    for term in (_OVERHEAD, _MOVE, _STEP, _BYTE):
        own = counts[:, term]
        rest = own - counts[:, terms] @ np.linalg.lstsq(counts[:, terms], own)[0] if terms else own
        if len(terms) + 1 < len(counts) and np.linalg.norm(rest) > _TELLS_APART * np.linalg.norm(own):
            terms.append(term)
    return terms
