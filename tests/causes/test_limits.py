"""What limits a run, and the what-ifs, on cases worked by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ranked_runs import RECORDED, analysed, by_rank, headline, in_lockstep, predicted, trace

from trimtab import api
from trimtab.errors import InputError
from trimtab.model.calls import RECORDING_OFF, TRACER_FLUSH
from trimtab.publish import findings_of
from trimtab.studies.imbalance.findings import marks

STEPS = 10


def steps_of(*work):
    return np.tile(np.array(work, float), (STEPS, 1))


def gains(result):
    return [result.summary["cause"][key] for key in ("gain_low_ms", "gain_ms", "gain_high_ms")]


def renamed(tasks, **kinds):
    return tasks.rows.drop(columns="role").astype({"kind": "str"}).replace({"kind": kinds})


def on_nodes(tasks, nodes):
    return replace(tasks, resources=tasks.resources.assign(node=list(nodes)))


@pytest.mark.parametrize("last", ["r0", "r2"])
def test_a_rank_with_three_times_the_work_is_named_without_any_message(last):
    rows = []
    for rank in ("r0", "r1", "r2", "r3"):
        rows.append((rank, "MPI_Barrier", 0, 1))
        for at in range(1, 1 + 61 * 20, 61):
            done = at + (60 if rank == "r2" else 20)
            ended = at + 61 + 0.1 * (at > 1150 and rank == last)
            rows += [(rank, "solve", at, done), (rank, "MPI_Sendrecv", done, ended)]
        rows.append((rank, "MPI_Barrier", ended, 1222))
    result = analysed(trace(rows))
    assert (result.summary["limit"], result.summary["cause"]["rank"]) == ("rank", "r2")
    assert gains(result) == pytest.approx([0, 800, 800], abs=0.2)
    assert "422 ms (anything from 422 ms to 1.22 s), not 1.22 s" in headline(result)


def test_the_busiest_rank_is_not_named_where_the_lost_messages_may_clear_it():
    tasks = api.read_task_tables(RECORDED / "simgrid/chain.paje")["tasks"]
    cause = api.imbalance(tasks, models="homogeneous").summary["cause"]
    assert cause is None or cause["rank"] == "rank-1"


@pytest.mark.parametrize("name", ["Comm.Barrier", "shmem_barrier_all", " MPI_Barrier", "MPI:MPI_Barrier", "exchange"])
def test_a_barrier_is_found_whatever_its_name(name):
    result = api.imbalance(renamed(in_lockstep(steps_of(10, 16, 10, 10)), MPI_Barrier=name), models="homogeneous")
    assert (result.summary["cause"]["rank"], gains(result)) == ("r1", pytest.approx([60] * 3))
    assert result.tables["resources"]["busy_ms"].to_list() == pytest.approx([100, 160, 100, 100])


@pytest.mark.parametrize("has_ranks", [True, False])
def test_a_barrier_is_found_with_no_names_at_all(has_ranks):
    rows = renamed(in_lockstep(steps_of(10, 16, 10, 10))).drop(columns="kind")
    result = api.imbalance(rows.assign(rank=rows["resource"]) if has_ranks else rows, models="homogeneous")
    assert (result.summary["cause"]["rank"], gains(result)) == ("r1", pytest.approx([60] * 3))


def test_workers_that_never_wait_for_each_other_are_no_ranks():
    random = np.random.default_rng(0)
    ends = random.uniform(1, 9, (4, 2 * STEPS)).cumsum(axis=1)
    rows = [(f"w{at}", "ab"[task % 2], *own[task : task + 2]) for at, own in enumerate(ends) for task in range(19)]
    assert (
        api.imbalance(pd.DataFrame(rows, columns=["resource", "kind", "start_ms", "end_ms"])).summary["limit"] is None
    )


def test_a_function_that_is_named_like_a_call_does_not_hide_the_call_in_it():
    rows = renamed(in_lockstep(steps_of(10, 16, 10)))
    wrappers = rows[rows["kind"] == "MPI_Barrier"].assign(kind="mpi_global_sum")
    summary = api.imbalance(pd.concat([wrappers, rows]), models="homogeneous").summary
    assert (summary["cause"]["rank"], summary["doubts"]) == ("r1", [])


def test_a_slow_rank_that_changes_is_promised_the_work_shared_out_and_not_deleted():
    work = np.full((20, 4), 10.0)
    work[np.arange(20), np.arange(20) % 4] = 100
    result = analysed(in_lockstep(work, transfer=0))
    assert (result.summary["limit"], result.summary["even_ms"]) == ("uneven_work", pytest.approx(650))
    assert "would take 650 ms, not 2.00 s" in headline(result)
    assert "200 ms" not in headline(result)


def test_a_rank_with_too_little_work_is_uneven_work_though_nobody_exceeds_the_median():
    result = analysed(in_lockstep(steps_of(12, 12, 12, 0.001), transfer=0))
    assert (result.summary["light_ranks"], result.summary["even_ms"]) == (["r3"], pytest.approx(90, abs=0.01))
    assert (result.summary["limit"], result.summary["straggler_pattern"]) == ("uneven_work", "none")


def test_a_lead_that_grows_with_the_rounds_is_no_noise():
    work = 4.0 ** np.arange(5)[:, None] * np.arange(1, 17)
    summary = analysed(in_lockstep(work)).summary
    assert (summary["limit"], summary["slow_ranks"][0]) == ("uneven_work", "r15")


def test_with_one_round_a_small_lead_neither_blames_nor_clears():
    assert analysed(in_lockstep(np.array([[10.0, 11]]))).summary["limit"] == "none"
    assert analysed(in_lockstep(np.array([[10.0, 10, 10, 11.5]]))).summary["limit"] == "unknown"
    assert analysed(in_lockstep(np.array([[10.0, 10, 10, 15]]))).summary["limit"] == "rank"


def test_the_slow_ranks_of_one_node_are_that_node():
    tasks = in_lockstep(steps_of(10, 10, 15, 15, 10, 10), transfer=0)
    result = analysed(on_nodes(tasks, "aabbcc"), what_if="node:B=0.8")
    assert (result.summary["limit"], result.summary["cause"]["node"], predicted(result)) == ("node", "b", [120])
    assert headline(result).startswith("Node b holds up the run")
    assert analysed(on_nodes(tasks, "abbcca")).summary["limit"] == "uneven_work"


def test_a_late_start_is_no_serialisation():
    rows = []
    for rank, begins in (("a", 1), ("b", 1), ("c", 101)):
        rows += [(rank, "MPI_Init", 0, begins), (rank, "x", begins, begins + 1), (rank, "MPI_Barrier", begins + 1, 102)]
        for at in range(102, 111):
            rows += [(rank, "x", at, at + 1), (rank, "MPI_Barrier", at + 1, at + 1)]
    result = analysed(trace(rows))
    assert (result.summary["limit"], result.summary["cause"]["rank"], gains(result)) == ("late_start", "c", [100] * 3)
    assert result.summary["stragglers"] == []


def test_the_loop_of_the_slow_thread_is_named_and_not_the_barrier_after_it():
    rows = []
    for rank, thread, at in (
        (rank, thread, 31 * step) for rank in "ab" for thread in range(4) for step in range(STEPS)
    ):
        work, join = 30 if (rank, thread) == ("b", 3) else 10, 30 if rank == "b" else 10
        rows += [
            (f"{rank}/{thread}", "loop", at, at + work),
            (f"{rank}/{thread}", "OpenMP implicit barrier", at + work, at + join),
        ]
        rows += [(f"{rank}/0", "MPI_Allreduce", at + join, at + 31)] * (thread == 0)
    rows.append(("a/logger", "write", 0, 1))
    result = analysed(trace(rows))
    summary = result.summary
    assert [summary["cause"][key] for key in ("rank", "thread", "kind")] == ["b", "b/3", "loop"]
    assert (summary["limit"], gains(result)) == ("threads", [150] * 3)
    assert (summary["thread_efficiency"], summary["parallel_efficiency"]) == pytest.approx((12.5 / 20, 12.5 / 31))


@pytest.mark.parametrize("kind", [TRACER_FLUSH, RECORDING_OFF])
def test_the_tracers_time_belongs_to_nobody(kind):
    work = steps_of(10, 10, 10)
    work[4, 1] += 80
    rows = pd.concat([renamed(in_lockstep(work, transfer=0)), pd.DataFrame({"resource": ["r1"], "kind": kind})])
    rows = rows.fillna({"start_ms": 45, "end_ms": 125})
    result = api.imbalance(rows, models="homogeneous")
    assert (result.summary["limit"], result.summary["run_ms"], result.summary["nobodys_ms"]) == ("none", 100, 80)
    assert "The tracer's own time, 80.0 ms" in headline(result)
    assert api.imbalance(rows, models="homogeneous", region="all").summary["run_ms"] == 180


def test_a_trace_with_no_work_is_doubted():
    result = analysed(in_lockstep(steps_of(1e-4, 1e-4), transfer=1))
    assert (result.summary["limit"], result.summary["doubts"]) == ("unknown", ["no_work"])


def test_drift_is_a_line_through_the_offsets():
    tasks = in_lockstep(np.random.default_rng(0).normal(10, 0.01, (400, 4)) * [1, 1, 1.02, 1])
    true_gains = gains(analysed(tasks))
    tasks.rows.loc[tasks.rows["resource"] == "r3", ["start_ms", "end_ms"]] *= 1.0004
    result = analysed(tasks)
    assert gains(result) == pytest.approx(true_gains, rel=0.001)
    assert any("drift by up to 400 in a million" in note for note in result.notes)


def test_a_collective_with_counts_does_not_set_the_clocks():
    rows = [(rank, "MPI_Init", -1, 0) for rank in "abcd"]
    for rank, work, step in (("a", 10, 10), ("b", 10, 10), ("c", 15, 15), ("d", 10, 15)):
        for at in range(0, STEPS * step, step):
            rows += [(rank, "x", at, at + work), (rank, "MPI_Alltoallv", at + work, at + step)]
    result = analysed(trace(rows))
    assert set(by_rank(result, "clock_offset_ms").values()) == {0}
    assert (result.summary["cause"]["rank"], gains(result)) == ("c", [50] * 3)


@pytest.mark.parametrize(("between", "gap_ms", "work_ms"), [("", 0.125, 10), ("usleep", 1, 10), ("chunk", 1, 14)])
def test_polling_is_waiting_unless_there_is_work_between_the_polls(between, gap_ms, work_ms):
    rows = [("a", "x", 0, 14), ("a", "MPI_Send", 14, 14), ("b", "x", 0, 10), ("b", "MPI_Test", 14, 14.01)]
    for at in np.arange(10, 14, gap_ms):
        rows += [("b", "MPI_Test", at, at), *[("b", between, at, at + gap_ms)] * bool(between)]
    assert by_rank(analysed(trace(rows, [("a", "b", 14, 14.005)])), "work_ms")["b"] == work_ms


def two_functions():
    """A set-up that is slow on a, then steps in which b is slow in solve. An allreduce takes 1 ms."""
    rows = []
    for rank, set_up_ms, solve_ms in (("a", 300, 10), ("b", 20, 16), ("c", 20, 10)):
        rows += [(rank, "MPI_Init", -50, 0), (rank, "set_up", 0, set_up_ms), (rank, "MPI_Barrier", set_up_ms, 300)]
        rows.append((rank, "loop", 300, 500))
        for at in range(300, 500, 20):
            done = at + solve_ms
            rows += [(rank, "solve<int, 2>", at, done), (rank, "MPI_Allreduce", done, at + 17)]
            rows.append((rank, "write", at + 17, at + 20))
    return trace(rows)


@pytest.mark.parametrize(
    ("change", "run_ms"),
    [
        ("network=0", 490),
        ("NETWORK=3", 520),
        ("kind:WRITE=0", 470),
        ("kind:loop=0,5", 300 + 10 * (8 + 1 + 1.5)),
        ("kind:solve<int, 2>=0.5, kind:set*=0", 10 * (8 + 1 + 3)),
        ("[bc]=0.5", 300 + 10 * (10 + 1 + 3)),
        ("a=0.5,b=0.5,c=0.5", 150 + 10 * (8 + 1 + 1.5)),
        ("kind:set_up=0,even,network=0", 10 * (12 + 3)),
    ],
)
def test_what_ifs(change, run_ms):
    result = analysed(two_functions(), what_if=change)
    assert result.tables["what_if"].filter(like="predicted").iloc[0].to_list() == pytest.approx([run_ms] * 3)
    assert any("the model predicts a run of" in finding for finding in findings_of(result))


def test_the_what_if_of_even_work_is_even_ms():
    result = analysed(two_functions(), what_if="Even")
    assert predicted(result) == [result.summary["even_ms"]] == [pytest.approx(340 / 3 + 10 * (12 + 1 + 3))]


@pytest.mark.parametrize(
    ("change", "cause"),
    [("node:x=1", "no node 'x'; the trace has 0"), ("kind:x=1", "no work is of the kind 'x'")],
)
def test_a_what_if_that_changes_nothing_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        analysed(two_functions(), what_if=change)


@pytest.mark.parametrize(
    ("region", "run_ms", "rank"), [(None, 500, "a"), ("loop", 200, "b"), ("SOLVE*", 160, "b"), ("all", 550, "a")]
)
def test_a_region(region, run_ms, rank):
    summary = analysed(two_functions(), region=region).summary
    assert (summary["run_ms"], summary["cause"]["rank"]) == (pytest.approx(run_ms), rank)


def test_a_region_that_no_rank_enters_is_refused():
    with pytest.raises(InputError, match="no function is named 'x'; the ranks' main threads have loop"):
        analysed(two_functions(), region="x")


@pytest.mark.parametrize("particles_ms", [(0.1, 10, 14, 10), (0.1, 10, 10, 10)])
def test_work_that_makes_up_for_other_work_before_a_known_call_is_no_wait(particles_ms):
    random = np.random.default_rng(0)
    rows = []
    at = 0
    for _ in range(20):
        fluid, particles = (np.array(ms) * random.normal(1, 0.02, 4) for ms in ((20, 10, 10, 10), particles_ms))
        ended = at + (fluid + particles).max() + 0.01
        for rank, first, second in zip("abcd", at + fluid, at + fluid + particles, strict=True):
            rows += [(rank, "fluid", at, first), (rank, "particles", first, second)]
            rows.append((rank, "MPI_Allreduce", second, ended))
        at = ended
    cause = analysed(trace(rows)).summary["cause"]
    assert (cause and cause["rank"]) == ("c" if 14 in particles_ms else None)


def test_a_send_that_seems_to_end_just_before_its_receive_still_waits_for_it():
    """b's clock runs 50 in a million fast, which one barrier at the end cannot show."""
    rows = [(rank, "MPI_Init", -1, 0) for rank in "ab"]
    messages = []
    for at in range(0, 3000, 15):
        rows += [("a", "x", at, at + 10), ("a", "MPI_Send", at + 10, at + 15)]
        rows += [("b", "x", at, at + 14.99), ("b", "MPI_Recv", at + 14.99, at + 15)]
        messages.append(("a", "b", at + 11, (at + 14.995) * 1.00005))
    tasks = trace([*rows, *((rank, "MPI_Barrier", 3000, 3000.01) for rank in "ab")], messages)
    tasks.rows.loc[tasks.rows["resource"] == "b", ["start_ms", "end_ms"]] *= 1.00005
    assert gains(analysed(tasks)) == pytest.approx([1000] * 3, rel=0.02)


