"""The Charm++ balancers against what the originals gave."""

import zlib

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, SHARED, shared

from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy_refine import Candidates, allowed_moves, winner
from trimtab.readers.tables.loads import read_loads_table

OWN = sorted(FIXTURES.glob("charm/*/"))
FOLDERS = OWN + [path for path in sorted(SHARED.glob("charm/*/*/")) if path.name not in {own.name for own in OWN}]
each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)


def golden(folder, name):
    table = pd.read_csv(folder / f"{name}.csv", dtype={"map_crc32": str})
    return ((Problem.of(phase), table[table["phase"] == phase.id]) for phase in read_loads_table(folder))


def test_all_goldens_are_covered():
    assert len(FOLDERS) == len(list(shared("charm").glob("*/*/")))


@each_folder
def test_all_225_candidates(folder):
    for problem, expected in golden(folder, "candidates"):
        candidates = Candidates(problem)
        table = candidates.table(threads=2)
        assert table["migrations"].to_list() == expected["migrations"].to_list()
        assert np.array_equal(np.float32(table["max_load"]), np.float32(expected["max_load"]))
        checksums = [f"{zlib.crc32(candidates.mapping(rank).astype('<i4').tobytes()):08x}" for rank in range(225)]
        assert checksums == expected["map_crc32"].to_list()


@each_folder
def test_the_choice_at_each_budget_and_number_of_candidates(folder):
    for problem, expected in golden(folder, "selected"):
        for row in expected.itertuples():
            assert allowed_moves(len(problem.load), row.percent) == row.allowed
            assert winner(Candidates(problem).table(row.candidates), row.allowed) == row.rank


@each_folder
def test_mappings(folder):
    columns = {f"gr{percent}": ("greedy-refine", Limits(f"{percent}%")) for percent in (100, 20, 5, 1)}
    columns |= {
        "greedy": ("greedy", Limits()),
        "refine": ("refine", Limits()),
        "v8_greedyrefine": ("greedy-refine-v8", Limits()),
    }
    for problem, expected in golden(folder, "mappings"):
        for column, (strategy, limits) in columns.items():
            if expected[column].notna().all():
                assert built_in(strategy).place(problem, limits, 0).mapping.tolist() == expected[column].to_list(), (
                    column
                )


def test_only_greedy_refine_rounds_its_budget_in_single_precision():
    assert built_in("greedy-refine").allowed(Limits("53%"), 100) == 52
    assert built_in("trim").allowed(Limits("53%"), 100) == 53
    assert built_in("trim").allowed(Limits("29%"), 100) == 29  # 0.29 * 100 is 28.999... in doubles
