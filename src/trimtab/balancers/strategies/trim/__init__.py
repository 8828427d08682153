"""`trim`: the lowest maximum load for a budget, or the fewest migrations for a load."""

from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.bounds import Bounds
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.trim.search import trim
from trimtab.palette import RED


def _place(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
    problem.require_solvable()
    return Placement(trim(problem, Bounds(problem), allowed, limits.max_load))


BALANCER = Balancer("trim", _place, takes_budget=True, colour=RED)
