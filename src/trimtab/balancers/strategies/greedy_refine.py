"""Charm++'s GreedyRefineLB of release 6.10.2.

Like GreedyLB it places objects largest first, but leaves one at home if that PE is not much heavier than the lightest
(a factor B) and stays under a cap (a factor A above GreedyLB's result). It tries 225 pairs of A and B, the candidates.
Every comparison and rounding is the original's, flaws included:

- It exceeds the budget if no candidate keeps it, and rounds the budget in single precision.
- It leaves out a PE's speed when it tests whether an object fits there.
- Its constants are in seconds, so its results change with the time unit.

Charm++ orders equal loads arbitrarily; here they keep their input order.
"""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import GREEDY_REFINE
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies._pe_heap import LIGHTEST, Heap, charge, heap_of
from trimtab.model.arrays import Floats, Ints
from trimtab.support.jit import hot_loop, kernel
from trimtab.support.palette import SKY

# All of these numbers are Charm++'s.
_A = (1, 1.005, 1.01, 1.015, 1.02, 1.03, 1.04, 1.05, 1.06, 1.07, 1.08, 1.16, 1.2, 1.3)
_B = (1, 1.05, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, np.finfo(np.float32).max)
_PLAIN_GREEDY = (0.0, -1.0)
GRID = [_PLAIN_GREEDY] + [(float(np.float32(a)), float(np.float32(b))) for a in _A for b in _B]
"""A and B by rank, the PE that tries them in a live run."""
POOL_TOLERANCE = 1.003
"""Candidates this close to the best load compete on migrations."""
_NEGLIGIBLE_SECONDS = 0.001
"""If no PE has more fixed load than this, the heap is taken to be in order already."""
_HEAD_START_SECONDS = 0.01
"""Added to the lightest load before B multiplies it, so that objects can stay at home while a PE is still empty."""


class _Progress(NamedTuple):
    heap: Heap
    chosen: Ints
    done: int  # how many objects are placed
    peak: float
    migrations: int


class _Candidate(NamedTuple):
    rank: int
    max_load: float  # in single precision
    migrations: int


class Candidates:
    """The candidates for one problem. They share the sort and the trial pass."""

    def __init__(self, problem: Problem) -> None:
        problem.require_solvable()
        pes = problem.pes
        self.problem = problem
        self.order = problem.by_decreasing_work
        self.work = problem.work[self.order]
        self.home = problem.usable_home[self.order]
        self.speed = pes.speed.astype(np.float32).astype(float)

        pinned = ~problem.migratable
        fixed = pes.background.copy()
        np.add.at(fixed, problem.home[pinned], problem.load[pinned])  # in the original's order of addition
        self.most_fixed = float(fixed[pes.available].max())
        in_order = self.most_fixed > _NEGLIGIBLE_SECONDS
        self.fresh = heap_of(np.flatnonzero(pes.available), fixed, in_order)

        # The trial is GreedyLB. The order in which it leaves the PEs decides the later ties.
        trial = self.fresh.copy()
        self.trial_peak = _trial(*trial, self.work, self.speed)
        self.after_trial = heap_of(trial.pes[1:], fixed, in_order)

    def mapping(self, rank: int) -> Ints:
        mapping = self.problem.home.copy()
        mapping[self.order] = self._advance(self._start(rank), rank).chosen
        return mapping

    def table(self, count: int = len(GRID), threads: int = 1) -> pd.DataFrame:
        """Return rank, max_load and migrations of the first `count` candidates."""
        ranks = range(min(count, len(GRID)))
        with_equal_b = [ranks[first :: len(_B)] for first in ranks[1 : len(_B) + 1]]
        with ThreadPoolExecutor(threads) as pool:
            columns = list(pool.map(self._column, [ranks[:1], *with_equal_b]))
        candidates = sorted(candidate for column in columns for candidate in column)
        return pd.DataFrame(candidates, columns=_Candidate._fields)

    def _column(self, ranks: range) -> list[_Candidate]:
        """Compute one B's candidates, by rising A. A larger A acts the same until the cap turns an object away."""
        shared = self._start(ranks[0])
        candidates = []
        for rank in ranks:
            shared = self._advance(shared, rank, until_capped=True)
            end = self._advance(shared, rank)
            candidates.append(_Candidate(rank, float(np.float32(end.peak)), end.migrations))
        return candidates

    def _start(self, rank: int) -> _Progress:
        heap = self.fresh if rank == 0 else self.after_trial
        return _Progress(heap, np.empty(len(self.work), np.int32), done=0, peak=self.most_fixed, migrations=0)

    def _advance(self, at: _Progress, rank: int, until_capped: bool = False) -> _Progress:
        a, b = GRID[rank]
        cap = self.trial_peak * a
        if at.peak > self.most_fixed:  # each new peak has raised the cap
            cap = max(cap, at.peak)
        heap = at.heap.copy()
        done, peak, migrations = _assign(
            *heap, self.work, self.home, at.chosen, at.done, self.speed, cap, b, at.peak, until_capped
        )
        return _Progress(heap, at.chosen, done, peak, at.migrations + migrations)


