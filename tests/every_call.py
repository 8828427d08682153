"""What a recording of tests/recorder/programs/every_call.c must hold."""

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
