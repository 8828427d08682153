"""The dependencies of real programs, on cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranked_runs import by_rank, predicted

from trimtab import api


def run(rows, messages=None, what_if=(), **columns):
    """A row is (rank, kind, start, end). The time between a rank's calls is its work."""
    tasks = pd.DataFrame(rows, columns=["resource", "kind", "start_ms", "end_ms"]).assign(**columns)
    starts = pd.DataFrame({"resource": tasks["resource"].unique(), "kind": "MPI_Init", "start_ms": 0, "end_ms": 0})
    tables = {"tasks": pd.concat([starts, tasks]), "messages": None if messages is None else pd.DataFrame(messages)}
    return api.imbalance(tables, what_if=list(what_if), models="homogeneous")


def message(send, done, post, receive, size, **more):
    times = {"send_ms": send, "send_done_ms": done, "posted_ms": post, "receive_ms": receive}
    return {"sender": "a", "receiver": "b", **times, "size_bytes": size, **more}


POSTED_FIRST = [
    ("a", "MPI_Isend", 4, 4.5),
    ("a", "MPI_Wait", 4.5, 6),
    ("a", "MPI_Finalize", 26, 26),
    ("b", "MPI_Recv", 3, 6),
    ("b", "MPI_Finalize", 6, 6),
]


@pytest.mark.parametrize(
    ("size", "is_synchronous", "run_ms"), [(100, False, 26), (100, True, 33.5), (100_000, False, 33.5)]
)
def test_a_large_or_synchronous_send_would_wait_for_a_receiver_that_came_later(size, is_synchronous, run_ms):
    result = run(POSTED_FIRST, [message(4.2, 5, 5, 5, size, is_synchronous=is_synchronous)], ["b=4"])
    assert predicted(result) == [run_ms]  # b posts at 12, a's wait takes its 1.5 ms from then, and a works for 20


def test_a_send_that_was_done_before_its_receive_shows_that_its_size_is_buffered():
    rows = [("a", "MPI_Send", 0.5, 1), *POSTED_FIRST, ("b", "MPI_Recv", 2, 2.5)]
    messages = [message(0.7, 0.7, 2.2, 2.2, 100_000), message(4.2, 5, 5, 5, 100_000)]
    assert predicted(run(rows, messages, ["b=4"])) == [26]


def test_a_transfer_waits_for_the_other_side_to_enter_mpi():
    rows = [
        ("a", "MPI_Isend", 1, 1.1),
        ("a", "MPI_Wait", 2, 11),
        ("b", "MPI_Irecv", 1, 1.1),
        ("b", "MPI_Wait", 10, 11),
    ]
    result = run(rows, [message(1.05, 5, 1.05, 10.5, 100_000)], ["b=0.5"])
    assert by_rank(result, "late_receiver_ms") == {"a": 8, "b": 0}
    assert predicted(result) == pytest.approx([9.9 / 2 + 0.1 + 1])


def test_a_probe_waits_for_the_sender_whatever_comes_between_it_and_the_receive():
    rows = [
        ("a", "MPI_Send", 10, 10.5),
        ("b", "MPI_Iprobe", 1, 10.5),
        ("b", "MPI_Test", 11, 11.5),
        ("b", "MPI_Recv", 12, 13),
    ]
    result = run(rows, [message(10.2, 10.2, 12.5, 12.5, 8, probed_ms=5)])
    assert by_rank(result, "late_sender_ms") == {"a": 0, "b": 9}


@given(st.lists(st.integers(1, 50), min_size=2, max_size=19), st.booleans())
def test_a_scan_waits_for_the_lower_ranks(work, is_reversed):
    ends = np.maximum.accumulate(work) + 1.0
    names = [f"r{rank}" for rank in range(len(work))][:: -1 if is_reversed else 1]
    rows = [(name, "MPI_Scan", *times) for name, *times in zip(names, work, ends, strict=True)]
    result = run(rows, communicator="world", communicator_rank=range(len(work)))
    assert by_rank(result, "late_member_ms") == dict(zip(names, ends - 1 - work, strict=True))


def test_a_fence_waits_only_if_it_did():
    rows = [
        ("a", "MPI_Win_fence", 1, 2),
        ("b", "MPI_Win_fence", 5, 6),
        ("a", "MPI_Win_fence", 3, 11),
        ("b", "MPI_Win_fence", 10, 11),
    ]
    result = run(rows, communicator="window")
    assert by_rank(result, "late_member_ms") == {"a": 7, "b": 0}
    assert by_rank(result, "clock_offset_ms") == {"a": 0, "b": 0}


def test_a_sparse_collective_waits_only_for_those_who_send_to_it():
    rows = [("a", "MPI_Alltoallv", 5, 6), ("b", "MPI_Alltoallv", 1, 6), ("c", "MPI_Alltoallv", 20, 21)]
    result = run(rows, [message(5.5, None, None, 3, None)], communicator="world", is_sparse=True)
    assert by_rank(result, "late_sender_ms") == {"a": 0, "b": 4, "c": 0}
    assert set(by_rank(result, "clock_offset_ms").values()) == {0}


def test_a_nonblocking_collective_ends_in_the_call_that_the_trace_states():
    rows = [
        ("a", "MPI_Ibarrier", 1, 2),
        ("a", "MPI_Wait", 3, 12),
        ("a", "MPI_Wait", 13, 14),
        ("b", "MPI_Ibarrier", 10, 11),
        ("b", "MPI_Wait", 11, 12),
    ]
    result = run(rows, completed_ms=[13.5, None, None, 11.5, None])
    assert (by_rank(result, "late_member_ms")["a"], by_rank(result, "unmatched_ms")["a"]) == (0, 9)
