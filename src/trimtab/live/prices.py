"""Learning what a move costs, from how much longer the phases after moves take.

It starts from the highest plausible cost, so the first moves pay even if they are that dear. Where none would, a
single move finds out, as often as the run can afford it.
"""

import statistics
from collections import deque

import numpy as np

from trimtab.balancers.move_costs import dearest
from trimtab.model.arrays import Flags, Floats

RISK = 0.03
"""The share of the run that moves which may not pay can take."""
RETAINED = 0.7
"""The weight that all earlier balancings keep when one is added."""
GROWTH = 16
"""With sizes unknown, a balancing may move this many times the objects that have moved before."""
_QUIET_PHASES = 5


class Prices:
    def __init__(self, pes: int) -> None:
        self._pes = pes
        self._overheads_s: deque[float] = deque(maxlen=_QUIET_PHASES)
        self._paid_s = 0.0
        self._feared_s = 0.0
        self._moves = 0
        self._since_moving_s = 0.0
        self._dearest_s: Floats = np.empty(0)
        self._knows_sizes = False

    def observe(self, wall_s: float, longest_load_s: float, moved: Flags, size_bytes: Floats | None) -> None:
        """Learn from a phase, before which the `moved` objects came to their PEs."""
        self._knows_sizes = size_bytes is not None
        sizes = np.zeros(len(moved)) if size_bytes is None else size_bytes
        self._dearest_s = dearest(self._pes, self._knows_sizes).of(0, 1, sizes)
        overhead_s = max(0.0, wall_s - longest_load_s)
        if not moved.any():
            self._overheads_s.append(overhead_s)
            self._since_moving_s += wall_s
            return
        # The lower median, since a first phase often has a start-up in it.
        paid_s = max(0.0, overhead_s - statistics.median_low(self._overheads_s))
        self._paid_s = RETAINED * self._paid_s + paid_s
        self._feared_s = RETAINED * self._feared_s + self._dearest_s[moved].sum()
        self._moves += int(moved.sum())
        self._since_moving_s = 0.0

    @property
    def by_object_s(self) -> Floats:
        """The cost of moving each object of the last phase, with its share of a balancing's fixed time."""
        return self._dearest_s * (self._paid_s / self._feared_s if self._moves else 1)

    @property
    def may_probe(self) -> bool:
        if not (self._moves or self._knows_sizes):
            return True  # the bound is so loose that waiting until it is affordable would waste most runs' gain
        return bool(self.by_object_s.max(initial=0) <= RISK * self._since_moving_s)

    @property
    def most_moves(self) -> int | None:
        return None if self._knows_sizes else max(1, GROWTH * self._moves)
