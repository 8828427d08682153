"""`trim`: the lowest maximum load for a budget, or the fewest migrations for a load.

Start reading at `search`, which calls the rest; `limited` takes over where memory or messages matter.
docs/trim-search.md has a worked example.
"""

from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import TRIM
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.trim.limited.search import trim_limited
from trimtab.balancers.strategies.trim.search import trim
from trimtab.support.palette import RED


def _place(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
    plain = trim(problem, allowed, limits.max_load)
    if not problem.costs_more_than_load and not problem.memory_excess(plain).any():
        return Placement(plain)
    return Placement(trim_limited(problem, plain, allowed, limits.max_load))


BALANCER = Balancer(TRIM, _place, takes_budget=True, colour=RED)
