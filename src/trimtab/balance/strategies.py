"""The balancers by name, and the limits that they are given."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import pandas as pd

from trimtab.balance.bounds import Bounds
from trimtab.balance.greedy import greedy
from trimtab.balance.greedy_refine import GRID, Candidates, allowed_moves, greedy_refine_v8, winner
from trimtab.balance.problem import Problem
from trimtab.balance.refine import refine
from trimtab.balance.trim.search import trim
from trimtab.errors import InputError
from trimtab.tables import Ints


@dataclass(frozen=True)
class Limits:
    max_moves: int | str | None = None  # a count, or a share of the objects such as "5%"
    max_load: float | None = None
    candidates: int = len(GRID)
    threads: int = 1

    def __post_init__(self) -> None:
        text = self.budget_label
        if text == "unlimited":
            object.__setattr__(self, "max_moves", None)
        if self.max_moves is not None and not re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}(\.[0-9]{1,9})?%", text):
            raise InputError(f"the migration budget {text!r} must be a whole number, or a share such as 5%")
        if (self.percent or 0) > 100:
            raise InputError(f"the migration budget {text} is above 100%")
        if self.max_load is not None and not 0 <= self.max_load < math.inf:
            raise InputError(f"the maximum load {self.max_load} must be a number, 0 or more")

    @property
    def budget_label(self) -> str:
        return "unlimited" if self.max_moves is None else str(self.max_moves).replace(" ", "")

    @property
    def percent(self) -> Fraction | None:
        return Fraction(self.budget_label[:-1]) if self.budget_label.endswith("%") else None

    def allowed(self, strategy: str, objects: int) -> int | None:
        if self.percent is None:
            return None if self.max_moves is None else int(self.budget_label)
        if strategy == "greedy-refine":
            return allowed_moves(objects, float(self.percent))
        return math.floor(self.percent * objects / 100)


@dataclass(frozen=True)
class Placement:
    mapping: Ints
    candidates: pd.DataFrame | None = None


def _greedy_refine(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
    candidates = Candidates(problem)
    table = candidates.table(limits.candidates, limits.threads)
    return Placement(candidates.mapping(winner(table, len(problem.load) if allowed is None else allowed)), table)


def _trim(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
    problem.require_solvable()
    return Placement(trim(problem, Bounds(problem), allowed, limits.max_load))


Strategy = Callable[[Problem, Limits, int | None], Placement]


def _without_limits(balancer: Callable[[Problem], Ints]) -> Strategy:
    return lambda problem, limits, allowed: Placement(balancer(problem))


STRATEGIES: dict[str, Strategy] = {
    "none": _without_limits(lambda problem: problem.home),
    "greedy": _without_limits(greedy),
    "refine": _without_limits(refine),
    "greedy-refine": _greedy_refine,
    "greedy-refine-v8": _without_limits(greedy_refine_v8),
    "trim": _trim,
}
TAKES_A_BUDGET = ("greedy-refine", "trim")


def check_strategy(name: str, also: tuple[str, ...] = ()) -> None:
    if name not in STRATEGIES and name not in also:
        raise InputError(f"unknown strategy {name!r}; choose from {', '.join([*STRATEGIES, *also])}")


def place(strategy: str, problem: Problem, limits: Limits, phase_id: int, objects: int | None = None) -> Placement:
    """A percentage is of `objects`, where the phase has more than the problem."""
    try:
        return STRATEGIES[strategy](problem, limits, limits.allowed(strategy, objects or len(problem.load)))
    except InputError as error:
        raise InputError(f"phase {phase_id}: {strategy} cannot run: {error}") from None


def departures(strategy: str, problem: Problem) -> list[str]:
    """Notes for input that the original balancer has no rule for."""
    speed = problem.pes.speed
    if strategy == "greedy-refine-v8" and (speed != speed[0]).any():
        return ["greedy-refine-v8 is checked against Charm++ for equal speeds only; here costs are work / speed."]
    if strategy == "refine" and (problem.home < 0).any():
        return ["RefineLB has no foreign objects; refine first puts them on the lightest PEs."]
    return []
