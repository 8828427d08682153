"""The adapters under the real runtimes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, trimtab

pytestmark = pytest.mark.slow
EXAMPLES = ROOT / "examples/live"
MPIEXEC = Path(sys.executable).with_name("mpiexec")
VARIABLES = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

FAULTS_UNDER_MPI = """
import json, threading
from mpi4py import MPI
from trimtab.errors import InputError
from trimtab.live.mpi import Objects

def fails(problem): raise KeyError("x")
def off_the_machine(problem): return problem.home + 9
def to_the_next(problem): return (problem.home + 1) % problem.pe_count

comm = MPI.COMM_WORLD
for strategy in (fails, off_the_machine, to_the_next):
    objects = Objects(comm, {comm.rank: []}, strategy, period=2)
    objects.balance()
    if comm.rank == 1:
        objects.own[1].append(threading.Lock())  # cannot be sent
    try:
        objects.balance()
    except InputError as error:
        seen = comm.gather([str(error), list(objects.own)])
        if seen:
            print(json.dumps(seen))
"""
FAULT_UNDER_CHARM = """
import json
from charm4py import Array, charm
from trimtab.errors import InputError
from trimtab.live.charm import Balanced, Phases

class Counter(Balanced):
    def __init__(self): self.count = 0
    def work(self): self.count += 1
    def state(self): return self.count, charm.myPe()

answers = iter([1, None, 0])
def fails_once(problem): return (problem.home + next(answers)) % problem.pe_count

def main(arguments):
    counters = Array(Counter, 4)
    phases = Phases(counters, fails_once)
    before = counters.state(ret=True).get()
    for _ in range(3):
        try:
            phases.run("work")
        except InputError as error:
            message = str(error)
    print(json.dumps([message, before, counters.state(ret=True).get(), phases.migrations]))
    charm.exit()

charm.start(main)
"""


def printed(*command):
    done = subprocess.run(command, capture_output=True, text=True, env=VARIABLES, timeout=60, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return [json.loads(line) for line in done.stdout.splitlines() if re.match(r'[\[{]+"', line)]


def test_mpi_ranks_hand_over_objects_with_their_state(tmp_path):
    [result] = printed(MPIEXEC, "-n", "4", sys.executable, EXAMPLES / "particles.py", "trim", tmp_path)
    assert result["steps_taken"] == 10 * sum(6000 // (cell + 2) for cell in range(32))
    objects = pd.read_csv(tmp_path / "objects.csv")
    assert objects.groupby("phase")["object"].agg(sorted).to_list() == 10 * [list(range(32))]
    assert objects.groupby("object")["pe"].nunique().max() > 1


def test_a_fault_reaches_every_mpi_rank_and_moves_nothing():
    faults = printed(MPIEXEC, "-n", "3", sys.executable, "-c", FAULTS_UNDER_MPI)
    for seen, cause in zip(faults, ["fails", "off_the_machine", "rank 1: TypeError"], strict=True):
        assert [(cause in message, own) for message, own in seen] == [(True, [0]), (True, [1]), (True, [2])]


def test_a_fault_under_charm_loses_no_element_and_repeats_no_move(tmp_path):
    (tmp_path / "fault.py").write_text(FAULT_UNDER_CHARM)
    start = [sys.executable, "-m", "charmrun.start", "+p2", "++local"]
    [(message, before, after, migrations)] = printed(*start, tmp_path / "fault.py", "+idlesleep")
    assert "fails_once" in message
    assert (after, migrations) == ([[3, 1 - pe] for _, pe in before], 4)


def test_the_example_draws_the_prediction_beside_the_measurement(tmp_path):
    study = shutil.copytree(EXAMPLES, tmp_path / "live")
    for name, old, new in [
        ("hotspot.py", "PHASES = 10", "PHASES = 4"),
        ("launch", "+p8", "+p2"),
        ("config/config.yaml", "repeats: 3", "repeats: 1"),
        ("config/config.yaml", "none, RefineLB, GreedyRefineLB, ", ""),
    ]:
        (study / name).write_text((study / name).read_text().replace(old, new))
    trimtab("run", cwd=study, env=VARIABLES)
    moves = pd.read_csv(study / "results/experiments/hotspot/runs.csv").set_index("balancer")["moves"]
    assert 0 < moves["auto"] < moves["GreedyLB"]
    drawn = pd.read_csv(study / "results/paper/predicted-and-measured/predicted-and-measured.csv").set_index("balancer")
    assert drawn.loc["GreedyLB", "total_time"] == pytest.approx(drawn.loc["GreedyLB", "total_s"], rel=0.25)
