"""trim against GreedyRefine at equal migrations, and against itself at smaller budgets, on seeded instances."""

import numpy as np

from trimtab.balancers.bounds import ROUNDING
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy_refine import Candidates, winner
from trimtab.balancers.strategies.trim.search import trim
from trimtab.model.loads import Pes

INSTANCES = 200
LADDERS = 25
LOADS = (
    lambda rng, count: rng.lognormal(0, 0.7, count),
    lambda rng, count: rng.uniform(0.1, 1, count),
    lambda rng, count: rng.choice([2.0, 3.0], count),
    lambda rng, count: rng.choice(rng.uniform(1, 5, 4), count),
    lambda rng, count: rng.exponential(0.01, count),
)


def instance(seed):
    """32 to 512 PEs with 2 to 32 objects each, dealt in turn or at random. One in four has background load."""
    rng = np.random.default_rng(seed)
    pes = rng.choice([32, 64, 128, 256, 512])
    count = pes * rng.choice([2, 3, 4, 8, 32])
    load = LOADS[seed % len(LOADS)](rng, count)
    home = np.arange(count) % pes if rng.random() < 0.5 else rng.integers(pes, size=count)
    background = rng.random(pes) * load.mean() if seed % 4 == 3 else np.zeros(pes)
    machine = Pes(np.arange(pes), np.ones(pes), background, np.ones(pes, bool))
    return Problem(load, load, np.zeros(count), home.astype(np.int32), np.ones(count, bool), machine)


def _ratio_to_greedy_refine(problem):
    candidates = Candidates(problem)
    theirs = candidates.mapping(winner(candidates.table(), len(problem.load)))
    return problem.max_load(trim(problem, problem.migrations(theirs))) / problem.max_load(theirs)


def _rises(problem):
    """How many budgets of a ladder give a higher load than a smaller one. Each share comes with the next two counts."""
    count = len(problem.load)
    shares = [int(count * share) + more for share in (0.02, 0.05, 0.1, 0.2, 0.5) for more in range(3)]
    loads = np.array([problem.max_load(trim(problem, budget)) for budget in sorted({*shares, count})])
    return np.count_nonzero(loads > np.minimum.accumulate(loads) * (1 + ROUNDING))


def rows(*_):
    ratios = np.array([_ratio_to_greedy_refine(instance(seed)) for seed in range(INSTANCES)])
    higher = np.count_nonzero(ratios > 1 + ROUNDING)
    yield f"trim above greedy-refine's load, of {INSTANCES}", higher, 0, "instances"
    yield "  below it", np.count_nonzero(ratios < 1 - ROUNDING), None, "instances"
    rises = sum(_rises(instance(seed)) for seed in range(LADDERS))
    yield f"trim worse than at a smaller budget, {LADDERS} ladders", rises, 0, "budgets"
