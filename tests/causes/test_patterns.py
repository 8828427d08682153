"""Patterns of communication, and odd traces, that mislead a simpler analysis."""

import json

import numpy as np
import pandas as pd
import pytest
from ranked_runs import RECORDED, analysed, headline, in_lockstep, named_cause, trace

from trimtab import api
from trimtab.readers.tables.tasks_as_tables import tasks_as_tables
from trimtab.readers.traces import read_tasks
from trimtab.storage.results import write_result

STEPS = 10


def even_work(ranks):
    return np.full((STEPS, ranks), 5.0)


def test_a_gpu_rank_is_named_though_its_next_kernel_seems_to_start_a_microsecond_early():
    rows = []
    for rank, ready in (("fast", 10), ("slow", 20)):
        rows += [(f"{rank}/cpu", "launch", 0, 25), (f"{rank}/gpu", "gemm", 0, ready)]
        rows += [(f"{rank}/gpu-nccl", "ncclDevKernel_AllReduce_Sum", ready, 23), (f"{rank}/gpu", "adam", 22.999, 25)]
    result = analysed(trace(rows))
    assert headline(result).startswith("slow holds up the run, in gemm")
    assert result.summary["cause"]["gain_ms"] == pytest.approx(10)
    assert result.summary["stragglers"] == ["slow/gpu"]


def test_groups_that_broadcast_and_reduce_side_by_side_have_a_root_each():
    rows = []
    for root, member, member_ms in (("a", "b", 5), ("c", "d", 8)):
        for began in np.arange(STEPS) * (member_ms + 0.25):
            sent = began + 0.125
            ended = sent + member_ms + 0.125
            for rank, work_ms in ((root, 5), (member, member_ms)):
                rows += [(rank, "MPI_Bcast", began, sent), (rank, "x", sent, sent + work_ms)]
                rows += [(rank, "MPI_Reduce", sent + work_ms, ended)]
    summary = analysed(trace(rows)).summary
    assert named_cause(summary) == {"rank": "d", "kind": "x", "gain_ms": pytest.approx(STEPS * 3)}
    assert summary["doubts"] == ["inferred_communicators"]


def pipeline(work, clock_ahead_ms=0):
    """Each item's work in the stages a and b."""
    rows = []
    messages = []
    sent = 0
    free = clock_ahead_ms
    for first_ms, second_ms in work:
        rows += [("a", "x", sent, sent + first_ms), ("a", "MPI_Send", sent + first_ms, sent + first_ms)]
        sent += first_ms
        received = max(free, sent + clock_ahead_ms) + 0.01
        rows += [("b", "MPI_Recv", free, received), ("b", "x", received, received + second_ms)]
        messages.append(("a", "b", sent, received))
        free = received + second_ms
    return trace(rows, messages)


def test_a_pipeline_has_a_round_for_each_item_so_that_its_noise_is_no_cause():
    work = np.random.default_rng(0).normal(5, 0.5, (STEPS, 2))
    summary = analysed(pipeline(work)).summary
    assert (summary["cause"], summary["rounds"]) == (None, STEPS)
    assert analysed(pipeline(work * [1, 2])).summary["cause"]["rank"] == "b"


def test_messages_in_one_direction_cannot_show_a_clock_that_is_ahead():
    result = analysed(pipeline(even_work(2), clock_ahead_ms=500))
    assert headline(result).startswith(
        "The trace cannot tell what holds up the run, so record it again with MPI_Init or a barrier in it. "
        "A rank starts late or its clock"
    )


def test_two_equal_ranks_that_work_in_turn_have_no_cause():
    rows = []
    messages = []
    for began in range(0, 10 * STEPS, 10):
        turn = began + 5
        ended = began + 10
        rows += [("a", "x", began, turn), ("a", "MPI_Send", turn, turn), ("a", "MPI_Recv", turn, ended)]
        rows += [("b", "MPI_Recv", began, turn), ("b", "x", turn, ended), ("b", "MPI_Send", ended, ended)]
        messages += [("a", "b", turn, turn), ("b", "a", ended, ended)]
    result = analysed(trace(rows, messages))
    assert result.summary["cause"] is None
    assert "serialisation" in headline(result)


def test_a_stall_is_told_from_a_lasting_cause():
    work = even_work(3)
    work[4, 1] = 50
    assert "one stall, 20.0 ms into the run" in headline(analysed(in_lockstep(work, transfer=0)))
    assert "stall" not in headline(analysed(in_lockstep(even_work(3) * [1, 2, 1])))


def test_a_roster_may_leave_out_the_slow_rank():
    tasks = in_lockstep(even_work(3) * [1, 2, 1]).rows.drop(columns="role")
    result = api.imbalance(tasks, roster=pd.DataFrame({"resource": ["r0", "r2"]}), models="homogeneous")
    assert headline(result).startswith("r1 holds up the run")


def test_a_resource_of_no_rank_is_said_to_be_left_out():
    rows = [("a", "x", 0, 1), ("a", "MPI_Barrier", 1, 2), ("b", "MPI_Barrier", 0, 2), ("writer", "x", 0, 9)]
    result = api.imbalance(trace(rows).rows.drop(columns="role"), models="homogeneous")
    assert "These work but belong to no rank, so the causes omit them: writer." in result.notes


def test_ranks_that_work_only_before_their_run_still_get_the_step_metrics():
    kinds = [("x", 0, 5), ("MPI_Init", 5, 6), ("MPI_Finalize", 6, 7)]
    result = analysed(trace([(rank, *task) for rank in "ab" for task in kinds]))
    assert result.tables["resources"]["busy_ms"].to_list() == [5, 5]
    assert result.notes[-1].startswith("No cause was looked for")


def test_starvz_metrics_are_not_corrected_for_clocks():
    tasks = in_lockstep(even_work(2))
    tasks.rows.loc[tasks.rows["resource"] == "r1", ["start_ms", "end_ms"]] += 100
    assert analysed(tasks, compat="starvz").tables["metrics"]["end_ms"].max() > 150
    assert analysed(tasks).tables["metrics"]["end_ms"].max() < 51


def test_copies_of_a_rank_do_not_add_to_the_ranks_of_the_run(tmp_path):
    events = [{"ph": "X", "name": "x", "pid": 1, "tid": 1, "ts": 1, "dur": 1000}]
    for name, rank in (("a", 0), ("copy", 0), ("b", 1)):
        content = {"distributedInfo": {"rank": rank, "world_size": 3}, "traceEvents": events}
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    assert "rank2 of 3 ranks is missing" in headline(analysed(tmp_path))
    write_result(tasks_as_tables(read_tasks(tmp_path)), tmp_path / "converted")
    assert read_tasks(tmp_path / "converted").ranks.launched == 3


def test_the_tables_of_a_trace_keep_its_messages():
    path = RECORDED / "simgrid/chain.paje"
    from_tables = api.imbalance(api.read_task_tables(path), models="homogeneous")
    pd.testing.assert_frame_equal(from_tables.tables["causes"], analysed(path).tables["causes"])
