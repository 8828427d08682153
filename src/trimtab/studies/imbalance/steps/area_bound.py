"""The area bound of many steps at once: the least time in which resource types could share a step's work."""

from itertools import pairwise

import numpy as np

from trimtab.errors import TrimtabError
from trimtab.model.arrays import Floats, Ints

JOBS_PER_PROGRAMME = 400
"""Steps are solved as the blocks of one linear programme. Past this size the solver slows down."""
MAX_COEFFICIENT = 1e12
"""The solver refuses far larger ones, and a type that is this slow gets no work anyway."""
TOLERANCE = 1e-10


def area_bounds(step: Ints, time: Floats, counts: Floats) -> Floats:
    """Return the bound of each step, which has `counts[step]` resources of each type; infinite if work has nowhere to
    run.

    A job is all the work of one kind in one step. `step` is sorted, and `time[job, type]` is what the whole job would
    take on one resource of the type, or NaN where it cannot run.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        alone = np.where(counts[step] > 0, time / counts[step], np.nan)  # the job's time if one type does it all
    able_types = (~np.isnan(alone)).sum(axis=1)

    # A job that only one type can run is a fixed load on that type.
    is_fixed = able_types == 1
    fixed = np.zeros(counts.shape)
    np.add.at(fixed, step[is_fixed], np.nan_to_num(alone[is_fixed]))
    bounds = fixed.max(axis=1)

    is_free = able_types > 1
    free_step = step[is_free]
    free = alone[is_free]
    # Each programme starts at a step's first job, so that no step is split.
    starts = np.unique(np.searchsorted(free_step, free_step[::JOBS_PER_PROGRAMME]))
    for low, high in pairwise([*starts, len(free_step)]):
        solved, block = np.unique(free_step[low:high], return_inverse=True)
        bounds[solved] = _solve(block, free[low:high], fixed[solved])

    bounds[step[able_types == 0]] = np.inf
    return bounds


def _solve(block: Ints, alone: Floats, fixed: Floats) -> Floats:
    """Return the bound of each block, which is one step.

    The variables are each job's share on each type that can run it, and then each block's bound. The sum of the bounds
    is minimised. A job's shares add up to 1, and no type's load in a block exceeds the block's bound.
    """
    from scipy.optimize import linprog
    from scipy.sparse import coo_array

    blocks, types = fixed.shape
    # Each block is scaled to a bound near 1, so that the solver's tolerances are relative.
    scale = np.bincount(block, np.nanmin(alone, axis=1), blocks) + fixed.max(axis=1)
    scale[scale == 0] = 1.0
    job, on_type = np.nonzero(~np.isnan(alone))
    shares = len(job)
    variables = shares + blocks
    share_column = np.arange(shares)

    # A row for each block and type: the load of its shares - the bound <= -its fixed load.
    load_rows = np.arange(blocks * types)
    share_row = block[job] * types + on_type
    share_load = np.minimum(alone[job, on_type] / scale[block[job]], MAX_COEFFICIENT)
    bound_column = shares + load_rows // types
    values = np.concatenate([share_load, -np.ones(len(load_rows))])
    rows = np.concatenate([share_row, load_rows])
    columns = np.concatenate([share_column, bound_column])

    is_a_bound = np.arange(variables) >= shares
    solution = linprog(
        is_a_bound,
        A_ub=coo_array((values, (rows, columns)), shape=(len(load_rows), variables)),
        b_ub=-(fixed / scale[:, None]).ravel(),
        A_eq=coo_array((np.ones(shares), (job, share_column)), shape=(len(alone), variables)),
        b_eq=np.ones(len(alone)),
        method="highs-ds",
        options={"presolve": False, "primal_feasibility_tolerance": TOLERANCE, "dual_feasibility_tolerance": TOLERANCE},
    )
    if not solution.success:
        raise TrimtabError(f"the area bound could not be solved: {solution.message}")
    return solution.x[is_a_bound] * scale
