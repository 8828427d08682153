"""Placements under memory limits and message costs, beside LBAF's results and METIS."""

import time
from dataclasses import replace

import make_inputs
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from timing import command

from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.model.loads import Costs
from trimtab.readers.traces import read_loads

TOYS = {"challenging_toy_fewer_tasks": (1005, 237, None), "challenging_toy_hundreds_tasks": (100_200, 19_047, 20)}
"""The targets for the load, the migrations and the time."""


def _metis(problem):
    """Its parts go to the PEs that hold most of their objects already."""
    import pymetis

    messages = problem.messages
    pes = len(problem.pes)
    graph = coo_array((messages.size_bytes, (messages.source, messages.target))).tocsr()
    adjacency = pymetis.CSRAdjacency(graph.indptr, graph.indices)
    weights = (problem.load / problem.load.mean() * 1000).astype(int)
    part = np.array(pymetis.part_graph(pes, adjacency, vweights=weights)[1])
    staying = np.bincount(part * pes + problem.home, minlength=pes * pes).reshape(pes, pes)
    return linear_sum_assignment(staying, maximize=True)[1][part]


def _grid(work):
    make_inputs.grid(work / "grid", seed=0)
    problem = Problem.of(replace(read_loads(work / "grid").phase(0), costs=Costs(byte=1e-8)))
    strategies = {"trim": (lambda: built_in("trim").place(problem, Limits(), 0).mapping, 346, 800)}
    strategies["METIS"] = (lambda: _metis(problem), None, None)
    for name, (place, most_ms, most_migrations) in strategies.items():
        began = time.process_time()
        try:
            mapping = place()
        except ImportError:
            print("skipped: METIS needs `.venv/bin/uv pip install pymetis`")
            continue
        seconds = time.process_time() - began
        yield f"a grid of 13,824 objects, {name}, the slowest PE", 1000 * problem.max_time(mapping), most_ms, "ms"
        yield "  migrations", problem.migrations(mapping), most_migrations, "migrations"
        yield "  compute", seconds, None, "Y"


def rows(work, data):
    yield from _grid(work)
    for name, (load, migrations, yardsticks) in TOYS.items():
        if not (data / name).exists():
            print(f"skipped: {data / name} is not here")
            continue
        arguments = ("balance", data / name, "--strategy", "trim", "--max-memory", "8e9")
        command(*arguments)  # fills the cache of compiled code
        seconds, _ = command(*arguments, out=work / name)
        [row] = pd.read_csv(work / name / "summary.csv").itertuples()
        yield f"{name}, maximum load", row.max_load, load, "s"
        yield "  peak memory of a PE", row.max_memory / 1e9, 8, "GB"
        yield "  migrations", row.migrations, migrations, "migrations"
        yield "  command", seconds, yardsticks, "Y"
