"""A model of PEs that run at different frequencies, time = work / speed + stall, and a balancer's views of it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trimtab.analysis.placements.known_loads import problem_of
from trimtab.balancers.problem import Problem, home_speed
from trimtab.model.arrays import Floats
from trimtab.model.loads import Phase

WALL_TIME = "wall time"
TIME_X_SPEED = "time x speed"
BOTH_TERMS = "both terms"


def two_term(phase: Phase, speed: Floats, stall_share: float | Floats) -> Problem:
    """Return the true problem.

    The phase's loads hold at speed 1; only the part that is not stalled scales with `speed`.

    A load of 4 with a stall share of 0.25 takes 3 / 0.5 + 1 = 7 on a PE of half the speed.
    """
    pes = replace(problem_of(phase).pes, speed=speed)
    work = phase.load * (1 - stall_share)
    stall = phase.load * stall_share
    time_at_home = work / home_speed(phase.home, pes) + stall
    return Problem(time_at_home, work, stall, phase.home, phase.migratable, pes)


def _wall_time(true: Problem) -> Problem:
    """Return the problem as wall time shows it. An object seems to take as long on any PE as it took at home."""
    pes = replace(true.pes, speed=np.ones(len(true.pes)))
    return replace(true, work=true.load, stall=np.zeros(len(true.load)), pes=pes)


def _time_times_speed(true: Problem) -> Problem:
    """Return the problem as Charm++ sees it, in which all of an object's time scales with the clock."""
    return replace(true, work=true.load * home_speed(true.home, true.pes), stall=np.zeros(len(true.load)))


def _both_terms(true: Problem) -> Problem:
    speed_matters = true.work.any() and (true.pes.speed != 1).any()
    if speed_matters:
        return true
    return _wall_time(true)  # the two views are one, and so should their searches be


VIEWS: dict[str, Callable[[Problem], Problem]] = {
    WALL_TIME: _wall_time,
    TIME_X_SPEED: _time_times_speed,
    BOTH_TERMS: _both_terms,
}
