"""GreedyRefine's candidates as a last resort. They do not depend on the budget either."""

from trimtab.balancers.strategies.greedy_refine import Candidates
from trimtab.balancers.strategies.trim.instance import Reduction, Scored
from trimtab.balancers.strategies.trim.targets import TARGET_SLACK

SINGLE_PRECISION = 1 + 1e-6
"""GreedyRefine rounds speeds and loads, so its figure for a candidate can be this far above the true load."""


def no_worse_than_greedy_refine(reduction: Reduction, own: Scored, budget: int) -> Scored:
    """`own`, unless a candidate within the budget has a lower load.

    The candidates are not used as starts for the search: they change with the time unit, and the search must not.
    """
    candidates = Candidates(reduction.problem)
    table = candidates.table()
    # Beyond the objects that trim moves, a candidate may move some that have no load.
    weightless = len(candidates.order) - len(reduction.objects)
    affordable = table[table["migrations"] <= budget + weightless].sort_values(["max_load", "migrations", "rank"])
    best = own
    for rank, max_load in zip(affordable["rank"], affordable["max_load"], strict=True):
        if max_load / reduction.unit > best.load * SINGLE_PRECISION:
            break
        theirs = reduction.instance.scored(reduction.place(candidates.mapping(rank)))
        if theirs.moves <= budget and theirs.load * TARGET_SLACK < best.load:
            best = theirs
    return best
