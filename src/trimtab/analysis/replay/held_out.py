"""What choosing the best setting gains on phases that had no part in the choice.

The phases are cut into stretches, and each is scored with the setting that is best on the others. The spread between
the stretches gives the interval, by Student's t. Savings of 4, 5 and 6 s come to 15 s, give or take 7.5, which is a
gain. Savings of 9, 1 and 2 s come to 12 s, give or take 32, which is not.
"""

from dataclasses import dataclass

import numpy as np

from trimtab.analysis.stats.margins import batches, independent_error, t_quantile
from trimtab.model.arrays import Floats, Ints

CONFIDENCE = 0.95
"""Of the interval. A gain is shown if all of it is above 0, which noise should bring about once in 40 traces."""
MOST_BLOCKS = 8
"""A long trace is held out in runs of phases, since neighbouring phases are alike and would vouch for each other."""
_TAIL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True)
class Saving:
    """The time that is saved over the whole trace, in its unit."""

    estimate: float
    margin: float  # the interval reaches this far to either side
    phases: int  # that it was scored on


@dataclass(frozen=True)
class Unrest:
    """The change of the PEs' times into the last phase, with no balancing."""

    change: float  # the standard deviation over the PEs
    pes: int

    @classmethod
    def between(cls, before: Floats, after: Floats) -> "Unrest":
        """Compare times by PE, with NaN for one that is absent. What all PEs gain together is no unrest."""
        in_both = ~np.isnan(before + after)
        before = before[in_both]
        after = after[in_both]
        if len(after) < 2 or not before.any():
            return cls(np.inf, len(after))
        return cls(float(np.std(after - before * after.sum() / before.sum(), ddof=1)), len(after))


def held_out_saving(saved: Floats, paid: Floats, unrest: Unrest) -> Saving:
    """Score the best setting (row), from what each `saved` in each phase and `paid` for all its migrations.

    A migration serves the phases after it too, so its cost is spread over them all.
    """
    differs = saved.any(axis=0)
    if not differs.any():
        return Saving(-float(paid.min()), 0.0, saved.shape[1] - 1)
    saved = saved[:, differs.argmax() :]  # until some setting has acted there is nothing to score
    phases = saved.shape[1]
    gains = saved - paid[:, None] / phases
    if phases == 1:
        return Saving(float(gains.max()), _chance_margin(unrest, len(gains)), phases)  # no phase can be held out
    blocks = batches(np.arange(phases), MOST_BLOCKS)
    held_out = [gains[_chosen_without(block, gains, saved), block] for block in blocks]
    error = independent_error(np.array([block.mean() for block in held_out]))
    margin = t_quantile(error.degrees_of_freedom, 1 - _TAIL) * error.size * phases
    if phases == 2:  # two gains say next to nothing of their own spread
        margin = min(margin, np.sqrt(phases) * _chance_margin(unrest, len(gains)))
    return Saving(float(np.concatenate(held_out).sum()), float(margin), phases)


def _chosen_without(block: Ints, gains: Floats, saved: Floats) -> int:
    """Return the best setting on the other phases. One that has yet to act shows nothing, and is left out."""
    has_acted = saved[:, : block[0] + 1].any(axis=1)
    on_the_others = gains.sum(axis=1) - gains[:, block].sum(axis=1)
    return int(np.argmax(np.where(has_acted, on_the_others, -np.inf)))


def _chance_margin(unrest: Unrest, settings: int) -> float:
    """Return the margin of one phase's gain: a difference of two PEs' times, which varies as their change does.

    It is wide enough to hold for all settings at once, and therefore for the best.
    """
    return t_quantile(max(unrest.pes - 1, 1), 1 - _TAIL / settings) * unrest.change