@kernel
def _trial(pes: Ints, keys: Floats, slots: Ints, work: Floats, speed: Floats) -> float:
    peak = 0.0
    for amount in work:
        load = charge(pes, keys, slots, LIGHTEST, amount / speed[pes[LIGHTEST]])
        peak = max(peak, load)
    return peak


@hot_loop
def _assign(
    pes: Ints,
    keys: Floats,
    slots: Ints,
    work: Floats,
    home: Ints,
    chosen: Ints,
    first: int,
    speed: Floats,
    cap: float,
    b: float,
    peak: float,
    until_capped: bool,
) -> tuple[int, float, int]:
    """Place objects from `first` on. Return where it stopped, the peak, and the migrations that it made."""
    migrations = 0
    for index in range(first, len(work)):
        slot = LIGHTEST
        own = home[index]
        if own >= 0:
            own_slot = np.uint64(slots[np.uint64(own)])
            if keys[own_slot] <= (keys[LIGHTEST] + _HEAD_START_SECONDS) * b:
                if keys[own_slot] + work[index] <= cap:
                    slot = own_slot
                elif until_capped:
                    return index, peak, migrations
        pe = pes[slot]
        chosen[index] = pe
        migrations += int(np.int32(pe) != own)
        load = charge(pes, keys, slots, slot, work[index] / speed[pe])
        if load > peak:
            peak = load
            cap = max(cap, load)
    return len(work), peak, migrations


def allowed_moves(objects: int, percent: float | Fraction) -> int:
    """Compute +LBPercentMoves in single precision, which can lose one: 53 percent of 100 objects is 52."""
    return int(np.float32(objects) * np.float32(float(percent) / 100))


def winner(candidates: pd.DataFrame, allowed: int) -> int:
    """Pick the candidate with fewest migrations among those near the best load in the budget, or else among all."""
    peak = candidates["max_load"].to_numpy()
    migrations = candidates["migrations"].to_numpy()
    in_budget = migrations <= allowed
    highest_peak = peak[in_budget].min() * POOL_TOLERANCE if in_budget.any() else np.inf
    pool = np.flatnonzero(peak <= highest_peak)
    by_migrations_then_peak = np.lexsort((peak[pool], migrations[pool]))
    return int(pool[by_migrations_then_peak[0]])


def _place(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
    candidates = Candidates(problem)
    table = candidates.table(limits.candidates_on(len(problem.pes)), limits.threads)
    rank = winner(table, len(problem.load) if allowed is None else allowed)
    return Placement(candidates.mapping(rank), table)


BALANCER = Balancer(
    GREEDY_REFINE,
    _place,
    takes_budget=True,
    colour=SKY,
    charm_options="+balancer GreedyRefineLB +LBPercentMoves {percent} (Charm++ 6.10)",
    share_of=allowed_moves,
)
