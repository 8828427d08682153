"""What a balancer declares."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

ABSENT = -1
"""The position of an object or a PE in a phase that lacks it. An object on such a PE is thereby FOREIGN."""


@dataclass(frozen=True)
class Placement:
    mapping: Ints  # each object's PE, by position
    candidates: "pd.DataFrame | None" = None  # rank, max_load and migrations of the placements that it chose among


Function = Callable[[Problem, Limits, int | None], Placement]
"""Takes the problem, the limits, and the budget as a number of migrations, or None."""


@dataclass(frozen=True)
class Observed:
    """A phase that has just run, in a replay or live."""

    problem: Problem  # each object's home is where it ran
    earlier_object: Ints  # each object's position in the phase before, or ABSENT
    earlier_pe: Ints  # the same for each PE
    live: Flags  # the objects that are not known to have ended
    migration_costs: Floats  # by object
    step_cost: float = 0.0  # of moving any
    probe_cost: float = 0.0
    """The costs may be too high, and to learn them, one move that costs up to this is worth making."""


class Learner(Protocol):
    """Is shown every phase of one run, in order, and may remember them."""

    def place(self, seen: Observed, allowed: int | None) -> Ints:
        """Return the PE of each live object in the next phase."""


def without_limits(function: Callable[[Problem], Ints]) -> Function:
    return lambda problem, limits, allowed: Placement(function(problem))


def _share_of_objects(objects: int, percent: Fraction) -> int:
    return math.floor(percent * objects / 100)


@dataclass(frozen=True)
class Balancer:
    name: str
    function: Function
    takes_budget: bool = False
    """If not, a replay runs it once, and judges it against the loosest budget."""
    ever_moves: bool = True
    """If not, a replay has no period or budget for it."""
    follows_the_trace: bool = False
    """Whether a replay puts each phase's objects where the trace has them."""
    is_built_in: bool = True
    colour: str | None = None
    """In every figure; one is chosen if it has none."""
    charm_options: str = ""
    """How to ask Charm++ for it. `{percent}` stands for the budget."""
    share_of: Callable[[int, Fraction], int] = _share_of_objects
    """The migrations that a percentage of so many objects allows."""
    departures: Callable[[Problem], list[str]] = lambda problem: []
    """Notes for a problem that the original balancer has no rule for."""
    learner: Callable[[], Learner] | None = None
    """Makes what a replay asks in place of `function`. It decides for itself when to balance, so it has no period."""

    def allowed(self, limits: Limits, objects: int) -> int | None:
        if limits.is_unlimited:
            return None
        if limits.percent is None:
            return int(limits.budget_label)
        return self.share_of(objects, limits.percent)

    def place(self, problem: Problem, limits: Limits, phase_id: int, objects: int | None = None) -> Placement:
        """Place a problem's objects. A percentage is of `objects`, where the phase has more than the problem."""
        with self.named_in_errors(phase_id):
            return self.function(problem, limits, self.allowed(limits, objects or len(problem.load)))

    @contextmanager
    def named_in_errors(self, phase_id: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"phase {phase_id}: {self.name} cannot run: {error}") from error.__cause__


def built_in(name: str) -> Balancer:
    return import_module(f"trimtab.balancers.strategies.{name.replace('-', '_')}").BALANCER
