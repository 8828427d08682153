from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds as Box
from scipy.optimize import LinearConstraint, milp
from support import FIXTURES, RESOURCES, phase, shared

from trimtab.analysis.placements.known_loads import balance_phase
from trimtab.balancers.balancer import built_in
from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.limits import UNLIMITED, Limits
from trimtab.balancers.names import built_in_names
from trimtab.balancers.problem import Problem
from trimtab.readers.traces import read_loads
from trimtab.studies.frequency.views import two_term


def trim(problem, max_moves=None, max_load=None):
    limits = Limits(UNLIMITED if max_moves is None else max_moves, max_load)
    return built_in("trim").place(problem, limits, 0).mapping


def random_phase(seed, objects=10, pes=4):
    """Speeds, background, a pinned and a foreign object and an unavailable PE, each in some of the seeds."""
    rng = np.random.default_rng(seed)
    home = rng.choice(pes, objects, p=rng.dirichlet(np.ones(pes)))
    home[0], home[1] = 0, -1 if seed % 5 == 0 else home[1]
    options = {
        "speed": rng.choice([0.5, 1, 2], pes).tolist() if seed % 2 else None,
        "background": rng.random(pes).tolist() if seed % 3 else None,
        "pinned": [0] * (seed % 4 == 0),
        "unavailable": [pes - 1] * (seed % 7 == 0),
    }
    return phase(rng.lognormal(0, 0.8, objects), home, pes, **options)


def optimum(problem, budget=None, max_load=None):
    """The least maximum load within `budget`, or the fewest migrations within `max_load`, by HiGHS."""
    count, pes = len(problem.load), len(problem.pes)
    cost = problem.work[:, None] / problem.pes.speed + problem.stall[:, None]
    away = np.arange(pes) != problem.home[:, None]
    loads = np.c_[np.tile(np.eye(pes), count) * cost.ravel(), -np.ones(pes)][problem.pes.available]
    constraints = [
        LinearConstraint(np.c_[np.kron(np.eye(count), np.ones(pes)), np.zeros(count)], 1, 1),
        LinearConstraint(loads, ub=-problem.pes.background[problem.pes.available]),
        LinearConstraint(np.r_[away.ravel(), 0], ub=count if budget is None else budget),
    ]
    allowed = problem.pes.available & (problem.migratable[:, None] | ~away)
    goal = np.r_[np.zeros(count * pes), 1] if max_load is None else np.r_[away.ravel(), 0]
    limits = Box(0, np.r_[allowed.ravel(), max_load or np.inf])
    return milp(
        goal,
        constraints=constraints,
        bounds=limits,
        integrality=np.r_[np.ones(count * pes), 0],
        options={"mip_rel_gap": 0},
    ).fun


def test_bounds_by_hand():
    bounds = Bounds(Problem.of(phase([5, 3, 2, 1, 1], [0, 0, 0, 0, 1], 3)))
    assert [bounds.load(budget) for budget in (0, 1, 2, None)] == [11, 6, 5, 5]
    assert [bounds.migrations(load) for load in (11, 10, 6, 5, 2)] == [0, 1, 1, 2, 3]


def test_a_swap_is_found_where_no_move_helps():
    problem = Problem.of(phase([3, 3, 2, 2], [0, 0, 1, 1]))
    assert problem.max_load(trim(problem, 1)) == 6
    assert (problem.max_load(mapping := trim(problem, 2)), problem.migrations(mapping)) == (5, 2)


def test_a_load_out_of_reach_is_flagged_with_the_best_there_is():
    row = balance_phase(phase([4, 3, 1], [0, 0, 0]), built_in("trim"), Limits(max_load=3)).summary
    assert (row["max_load"], row["migrations"], row["reached_load"]) == (4, 1, False)


