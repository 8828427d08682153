"""Users' own balancers: loading one, showing it the problem, and checking its answer."""

import copy
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.limits import Limits
from trimtab.balancers.memory import Memory
from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.loads import ObjectMessages
from trimtab.support.users_code import run_file, user_code_errors


@dataclass(frozen=True)
class BalancingProblem:
    """What a user's balancer is given. PEs are numbered from 0, and the arrays are its own copies."""

    load: Floats  # of each object, on its home
    home: Ints  # each object's PE; -1 if it arrives from outside
    migratable: Flags
    pe_count: int
    speed: Floats  # of each PE
    background: Floats
    available: Flags
    max_moves: int | None
    memory: Memory | None = None  # None where the trace says nothing of it
    messages: ObjectMessages | None = None
    byte_cost: float = 0.0
    homing_cost: float = 0.0


UsersFunction = Callable[[BalancingProblem], ArrayLike]


@dataclass(frozen=True)
class NamedFunction:
    """A user's function under another name than its own."""

    name: str
    function: UsersFunction

    def __call__(self, problem: BalancingProblem) -> ArrayLike:
        return self.function(problem)


def from_function(function: UsersFunction, name: str | None = None) -> Balancer:
    def place(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
        with user_code_errors("it raised"):
            answer = function(_shown(problem, allowed))
        return Placement(_checked_mapping(answer, problem))

    return Balancer(name or _name_of(function), place, takes_budget=True, is_built_in=False)


def _name_of(function: UsersFunction) -> str:
    if isinstance(function, NamedFunction):
        return function.name
    if isinstance(function, partial):
        return _name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


def from_entry_point(point: EntryPoint) -> Balancer:
    with user_code_errors(f"the balancer {point.name} ({point.value}) cannot be loaded: it raised"):
        function = point.load()
    if not callable(function):
        raise InputError(f"the balancer {point.name} ({point.value}) is not a function")
    return from_function(function, point.name)


def from_file(path: Path, function_name: str) -> Balancer:
    with user_code_errors(f"the balancer {function_name} cannot be loaded from {path}: it raised"):
        module = run_file(path)
    function = getattr(module, function_name, None)
    if not callable(function):
        raise InputError(f"{path} has no function named {function_name}")
    return from_function(function, function_name)


def _shown(problem: Problem, allowed: int | None) -> BalancingProblem:
    pes = problem.pes
    return BalancingProblem(
        load=problem.load.copy(),
        home=problem.home.copy(),
        migratable=problem.migratable.copy(),
        pe_count=len(pes),
        speed=pes.speed.copy(),
        background=pes.background.copy(),
        available=pes.available.copy(),
        max_moves=allowed,
        memory=copy.deepcopy(problem.memory),
        messages=copy.deepcopy(problem.messages),
        byte_cost=problem.costs_per_byte.byte,
        homing_cost=problem.costs_per_byte.homing,
    )


def _checked_mapping(given: object, problem: Problem) -> Ints:
    answer = _one_for_each(given, len(problem.load))
    is_whole = answer.dtype.kind in "iuf" and (np.floor(answer) == answer).all()
    if len(answer) and not is_whole:
        raise InputError("it must return whole numbers")
    outside = np.flatnonzero((answer < 0) | (answer >= len(problem.pes)))
    if len(outside):
        at = outside[0]
        raise InputError(f"it put object {at} on PE {answer[at]}, out of the range 0 to {len(problem.pes) - 1}")
    moved = np.flatnonzero((answer != problem.home) & ~problem.migratable)
    if len(moved):
        raise InputError(f"it moved object {moved[0]}, which is pinned (not migratable)")
    return answer.astype(np.int32)


def _one_for_each(given: object, objects: int) -> np.ndarray:
    wanted = f"it must return a list or array with a PE for each of the {objects} objects"
    try:
        answer = np.asarray(given)
    except (ValueError, TypeError):
        raise InputError(f"{wanted}, but gave {reprlib.repr(given)}") from None
    if answer.ndim == 0:
        raise InputError(f"{wanted}, but gave {reprlib.repr(given)}")
    if answer.ndim > 1:
        raise InputError(f"{wanted}, but gave an array of shape {answer.shape}")
    if len(answer) != objects:
        raise InputError(f"{wanted}, but its answer has length {len(answer)}")
    return answer
