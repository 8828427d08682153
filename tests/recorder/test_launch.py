"""The command around the recorder: launchers, other nodes, and all the ways in which a run goes wrong."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mpi_runs import MPICH, OPEN_MPI, compiled, recorded, tool, under_both, users_preload
from support import ROOT, TRIMTAB, contents, in_slurm, needs, needs_slurm, trimtab, wait_for, write

from trimtab import api
from trimtab.recorder import build
from trimtab.recorder.run import record_run

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="namespaces need root")


def record(command, *options, **process):
    return trimtab("record", "--out", "run", *options, "--", *command, **process)


def summary():
    return json.loads(Path("run/summary.json").read_text())


def test_input_output_and_status_pass_through():
    done = record(OPEN_MPI.steps("input"), input="25\n")
    assert done.stdout == "sum 18 of 25 ms\n"
    assert "Rank 1 holds up the run, in read_mesh" in done.stderr
    record(OPEN_MPI.steps("fail"), status=3)
    assert "the command ended with status 3" in summary()["notes"][0]


def test_a_second_run_keeps_the_first_and_the_folder_stands_for_the_newest():
    recorded(OPEN_MPI.steps("fork"))
    first = contents(Path("run/records"))
    second = recorded(OPEN_MPI.steps("sleep", ranks=3))
    record(["true"], status=2)
    assert first.items() < contents(Path("run/records")).items()
    assert api.imbalance("run").summary == second.summary
    assert api.imbalance("run/records/mpi-1").summary["ranks"] == 2


def test_of_several_jobs_the_longest_is_analysed():
    jobs = [OPEN_MPI.steps("sleep", 1), MPICH.steps("sleep", 12, ranks=3), OPEN_MPI.steps("sleep", 1)]
    result = recorded(
        ["sh", "-c", " && ".join(map(shlex.join, jobs)).replace(f"-genv LD_PRELOAD {users_preload()}", "")]
    )
    assert result.summary["ranks"] == 3
    assert any("started 3 MPI jobs" in note for note in result.notes)


@pytest.mark.parametrize(
    ("mpi", "options"),
    [
        (OPEN_MPI, []),
        (OPEN_MPI, ["-x", "LD_PRELOAD={}"]),
        (MPICH, []),
        (MPICH, ["-env", "LD_PRELOAD", "{}"]),
        (MPICH, ["-genv", "LD_PRELOAD={}"]),
        (MPICH, ["-genvlist", "OTHER_TOOL"]),
    ],
)
def test_the_users_own_preload_is_kept(mpi, options):
    options = [option.format(users_preload()) for option in options]
    environment = os.environ | {"OTHER_TOOL": "1"}
    if not any("LD_PRELOAD" in option for option in options):
        environment["LD_PRELOAD"] = users_preload()
    done = record([tool(f"mpirun.{mpi.name}"), "-n", "2", *options, *mpi.steps("sleep", 2)[-3:]], env=environment)
    assert done.stdout.count("the other tool saw MPI_Finalize") == 2
    assert summary()["ranks"] == 2
    assert "cut short" not in done.stderr


def test_the_programs_own_arguments_stay_as_they_are():
    own = ["LD_PRELOAD=a", "-envnone", "-envlist", "a"]
    script = f'echo "$@"; {shlex.join(OPEN_MPI.steps("sleep", 1)[-3:])}'
    assert record([*OPEN_MPI.launcher(1), "sh", "-c", script, "sh", *own]).stdout.split()[:4] == own


@as_root
@needs("unshare", "nsenter", "ip")
@pytest.mark.alone
@under_both
def test_another_node_gets_the_recorder_and_its_clock_is_corrected(mpi):
    hosts = {OPEN_MPI: ["--host", "node-a,node-b", "--bind-to", "none"], MPICH: ["-hosts", "node-a,node-b"]}[mpi]
    command = [tool(f"mpirun.{mpi.name}"), *hosts, "-n", "2", *mpi.steps("sleep", 20)[-3:]]
    nodes = ["unshare", "--net", "--uts", "--mount", "bash", ROOT / "tests/workflow/two_nodes.sh"]
    environment = {"LD_PRELOAD": users_preload(), "NODE_B_ENV": "DRIFT_PPM=5000", "UCX_TLS": "tcp,self"}
    done = subprocess.run(
        [*nodes, *TRIMTAB, "record", "--out", "run", "--", *command], env=os.environ | environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    processes = pd.read_csv("run/processes.csv")
    assert processes["node"].to_list() == ["node-a", "node-b"]
    assert processes["clock_offset_ms"][1] > 5000e3
    assert processes["clock_drift_ppm"].to_list() == pytest.approx([0, 5000], abs=200)
    assert summary()["cause"]["rank"] == "Rank 1"
    ends = api.read_tasks("run").query("kind == 'MPI_Allreduce'").groupby("resource")["end_ms"].agg(list)
    assert (pd.Series(ends["Rank 0"]) - ends["Rank 1"]).abs().median() < 0.5  # the drift alone would give 1.5 ms


@needs_slurm
@pytest.mark.parametrize(
    ("mpi", "options"),
    [(OPEN_MPI, ["--mpi=pmix", "-N2"]), (OPEN_MPI, ["--mpi=pmix", "--export=NONE"]), (MPICH, ["--mpi=pmi2", "-N2"])],
    ids=["openmpi", "no variables", "mpich"],
)
def test_srun(mpi, options):
    command = ["srun", "-n", "2", *options, *mpi.steps("sleep")[-2:]]
    done = subprocess.run(
        [*in_slurm(Path("jobs").absolute()), *TRIMTAB, "record", "--out", "run", "--", *command], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert (summary()["ranks"], summary()["cause"]["rank"]) == (2, "Rank 1")
    assert pd.read_csv("run/processes.csv")["node"][1] == ("node-b" if "-N2" in options else "node-a")


@under_both
@pytest.mark.parametrize(
    ("mode", "note"),
    [("crash", "did not reach MPI_Finalize"), ("killed", "did not reach MPI_Finalize"), ("abort", "called MPI_Abort")],
)
def test_what_was_recorded_before_a_failure_opens(mpi, mode, note):
    done = subprocess.run([*TRIMTAB, "record", "--out", "run", "--", *mpi.steps(mode, 20)], capture_output=True)
    assert done.returncode == 7 if mode == "abort" else done.returncode > 0
    assert note in summary()["notes"][0]
    assert summary()["cause"]["rank"] == "Rank 1"
    assert (api.read_tasks("run")["kind"] == "MPI_Allreduce").sum() in (15, 16)


@pytest.mark.parametrize("to_whom", ["the group", "trimtab alone"])
def test_ctrl_c(to_whom):
    command = [*TRIMTAB, "record", "--out", "run", "--confirm", "--", *OPEN_MPI.steps("endless", 10_000)]
    as_in_a_terminal = ["env", "--default-signal=INT"]  # tests that run in the background ignore SIGINT
    with subprocess.Popen([*as_in_a_terminal, *command], start_new_session=True, stdin=subprocess.DEVNULL) as process:
        wait_for(Path("running").exists)
        (os.killpg if to_whom == "the group" else os.kill)(process.pid, signal.SIGINT)
        assert process.wait(120) != 0
    assert "cut short: the command was interrupted" in summary()["notes"][0]
    assert (summary()["cause"]["rank"], summary()["confirmed"]) == ("Rank 1", "undecided")


@as_root
@needs("unshare")
def test_a_full_disk_stops_the_recording_and_not_the_program():
    words = shlex.join([*TRIMTAB, "record", "--out", "disk/run", "--", *OPEN_MPI.steps("calls", 300_000)])
    script = f"mkdir disk; mount -t tmpfs -o size=2m none disk; {words}; cp -r disk/run run"
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True)
    assert done.stdout == "sum 599998 of 30 ms\n"
    assert "The recording is kept" in done.stderr
    assert "Traceback" not in done.stderr
    result = api.imbalance("run")
    assert "could write no more (No space left on device)" in result.notes[0]
    assert result.tables["ranks"]["recorder_ms"].min() > 0


def test_a_limit_on_file_sizes_does_not_kill_the_program():
    limited = ["prlimit", "--fsize=6000000", *OPEN_MPI.steps("calls", 1_000_000)[-3:]]
    recorder = build.built(build.compilers())
    Path("raw").mkdir()
    assert record_run([*OPEN_MPI.launcher(1), *limited], recorder, Path("raw"), {}).status == 0
    assert "File too large" in api.imbalance("raw").notes[0]


@pytest.mark.slow
def test_a_job_in_which_only_some_ranks_have_the_recorder_is_stopped_and_does_not_hang():
    program = OPEN_MPI.steps("sleep", 1)[-3:]
    without = ["sh", "-c", f"unset LD_PRELOAD; exec {shlex.join(program)}"]
    done = record([*OPEN_MPI.launcher(1), *program, ":", "-n", "1", *without], status=1)
    assert "some ranks did not load the recorder" in done.stderr


def test_a_command_that_never_calls_mpi():
    tool("mpicc")
    assert "never called MPI_Init" in record(["echo", "hello"], status=2).stderr
    assert "ended with status 5" in record(["sh", "-c", "exit 5"], status=5).stderr
    assert "there is no program nothing-here" in record(["nothing-here"], status=2).stderr
    assert not list(Path("run/records").iterdir())


@pytest.mark.parametrize("flags", [["-static"], ["-static", "-s"], []], ids=["static", "stripped", "only MPI"])
def test_a_static_program(flags):
    source = write(
        Path("own.c").absolute(), "int PMPI_Init(void) { return 0; }\nint main(void) { return PMPI_Init(); }"
    )
    done = record([*OPEN_MPI.launcher(1), compiled("cc", source, *flags)], status=2)
    assert "is linked statically" in done.stderr


def test_a_missing_mpicc(tmp_path):
    for name in ("readelf", "nm", "addr2line", "c++filt", "true", "taskset", "sh"):
        (tmp_path / name).symlink_to(tool(name))
    environment = os.environ | {"PATH": str(tmp_path)}
    assert "no mpicc was found" in record(["true"], status=1, env=environment).stderr
    assert "no mpicc was found" in " ".join(trimtab("doctor", env=environment).stdout.split())
    assert "does not exist" in record(["true"], "--mpicc", "absent", status=2).stderr
    assert not Path("run").exists()


def test_with_the_mpicc_of_another_mpi_the_program_still_runs():
    done = record(OPEN_MPI.steps("sleep", 1), "--mpicc", tool("mpicc.mpich"), status=1)
    assert done.stdout == "sum 0 of 30 ms\n"
    assert "libmpi.so.40, and no mpicc that was found belongs to that MPI" in done.stderr


def test_a_file_in_the_way_is_refused_before_the_run():
    write(Path("run/ranks.csv"), "mine")
    assert "in the way" in record([sys.executable, "-c", "open('ran', 'w')"], status=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("text", ["1", "1=0.5", "first=2", "1=nan"])
def test_a_wrong_stretch(text):
    assert "--stretch takes" in record(["true"], "--stretch", text, status=2).stderr


def test_the_doctor_names_the_compilers():
    assert f"Can record MPI programs, through {tool('mpicc')}" in " ".join(trimtab("doctor").stdout.split())
