"""Pinning through a real Slurm. It cannot change this host's clock, but it starts and ends the steps."""

import json
import subprocess
import sys

import pytest
from standins.host import fake_host
from support import TRIMTAB, in_slurm, needs_slurm, write

JOB = """
mount --bind -o ro sys sys  # so that even root must go through srun
salloc --exclusive "$@"
"""
# Each attempt looks for the earlier ones, before the end of the allocation could hide them.
WORKLOAD = """
for pid in $(cat pids 2>/dev/null); do
    [ -n "$(cat /proc/$pid/cmdline 2>/dev/null | tr -d '\\0')" ] && echo $pid >>survivors
done
echo $$ >>pids
echo $SLURM_STEP_ID >>steps
trap '' TERM
exec sleep 300
"""


@needs_slurm
@pytest.mark.parametrize("node", ["CPUs=2", "CPUs=1 Sockets=1 CoresPerSocket=1 ThreadsPerCore=2"])
def test_steps_start_and_one_that_times_out_leaves_no_process(node, tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    monkeypatch.setenv("STANDIN_KHZ", "1800000")
    measure = [*TRIMTAB, "measure", "--frequency=1.8", "--repeats=1", "--timeout-s=2", "--out=out"]
    job = ["sh", write(tmp_path / "job.sh", JOB), *measure, "--", "sh", write(tmp_path / "workload.sh", WORKLOAD)]
    done = subprocess.run([*in_slurm(tmp_path / "jobs", node), *job], cwd=tmp_path, capture_output=True, text=True)
    assert "the workload timed out" in done.stderr, done.stderr
    [plan] = (tmp_path / "out/records").rglob("plan.json")
    assert json.loads(plan.read_text())["pinned_by"] == "slurm"
    assert len(set((tmp_path / "steps").read_text().split())) == 3
    assert not (tmp_path / "survivors").exists()


STEP = """
import subprocess
from trimtab.host.slurm import step_at
subprocess.run([*step_at(1800000), "sh", "-c", "echo $(hostname) $SLURM_CPUS_ON_NODE $SRUN_CPUS_PER_TASK $MINE"])
"""


@needs_slurm
def test_a_step_has_this_node_all_of_its_cpus_and_our_variables(tmp_path):
    # Slurm 22.05 reads SRUN_CPUS_PER_TASK as other versions read the SLURM_CPUS_PER_TASK that `sbatch -c` sets.
    variables = "SRUN_CPUS_PER_TASK=1 SLURM_CPUS_PER_TASK=1 SLURM_EXPORT_ENV=NONE MINE=kept"
    on_b = ["srun", "--overlap", "--nodes=1", "--ntasks=1", "--nodelist=node-b", "env", *variables.split()]
    job = ["salloc", "--exclusive", "--nodes=2", *on_b, sys.executable, "-c", STEP]
    done = subprocess.run([*in_slurm(tmp_path / "jobs"), *job], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "node-b 2 1 kept\n", done.stderr
