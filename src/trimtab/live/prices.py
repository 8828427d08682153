"""Learning what a move costs, from how much longer the phases after moves take.

It starts from the given costs, or else from the highest plausible, so that the first moves pay even if they are that
dear. Where none would, a single move finds out, as often as the run can afford it.
"""

import math
import statistics
from collections import deque

import numpy as np

from trimtab.balancers.move_costs import MoveCosts, dearest
from trimtab.model.arrays import Flags, Floats

RISK = 0.015
"""The share of the run that moves which may not pay can take."""
RETAINED = 0.7
"""The weight that all earlier balancings keep when one is added."""
GROWTH = 16
"""With neither sizes nor costs known, a balancing may move this many times the objects that have moved before."""
SIZED_GROWTH = 2
"""The same once moves have proved cheaper than their sizes suggested. Many large ones at once may clog a network."""
_QUIET_PHASES = 5
_BALANCINGS = 10


class Prices:
    def __init__(self, pes: int, given: MoveCosts | None) -> None:
        self._pes = pes
        self._given = given
        self._first_costs = MoveCosts()
        self._sizes: Floats = np.empty(0)
        self._is_blind = False
        self._quiet_overheads_s: deque[float] = deque(maxlen=_QUIET_PHASES)
        self._balancings: deque[tuple[float, float]] = deque(maxlen=_BALANCINGS)
        """The overhead of the phase after each, and what the first costs would make it."""
        self._moves = 0
        self._largest_moved = 0.0
        self._since_moving_s = 0.0

    def observe(self, wall_s: float, longest_load_s: float, moved: Flags, size_bytes: Floats | None) -> None:
        """Learn from a phase, before which the `moved` objects came to their PEs."""
        self._first_costs = self._given or dearest(self._pes, knows_sizes=size_bytes is not None)
        self._sizes = np.zeros(len(moved)) if size_bytes is None else size_bytes
        self._is_blind = self._given is None and size_bytes is None
        overhead_s = max(0.0, wall_s - longest_load_s)
        if not moved.any():
            self._quiet_overheads_s.append(overhead_s)
            self._since_moving_s += wall_s
            return
        self._balancings.append((overhead_s, float(self._first_costs.of(1, moved.sum(), self._sizes[moved].sum()))))
        self._moves += int(moved.sum())
        self._largest_moved = max(self._largest_moved, self._sizes[moved].max())
        self._since_moving_s = 0.0

    @property
    def _paid_share(self) -> float:
        """What the balancings took, as a share of what the first costs said."""
        if not self._balancings:
            return 1.0
        overheads_s, expected_s = np.array(self._balancings).T
        # A first phase often has a start-up in it. Taken as the usual overhead, that would make every move look free.
        usual_s = statistics.median_low(self._quiet_overheads_s)
        if len(self._quiet_overheads_s) == 1:
            usual_s = min(usual_s, overheads_s.min() / 2)
        weights = RETAINED ** np.arange(len(overheads_s))[::-1]
        return float(weights @ (overheads_s - usual_s).clip(0) / (weights @ expected_s)) if expected_s.any() else 1.0

    @property
    def by_object_s(self) -> Floats:
        """The cost of moving each object of the last phase. A cheap move says nothing of a larger one's other bytes."""
        share, tried = self._paid_share, np.minimum(self._sizes, self._largest_moved)
        untried_s = max(share, 1) * self._first_costs.byte * (self._sizes - tried)
        return share * self._first_costs.of(0, 1, tried) + untried_s

    @property
    def step_s(self) -> float:
        return self._paid_share * self._first_costs.step

    @property
    def affordable_s(self) -> float:
        """The most that a move which may not pay can cost."""
        if self._is_blind and not self._moves:
            return math.inf  # the bound is so loose that waiting until it is affordable would waste most runs' gain
        return RISK * self._since_moving_s - self.step_s

    @property
    def most_moves(self) -> int | None:
        if self._is_blind:
            return max(1, GROWTH * self._moves)
        return SIZED_GROWTH * self._moves if self._given is None and self._paid_share < 1 else None
