"""trim is never above GreedyRefine at equal migrations, and a larger budget never does worse."""

import numpy as np
import pytest
from support import FIXTURES, phase

from trimtab.balancers.bounds import ROUNDING
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy_refine import Candidates
from trimtab.balancers.strategies.trim import search
from trimtab.balancers.strategies.trim.greedy import relabelled
from trimtab.balancers.strategies.trim.instance import Reduction
from trimtab.balancers.strategies.trim.ladder import Ladder
from trimtab.balancers.strategies.trim.search import trim
from trimtab.readers.traces import read_loads


@pytest.fixture
def little_effort(monkeypatch):
    """A search that often fails shows whether a promise rests on luck."""
    monkeypatch.setattr(search, "EFFORT", 3_000)
    monkeypatch.setattr(search, "EFFORT_AT_LOWEST_LOAD", 1_000)


def crowded(seed):
    """2 to 4 objects on each of 16 PEs. Some seeds have few distinct loads, unequal PEs, or objects that must move."""
    rng = np.random.default_rng(seed)
    count = 16 * (2 + seed % 3)
    load = rng.choice([0, 2, 3, 7], count) if seed % 4 == 0 else rng.uniform(0.1, 1, count)
    home = [0, *rng.integers(16, size=count - 1)]
    if seed % 2 == 0:
        return Problem.of(phase(load, home, 16))
    speed = rng.choice([0.7, 1], 16).tolist()
    return Problem.of(phase(load, home, 16, speed=speed, pinned=[0], unavailable=[15]))


def fixture(name):
    return Problem.of(read_loads(FIXTURES / "loads" / name).phase(0))


@pytest.mark.parametrize("seed", range(6))
def test_one_more_migration_never_does_worse(little_effort, seed):
    problem = crowded(seed)
    loads = np.array([problem.max_load(trim(problem, budget)) for budget in range(len(problem.load) + 2)])
    assert (loads <= np.minimum.accumulate(loads) * (1 + ROUNDING)).all()
    assert loads[-1] < loads[0]


@pytest.mark.parametrize("seed", range(4))
def test_no_candidate_of_greedy_refine_wins_even_if_the_search_finds_nothing(monkeypatch, seed):
    monkeypatch.setattr(Ladder, "lowest_load", lambda ladder, budget: ladder.targets.start)
    problem = crowded(seed)
    candidates = Candidates(problem)
    for rank in range(0, 225, 28):
        theirs = candidates.mapping(rank)
        ours = trim(problem, problem.migrations(theirs))
        assert problem.max_load(ours) <= problem.max_load(theirs) * (1 + ROUNDING)
        assert problem.migrations(ours) <= problem.migrations(theirs)


@pytest.mark.parametrize("budget", [70, 128, 256, None])
def test_two_distinct_loads(budget):
    problem = fixture("two-sizes.csv")
    assert problem.max_load(trim(problem, budget)) == 10


def test_two_objects_on_each_pe():
    problem = fixture("pairs.csv")
    mapping = trim(problem, 355)
    assert problem.max_load(mapping) <= 1.0014
    assert problem.migrations(mapping) <= 256  # one of each pair can stay at home
    assert problem.max_load(trim(problem, max_load=1.0014)) <= 1.0014
    assert problem.max_load(trim(problem)) <= 1.003 * problem.max_load(mapping)


@pytest.mark.parametrize(("background", "expected"), [([0, 0, 0], [0, 0, 1, 2]), ([0, 0, 1], [0, 0, 2, 1])])
def test_only_equal_pes_exchange_their_objects(background, expected):
    instance = Reduction(Problem.of(phase([4, 3, 2, 1], [0, 0, 1, 2], 3, background=background))).instance
    assert relabelled(instance, np.array([1, 1, 2, 0])).tolist() == expected
