"""Getting a strategy ready, so that nothing is imported or compiled once the run is under way."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from trimtab.balancers import names, plug_ins
from trimtab.balancers.balancer import ABSENT, Balancer, Observed, built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.loads import Pes
from trimtab.support.jit import compiling

_REHEARSALS = ((12, 4), (64, 8), (3000, 32))
"""Objects and PEs. Problems of other sizes take other paths through a strategy."""


def ready(strategy: str | plug_ins.UsersFunction, max_moves: int | str) -> tuple[Balancer, Limits]:
    balancer = plug_ins.from_function(strategy) if callable(strategy) else _named(_checked(names.Strategy, strategy))
    if balancer.follows_the_trace:
        raise InputError(f"{balancer.name} is a strategy for replays; use none to only record a run")
    limits = Limits(_checked(names.Budget, max_moves), candidates=None)
    if balancer.ever_moves and not (balancer.takes_budget or limits.is_unlimited):
        raise InputError(f"{balancer.name} cannot keep to max_moves; use trim or auto")
    if balancer.is_built_in and balancer.ever_moves:
        with compiling(at_once=True):
            for objects, pes in _REHEARSALS:
                _rehearse(balancer, limits, objects, pes)
    return balancer, limits


def _checked(kind: Any, given: object) -> str:
    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _named(strategy: str) -> Balancer:
    if strategy in names.built_in_names():
        return built_in(strategy)
    if file := names.plug_in_file(strategy):
        return plug_ins.from_file(Path(file).resolve(), strategy.rpartition(":")[2])
    return plug_ins.from_entry_point(names.installed()[strategy])


def _rehearse(balancer: Balancer, limits: Limits, objects: int, pes: int) -> None:
    load = np.random.default_rng(0).exponential(size=objects)
    home = (np.arange(objects) % (pes - 1)).astype(np.int32)
    everything = np.ones(objects, bool)
    problem = Problem(load, load, np.zeros(objects), home, everything, Pes.plain(np.arange(pes)))
    if not balancer.learner:
        balancer.place(problem, limits, 0)
        return
    seen = Observed(problem, np.full(objects, ABSENT), np.full(pes, ABSENT), everything, np.zeros(objects))
    balancer.learner().place(seen, None)
