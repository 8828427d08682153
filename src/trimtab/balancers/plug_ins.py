"""Users' own balancers: loading one, showing it the problem, and checking its answer."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints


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


UsersFunction = Callable[[BalancingProblem], ArrayLike]


def from_function(function: UsersFunction, name: str | None = None) -> Balancer:
    def place(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
        with _blamed("it raised"):
            answer = np.asarray(function(_shown(problem, allowed)))
        return Placement(_checked(answer, problem))

    name = name or getattr(function, "__name__", type(function).__name__)
    return Balancer(str(name), place, takes_budget=True, is_built_in=False)


def from_entry_point(point: EntryPoint) -> Balancer:
    with _blamed(f"the balancer {point.name} ({point.value}) cannot be loaded: it raised"):
        return from_function(point.load(), point.name)


def from_file(path: Path, function_name: str) -> Balancer:
    """The file may import its neighbours, as a script does."""
    module = ModuleType(f"trimtab_balancer_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pickle look their module up
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    with _blamed(f"the balancer {function_name} cannot be loaded from {path}: it raised"):
        # Compiled here, since Python's cache misses an edit that keeps the file's size and time.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    function = getattr(module, function_name, None)
    if not callable(function):
        raise InputError(f"{path} has no function named {function_name}")
    return from_function(function, function_name)


def modules_under(folder: Path) -> list[Path]:
    """The source files imported so far from `folder`, but for those of the libraries installed there."""
    folder = folder.resolve()
    found = []
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        top = name.partition(".")[0]
        if file and (Path(file).is_relative_to(folder / top) or Path(file) == folder / f"{top}.py"):
            found.append(Path(file))
    return sorted(found)


@contextmanager
def _blamed(lead: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and not _is_users(error):
            raise
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        own = [frame for frame in frames if "contextlib" not in frame.filename]
        place = f" ({Path(own[0].filename).name}, line {own[0].lineno})" if own else ""
        raise InputError(f"{lead} {type(error).__name__}{place}: {error}") from error


def _is_users(stop: SystemExit) -> bool:
    """trimtab's own handler of SIGTERM exits with 128 plus the signal's number."""
    return not (isinstance(stop.code, int) and stop.code > 128)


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
    )


def _checked(answer: np.ndarray, problem: Problem) -> Ints:
    objects = len(problem.load)
    if answer.shape != (objects,):
        gave = f"{len(answer)} values" if answer.ndim == 1 else f"{answer!r:.60}" if answer.ndim == 0 else "a table"
        raise InputError(f"it must return a PE for each of the {objects} objects, but gave {gave}")
    if objects and (answer.dtype.kind not in "iuf" or not (np.floor(answer) == answer).all()):
        raise InputError("it must return whole numbers")
    outside = np.flatnonzero((answer < 0) | (answer >= len(problem.pes)))
    if len(outside):
        at = outside[0]
        raise InputError(f"it put object {at} on PE {answer[at]}, out of the range 0 to {len(problem.pes) - 1}")
    moved = np.flatnonzero((answer != problem.home) & ~problem.migratable)
    if len(moved):
        raise InputError(f"it moved object {moved[0]}, which is pinned (not migratable)")
    return answer.astype(np.int32)
