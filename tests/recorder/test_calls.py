"""Every kind of call is recorded with its true ends, in every language."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from mpi_runs import MPICH, OPEN_MPI, PROGRAMS, on_a_noisy_host, recorded, tool, under_both

from trimtab.readers.traces import read_tasks
from trimtab.recorder.calls import wrapped_calls

MESSAGES = {
    # bytes: sender, receiver, the call that sends, the one that completes that, posts, and completes the receive
    1: "0 1 Send Send Recv Recv",
    2: "0 1 Ssend Ssend Recv Recv synchronous",
    3: "0 1 Bsend - Recv Recv",
    4: "0 1 Isend Waitall Irecv Waitany",
    5: "0 1 Issend Waitall Irecv Wait synchronous",
    6: "0 1 Send Send Irecv Waitsome any",
    7: "0 1 Start Wait Startall Waitall",
    8: "0 1 Send Send Recv Recv Probe",
    9: "0 1 Send Send Recv Recv Iprobe any",
    10: "0 1 Send Send Mrecv Mrecv Mprobe",
    11: "0 1 Send Send Imrecv Wait Improbe",
    12: "0 1 Isend - Irecv Test",
    13: "0 1 Send Send Recv Recv",
    14: "2 2 Sendrecv Sendrecv Sendrecv Sendrecv",
    16: "3 0 Isend Wait Recv Recv",
    17: "3 0 Send Send Irecv Wait",
    18: "1 3 Send Send Recv Recv",
}


def call_at(tasks, resource, time):
    rows = tasks.rows
    found = rows[(rows["resource"] == resource) & (rows["start_ms"] < time) & (time < rows["end_ms"])]
    return found["kind"].item().removeprefix("MPI_") if len(found) else "-"


def described(tasks, message):
    words = [
        message.sender[-1],
        message.receiver[-1],
        *(call_at(tasks, message.sender, time) for time in (message.send_ms, message.send_done_ms)),
        *(call_at(tasks, message.receiver, time) for time in (message.posted_ms, message.receive_ms)),
        call_at(tasks, message.receiver, message.probed_ms).strip("-"),
        "any" * message.any_source,
        "synchronous" * message.is_synchronous,
    ]
    return " ".join(filter(None, words))


def check_every_call(tasks):
    messages = tasks.ranks.messages
    found = sorted((row.size_bytes, described(tasks, row)) for row in messages.dropna(subset="size_bytes").itertuples())
    exchange = " Sendrecv_replace" * 4
    assert found == sorted([*MESSAGES.items(), (7, MESSAGES[7]), (15, f"2 3{exchange}"), (15, f"3 2{exchange}")])
    assert tasks.ranks.unmatched_messages == 0

    calls = tasks.rows.set_index("kind")
    assert set(calls.loc["MPI_Bcast", "root"]) == {"Rank 2"}
    assert calls.loc["MPI_Scan", "communicator_rank"].to_list() == [3, 2, 1, 0]
    assert calls.loc["MPI_Allreduce"].groupby("communicator")["resource"].agg("".join).sort_values().to_list() == [
        "Rank 0Rank 1",
        "Rank 2Rank 3",
    ]
    for name in ("MPI_Win_fence", "MPI_Win_free", "MPI_Intercomm_create", "MPI_Ibarrier"):
        assert calls.loc[name, "communicator"].value_counts().max() == 4
    assert {call_at(tasks, row.resource, row.completed_ms) for row in calls.loc["MPI_Ibarrier"].itertuples()} == {
        "Wait"
    }
    in_collectives = {described(tasks, row) for row in messages[messages["size_bytes"].isna()].itertuples()}
    assert in_collectives == {
        *(f"{rank ^ 1} {rank} Alltoallv - - Alltoallv" for rank in range(4)),
        *(
            f"{(rank + step) % 4} {rank} Neighbor_allgather - - Neighbor_allgather"
            for rank in range(4)
            for step in (1, 3)
        ),
    }
    assert len(calls.loc["MPI_File_write_at_all"]) == 4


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
