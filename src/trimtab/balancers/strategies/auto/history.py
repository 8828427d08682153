"""What `auto` learns from the phases so far: the loads to expect, and how wrong that has been."""

from dataclasses import replace

import numpy as np

from trimtab.balancers.balancer import ABSENT, Observed
from trimtab.balancers.problem import Problem, home_speed
from trimtab.balancers.strategies.auto.forecast import RETAINED, Forecaster
from trimtab.balancers.strategies.auto.outlook import Outlook
from trimtab.model.arrays import Floats, Ints

FIRST_ERROR = 0.5
"""Until a forecast has been checked, each load is taken to be off by this share. A first phase is often unusual."""
LONGEST_HORIZON = 4
"""In phases. A saving is expected to last as long as the run has so far, up to this."""
HEADROOM_QUANTILE = 0.99
"""Of the PEs' unforeseen needs for memory. On a large machine the very largest would forbid every move."""


class _RecentMean:
    def __init__(self) -> None:
        self.total = 0.0
        self.weight = 0.0

    def add(self, value: float) -> None:
        self.total = RETAINED * self.total + value
        self.weight = RETAINED * self.weight + 1

    def value(self, otherwise: float) -> float:
        return self.total / self.weight if self.weight else otherwise


class History:
    def __init__(self) -> None:
        self.phases = 0
        self.work = Forecaster()  # of the migratable objects
        self.fixed = Forecaster()  # by PE: its background, its pinned objects, and the objects that are new on it
        self.position = np.empty(0, int)  # in `work`, of each object of the last phase
        self.error = _RecentMean()  # of a PE's load, as a share of the mean load
        self.survival = _RecentMean()  # the share of the work that is still there a phase later
        self.planned_room: Floats | None = None
        self.headroom = 0.0

    def add(self, seen: Observed) -> None:
        problem = seen.problem
        movable = problem.migratable
        earlier = np.append(self.position, ABSENT)[seen.earlier_object[movable]]
        expected = self.work.forecast
        if expected.any():
            self.survival.add(expected[earlier[earlier != ABSENT]].sum() / expected.sum())
        self.work.observe(problem.work[movable], earlier)
        self.fixed.observe(self._fixed_loads(seen), seen.earlier_pe)
        self.position = np.where(movable, np.cumsum(movable) - 1, ABSENT)
        self._learn_errors(problem)
        self._learn_headroom(seen)
        self.phases += 1

    def note_placement(self, problem: Problem, mapping: Ints) -> None:
        self.planned_room = _room(problem, mapping)

    def outlook(self, seen: Observed) -> Outlook:
        """Return the outlook for the live objects. The load of the pinned ones is in its background."""
        problem = seen.problem
        work = np.zeros(len(problem.work))
        work[problem.migratable] = self.work.forecast
        pes = replace(problem.pes, background=self.fixed.forecast)
        load = work / home_speed(problem.home, pes)
        forecast = replace(problem, load=load, work=work, stall=np.zeros(len(work)), pes=pes)
        return Outlook(
            problem=forecast.only(seen.live),
            softness=self._softness(forecast),
            horizon=self._horizon(),
            headroom=self.headroom,
        )

    def _fixed_loads(self, seen: Observed) -> Floats:
        problem = seen.problem
        is_fixed = ~problem.migratable
        if self.phases:
            is_fixed |= seen.earlier_object == ABSENT
        return problem.pes.background + np.bincount(problem.home[is_fixed], problem.load[is_fixed], len(problem.pes))

    def _learn_errors(self, problem: Problem) -> None:
        """Measure the last forecast's error on whole PEs, so that objects which err together count in full."""
        pes = problem.pes
        mean_load = _mean_load(problem)
        if not self.work.errors.size or mean_load == 0:
            return
        of_objects = np.bincount(problem.home[problem.migratable], self.work.errors, len(pes)) / pes.speed
        errors = of_objects + self.fixed.errors
        self.error.add(errors[pes.available].std() / mean_load)

    def _learn_headroom(self, seen: Observed) -> None:
        room = _room(seen.problem, seen.problem.home)
        if room is None or self.planned_room is None:
            return
        planned = np.append(self.planned_room, np.inf)[seen.earlier_pe]
        is_limited = np.isfinite(planned) & np.isfinite(room)
        if is_limited.any():
            lost = np.quantile(planned[is_limited] - room[is_limited], HEADROOM_QUANTILE, method="higher")
            self.headroom = max(RETAINED * self.headroom, float(lost))

    def _softness(self, forecast: Problem) -> float:
        """Return how much the largest of the PEs' errors varies.

        Of P normal errors, the largest is about sqrt(2 ln P) standard deviations, and varies by one over that.
        """
        pes = int(forecast.pes.available.sum())
        if self.error.weight:
            error = self.error.value(otherwise=0) * _mean_load(forecast)
        else:
            error = FIRST_ERROR * np.sqrt(np.sum(forecast.load**2) / pes)
        return float(error / np.sqrt(2 * np.log(max(pes, 2))))

    def _horizon(self) -> float:
        """Return for how many phases a saving is expected to last.

        Objects of which two thirds live on from each phase have two more phases to live, on average.
        """
        horizon = min(self.phases, LONGEST_HORIZON)
        survival = self.survival.value(otherwise=1)
        return horizon if survival >= 1 else min(horizon, survival / (1 - survival))


def _mean_load(problem: Problem) -> float:
    return float(np.nanmean(problem.pe_loads(problem.home)))


def _room(problem: Problem, mapping: Ints) -> Floats | None:
    memory = problem.memory
    return memory.limit - memory.by_pe(mapping) if memory and memory.is_limited else None
