"""Which files count as inputs of a user's own code."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from support import needs, study, trimtab, write

BALANCER = """
import ctypes, glob, pathlib
import pyarrow.parquet

def place(problem):
    shift = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libshift.so"))).shift()
    shift += pyarrow.parquet.read_table("lb/shift.parquet")["n"][0].as_py()
    shift += sum(int(open(name).read()) for name in glob.glob("../outside/*.txt"))
    return (problem.home * 0 + shift) % problem.pe_count
"""


@needs("cc")
@pytest.mark.slow
def test_what_a_plug_in_opens_in_any_way_counts(tmp_path):
    folder = study(tmp_path / "study", balance={"b": {"trace": "objects.csv", "strategy": "lb/mine.py:place"}})
    write(folder / "objects.csv", "object,pe,load\n" + "".join(f"o{pe},{pe},1\n" for pe in range(9)))
    write(folder / "lb/mine.py", BALANCER)

    def library(shift):
        command = ["cc", "-xc", "-", "-shared", "-fPIC", "-o", folder / "lb/libshift.so"]
        subprocess.run(command, input=f"int shift(void) {{ return {shift}; }}", text=True, check=True)

    def table(shift):
        pd.DataFrame({"n": [shift]}).to_parquet(folder / "lb/shift.parquet")

    def shift():
        trimtab("run", "results/balance/b", cwd=folder)
        return pd.read_csv(folder / "results/balance/b/mapping.csv")["pe"][0]

    library(0)
    table(0)
    write(tmp_path / "outside/a.txt", "1")
    assert shift() == 1
    read = json.loads((folder / "results/provenance/balance/b.json").read_text())["read"]
    assert set(read) == {"objects.csv", "lb/mine.py", "lb/libshift.so", "lb/shift.parquet", f"{tmp_path}/outside/a.txt"}
    assert "Nothing to be done" in trimtab("run", "results/balance/b", cwd=folder).stderr
    library(1)
    assert shift() == 2
    write(tmp_path / "outside/b.txt", "1")
    assert shift() == 3


WITHOUT_TRACING = """
import pathlib
from trimtab.host import tracer
from trimtab.workflow.freshness.opened import data_files, following_users_code, opened_by_job
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.layout import Layout

tracer._PTRACE_SEIZE = -1
job = WorkflowJob(step="analysis", outputs=[], runs_users_code=True)
with following_users_code(job) as log:
    pathlib.Path("scratch").write_text(pathlib.Path("baseline.csv").read_text())
    pathlib.Path("scratch").read_text()
    opened = opened_by_job(log, Request(job=job, job_digest="", layout=Layout(pathlib.Path())))
print(*data_files(opened), *opened.gaps)
"""


def test_without_tracing_pythons_own_reads_count_and_the_rest_is_named(tmp_path):
    write(tmp_path / "baseline.csv", "a\n")
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_TRACING], cwd=tmp_path, text=True)
    assert printed.startswith("baseline.csv the files that its compiled libraries open, since this host allows no")
