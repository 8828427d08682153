"""`trim` on plain arrays, for use inside another program."""

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveInt

from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import UNLIMITED, Limits
from trimtab.balancers.names import Budget
from trimtab.balancers.problem import Problem, home_speed
from trimtab.errors import InputError
from trimtab.model.arrays import Floats, Ints
from trimtab.model.loads import FOREIGN, Pes
from trimtab.options import Section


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
) -> Ints:
    """Each object's new PE. `load`, `home` and `migratable` are by object, and the last three by PE."""
    options = _Options.checked({"pe_count": pe_count, "max_moves": max_moves, "max_load": max_load}, "trim")
    loads = _numbers(load, "load")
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
    problem = Problem(loads, loads * home_speed(on_pe, pes), np.zeros(len(loads)), on_pe, movable, pes)
    balancer = built_in("trim")
    limits = Limits(options.max_moves, options.max_load)
    return balancer.function(problem, limits, balancer.allowed(limits, len(loads))).mapping


def _one_each(given: ArrayLike, name: str, count: int, least: int = 0) -> Floats:
    """A single number stands for all."""
    values = _numbers(given, name, least)
    if values.ndim == 0:
        return np.full(count, values)
    if values.shape != (count,):
        raise InputError(f"trim: {name} must be one number, or a flat list of {count}")
    return values


def _numbers(given: ArrayLike, name: str, least: int = 0) -> Floats:
    try:
        values = np.array(given, float)
    except (ValueError, TypeError):
        raise InputError(f"trim: {name} must be a flat list of numbers") from None
    if not (np.isfinite(values) & (values >= least)).all():
        raise InputError(f"trim: {name} must hold finite numbers, {least} or more")
    return values
