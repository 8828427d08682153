"""Every kind of call is recorded with its true ends, in every language."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from every_call import check_every_call
from mpi_runs import MPICH, OPEN_MPI, PROGRAMS, compiled, on_a_noisy_host, recorded, tool, under_both

from trimtab.readers.traces import read_tasks
from trimtab.recorder.calls import wrapped_calls


@under_both
def test_every_kind_of_message_and_collective(mpi):
    result = recorded([*mpi.launcher(4), mpi.program("every_call.c"), "written"])
    tasks = read_tasks(Path("run"))
    check_every_call(tasks)
    assert Path("written").read_bytes() == bytes(4)
    assert "cycle" not in result.summary["doubts"]
    assert (result.tables["ranks"]["unmatched_ms"] > 0).all()  # the file's calls
    assert (result.tables["ranks"]["clock_offset_ms"] == 0).all()


@pytest.mark.alone
@under_both
def test_a_run_of_failed_probes_is_one_wait(mpi):
    def check():
        recorded([*mpi.launcher(4), mpi.program("every_call.c"), "written"])
        rows = read_tasks(Path("run")).rows.set_index("kind")
        assert "MPI_Failed_polls" not in rows.index
        assert rows.loc["MPI_Iprobe", "end_ms"] - rows.loc["MPI_Iprobe", "start_ms"] == pytest.approx(20, abs=8)

    on_a_noisy_host(check)


@pytest.mark.parametrize("compiler", ["mpicc.openmpi", "mpicc.mpich", "mpicc"])
def test_the_table_has_as_many_parameters_as_mpi_h(compiler):
    header = subprocess.check_output([tool(compiler), "-E", "-x", "c", "-"], input="#include <mpi.h>", text=True)
    declared = dict(re.findall(r"\bPMPI_(\w+) *\(([^)]*)\)", header))
    counted = {name: 0 if words.strip() == "void" else words.count(",") + 1 for name, words in declared.items()}
    ours = {call.name: len(call.parameters.split()) for call in wrapped_calls() if call.name in declared}
    assert ours == {name: counted[name] for name in ours}
    assert len(ours) > 150


@pytest.mark.alone
@under_both
@pytest.mark.parametrize("binding", [1, 2, 3], ids=["mpif.h", "mpi", "mpi_f08"])
def test_fortran(mpi, binding, capfd):
    result = recorded([*mpi.launcher(2), mpi.program("ring.F90", f"-DBINDING={binding}", "-fno-inline")])
    assert capfd.readouterr().out == "sum 1\n"
    assert (result.summary["cause"]["rank"], result.summary["cause"]["kind"]) == ("Rank 1", "physics::relax")
    tasks = read_tasks(Path("run"))
    assert (len(tasks.ranks.messages), tasks.ranks.unmatched_messages) == (20, 0)
    assert tasks.rows["kind"].value_counts()[["MPI_Allreduce", "MPI_Init"]].to_list() == [20, 2]


@pytest.mark.alone
def test_cpp_with_an_exception_through_mpi_and_a_signal_handler_of_its_own(capfd):
    result = recorded([*OPEN_MPI.launcher(2), compiled("mpicxx.openmpi", "throws.cpp")])
    assert capfd.readouterr().out in ("0 signals\n", "1 signals\n")
    assert (result.summary["cause"]["rank"], result.summary["cause"]["kind"]) == ("Rank 1", "mesh::refine")
    assert result.summary["rounds"] == 10


@pytest.mark.alone
@pytest.mark.parametrize("library", ["its own MPICH", "Open MPI"])
def test_mpi4py(library, capfd, monkeypatch):
    pytest.importorskip("mpi4py")
    launcher = [str(Path(sys.executable).with_name("mpiexec")), "-n", "2"]
    if library == "Open MPI":
        launcher = OPEN_MPI.launcher(2)
        monkeypatch.setenv("MPI4PY_LIBMPI", "libmpi.so.40")
    tool(launcher[0])
    result = recorded([*launcher, sys.executable, str(PROGRAMS / "ring.py")])
    assert capfd.readouterr().out == "sum 1\n"
    assert (result.summary["cause"]["rank"], result.summary["cause"]["why"]) == ("Rank 1", "off_cpu")
    tasks = read_tasks(Path("run"))
    assert (len(tasks.ranks.messages), tasks.ranks.unmatched_messages) == (20, 0)
    assert tasks.rows["kind"].value_counts()["MPI_Allreduce"] == 20


@pytest.mark.alone
@pytest.mark.parametrize(("mode", "messages", "has_threads"), [("in-turn", 20, False), ("at-once", 40, True)])
def test_calls_from_several_threads(mode, messages, has_threads):
    result = recorded(MPICH.steps(mode))
    tasks = read_tasks(Path("run"))
    assert (len(tasks.ranks.messages), tasks.ranks.unmatched_messages) == (messages, 0)
    assert (len(tasks.resources) > 2) == has_threads
    if has_threads:
        assert "threads" in result.summary["doubts"]
        assert (result.summary["cause"] or {}).get("rank") != "Rank 0"
    else:
        assert result.summary["cause"]["rank"] == "Rank 1"
