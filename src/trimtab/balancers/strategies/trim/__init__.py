"""`trim`: the lowest maximum load for a budget, or the fewest migrations for a load.

Start reading at `search`, which calls the rest; `limited` takes over where memory or messages matter.

For example, three PEs hold 7, 5, 2 | 4, 2 | 3, 1, so no maximum is below the mean of 8. At that target `pack` sheds the
7, which fits no gap and displaces others; it ends at 9 after three moves. At a target of 9 it only moves the 5 to the
last PE, which is the answer for a budget of 1 or 2. With a budget of 3, `exhaust` finds 7, 1 | 4, 2, 2 | 5, 3.

The maximum load rises only to place foreign objects, to empty an unavailable PE, or for memory or messages.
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