def test_one_long_wait_in_a_gather_does_not_hide_the_uneven_work_before_it():
    rows = [(rank, "MPI_Init", 0, 0) for rank in "abcde"]
    for rank, work_ms in zip("abcde", (1, 1, 100, 99, 1), strict=True):
        reduced = 100 if rank == "a" else work_ms
        rows += [(rank, "x", 0, work_ms), (rank, "MPI_Reduce", work_ms, reduced), (rank, "MPI_Gatherv", reduced, 100.1)]
    summary = analysed(trace(rows)).summary
    assert (summary["limit"], summary["even_ms"]) == ("uneven_work", pytest.approx(202 / 5, abs=0.2))


def test_a_renamed_barrier_at_the_end_is_no_work():
    rows = []
    for at in range(0, 100, 10):
        rows += [("a", "x", at, at + 9.9), ("a", "give", at + 9.9, at + 10)]
    for at in range(10, 310, 30):
        rows += [("b", "take", at - 10 * (at == 10), at + 0.1), ("b", "x", at + 0.1, at + 30)]
    rows += [("a", "finish", 100, 310.1), ("b", "finish", 310, 310.1)]
    messages = [("a", "b", 9.95 + 10 * item, 10.05 + 30 * item) for item in range(10)]
    assert analysed(trace(rows, messages)).summary["cause"]["rank"] == "b"


@pytest.mark.parametrize("column", ["gain_low_ms", "predicted_high_ms", "even_low_ms"])
def test_the_ends_of_a_range_are_marked_as_predictions(column):
    assert "Predicted by a model" in marks(analysed(two_functions()), pd.DataFrame(), [column])
