"""trim under memory limits and costs: against hand-worked cases, an exact solver, and its peers' results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from support import shared

from trimtab import api
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.trim.limited import state as states
from trimtab.balancers.strategies.trim.limited.enumeration import all_placements, is_tiny
from trimtab.balancers.strategies.trim.search import trim as by_load_alone
from trimtab.model.loads import Blocks, Costs, ObjectMessages, Pes, Phase


def problem_of(load, home, pes, limit=None, block=None, block_size=None, **more):
    home = np.array(home, np.int32)
    plain = Pes.plain(np.arange(pes))
    limited = plain if limit is None else replace(plain, memory=np.broadcast_to(limit, pes).astype(float))
    if block is not None:
        sizes = np.array(block_size, float)
        more["blocks"] = Blocks(np.array(block), pd.RangeIndex(len(sizes)), sizes, np.arange(len(sizes)) % pes)
    movable = more.pop("migratable", np.ones(len(home), bool))
    return Problem.of(Phase(0, pd.RangeIndex(len(home)), home, np.array(load, float), movable, limited, **more))


def placed(problem, **limits):
    return built_in("trim").place(problem, Limits(**limits), 0).mapping


def with_everything(seed, objects, pes):
    random = np.random.default_rng(seed)
    source, target = random.integers(objects, size=(2, 2 * objects))
    problem = problem_of(
        random.uniform(1, 9, objects),
        random.integers(pes, size=objects),
        pes,
        limit=12 + 3 * objects / pes,
        block=random.integers(-1, 4, objects),
        block_size=[2, 3, 4, 5],
        memory=random.integers(1, 4, objects).astype(float),
        working_memory=random.integers(0, 3, objects).astype(float),
        messages=ObjectMessages(source, target, random.uniform(0, 9, 2 * objects), np.ones(2 * objects)),
        costs=Costs(byte=0.1, homing=0.2),
        migratable=random.random(objects) < 0.9,
    )
    return replace(problem, pes=replace(problem.pes, background=random.random(pes)))


def test_the_cost_model_by_hand():
    messages = ObjectMessages(np.array([0, 2, 0]), np.array([2, 1, 1]), np.array([30.0, 50, 99]), np.ones(3))
    problem = problem_of(
        [1, 2, 4],
        [0, 0, 1],
        2,
        block=[0, 0, 0],
        block_size=[100],
        memory=np.array([1.0, 2, 3]),
        working_memory=np.array([10.0, 20, 5]),
        messages=messages,
        costs=Costs(byte=0.1, homing=0.01),
    )
    assert problem.pe_times(problem.home).tolist() == [3 + 5, 4 + 5 + 1]
    assert problem.memory.by_pe(problem.home).tolist() == [100 + 3 + 20, 100 + 3 + 5]


def test_a_swap_where_a_move_would_not_fit():
    problem = problem_of([4, 4, 1], [0, 0, 1], 2, limit=[12, 8], memory=np.full(3, 6.0))
    mapping = placed(problem)
    assert (problem.max_load(mapping), mapping[2], problem.migrations(mapping)) == (5, 0, 2)


def test_objects_with_no_load_are_brought_within_the_limit_or_as_near_as_can_be():
    # 20 objects are too many to enumerate, and the bound on the time is 0.
    problem = problem_of(np.zeros(20), np.zeros(20), 2, limit=9, memory=np.ones(20))
    assert problem.memory_excess(placed(problem)).sum() == 20 - 2 * 9


def test_objects_with_no_load_are_placed_by_their_messages():
    chain = ObjectMessages(np.arange(19), np.arange(1, 20), np.ones(19), np.ones(19))
    problem = problem_of(np.zeros(20), np.arange(20) % 2, 2, messages=chain, costs=Costs(byte=1))
    assert problem.max_time(placed(problem, max_moves=2)) < problem.max_time(problem.home)


def test_many_pinned_objects_with_blocks_make_a_problem_too_large_to_enumerate():
    def with_one_movable(objects, pes):
        each = np.arange(objects)
        return problem_of(np.ones(objects), each % pes, pes, 99, each, np.ones(objects), migratable=each == 0)

    assert is_tiny(with_one_movable(40, 20))
    assert not is_tiny(with_one_movable(4000, 200))


def test_neighbours_stay_together_once_a_byte_costs_more_than_it_saves():
    talking = ObjectMessages(np.array([0]), np.array([1]), np.array([10.0]), np.ones(1))
    for byte_cost, migrations in ((0.09, 1), (0.11, 0)):
        problem = problem_of([1, 1], [0, 0], 2, messages=talking, costs=Costs(byte_cost))
        assert problem.migrations(placed(problem)) == migrations


@pytest.mark.parametrize("seed", range(3))
def test_the_running_totals_and_the_enumeration_agree_with_the_model(seed):
    problem = with_everything(seed, objects=7, pes=3)
    placements, overflow, time = all_placements(problem)
    state = states.state_of(problem, problem.home)
    for row in np.random.default_rng(seed).integers(len(placements), size=10):
        mapping = placements[row]
        for one in np.flatnonzero(mapping != state.place):
            states.move._python(state, one, mapping[one])
            states.keep._python(state)
        assert [states.time_of._python(state, pe) for pe in range(3)] == pytest.approx(problem.pe_times(mapping))
        room = [states.room_of._python(state, pe) for pe in range(3)]
        assert room == pytest.approx(problem.memory.limit - problem.memory.by_pe(mapping), abs=1e-9)
        assert state.counters[states.MIGRATIONS] == problem.migrations(mapping)
        assert (time[row], overflow[row]) == pytest.approx(
            (problem.max_time(mapping), problem.memory_excess(mapping).sum())
        )


def exact_optimum(problem):
    """The least maximum load within the limits, or None. Variables: object on PE, block on PE, and that load."""
    memory = problem.memory
    objects, blocks, pes = len(problem.load), len(memory.block_size), len(problem.pes)
    each_pe = np.eye(pes)
    uses = (memory.block[:, None] == np.arange(blocks)).astype(float)

    def rows(of_objects, of_blocks, of_load):
        return np.hstack([of_objects, of_blocks, np.full((len(of_objects), 1), of_load)])

    constraints = [
        LinearConstraint(rows(np.kron(np.eye(objects), np.ones(pes)), np.zeros((objects, blocks * pes)), 0), 1, 1),
        LinearConstraint(rows(np.kron(problem.load, each_pe), np.zeros((pes, blocks * pes)), -1), ub=0),
        LinearConstraint(rows(np.eye(objects * pes), -np.kron(uses, each_pe), 0), ub=0),
        LinearConstraint(
            rows(np.kron(memory.footprint, each_pe), np.kron(memory.block_size, each_pe), 0), ub=memory.limit
        ),
    ]
    is_flag = np.append(np.ones((objects + blocks) * pes), 0)
    return milp(
        1 - is_flag, constraints=constraints, integrality=is_flag, bounds=Bounds(0, np.where(is_flag, 1, np.inf))
    ).fun


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_small_cases_against_an_exact_solver(seed):
    random = np.random.default_rng(seed)
    sizes = {
        "block": np.arange(14) % 5,
        "block_size": random.integers(4, 9, 5),
        "memory": random.integers(1, 4, 14) * 1.0,
    }
    problem = problem_of(random.integers(1, 20, 14), random.integers(3, size=14), 3, limit=20 + seed % 5, **sizes)
    optimum = exact_optimum(problem)
    mapping = placed(problem)
    assert problem.memory_excess(mapping).any() == (optimum is None)
    if optimum is not None:
        assert problem.max_load(mapping) == pytest.approx(optimum)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_a_tight_limit_that_can_be_kept_is_kept(seed):
    """Each PE's 100 bytes are cut into five objects, which are then dealt out at random."""
    random = np.random.default_rng(seed)
    memory = random.multinomial(100, random.dirichlet(np.full(5, 3)), size=12).ravel().astype(float)
    problem = problem_of(random.uniform(1, 9, 60), random.integers(12, size=60), 12, limit=100, memory=memory)
    assert not problem.memory_excess(placed(problem)).any()


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0, 3, 12])
def test_budgets_and_pinned_objects_hold_and_nothing_gets_worse(budget):
    problem = with_everything(1, objects=40, pes=5)
    mapping = placed(problem, max_moves=budget)
    assert problem.migrations(mapping) <= budget
    assert (mapping == problem.home)[~problem.migratable].all()
    score = [(problem.memory_excess(one).sum(), problem.max_time(one)) for one in (mapping, problem.home)]
    assert score[0] < score[1] or budget == 0


