"""Which of trim's searches answers which question.

`targets` searches at one budget. `ladder` does so at many, so that a larger budget never does worse. GreedyRefine's
candidates, which do not depend on the budget either, are the last resort.

The constants trade quality against time, and none is needed for a valid result. After changing one, run
tests/balancers, which compares with exact optima, and `scripts/bench balancers vt budgets`.

A new kind of step belongs in `repair._best_step`, and a new way to start in `targets.Targets._packings`.
Set TRIMTAB_KERNELS=python to use `print` or a debugger in the compiled loops.
"""

from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy_refine import Candidates
from trimtab.balancers.strategies.trim.instance import Reduction, Scored
from trimtab.balancers.strategies.trim.ladder import Ladder
from trimtab.balancers.strategies.trim.targets import CLOSE, SMALL, TARGET_SLACK, Targets
from trimtab.model.arrays import Ints

SINGLE_PRECISION = 1 + 1e-6
"""GreedyRefine rounds speeds and loads, so its figure for a candidate can be this far above the true load."""
DEFAULT_TOLERANCE = 1.003 - ROUNDING
"""With no limit given, load is traded for fewer migrations up to this factor. It is GreedyRefine's 0.3%."""
MOST_GUARANTEED = 50_000
"""With more movable objects than this, the ladder and GreedyRefine take too long, and one search has to do."""

EFFORT = 400_000
"""Steps weighed in one local search: a few milliseconds. It is a count, never a time, so that results repeat."""
EFFORT_AT_LOWEST_LOAD = EFFORT // 8
"""For saving migrations at the lowest load. That has no slack, so a short search finds what there is to find."""
EFFORT_WITHIN_TOLERANCE = EFFORT // 2
"""For saving migrations within DEFAULT_TOLERANCE, which has a little slack."""

WASTEFUL_FACTOR = 1.5
"""With more moves than this times their bound, plus one, a second search comes at the target from below."""


def trim(problem: Problem, budget: int | None = None, max_load: float | None = None) -> Ints:
    problem.require_solvable()
    reduction = Reduction(problem)
    count = len(reduction.objects)
    if not count:
        return problem.home.copy()
    search = _Search(reduction, budget)

    if max_load is not None:
        best = search.reaching(max_load)
    elif budget is not None:
        best = search.within_budget()
    else:
        best = search.without_limits()
    return reduction.mapping(best.place)


class _Search:
    """Loads and targets are in the instance's unit. Every placement that it returns keeps the budget."""

    def __init__(self, reduction: Reduction, budget: int | None) -> None:
        self.reduction = reduction
        self.bounds = Bounds(reduction.problem)
        self.targets = Targets(reduction, self.bounds, EFFORT)
        self.count = len(reduction.objects)
        self.budget = self.count if budget is None else min(max(budget, self.bounds.forced), self.count)

    def within_budget(self) -> Scored:
        if self.count > MOST_GUARANTEED:
            return self._thrifty(self._lowest_of_one_search())
        lowest = self._lowest_of_all()
        thrifty = self._thrifty(lowest)
        # Saving moves can lower the load by chance, and a larger budget might not have the same luck.
        return thrifty if thrifty.load * TARGET_SLACK >= lowest.load else lowest

    def without_limits(self) -> Scored:
        lowest = self._thrifty(self._lowest_of_one_search())
        if lowest.load > self.targets.bound(self.budget) * CLOSE:
            lowest = self._retried(lowest)
        return self._with_fewer_moves(lowest, lowest.load * DEFAULT_TOLERANCE, EFFORT_WITHIN_TOLERANCE)

    def reaching(self, max_load: float) -> Scored:
        """Return the fewest moves for a load in the trace's unit; if that is out of reach, the lowest load."""
        target = max_load / self.reduction.unit * TARGET_SLACK
        direct = self.targets.fewest_moves(target, None, self.budget, EFFORT)
        if direct is None:
            lowest = self._lowest_of_one_search()
            if lowest.load > target:
                lowest = self._retried(lowest)
            return self._with_fewer_moves(lowest, target, EFFORT)
        is_wasteful = direct.moves > WASTEFUL_FACTOR * self.bounds.migrations(max_load) + 1
        if is_wasteful and self.count <= SMALL:
            other = self._with_fewer_moves(self._lowest_of_one_search(), target, EFFORT)
            if other.load <= target and other.moves < direct.moves:
                return other
        return direct

    def _lowest_of_one_search(self) -> Scored:
        return self.targets.lowest_load(self.budget, EFFORT)

    def _lowest_of_all(self) -> Scored:
        own = Ladder(self.targets, EFFORT, EFFORT_AT_LOWEST_LOAD).lowest_load(self.budget)
        if not self.targets.may_beat(own, self.budget):
            return own
        return _no_worse_than_greedy_refine(self.reduction, own, self.budget)

    def _retried(self, lowest: Scored) -> Scored:
        if self.count > MOST_GUARANTEED:
            return lowest
        return lowest.or_better(self._lowest_of_all(), self.budget)

    def _thrifty(self, lowest: Scored) -> Scored:
        return self._with_fewer_moves(lowest, lowest.load, EFFORT_AT_LOWEST_LOAD)

    def _with_fewer_moves(self, known: Scored, target: float, effort: int) -> Scored:
        """Save migrations without passing the known load or `target`, whichever is higher."""
        target = max(target, known.load * TARGET_SLACK)
        return self.targets.fewest_moves(target, known, self.budget, effort) or known


def _no_worse_than_greedy_refine(reduction: Reduction, own: Scored, budget: int) -> Scored:
    """Return `own`, unless a candidate within the budget has a lower load.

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
