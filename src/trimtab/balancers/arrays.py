"""`trim` on plain arrays, for use inside another program."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveInt

from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import UNLIMITED, Limits
from trimtab.balancers.memory import Memory
from trimtab.balancers.names import TRIM, Budget
from trimtab.balancers.problem import Problem, home_speed
from trimtab.errors import InputError
from trimtab.model.arrays import Floats, Ints
from trimtab.model.loads import FOREIGN, NO_BLOCK, Pes
from trimtab.support.options import Section


class _Options(Section):
    pe_count: PositiveInt
    max_moves: Budget = UNLIMITED
    max_load: NonNegativeFloat | None = None


def trim(
    load: ArrayLike,
    home: ArrayLike,
    pe_count: int,
    *,
    max_moves: int | str | None = None,
    max_load: float | None = None,
    migratable: ArrayLike = True,
    speed: ArrayLike = 1.0,
    background: ArrayLike = 0.0,
    available: ArrayLike = True,
    max_memory: ArrayLike | None = None,
    footprint: ArrayLike = 0.0,
    working_memory: ArrayLike = 0.0,
    block: ArrayLike = NO_BLOCK,
    block_bytes: ArrayLike = 0.0,
    pe_working_memory: ArrayLike = 0.0,
) -> Ints:
    """Return each object's new PE. It warns if it finds no placement within `max_memory`.

    `speed`, `background`, `available`, `max_memory` and `pe_working_memory` are by PE, and the other arrays by object.
    Except in `load`, a single value stands for a whole array. A `home` of -1 is outside, and a `block` of -1 is none.
    Objects from outside or on an unavailable PE move even if that exceeds `max_moves`.
    If `max_load` is out of reach, the result is the best placement found.
    """
    options = _Options.checked({"pe_count": pe_count, "max_moves": max_moves, "max_load": max_load}, "trim")
    loads = _checked_numbers(load, "load")
    if loads.ndim != 1:
        raise InputError("trim: load must be a flat list of numbers")
    homes = _one_each(home, "home", len(loads), least=FOREIGN)
    if (homes % 1 != 0).any() or (homes >= options.pe_count).any():
        raise InputError(f"trim: home must hold whole numbers below {options.pe_count}")
    pes = Pes(
        ids=np.arange(options.pe_count),
        speed=_one_each(speed, "speed", options.pe_count),
        background=_one_each(background, "background", options.pe_count),
        available=_one_each(available, "available", options.pe_count) != 0,
    )
    if not pes.speed.all():
        raise InputError("trim: speed must be above 0")
    movable = _one_each(migratable, "migratable", len(loads)) != 0
    if (~movable & (homes == FOREIGN)).any():
        raise InputError("trim: an object that arrives from outside must be migratable")
    on_pe = homes.astype(np.int32)
    of_object, block_size = _checked_blocks(block, block_bytes, len(loads))
    memory_limit = np.inf if max_memory is None else max_memory
    memory = Memory(
        footprint=_one_each(footprint, "footprint", len(loads)),
        working=_one_each(working_memory, "working_memory", len(loads)),
        block=of_object,
        block_size=block_size,
        block_home=np.full(len(block_size), FOREIGN),
        base=_one_each(pe_working_memory, "pe_working_memory", options.pe_count),
        limit=_one_each(memory_limit, "max_memory", options.pe_count, allows_infinity=True),
    )
    if unfit := memory.fits_nowhere():
        raise InputError(
            f"trim: max_memory of {unfit.limit:,.15g} is below what one object needs: "
            f"object {unfit.position} needs {unfit.needed:,.15g} on a PE of its own"
        )
    work = loads * home_speed(on_pe, pes)
    problem = Problem(loads, work, np.zeros(len(loads)), on_pe, movable, pes, memory if memory.is_limited else None)
    balancer = built_in(TRIM)
    limits = Limits(options.max_moves, options.max_load)
    mapping = balancer.function(problem, limits, balancer.allowed(limits, len(loads))).mapping
    excess = problem.memory_excess(mapping)
    if excess.any():
        warnings.warn(f"trim: PE {excess.argmax()} is {excess.max():,.15g} over its max_memory", stacklevel=2)
    return mapping


def _checked_blocks(block: ArrayLike, block_bytes: ArrayLike, objects: int) -> tuple[Ints, Floats]:
    """Return each object's block by position, and each block's size."""
    ids = _one_each(block, "block", objects, least=NO_BLOCK)
    sizes = _one_each(block_bytes, "block_bytes", objects)
    if (ids % 1 != 0).any():
        raise InputError("trim: block must hold whole numbers, and -1 for an object that has none")
    users = np.flatnonzero(ids != NO_BLOCK)
    _, first_user, positions = np.unique(ids[users], return_index=True, return_inverse=True)
    block_size = sizes[users[first_user]]
    differing = users[sizes[users] != block_size[positions]]
    if len(differing):
        raise InputError(f"trim: block {ids[differing[0]]:.0f} has two sizes in block_bytes")
    of_object = np.full(objects, NO_BLOCK)
    of_object[users] = positions
    return of_object, block_size


def _one_each(given: ArrayLike, name: str, count: int, least: int = 0, allows_infinity: bool = False) -> Floats:
    """Return `count` checked numbers. A single number stands for all."""
    values = _checked_numbers(given, name, least, allows_infinity)
    if values.ndim == 0:
        return np.full(count, values)
    if values.shape != (count,):
        raise InputError(f"trim: {name} must be one number, or a flat list of {count}")
    return values


def _checked_numbers(given: ArrayLike, name: str, least: int = 0, allows_infinity: bool = False) -> Floats:
    try:
        values = np.array(given, float)
    except (ValueError, TypeError):
        raise InputError(f"trim: {name} must be a flat list of numbers") from None
    if not ((np.isfinite(values) | allows_infinity) & (values >= least)).all():
        raise InputError(f"trim: {name} must hold finite numbers, {least} or more")
    return values
