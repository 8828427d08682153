"""Files that are made during a run, by a measured command or by a rule of the user's."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import study, trimtab, write

from trimtab.config.patterns import expanded
from trimtab.config.root import Config
from trimtab.errors import InputError
from trimtab.stored import open_result
from trimtab.workflow import launch
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.layout import Layout
from trimtab.workflow.makers import Measurements

TRACE = "resource,start_ms,end_ms,kind\na,0,{},k\nb,0,1,k\n"
WRITER = f"""#!/bin/sh
mkdir -p "${{2:-traces/old}}" && printf '{TRACE.format("%s")}' "$1" > "${{2:-traces/old}}/tasks.csv"
"""


def measuring(**command):
    return {"mine": {"repeats": 1, "frequencies": "none", "commands": {"mine": command}}}


def run_ms(folder, name):
    return open_result(folder / "results/imbalance" / name).summary["run_ms"]


def snakemake(folder, *arguments, status=0):
    command = [sys.executable, "-m", "snakemake", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("command", "waits"),
    [
        ({"run": ["./app", "traces/{n}"], "scan": {"n": [1, 2]}}, True),
        ({"run": ["./app", "--out=./traces/2/run/"]}, True),
        ({"run": ["./app", "traces/2/run/rank.0"]}, True),
        ({"run": ["sh", "-c", "./app >'traces/2/run'; true"]}, True),
        ({"run": ["./app"], "env": {"TRACE_DIR": "traces"}}, True),
        ({"run": ["../app", "2"], "cwd": "traces/1/.."}, True),
        ({"run": ["./app"], "cleanup": ["mv", "out", "traces/2"]}, True),
        ({"run": ["./app", "traces/2"], "build": ["make"], "inputs": ["src"], "ranks": 2}, True),
        ({"run": ["./app", "traces"], "build": ["make"], "inputs": ["traces"]}, False),
        ({"run": ["./app", "traces/{n}"], "scan": {"n": [1, 20]}}, False),
        ({"run": ["./app", ".", "..", "/", "", "x" * 300, "~nobody-here"]}, False),
        ({"run": ["xz", "-k", "traces/2/run"], "inputs": ["traces/2/run"]}, False),
    ],
)
def test_an_analysis_waits_for_the_commands_that_name_its_trace(command, waits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs = jobs_of(Config.checked({"cpi": measuring(**command)}, "test"), Layout(tmp_path))
    assert bool(Measurements(jobs.values()).writing(Path("traces/2/run"))) == waits


def test_a_pattern_matches_what_a_command_is_about_to_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cpi = measuring(run=["./app", "fast", "traces/n-{n}"], scan={"n": [10, 2, 3]})

    def matches(trace, **more):
        return list(expanded({"cpi": cpi, "imbalance": {"t": {"trace": trace}}, **more}, tmp_path)["imbalance"])

    assert matches("traces/n-{n}/{n}.csv") == ["t-2", "t-3", "t-10"]
    for trace, more in [("traces/n-{n}/*.csv", {}), ("{any}/a.csv", {}), ("traces/n-{n}/a.csv", {"measure": False})]:
        with pytest.raises(InputError, match="matches nothing"):
            matches(trace, **more)
    write(tmp_path / "traces/n-1/a.csv", "")
    write(tmp_path / "traces/n-3/other.csv", "")
    assert matches("traces/n-{n}/a.csv") == ["t-1", "t-2", "t-10"]


@pytest.mark.slow
def test_no_result_comes_from_a_trace_that_the_run_rewrites(tmp_path):
    write(tmp_path / "app", WRITER).chmod(0o755)
    for name in ("traces/old", "traces/n-5", "other"):
        write(tmp_path / name / "tasks.csv", TRACE.format(2))
    traces = {"n": "traces/n-{n}/tasks.csv", "old": "traces/old/tasks.csv", "other": "other/tasks.csv"}
    cpi = measuring(run=["./app", "{n}", "traces/n-{n}"], cleanup=["./app", "9"], scan={"n": [5, 7]})
    study(tmp_path, cpi=cpi, imbalance={name: {"trace": trace} for name, trace in traces.items()})
    unrelated = ["results/imbalance/old", "results/imbalance/other"]
    trimtab("run", *unrelated, cwd=tmp_path)
    assert not (tmp_path / "measurements").exists()
    other = tmp_path / "results/imbalance/other/summary.json"
    written = other.stat().st_mtime_ns

    told = trimtab("run", *unrelated, "results/imbalance/n-5", "results/imbalance/n-7", cwd=tmp_path).stderr
    assert told.count("Running again: traces/old/tasks.csv changed") == 1
    assert [run_ms(tmp_path, name) for name in ("n-5", "n-7", "old")] == [5, 7, 9]
    assert other.stat().st_mtime_ns == written
    assert "Nothing to be done" in trimtab("run", "results/imbalance/n-7", cwd=tmp_path).stderr


@pytest.mark.slow
def test_own_rules_make_a_program_and_a_trace_and_the_manifest_refuses_an_old_result(tmp_path):
    trimtab("init", tmp_path)
    with (tmp_path / "Snakefile").open("a") as file:
        file.write("""
rule my_program:
    input: "app.sh"
    output: "app"
    shell: "install {input} {output}"
rule my_trace:
    input: "length"
    output: directory("made/{key}")
    shell: "sh app.sh $(cat {input}) {output}"
""")
    write(tmp_path / "app.sh", WRITER)
    write(tmp_path / "length", "3")
    write(tmp_path / "traces/old/tasks.csv", TRACE.format(2))
    imbalance = {"made": {"trace": "made/x.y/tasks.csv"}, "old": {"trace": "traces/old/tasks.csv"}}
    study(tmp_path, cpi=measuring(run=["env", "./app", "9"]), imbalance=imbalance)
    trimtab("run", "results/imbalance/made", "results/imbalance/old", cwd=tmp_path)
    assert run_ms(tmp_path, "made") == 3

    write(tmp_path / "length", "4")
    assert "so results/imbalance/old is out of date; run again" in snakemake(tmp_path, status=1)
    assert run_ms(tmp_path, "made") == 4
    assert not (tmp_path / "results/manifest.json").exists()


def test_the_rounds_are_bounded(monkeypatch):
    rounds = []
    monkeypatch.setattr(launch, "_run_once", lambda arguments, is_last: rounds.append(is_last) or 75)

    def restart(program, arguments, environment):
        monkeypatch.setenv("TRIMTAB_ROUND", environment["TRIMTAB_ROUND"])
        launch.run_workflow([])

    monkeypatch.setattr(launch.os, "execve", restart)
    assert launch.run_workflow([]) == 75
    assert rounds == [False, False, True]