def test_against_exact_optima():
    gaps, extra_moves = [], []
    for seed in range(40):
        made = random_phase(seed)
        problem = (
            two_term(made, made.pes.speed, np.random.default_rng(seed).random(10))
            if seed % 4 == 1
            else Problem.of(made)
        )
        bounds = Bounds(problem)
        for budget in (bounds.forced + 2, 10):
            best = optimum(problem, budget)
            assert bounds.load(budget) <= best + 1e-6
            gaps.append(problem.max_load(trim(problem, budget)) / best - 1)
        fewest, mapping = round(optimum(problem, max_load=best * 1.05)), trim(problem, max_load=best * 1.05)
        assert bounds.migrations(best * 1.05) <= fewest
        assert problem.max_load(mapping) <= best * 1.05 * (1 + 1e-9)
        extra_moves.append(problem.migrations(mapping) - fewest)
    assert -1e-6 < min(gaps) <= max(gaps) < 1e-4
    assert not any(extra_moves)


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(2, 7), st.sampled_from([None, 0, 1, 3, 100]))
def test_invariants(seed, objects, pes, budget):
    made = random_phase(seed, objects, pes)
    problem = Problem.of(made)
    mapping, bounds = trim(problem, budget), Bounds(problem)
    assert not problem.stranded(mapping).any()
    assert (mapping == problem.home)[~problem.migratable].all()
    assert bounds.migrations(problem.max_load(mapping)) <= problem.migrations(mapping)
    assert budget is None or problem.migrations(mapping) <= max(budget, bounds.forced)
    assert bounds.forced or problem.max_load(mapping) <= problem.max_load(problem.home)
    assert budget is not None or problem.max_load(mapping) <= 1.003 * problem.max_load(trim(problem, objects))
    in_ms = replace(made, load=made.load * 1000, pes=replace(made.pes, background=made.pes.background * 1000))
    assert np.array_equal(trim(Problem.of(in_ms), budget), mapping)


@pytest.mark.parametrize("strategy", built_in_names())
@pytest.mark.parametrize(
    "made", [phase([], []), phase([0, 0], [0, 0]), phase([1], [0], 1), phase([1, 2], [0, 0], pinned=[0, 1])]
)
def test_phases_with_nothing_to_balance(strategy, made):
    assert balance_phase(made, built_in(strategy), Limits()).summary["max_load"] == made.load.sum()


@pytest.mark.parametrize("where", ["own", "shared"])
def test_trim_beats_greedy_refine(where):
    folders = (
        [*FIXTURES.glob("charm/*/"), RESOURCES / "stencil3d"]
        if where == "own"
        else [*shared("charm").glob("*/*/"), *shared("vt").glob("*/")]
    )
    ratios = []
    for made in (made for folder in folders for made in read_loads(folder)):
        problem = Problem.of(made)
        peak_by_moves = {}
        for budget in ("1%", "5%", "20%", "100%"):
            theirs = built_in("greedy-refine").place(problem, Limits(budget), 0).mapping
            peak_by_moves[problem.migrations(theirs)] = problem.max_load(theirs)
        for moves, peak in peak_by_moves.items():
            assert problem.max_load(trim(problem, moves)) <= peak * (1 + ROUNDING)
        ours = trim(problem, max_load=1.001 * problem.max_load(theirs))
        assert problem.max_load(ours) <= 1.001000001 * problem.max_load(theirs)
        assert problem.migrations(ours) <= problem.migrations(theirs)
        ratios += [problem.migrations(ours) / problem.migrations(theirs)] if problem.migrations(theirs) else []
    assert np.median(ratios) <= (0.5 if where == "shared" else 1)


def test_trim_reaches_lbaf_with_385_migrations():
    name = "nolb-8color-16nodes-every50phases"
    lbaf = pd.read_csv(shared("vt/lbaf_results.csv")).query("dataset == @name and repeat == 0").set_index("phase")
    rows = pd.DataFrame(
        balance_phase(made, built_in("trim"), Limits(max_load=lbaf["final_max_load"][made.id])).summary
        for made in read_loads(shared(f"vt/{name}"))
    )
    assert rows["reached_load"].all()
    assert rows["migrations_bound"].sum() <= rows["migrations"].sum() <= 385