@pytest.mark.slow
def test_counting_messages_beats_balancing_by_load_alone():
    side = 24
    row, column = np.indices((side, side)).reshape(2, -1)
    cells = np.arange(side * side).reshape(side, side)
    neighbours = np.concatenate([np.roll(cells, step, axis).ravel() for axis in (0, 1) for step in (1, -1)])
    messages = ObjectMessages(np.tile(cells.ravel(), 4), neighbours, np.ones(len(neighbours)), np.ones(len(neighbours)))
    load = np.where((row < 8) & (column < 8), 2.0, 1.0)
    problem = problem_of(load, row // 8 * 3 + column // 8, 9, messages=messages, costs=Costs(0.5))
    with_square_tiles = load.sum() / 9 + 0.5 * 4 * 8
    assert problem.max_time(placed(problem)) < 1.03 * with_square_tiles < problem.max_time(by_load_alone(problem))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "load", "lbaf_migrations"),
    [("challenging_toy_fewer_tasks", 1005, 238), ("challenging_toy_hundreds_tasks", 100_200, 19_048)],
)
def test_lbafs_memory_bound_problems(name, load, lbaf_migrations):
    [row] = api.balance(shared(f"vt/{name}"), "trim", max_memory="8GB").tables["summary"].itertuples()
    assert row.max_memory <= 8e9
    assert row.load_bound <= row.max_load <= load
    assert row.migrations < lbaf_migrations
