"""Kernels give the same bits as plain Python and compiled, and small work needs no compiler."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, RESOURCES, phase, tasks, trimtab, write

from trimtab.analysis.placements.known_loads import balance_phase
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import built_in_names
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.trim import search
from trimtab.readers.tables.loads import read_loads_table
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.support import jit


@pytest.fixture
def both_ways(monkeypatch):
    def results(function):
        for mode in (jit.Mode.PYTHON, jit.Mode.COMPILED):
            monkeypatch.setattr(jit, "mode", lambda mode=mode: mode)
            yield function()

    return results


def awkward_phase(seed, objects, pes):
    """Ties or not, unequal speeds or not, and a pinned object, a foreign one and an unavailable PE."""
    rng = np.random.default_rng(seed)
    load = rng.lognormal(0, 0.8, objects) if seed % 3 else rng.integers(0, 6, objects)
    home = [0, -1, *rng.integers(0, pes, objects - 2)]
    speed = rng.choice([0.7, 1, 1.9], pes).tolist() if seed % 2 else None
    return phase(load, home, pes, speed=speed, background=rng.random(pes).tolist(), pinned=[0], unavailable=[pes - 1])


@pytest.mark.parametrize("strategy", built_in_names())
@pytest.mark.parametrize(("seed", "objects", "pes"), [(0, 9, 3), (1, 20, 5), (2, 60, 12), (3, 40, 7), (5, 230, 70)])
def test_balancers_agree(both_ways, monkeypatch, strategy, seed, objects, pes):
    for name in ("EFFORT", "EFFORT_AT_LOWEST_LOAD", "EFFORT_WITHIN_TOLERANCE"):
        monkeypatch.setattr(search, name, 6_000)  # the full effort takes Python seconds
    made = awkward_phase(seed, objects, pes)
    limits = Limits("40%" if seed % 2 else "unlimited", candidates=20, threads=2)
    as_python, compiled = both_ways(lambda: balance_phase(made, built_in(strategy), limits))
    assert as_python.placement.mapping.tolist() == compiled.placement.mapping.tolist()
    assert repr(as_python.summary) == repr(compiled.summary)
    if compiled.placement.candidates is not None:
        pd.testing.assert_frame_equal(as_python.placement.candidates, compiled.placement.candidates, check_exact=True)


@pytest.mark.parametrize("strategy", ["greedy", "refine", "greedy-refine", "greedy-refine-v8"])
def test_charms_balancers_agree_on_the_edge_cases(both_ways, strategy):
    problems = [Problem.of(made) for made in read_loads_table(FIXTURES / "charm/edge_cases")]
    place = built_in(strategy).place
    as_python, compiled = both_ways(lambda: [place(one, Limits(candidates=8), 0).mapping.tolist() for one in problems])
    assert as_python == compiled


def test_imbalance_agrees(both_ways):
    rng = np.random.default_rng(0)
    starts = rng.integers(0, 300, 200) / 3  # with equal starts, and overlaps
    trace = tasks(*((f"cpu{rng.integers(4)}", start, start + rng.random() * 4) for start in starts))
    as_python, compiled = both_ways(lambda: of_workers(trace, ImbalanceOptions(step_ms=0.7)))
    assert repr(as_python.summary) == repr(compiled.summary)
    for name, table in compiled.tables.items():
        pd.testing.assert_frame_equal(as_python.tables[name], table, check_exact=True)


def printed(code, folder, **variables):
    """What a new process prints, with a numba cache of its own in `folder`."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), jit.MODE_VARIABLE: "auto"} | variables
    done = subprocess.run([sys.executable, "-Bc", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def cached_kernels(folder):
    return sorted(path.name.split(".")[1].rpartition("_")[0] for path in folder.rglob("*.nbi"))


def test_small_work_imports_no_numba(tmp_path):
    write(tmp_path / "tasks.csv", "resource,start_ms,end_ms\na,0,1\nb,0,2\n")
    code = """
import sys
from trimtab import api
from trimtab.support import jit
jit.SECONDS_BEFORE_IMPORT = 60  # whatever the machine's speed
api.imbalance("tasks.csv")
api.trim([3, 3, 2, 2], [0, 0, 1, 1], 2)
print("numba" in sys.modules)
"""
    assert printed(code, tmp_path) == ["False"]


def test_the_first_trim_of_the_example_compiles_only_its_hot_loop(tmp_path):
    code = f"""
from trimtab import api
from trimtab.support import jit
jit.SECONDS_BEFORE_IMPORT = 1e-9
jit.SECONDS_BEFORE_COMPILING = 60
print(*api.balance({str(RESOURCES / "stencil3d")!r}, "trim", phase=0).tables["summary"]["migrations"])
"""
    assert printed(code, tmp_path) == ["13"]
    assert cached_kernels(tmp_path) == ["_best_step"]


def test_a_kernel_is_compiled_when_large_loaded_when_cached_and_compiled_again_when_its_callee_changes(tmp_path):
    callee = "from trimtab.support.jit import kernel\n@kernel\ndef factor():\n    return {}\n"
    write(tmp_path / "callee.py", callee.format(2))
    write(tmp_path / "caller.py", "from callee import *\n@kernel\ndef size(values):\n    return factor() * len(values)")
    code = """
import numpy, caller
from trimtab.support import jit
jit.SECONDS_BEFORE_IMPORT = 0
print(caller.size(numpy.zeros({})), caller.size.is_compiled)
"""
    assert printed(code.format(5), tmp_path) == ["10", "False"]
    assert printed(code.format(50_000), tmp_path) == ["100000", "True"]
    assert printed(code.format(5), tmp_path) == ["10", "True"]
    write(tmp_path / "callee.py", callee.format(3))
    assert printed(code.format(50_000), tmp_path) == ["150000", "True"]


def test_an_unknown_mode_is_refused(tmp_path):
    arguments = ["balance", RESOURCES / "stencil3d", "--strategy", "greedy", "--out", tmp_path / "out"]
    done = trimtab(*arguments, status=2, env=os.environ | {jit.MODE_VARIABLE: "fast"})
    assert "TRIMTAB_KERNELS is 'fast'; choose from auto, compiled, python" in done.stderr
