"""What the next phase may look like, and what a placement is then expected to take."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Outlook:
    problem: Problem  # with the forecast loads
    softness: float  # of the maximum, in the loads' unit
    horizon: float  # the phases for which a saving is expected to last
    headroom: float  # the memory to leave free on a PE that takes an object

    def moved_to(self, mapping: Ints) -> "Outlook":
        return replace(self, problem=self.problem.moved_to(mapping))

    def expected_time(self, mapping: Ints) -> float:
        return soft_maximum(self.problem.pe_times(mapping)[self.problem.pes.available], self.softness)


def soft_maximum(times: Floats, softness: float) -> float:
    """Return a maximum in which each PE counts by its chance of being the slowest.

    At a softness of 1, times of 10 and 5 give 10.01, but 10 and 10 give 10.69: either may turn out slow.
    """
    highest = float(times.max())
    if softness == 0:
        return highest
    return float(highest + softness * np.log(np.exp((times - highest) / softness).sum()))
