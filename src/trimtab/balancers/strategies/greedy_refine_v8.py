"""Charm++'s GreedyRefine of releases 7 and 8: one candidate, in single precision, with no budget."""

from trimtab.balancers.balancer import Balancer, without_limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy_refine import greedy_refine_v8
from trimtab.palette import PURPLE


def _departures(problem: Problem) -> list[str]:
    speed = problem.pes.speed
    if (speed == speed[0]).all():
        return []
    return ["greedy-refine-v8 is checked against Charm++ for equal speeds only; here costs are work / speed."]


BALANCER = Balancer(
    "greedy-refine-v8",
    without_limits(greedy_refine_v8),
    colour=PURPLE,
    charm_options="+balancer GreedyRefineLB (Charm++ 7 or 8)",
    departures=_departures,
)
