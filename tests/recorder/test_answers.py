"""What trimtab says of real runs, against their reruns and planted causes."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mpi_runs import MPICH, OPEN_MPI, PROGRAMS, on_a_noisy_host, recorded, tool, under_both
from ranked_runs import headline
from support import trimtab, write

from trimtab import api

pytestmark = pytest.mark.alone
PATTERNS = sorted(set(re.findall(r'IS\("([\w-]+)"\)', (PROGRAMS / "patterns.c").read_text())))


def cause_of(result):
    return result.summary["cause"] or {"rank": None, "kind": None}


@pytest.mark.slow
@under_both
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_is_predicted_within_5_percent_of_its_rerun(mpi, pattern, monkeypatch):
    monkeypatch.setenv("STEPS", "8")
    command = [*mpi.launcher(6), mpi.program("patterns.c", "-DREAL"), pattern]

    def check():
        slow = recorded([*command, "2"]).summary
        control = recorded([*command, "-1"]).summary
        assert (control["cause"], slow["doubts"], control["doubts"]) == (None, [], [])
        assert slow["cause"]["rank"] == "Rank 2"
        assert slow["run_ms"] - slow["cause"]["gain_ms"] == pytest.approx(control["run_ms"], rel=0.05)

    on_a_noisy_host(check)


@pytest.mark.parametrize(
    ("mode", "steps", "kind", "why"),
    [
        ("compute", 10, "assemble", None),
        ("short", 200, "assemble", None),  # each stretch is shorter than the time between two samples
        ("sleep", 10, "read_mesh", "off_cpu"),
        ("named-like-mpi", 10, "the function mpi_checkpoint", "off_cpu"),
        ("tests-while-working", 10, "solve", None),
    ],
)
def test_the_function_that_the_time_goes_to(mode, steps, kind, why):
    def check():
        result = recorded(OPEN_MPI.steps(mode, steps))
        cause = cause_of(result)
        assert cause["rank"] == "Rank 1"
        assert kind in (cause["kind"], cause["largest_kind"])
        assert cause["why"] == why or cause["why"] == "more_work"  # the latter on a host with counters

    on_a_noisy_host(check)


@pytest.mark.parametrize(
    ("program", "place"),
    [
        (("steps.c", "-s"), r"at steps-\d+\+0x[0-9a-f]+"),
        (("ring.F90", "-s", "-DBINDING=2"), r"at ring-\d+\+0x[0-9a-f]+"),
    ],
)
def test_without_symbols_the_call_site_is_given(program, place):
    cause = cause_of(recorded([*OPEN_MPI.launcher(2), OPEN_MPI.program(*program), "compute"]))
    assert re.fullmatch(f"the work before MPI_(Allreduce|Irecv) {place}", cause["kind"])


def test_polls_for_one_message_are_no_wait_for_another():
    """Whether a cause is named depends on the host: a probe may take as long as the work between two."""

    def check():
        result = recorded(OPEN_MPI.steps("probes-in-vain"))
        ranks = result.tables["ranks"].set_index("rank")
        assert ranks["work_ms"]["Rank 1"] > 2 * ranks["work_ms"]["Rank 0"]
        assert ranks["late_sender_ms"]["Rank 0"] > ranks["work_ms"]["Rank 0"] > ranks["late_sender_ms"]["Rank 1"]
        assert cause_of(result)["rank"] in ("Rank 1", None)

    on_a_noisy_host(check)


def test_a_library_that_was_closed_keeps_its_names():
    for name in ("first", "second"):
        source = write(
            Path(f"{name}.c"), f"int usleep(unsigned); int {name}(int ms) {{ return usleep(1000 * ms) + 1; }}"
        )
        subprocess.run([tool("cc"), "-shared", "-fPIC", source, "-o", f"{name}.so"], check=True)
    assert cause_of(recorded(OPEN_MPI.steps("plug-ins")))["kind"] == "first"


def test_idle_threads_show():
    result = recorded([*OPEN_MPI.launcher(1), "--bind-to", "none", OPEN_MPI.program("steps.c"), "helper", "20"])
    threads = result.tables["threads"].query("owner == 'program'")
    assert threads["calls_mpi"].to_list() == [True, False]
    assert threads["cpu_ms"].to_list() == pytest.approx([20 * 31, 20 * 2], rel=0.2)
    assert any(finding.startswith("Threads idle: of the 2 in Rank 0") for finding in api.findings(result))
    trimtab("convert", "run", "--out", "converted")
    for options in ({}, {"window_rows": 30}):
        assert api.findings(api.imbalance("converted", **options)) == api.findings(api.imbalance("run", **options))


def test_lammps_has_a_slow_rank_until_it_is_balanced():
    command = [*OPEN_MPI.launcher(2), tool("lmp"), "-in", str(PROGRAMS / "slab.lammps"), "-screen", "none"]

    def check():
        result = recorded(command)
        assert re.match(r"Rank 0 holds up the run, (mostly )?in LAMMPS_NS::PairLJCut::compute", headline(result))
        assert set(result.summary["doubts"]) <= {"shared_cores"}  # a fact about the host
        ranks = result.tables["ranks"]
        assert ranks["unmatched_ms"].sum() < 0.02 * ranks["wait_ms"].sum()
        assert result.summary["load_balance"] < 0.75
        balanced = recorded([*command, "-var", "fix", "1"]).summary  # equal work, on cores that may differ in speed
        assert balanced["load_balance"] > result.summary["load_balance"] + 0.1

    on_a_noisy_host(check)


def planted(command, factor):
    cause = cause_of(recorded(command, stretch={1: factor}))
    assert cause["rank"] == "Rank 1"
    assert "the delay that trimtab added" in (cause["kind"], cause["largest_kind"])


@pytest.mark.slow
def test_gromacs():
    write(
        Path("topol.top"),
        '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[system]\nw\n[molecules]\n',
    )
    write(
        Path("grompp.mdp"), "nsteps=200\ndt=0.002\ncoulombtype=PME\nrcoulomb=0.9\nrvdw=0.9\ngen-vel=yes\ngen-seed=1\n"
    )
    for step in ("solvate -cs spc216.gro -box 4 4 4 -o conf.gro -p topol.top", "grompp"):
        subprocess.run([tool("gmx"), *step.split()], check=True, capture_output=True)
    command = [*OPEN_MPI.launcher(2), tool("gmx_mpi"), "mdrun", "-ntomp", "1", "-dlb", "no", "-reprod", "-c"]
    subprocess.run([*command, "plain.gro"], check=True, capture_output=True)
    on_a_noisy_host(lambda: planted([*command, "recorded.gro"], 2))
    assert Path("recorded.gro").read_bytes() == Path("plain.gro").read_bytes()


@pytest.mark.slow
def test_hpcc():
    command = [*OPEN_MPI.launcher(2), tool("hpcc")]
    values = "out 8 1 1000 1 80 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 # 0 1200 0 40"
    write(Path("hpccinf.txt"), "title\ntitle\n" + "\n".join(values.split()) + "\n")

    def residuals():
        report = Path("hpccoutf.txt").read_text()
        Path("hpccoutf.txt").unlink()
        assert "Success=1" in report
        return re.findall(r"^(?:HPL_[RAXB]norm\w+|MPIRandomAccess\w*_Errors|PTRANS_residual)=.*", report, re.MULTILINE)

    subprocess.run(command, check=True)
    plain = residuals()
    recorded(command)
    assert residuals() == plain != []
    on_a_noisy_host(lambda: planted(command, 4))


@pytest.mark.slow
def test_mumps_which_is_fortran():
    side = 20
    cells = np.arange(side**3)
    entries = [(cell, cell, 6.5) for cell in cells]
    for step in (1, side, side**2):
        entries += [
            (*pair, -1)
            for cell in cells[cells // step % side > 0]
            for pair in ((cell, cell - step), (cell - step, cell))
        ]
    lines = [len(cells), len(entries), *(f"{row + 1} {column + 1} {value}" for row, column, value in entries)]
    matrix = "\n".join(map(str, [*lines, *[1] * len(cells), ""]))
    command = [*OPEN_MPI.launcher(2), tool("/usr/lib/mumps/dsimpletest")]

    def solution(printed):
        return np.array(printed.partition("Solution is")[2].split()[: len(cells)], float)

    plain = subprocess.run(command, input=matrix, capture_output=True, text=True, check=True).stdout

    def check():
        done = trimtab("record", "--out", "run", "--stretch", "1=8", "--", *command, input=matrix)
        assert json.loads(Path("run/summary.json").read_text())["cause"]["rank"] == "Rank 1"
        assert solution(done.stdout) == pytest.approx(solution(plain), rel=1e-12)  # its sums vary in order
        assert len(solution(plain)) == len(cells)

    on_a_noisy_host(check)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["pipe", "file"])
def test_reruns_confirm_a_slow_rank_and_each_gets_the_input(how):
    with write(Path("input"), "40\n").open() as file:
        given = {"input": "40\n"} if how == "pipe" else {"stdin": file}
        done = trimtab("record", "--out", "run", "--confirm", "--", *OPEN_MPI.steps("input", 8, ranks=3), **given)
    assert done.stdout == "sum 21 of 40 ms\n"
    assert {path.read_text() for path in Path("run/records/mpi-1").glob("rerun-*/output.txt")} == {done.stdout}
    assert re.search(r"^Rank 1 holds up the run.*Reruns confirm this\.$", done.stderr, re.MULTILINE)
    table = pd.read_csv("run/confirm.csv")
    assert table["experiment"].to_list() == ["unchanged", "rank_stretched", "others_stretched"]
    assert table["measured_ms"].to_list() == pytest.approx([320, 480, 320], rel=0.1)
    assert api.imbalance("run").summary["confirmed"] == "yes"
    assert api.imbalance("run", to_ms=api.read_tasks("run")["end_ms"].max() - 100).summary["confirmed"] is None


@pytest.mark.slow
def test_reruns_contradict_a_rank_that_was_slow_only_once():
    result = recorded(MPICH.steps("once"), repeats=10)
    assert (result.summary["cause"]["rank"], result.summary["confirmed"]) == ("Rank 1", "no")
    assert "reruns contradict this" in headline(result)


def test_nothing_is_rerun_where_no_rank_is_named():
    result = recorded(OPEN_MPI.steps("sleep", ranks=1), repeats=10)
    assert result.summary["confirmed"] == "undecided"
    assert not list(Path("run/records/mpi-1").glob("rerun-*"))


def test_ranks_that_share_a_core_raise_a_doubt():
    result = recorded(
        ["taskset", "-c", "0", *OPEN_MPI.launcher(3), "--bind-to", "none", *OPEN_MPI.steps("compute")[-2:]]
    )
    assert "shared_cores" in result.summary["doubts"]
    assert set(result.tables["processes"]["cpus"]) == {"0"}
