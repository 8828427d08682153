"""What the next phase may look like, and how long a placement for it stays useful."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.balancers.balancer import ABSENT, Observed
from trimtab.balancers.problem import Problem, home_speed
from trimtab.balancers.strategies.auto.forecast import RETAINED, Forecaster
from trimtab.model.arrays import Floats, Ints

FIRST_ERROR = 0.5
MOST_PHASES = 8
AGE0=0
AGE1=1
SOFT=1.0
SCEN=1.0
FIRST_H=1.0
STRETCH=0
CAP=0
OWN=0.5


@dataclass(frozen=True)
class Outlook:
    problem: Problem  # with the forecast loads
    surprises: Floats  # a row for each scenario: what it adds to each object's work
    softness: float  # of the maximum, in the loads' unit
    horizon: float  # the phases for which a saving is expected to last

    def pe_times(self, mapping: Ints) -> Floats:
        """A row for each scenario, and a column for each PE. An unavailable PE has minus infinity."""
        pes = self.problem.pes
        added = np.array([np.bincount(mapping, row, len(pes)) for row in self.surprises]) / pes.speed
        return np.where(pes.available, self.problem.pe_times(mapping) + added, -np.inf)


def expected_maximum(times: Floats, softness: float) -> float:
    """The mean over scenarios of a soft maximum, in which a PE counts by its chance of being the slowest."""
    highest = times.max(axis=1)
    if softness == 0:
        return float(highest.mean())
    terms = np.exp((times - highest[:, None]) / softness)
    return float(np.mean(highest + softness * np.log(terms.sum(axis=1))))


class RecentMean:
    def __init__(self) -> None:
        self.total = 0.0
        self.weight = 0.0

    def add(self, value: float) -> None:
        self.total = RETAINED * self.total + value
        self.weight = RETAINED * self.weight + 1

    def value(self, otherwise: float) -> float:
        return self.total / self.weight if self.weight else otherwise


class History:
    """All that `auto` keeps of the phases so far."""

    def __init__(self) -> None:
        self.objects = Forecaster()
        self.fixed = Forecaster()  # by PE: its background, its pinned objects, and objects that start on it
        self.position = np.empty(0, int)  # in `objects`, of each object of the last phase
        self.phases = 0
        self.error = RecentMean()
        self.recurrence = RecentMean()
        self.survival = RecentMean()
        self.stretch = RecentMean()
        self.churn = RecentMean()

    def add(self, seen: Observed) -> None:
        problem = seen.problem
        pes = problem.pes
        movable = problem.migratable
        is_new = (seen.earlier_object == ABSENT) & (self.phases > 0)
        is_fixed = is_new | ~movable
        fixed = pes.background + np.bincount(problem.home[is_fixed], problem.load[is_fixed], len(pes))
        self.fixed.observe(fixed, seen.earlier_pe)
        earlier = np.append(self.position, ABSENT)[seen.earlier_object[movable]]
        work_before = self.objects.forecast
        self.objects.observe(problem.work[movable], earlier)
        self.position = np.where(movable, np.cumsum(movable) - 1, ABSENT)
        if self.phases:
            self._learn(problem)
            if work_before.sum() > 0:
                self.survival.add(work_before[earlier[earlier != ABSENT]].sum() / work_before.sum())
        self.phases += 1

    def _learn(self, problem: Problem) -> None:
        pes = problem.pes
        home = problem.home[problem.migratable]
        mean_load = np.nanmean(problem.pe_loads(problem.home))
        if not len(home) or not len(self.objects.errors) or mean_load == 0:
            return
        errors = np.bincount(home, self.objects.errors[0], len(pes)) / pes.speed + self.fixed.errors[0]
        self.error.add(errors[pes.available].std() / mean_load)
        f = self.objects.forecast - self.objects.change; f = f - f.mean()
        self.stretch.add(min(1,(f @ self.objects.errors[0] / max(f @ f,1e-300))**2))
        changes = np.bincount(home, self.objects.change, len(pes)) / pes.speed + self.fixed.change
        self.churn.add(changes[pes.available].std() / mean_load)
        if len(self.objects.errors) > 1:
            self.recurrence.add(_recurrence(self.objects.errors))

    def outlook(self, seen: Observed) -> Outlook:
        problem = seen.problem
        movable = problem.migratable
        work = np.zeros(len(movable))
        work[movable] = self.objects.forecast
        pes = replace(problem.pes, background=self.fixed.forecast)
        load = work / home_speed(problem.home, pes)
        forecast = replace(problem, load=load, work=work, stall=np.zeros(len(work)), pes=pes)
        share = float(np.clip(SCEN*self.recurrence.value(0), 0, 1))
        surprises = np.zeros((1, len(work)))
        if share > 0.05:
            surprises = np.zeros((len(self.objects.errors), len(work)))
            e = self.objects.errors
            if CAP:
                size = e.std(axis=1)
                e = e * np.minimum(1, CAP*np.quantile(size,.5,method='lower') / np.maximum(size,1e-300))[:, None]
            surprises[:, movable] = np.sqrt(share) * (e - e.mean(axis=0))
        mean_load = np.nanmean(problem.pe_loads(problem.home))
        count = pes.available.sum()
        first = FIRST_ERROR * np.sqrt((load**2).sum() / count)
        error = self.error.value(first / mean_load) * mean_load
        softness = SOFT * error / np.sqrt(2*np.log(max(count,2)))
        if STRETCH:
            f = self.objects.forecast
            st = np.zeros(len(work)); st[movable] = (f - f.mean()) * STRETCH * np.sqrt(self.stretch.value(0))
            if len(surprises) == 1: surprises = np.vstack([surprises, surprises])
            surprises = surprises + np.where(np.arange(len(surprises)) % 2, -1, 1)[:, None] * st
        horizon = min(AGE0+AGE1*self.phases, MOST_PHASES)
        if self.phases == 1: horizon = FIRST_H
        survival = self.survival.value(1)
        horizon = min(horizon, survival / max(1 - survival, 1e-9))
        return Outlook(forecast.only(seen.live), surprises[:, seen.live], float(softness), float(horizon))


def _recurrence(errors: Floats) -> float:
    """The share of the latest errors that a mix of the earlier ones explains, beyond what chance would."""
    latest = errors[0]
    earlier = errors[1:]
    chance = len(earlier) / len(latest)
    if chance >= 1 or not latest.any():
        return 0.0
    mix = np.linalg.lstsq(earlier @ earlier.T, earlier @ latest, rcond=None)[0]
    explained = (mix @ earlier) @ latest / (latest @ latest)
    return float((explained - chance) / (1 - chance))
