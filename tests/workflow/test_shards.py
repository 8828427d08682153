"""A long trace as jobs by shard, here and under Slurm."""

import re
import subprocess
import sys

import pytest
from same_results import assert_same
from simulated_mpi import as_parquet, simulated
from support import QUICK_SLURM, RESOURCES, TRIMTAB, in_slurm, needs_slurm, study, trimtab, write

from trimtab import api
from trimtab.stored import open_result

pytestmark = pytest.mark.slow
TARGET = "results/imbalance/long"


def with_shards(folder, **more):
    if not (folder / "trace").exists():
        as_parquet(simulated(["ring", "allreduce"]), folder / "trace")
    return study(folder, imbalance={"long": {"trace": "trace", "shards": 2, "window_rows": 200, **more}})


def assert_as_whole(folder, **options):
    trimtab("imbalance", folder / "trace", "--out", folder / "whole", *(f"--{k}={v}" for k, v in options.items()))
    assert_same(open_result(folder / TARGET), open_result(folder / "whole"))


def jobs_run(folder, *targets):
    log = trimtab("run", "--full-log", *targets, cwd=folder).stderr
    return sorted(re.findall(r"localrule (\w*(?:trace|imbalance)\w*):", log))


def test_only_the_shard_that_failed_runs_again(tmp_path):
    with_shards(tmp_path)
    flaky = write(tmp_path / "flaky", f'#!/bin/sh\nmkdir failed-once && exit 1\nexec "{sys.executable}" "$@"\n')
    flaky.chmod(0o755)
    failing = ["--keep-going", "--set-resources", "model_trace_windows:python=./flaky"]
    trimtab("run", TARGET, *failing, cwd=tmp_path, status=1)
    assert jobs_run(tmp_path, TARGET) == ["analyse_imbalance", "model_trace_windows"]
    assert_as_whole(tmp_path)

    assert jobs_run(with_shards(tmp_path, what_if="even")) == ["analyse_imbalance"]
    assert api.findings(open_result(tmp_path / TARGET))[0].startswith("r1 holds up the run")
    trimtab("verify", cwd=tmp_path)


def test_a_cluster_trace_has_no_shards(tmp_path):
    study(tmp_path, imbalance={"long": {"trace": str(RESOURCES / "alibaba-synthetic"), "shards": 2}})
    assert "shards applies to task traces only" in trimtab("run", TARGET, cwd=tmp_path, status=2).stderr


@needs_slurm
@pytest.mark.skipif(" " in sys.executable, reason="Snakemake does not quote the interpreter's path in job scripts")
def test_under_slurm_each_shard_is_a_job_and_the_tables_are_the_same(tmp_path):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    folder = with_shards(tmp_path / "study")
    command = [*in_slurm(tmp_path / "jobs.txt"), *TRIMTAB, "run", TARGET, "--profile", "profiles/slurm", *QUICK_SLURM]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-6000:]
    assert len((tmp_path / "jobs.txt").read_text().splitlines()) == 3 * 2 + 1
    assert_as_whole(folder)
