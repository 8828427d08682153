"""The area bound of many steps at once: the least time in which resource types could share a step's work."""

from itertools import pairwise

import numpy as np

from trimtab.errors import TrimtabError
from trimtab.model.arrays import Floats, Ints

JOBS_PER_PROGRAMME = 400
"""Steps are solved as the blocks of one linear programme. Past this size the solver slows down."""


def area_bounds(step: Ints, time: Floats, counts: Floats) -> Floats:
    """The bound of each step, which has `counts[step]` resources of each type; infinite if work has nowhere to run.

    A job is all the work of one kind in one step. `step` is sorted, and `time[job, type]` is what
    the whole job would take on one resource of the type, or NaN where it cannot run.
    """
    steps, types = counts.shape
    with np.errstate(divide="ignore", invalid="ignore"):
        alone = np.where(counts[step] > 0, time / counts[step], np.nan)
    options = (~np.isnan(alone)).sum(axis=1)
    tied_down = options == 1
    fixed = np.stack(
        [np.bincount(step[tied_down], np.nan_to_num(alone[tied_down, one]), steps) for one in range(types)], axis=1
    ).astype(float)
    bounds = fixed.max(axis=1)
    free_step, free = step[options > 1], alone[options > 1]
    starts = np.unique(np.searchsorted(free_step, free_step[::JOBS_PER_PROGRAMME]))
    for low, high in pairwise([*starts, len(free_step)]):
        solved, block = np.unique(free_step[low:high], return_inverse=True)
        bounds[solved] = _solve(block, free[low:high], fixed[solved])
    bounds[step[options == 0]] = np.inf
    return bounds


def _solve(block: Ints, alone: Floats, fixed: Floats) -> Floats:
    """Variables: each job's share on each type that can run it, then each block's bound."""
    from scipy.optimize import linprog
    from scipy.sparse import coo_array

    blocks, types = fixed.shape
    # Each block is scaled to a bound near 1, so that the solver's tolerances are relative.
    scale = np.bincount(block, np.nanmin(alone, axis=1), blocks) + fixed.max(axis=1)
    scale[scale == 0] = 1.0
    job, on_type = np.nonzero(~np.isnan(alone))
    shares, limits = np.arange(len(job)), np.arange(blocks * types)
    columns = len(job) + blocks
    loads = coo_array(
        (
            np.concatenate([np.minimum(alone[job, on_type] / scale[block[job]], 1e12), -np.ones(len(limits))]),
            (
                np.concatenate([block[job] * types + on_type, limits]),
                np.concatenate([shares, len(job) + limits // types]),
            ),
        ),
        shape=(len(limits), columns),
    )
    solution = linprog(
        np.arange(columns) >= len(job),
        A_ub=loads,
        b_ub=-(fixed / scale[:, None]).ravel(),
        A_eq=coo_array((np.ones(len(job)), (job, shares)), shape=(len(alone), columns)),
        b_eq=np.ones(len(alone)),
        method="highs-ds",
        options={"presolve": False, "primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not solution.success:
        raise TrimtabError(f"the area bound could not be solved: {solution.message}")
    return solution.x[len(job) :] * scale
