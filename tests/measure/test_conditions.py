"""A measured program gets what it would get in the user's shell: its input, CPUs and variables."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from standins.host import fake_host
from support import TRIMTAB, campaign, needs, study, trimtab, write

from trimtab.errors import HostError
from trimtab.host import keeper
from trimtab.host.processes import run

pytestmark = needs("cc", "taskset")
CPUS = sorted(os.sched_getaffinity(0))
COUNT_LINES = ["measure", "--repeats", "2", "--out", "out", "--", "sh", "-c", "wc -l >>seen"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seen():
    return Path("seen").read_text().split()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shell", "lines"),
    [
        ('"$@" <three', 3),
        ('(sleep 3; cat three) | "$@"', 3),
        ('{ read -r first; "$@"; read -r second; test "$second" = b; } <three', 2),
    ],
)
def test_every_run_gets_the_standard_input(shell, lines):
    write(Path("three"), "a\nb\nc\n")
    subprocess.run(["sh", "-c", shell, "sh", *TRIMTAB, *COUNT_LINES], check=True)
    assert seen() == [str(lines)] * 3


@pytest.mark.slow
def test_an_open_and_silent_pipe_is_not_waited_for():
    reading, writing = os.pipe()
    with open(reading) as silent, open(writing, "w"):  # noqa: PTH123
        trimtab(*COUNT_LINES, stdin=silent)
    assert seen() == ["0"] * 3


@pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")
@pytest.mark.parametrize(
    ("host", "settings", "cpus"),
    [
        ({"driver": None}, {}, CPUS),
        ({"driver": None}, {"cpu": CPUS[0]}, CPUS[:1]),
        ({"driver": None}, {"antagonist": ["sleep", "9"]}, CPUS[(len(CPUS) + 1) // 2 :]),
        ({"driver": None, "behaviour": "hybrid"}, {}, CPUS[-1:]),
        ({"every_cpu": True}, {"frequencies": [1.2]}, CPUS),
        ({"every_cpu": False}, {"frequencies": [1.2]}, CPUS[-1:]),
    ],
)
def test_a_program_gets_all_the_cpus_that_it_can(host, settings, cpus, tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, **host)
    commands = {"w": {"run": ["sh", "-c", "env -u OMP_NUM_THREADS nproc >>seen"]}}
    result = campaign(tmp_path, workloads=None, commands=commands, repeats=1, **settings)
    assert result.summary["campaigns"][0]["cpus"] == cpus
    assert set(seen()) == {str(len(cpus))}
    assert set(result.tables["runs"]["workload"]) == {"w"}


@pytest.mark.slow
def test_the_workflow_passes_on_the_users_variables_and_says_which(tmp_path):
    script = "echo ${OMP_NUM_THREADS-unset},${MKL_NUM_THREADS-unset},${LC_ALL-unset} >>seen"
    study(tmp_path, cpi={"a": {"commands": {"w": {"run": ["sh", "-c", script]}}, "repeats": 1}})
    variables = {name: value for name, value in os.environ.items() if name not in ("MKL_NUM_THREADS", "LC_ALL")}
    trimtab("run", "results/cpi/a", env=variables | {"OMP_NUM_THREADS": "3"})
    assert seen() == ["3,unset,unset"] * 2
    assert "OMP_NUM_THREADS=3" in Path("results/cpi/a/summary.json").read_text()


@needs("mpirun.openmpi")
@pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")
@pytest.mark.parametrize(("ranks", "settings"), [(2, {"cpu": CPUS[-1]}), (2 * len(CPUS), {})])
def test_ranks_stay_on_the_cpus_that_the_result_names(ranks, settings, tmp_path):
    show = ["sh", "-c", "mask=$(taskset -p $$); echo ${mask##* } >>seen"]
    commands = {"w": {"run": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", ranks, *show]}}
    result = campaign(tmp_path, workloads=None, commands=commands, repeats=1, frequencies="none", **settings)
    assert set(seen()) == {f"{sum(1 << cpu for cpu in result.summary['campaigns'][0]['cpus']):x}"}


def test_the_timer_starts_before_the_process(monkeypatch):
    def slow_to_return(*arguments, start=subprocess.Popen, **options):
        process = start(*arguments, **options)
        time.sleep(0.3)
        return process

    monkeypatch.setattr(keeper.subprocess, "Popen", slow_to_return)
    assert run(["sleep", "0.2"], 10).elapsed_s >= 0.2


def test_a_library_that_changes_between_two_runs_ends_the_campaign_unless_it_is_ignored(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    write(Path("data"), "")
    command = {"run": ["sh", "-c", "cat data; echo >>starts; test $(wc -l <starts) != 3 || echo >>data"]}
    with pytest.raises(HostError, match="data changed while it was being measured"):
        campaign(tmp_path, workloads=None, commands={"w": command})
    Path("starts").unlink()
    assert campaign(tmp_path, workloads=None, commands={"w": command | {"ignore": "data"}}).summary["valid"] == 2
