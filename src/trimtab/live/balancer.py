"""Deciding, after each phase of a running program, which objects move."""

import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from trimtab.balancers.balancer import ABSENT, Observed
from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.move_costs import MoveCosts
from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.live.prices import Prices
from trimtab.model.arrays import Floats, Ints
from trimtab.model.loads import Pes
from trimtab.support.jit import compiling

Name = TypeVar("Name", bound=Hashable)


class Balancer:
    """Make one on the process that decides, before the first phase: that loads and compiles the strategy.

    `strategy` is a name, `FILE.py:FUNCTION` or a function. `out` becomes a trace that `trimtab replay` reads.
    The costs, in seconds, are those that a replay fitted. `auto` starts from them.
    """

    def __init__(
        self,
        strategy: str | Callable[[Any], ArrayLike],
        pes: int,
        out: str | Path | None = None,
        *,
        period: int = 1,
        max_moves: int | str = UNLIMITED,
        step_cost: float | None = None,
        migration_cost: float | None = None,
        migration_byte_cost: float | None = None,
    ) -> None:
        # The other processes import this module too, and need neither the strategies nor the writer.
        from trimtab.live.strategy import ready

        for name, number in (("pes", pes), ("period", period)):
            if not isinstance(number, int | np.integer) or number < 1:
                raise InputError(f"{name} must be a whole number above 0, not {number!r}")
        self._strategy, self._limits = ready(strategy, max_moves)
        self._learner = self._strategy.learner() if self._strategy.learner else None
        if self._learner and period != 1:
            raise InputError(f"{self._strategy.name} decides for itself when to balance, so it takes no period")
        costs = {"step_cost": step_cost, "migration_cost": migration_cost, "migration_byte_cost": migration_byte_cost}
        given = MoveCosts(*(_seconds(name, cost or 0) for name, cost in costs.items()))
        if step_cost is not None and migration_cost is None and migration_byte_cost is None:
            raise InputError("step_cost needs migration_cost or migration_byte_cost beside it")
        self._prices = Prices(pes, None if set(costs.values()) == {None} else given)
        self._needs_sizes = bool(migration_byte_cost)
        self._period = period
        self._pes = Pes.plain(np.arange(pes))
        self._trace = None
        if out is not None:
            from trimtab.live.trace import TraceWriter

            self._trace = TraceWriter(Path(out))
        self._phases = 0
        self._position: dict[Hashable, int] = {}
        self._homes: Ints = np.empty(0, np.int32)
        self._has_sizes = False
        self._last_call: float | None = None

    def after_phase(
        self,
        objects: Iterable[Name],
        homes: ArrayLike,
        loads_s: ArrayLike,
        wall_s: float | None = None,
        state_bytes: ArrayLike | None = None,
        migratable: ArrayLike = True,
    ) -> dict[Name, int]:
        """Return the new PE of each object that is to move. `homes` are where the objects ran.

        `wall_s` is the phase's time, with the balancing before it. If it is not given, the time between calls counts.
        """
        called = time.perf_counter()
        names = list(objects)
        position = _positions(names)
        problem = self._problem(len(names), homes, loads_s, migratable)
        sizes = self._sizes(len(names), state_bytes)
        wall_s = None if wall_s is None else _seconds("wall_s", wall_s)
        if self._trace:
            self._trace.add(self._phases, names, problem, sizes, wall_s)
        earlier = np.array([self._position.get(name, ABSENT) for name in names], int)
        moved = (earlier != ABSENT) & (np.append(self._homes, 0)[earlier] != problem.home)
        longest_s = problem.max_load(problem.home)
        if wall_s is None:
            wall_s = longest_s if self._last_call is None else called - self._last_call
        self._prices.observe(wall_s, longest_s, moved, sizes)
        self._position, self._homes, self._last_call = position, problem.home, called
        self._phases += 1
        with compiling(at_once=False):
            mapping = self._decide(problem, earlier)
        return {names[at]: int(mapping[at]) for at in np.flatnonzero(mapping != problem.home)}

    def _decide(self, problem: Problem, earlier: Ints) -> Ints:
        strategy, phase = self._strategy, self._phases - 1
        if self._learner is None:
            is_due = strategy.ever_moves and self._phases % self._period == 0 and problem.migratable.any()
            return strategy.place(problem, self._limits, phase).mapping if is_due else problem.home
        prices = self._prices
        earlier_pe = self._pes.ids if phase else np.full(len(self._pes), ABSENT)
        is_live = np.ones(len(earlier), bool)
        seen = Observed(problem, earlier, earlier_pe, is_live, prices.by_object_s, prices.step_s, prices.affordable_s)
        budgets = (strategy.allowed(self._limits, len(earlier)), prices.most_moves)
        with strategy.named_in_errors(phase):
            return self._learner.place(seen, min((most for most in budgets if most is not None), default=None))

    def _problem(self, count: int, homes: ArrayLike, loads_s: ArrayLike, migratable: ArrayLike) -> Problem:
        home = _one_for_each(count, "homes", homes)
        if (is_no_pe := (home >= len(self._pes)) | (home % 1 != 0)).any():
            raise InputError(f"homes has {home[is_no_pe][0]:g}, but the PEs are 0 to {len(self._pes) - 1}")
        load = _one_for_each(count, "loads_s", loads_s)
        may_move = _one_for_each(count, "migratable", migratable, may_be_one=True) > 0
        return Problem(load, load.copy(), np.zeros(count), home.astype(np.int32), may_move, self._pes)

    def _sizes(self, count: int, state_bytes: ArrayLike | None) -> Floats | None:
        if self._phases and self._has_sizes != (state_bytes is not None):
            raise InputError("give state_bytes after every phase, or after none")
        if self._needs_sizes and state_bytes is None:
            raise InputError("migration_byte_cost needs state_bytes")
        self._has_sizes = state_bytes is not None
        return None if state_bytes is None else _one_for_each(count, "state_bytes", state_bytes, may_be_one=True)


def _seconds(name: str, given: object) -> float:
    if not (isinstance(given, Real) and 0 <= float(given) < math.inf):
        raise InputError(f"{name} must be a time in seconds, not {given!r}")
    return float(given)


def _positions(names: list[Name]) -> dict[Hashable, int]:
    position: dict[Hashable, int] = {name: at for at, name in enumerate(names)}
    if len(position) < len(names):
        [(name, times)] = Counter(names).most_common(1)
        raise InputError(f"objects has {name!r} {times} times; each must be on one PE")
    return position


def _one_for_each(count: int, name: str, given: ArrayLike, may_be_one: bool = False) -> Floats:
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a list of numbers") from None
    if may_be_one and not values.ndim:
        values = np.full(count, values)
    if values.shape != (count,):
        raise InputError(f"{name} must have a number for each of the {count} objects, but has {values.size}")
    if (is_bad := ~np.isfinite(values) | (values < 0)).any():
        raise InputError(f"{name} has {values[is_bad][0]:g}; each must be a number from 0 up")
    return values
