"""The decision after each phase: of a few placements, the one with the least expected time and price."""

from dataclasses import dataclass

import numpy as np

from trimtab.balancers.balancer import Observed
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies import trim
from trimtab.balancers.strategies.auto.descent import descend
from trimtab.balancers.strategies.auto.history import History
from trimtab.balancers.strategies.auto.outlook import Outlook
from trimtab.model.arrays import Floats, Ints

LEAST_PRICE = 0.01
"""Even a free migration must save this share of the mean PE's time over the number of objects."""
PROBE_PRICE = 0.01
"""A move that is made to learn its cost must still save this share of the most that it may cost."""
TRIM_TRIALS = 3
BUDGET_DIVISOR = 4
"""trim is asked so many times at most, each time with its last answer's migrations over this as the budget."""


class Auto:
    def __init__(self) -> None:
        self.history = History()

    def place(self, seen: Observed, allowed: int | None) -> Ints:
        self.history.add(seen)
        outlook = self.history.outlook(seen)
        costs = seen.migration_costs[seen.live]
        mapping = _decide(outlook, costs, seen.step_cost, allowed)
        may_probe = costs < seen.probe_cost
        if may_probe.any() and allowed != 0 and not outlook.problem.migrations(mapping):
            mapping = _decide(outlook, np.where(may_probe, PROBE_PRICE * costs, costs + seen.step_cost), 0, 1)
        self.history.note_placement(outlook.problem, mapping)
        return mapping


@dataclass(frozen=True)
class _Judge:
    outlook: Outlook
    price: Floats  # of moving each object, spread over the horizon
    step_price: float  # the same for moving any

    def score(self, mapping: Ints) -> tuple[float, float]:
        """Return the memory over the limits, and then the expected time with the moves' price."""
        problem = self.outlook.problem
        moved = mapping != problem.home
        paid = self.price[moved].sum() + self.step_price * moved.any()
        return float(problem.memory_excess(mapping).sum()), self.outlook.expected_time(mapping) + paid


def _decide(outlook: Outlook, migration_costs: Floats, step_cost: float, allowed: int | None) -> Ints:
    problem = outlook.problem
    if not problem.migratable.any():
        return problem.home
    start = _with_forced_moves(problem, allowed)
    mean_time = np.nanmean(problem.pe_times(start))
    if outlook.horizon == 0 or mean_time == 0:
        return start
    price = migration_costs / outlook.horizon + LEAST_PRICE * mean_time / len(start)
    judge = _Judge(outlook, price, step_cost / outlook.horizon)
    left = len(start) if allowed is None else allowed - problem.migrations(start)
    placements = [start, descend(outlook.moved_to(start), judge.price, left)]
    if _needs_trim(problem):
        placements += _from_trim(judge, allowed)
    return min(placements, key=judge.score).astype(problem.home.dtype)


def _with_forced_moves(problem: Problem, allowed: int | None) -> Ints:
    """Make the moves that are due at any price: off unavailable PEs, and off those over their memory limit."""
    home = problem.home
    if not problem.needs_moves:
        return home
    return trim.BALANCER.function(problem, Limits(max_load=problem.max_time(home)), allowed).mapping


def _needs_trim(problem: Problem) -> bool:
    """Return whether there is something that the descent cannot see: messages, or memory that objects share."""
    memory = problem.memory
    shares_memory = memory is not None and memory.is_limited and bool((memory.alone() > memory.footprint).any())
    return problem.costs_more_than_load or shares_memory


def _from_trim(judge: _Judge, budget: int | None) -> list[Ints]:
    """Return trim's answers for ever smaller budgets, until one is no better than the last."""
    problem = judge.outlook.problem
    answers: list[Ints] = []
    for _ in range(TRIM_TRIALS):
        answer = trim.BALANCER.function(problem, Limits(), budget).mapping
        if answers and judge.score(answer) >= judge.score(answers[-1]):
            break
        answers.append(answer)
        budget = problem.migrations(answer) // BUDGET_DIVISOR
        if budget == 0:
            break
    return answers
