"""What the next phase may look like, and what a placement is then expected to take."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.balancers.problem import Problem
from trimtab.model.arrays import Floats, Ints


@dataclass(frozen=True)
class Outlook:
    problem: Problem  # with the forecast loads
    surprises: Floats  # a row for each scenario: what it adds to each object's work
    softness: float  # of the maximum, in the loads' unit
    horizon: float  # the phases for which a saving is expected to last
    headroom: float  # the memory to leave free on a PE that takes an object

    def moved_to(self, mapping: Ints) -> "Outlook":
        return replace(self, problem=self.problem.moved_to(mapping))

    def pe_times(self, mapping: Ints) -> Floats:
        """A row for each PE, and a column for each scenario."""
        pes = self.problem.pes
        added = np.array([np.bincount(mapping, row, len(pes)) for row in self.surprises]) / pes.speed
        return np.ascontiguousarray((self.problem.pe_times(mapping) + added).T)

    def expected_time(self, mapping: Ints) -> float:
        return soft_maximum(self.pe_times(mapping)[self.problem.pes.available], self.softness)


def soft_maximum(times: Floats, softness: float) -> float:
    """The mean over scenarios of a maximum in which each PE counts by its chance of being the slowest.

    At a softness of 1, times of 10 and 5 give 10.01, but 10 and 10 give 10.69: either may turn out slow.
    """
    highest = times.max(axis=0)
    if softness == 0:
        return float(highest.mean())
    terms = np.exp((times - highest) / softness)
    return float(np.mean(highest + softness * np.log(terms.sum(axis=0))))
