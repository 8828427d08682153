"""Waits, the critical path and the replay, on runs that are small enough to work by hand."""

import json

import numpy as np
import pytest
from ranked_runs import analysed, by_rank, headline, in_lockstep, named_cause, predicted, trace

from trimtab.errors import InputError
from trimtab.model.calls import Library, Operation, call_named
from trimtab.publish import findings_of
from trimtab.storage.results import read_result, write_result
from trimtab.studies import study_named
from trimtab.studies.imbalance.causes.verdict.noise import noise_ms

LATE_SENDER = [
    ("a", "pack", 0, 10),
    ("a", "MPI_Send", 10, 10),
    ("a", "pack", 10, 12),
    ("b", "pack", 0, 2),
    ("b", "MPI_Recv", 2, 11),
    ("b", "solve", 11, 15),
]
MESSAGE = [("a", "b", 10, 11)]


def with_init(rows):
    """A simulator's MPI_Init, which says that the clocks agree, and a first task."""
    ranks = dict.fromkeys(row[0] for row in rows)
    return [*((rank, kind, 0, end) for rank in ranks for kind, end in (("MPI_Init", 0), ("x", 0.5))), *rows]


def test_a_late_sender():
    result = analysed(trace(LATE_SENDER, MESSAGE), what_if=["a=0.5", "a=0", "b=2", "b=1"])
    assert by_rank(result, "work_ms") == {"a": 12, "b": 6}
    assert by_rank(result, "late_sender_ms") == {"a": 0, "b": 8}
    assert by_rank(result, "transfer_ms") == {"a": 0, "b": 1}
    assert by_rank(result, "start_and_end_ms") == {"a": 3, "b": 0}
    assert by_rank(result, "critical_ms") == {"a": 10, "b": 4}
    assert predicted(result) == [5 + 1 + 4, 2 + 1 + 4, 10 + 1 + 8, 15]
    assert result.tables["critical_path"].to_numpy().tolist() == [
        ["a", "work", 0, 10],
        ["b", "transfer", 10, 11],
        ["b", "work", 11, 15],
    ]
    summary = result.summary
    assert named_cause(summary) == {"rank": "a", "kind": "pack", "gain_ms": pytest.approx(15 - 7)}
    assert summary["serialisation_efficiency"] == 12 / 14
    assert summary["transfer_efficiency"] == 14 / 15
    assert (summary["load_balance"], summary["parallel_efficiency"]) == (9 / 12, 9 / 15)
    assert "too seldom" in findings_of(result)[1]


@pytest.mark.parametrize(("send_ends", "late_receiver_ms", "with_a_quicker_b"), [(9, 7, 4 + 1 + 5), (1, 0, 4 + 1 + 1)])
def test_only_a_send_that_is_still_open_waits_for_its_receiver(send_ends, late_receiver_ms, with_a_quicker_b):
    rows = [("a", "x", 0, 1), ("a", "MPI_Send", 1, send_ends), ("a", "x", send_ends, send_ends + 5)]
    rows += [("b", "x", 0, 8), ("b", "MPI_Recv", 8, 9), ("b", "x", 9, 11)]
    result = analysed(trace(rows, [("a", "b", 1, 9)]), what_if="b=0.5")
    assert by_rank(result, "late_receiver_ms")["a"] == late_receiver_ms
    assert predicted(result) == [with_a_quicker_b]


def test_a_probe_does_the_waiting_of_its_receive():
    rows = [*LATE_SENDER[:4], ("b", "MPI_Probe", 2, 10.5), ("b", "MPI_Recv", 10.5, 11), LATE_SENDER[-1]]
    assert predicted(analysed(trace(rows, MESSAGE), what_if="a=0.5")) == [10]


def test_a_broadcast_waits_for_its_root_alone():
    rows = [("a", "MPI_Bcast", 1, 6), ("root", "MPI_Bcast", 5, 5), ("late", "MPI_Bcast", 9, 10), ("a", "x", 6, 20)]
    result = analysed(trace(with_init(rows)), what_if=["late=0", "root=0.4"])
    assert by_rank(result, "late_root_ms") == {"a": 4, "late": 0, "root": 0}
    assert predicted(result) == [20, 17]


def test_only_the_root_of_a_reduce_waits_and_a_named_root_is_believed():
    rows = with_init([("a", "MPI_Reduce", 1, 10), ("b", "MPI_Reduce", 3, 11), ("c", "MPI_Reduce", 7, 7)])
    assert by_rank(analysed(trace(rows)), "late_member_ms") == {"a": 0, "b": 4, "c": 0}
    named = trace(rows, root=[None] * 6 + ["a"] * 3)
    assert by_rank(analysed(named), "late_member_ms") == {"a": 6, "b": 0, "c": 0}


def test_named_communicators_keep_their_ranks_apart():
    calls = [("a", 1, 5), ("b", 5, 5), ("c", 2, 5), ("d", 4, 5)]
    rows = with_init([(rank, "MPI_Barrier", start, end) for rank, start, end in calls])
    result = analysed(trace(rows, communicator=[None] * 8 + ["x", "x", "y", "y"]))
    assert by_rank(result, "late_member_ms") == {"a": 4, "b": 0, "c": 2, "d": 0}
    assert "inferred_communicators" not in result.summary["doubts"]


def test_start_up_is_left_out_and_a_call_inside_a_call_counts_once():
    rows = []
    for rank, ready in (("a", 104), ("b", 110)):
        rows += [(rank, "main", 0, 200), (rank, "MPI_Init", 1, 100), (rank, "MPI_Barrier", ready, 110)]
        rows += [(rank, "PMPI_Barrier", ready, 110), (rank, "MPI_Finalize", 110, 199)]
    result = analysed(trace(rows))
    assert result.summary["run_ms"] == 10
    assert by_rank(result, "wait_ms") == {"a": 6, "b": 0}


def test_a_time_range_cuts_the_run():
    result = analysed(trace(LATE_SENDER, MESSAGE), from_ms=4, to_ms=13)
    assert result.summary["run_ms"] == 9
    assert by_rank(result, "work_ms") == {"a": 8, "b": 2}


def two_buckets(rank, first_ready, second_ready):
    """A backward pass whose two all-reduces take 3 ms each. The slow rank has them ready at 10 and 20."""
    gpu = f"{rank}/gpu"
    return [
        (gpu, "backward", 0, second_ready),
        (f"{gpu}-nccl", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", first_ready, 13),
        (f"{gpu}-nccl", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", max(13, second_ready), 23),
        (gpu, "optimizer", 23, 25),
    ]


def test_a_rank_waits_only_for_the_part_of_a_collective_that_its_work_does_not_cover():
    result = analysed(trace(two_buckets("fast", 5, 10) + two_buckets("slow", 10, 20)), what_if="slow=0.5")
    assert by_rank(result, "wait_ms") == {"fast": 13, "slow": 3}
    # At equal speed the first all-reduce is hidden in the backward pass, and the second ends at 13.
    assert named_cause(result.summary) == {"rank": "slow", "kind": "backward", "gain_ms": pytest.approx(25 - 15)}
    assert predicted(result) == [15]


def test_a_step_is_split_into_compute_data_loading_communication_and_idle():
    rows = []
    for rank, loaded in (("a", 1), ("b", 6)):
        rows += [(rank, "ProfilerStep#7", 0, 12), (rank, "enumerate(DataLoader)#_Iter.__next__", 0, loaded)]
        rows += [(rank, "aten::mm", loaded, loaded + 3), (f"{rank}/gloo", "gloo:all_reduce", loaded + 2, 10)]
        rows += [(rank, "train.py(12): step", 0, 12)]
    steps = analysed(trace(rows)).tables["steps"]
    assert steps.to_numpy().tolist() == [["a", 7, 12, 3, 1, 6, 2], ["b", 7, 12, 3, 6, 1, 2]]


def test_a_kind_is_as_deep_as_it_takes_to_tell_the_cause_from_the_innocent():
    rows = []
    for rank, extra in (("a", 0), ("b", 0), ("c", 10)):
        rows += [(rank, "main", 0, 40), (rank, "io", 0, 10), (rank, "solve", 10, 30 + extra), (rank, "dot", 10, 20)]
        rows += [(rank, "smooth", 20, 30 + extra), (rank, "spin", 20, 30 + extra)]
        rows += [(rank, "MPI_Barrier", 30 + extra, 40)]
    assert named_cause(analysed(trace(rows)).summary) == {"rank": "c", "kind": "solve > smooth", "gain_ms": 10}


def test_a_rank_that_is_slow_in_everything_gets_no_one_kind():
    rows = []
    for rank, ms in (("a", 5), ("b", 5), ("c", 10)):
        rows += [(rank, "x", 0, ms), (rank, "y", ms, 2 * ms), (rank, "MPI_Barrier", 2 * ms, 20)]
    result = analysed(trace(rows))
    assert named_cause(result.summary) == {"rank": "c", "kind": "all work", "gain_ms": 10}
    assert headline(result).startswith("c holds up the run, partly in x, so speed up its work first.")


def test_a_receive_without_its_message_gives_a_range():
    """With a's work halved, b's receive may stay 9 ms long, or end with a's send at 5, or take no time at all."""
    result = analysed(trace(LATE_SENDER), what_if="a=0.5")
    assert result.tables["what_if"].iloc[0, 3:].to_list() == [5 + 1 + 4, 2 + 4, 15]
    cause = result.summary["cause"]
    assert (cause["rank"], cause["gain_low_ms"], cause["gain_ms"], cause["gain_high_ms"]) == ("a", 0, 8, 9)
    assert "7.00 ms (anything from 6.00 ms to 15.0 ms), not 15.0 ms" in headline(result)
    assert result.tables["waits"].to_numpy().tolist() == [["b", "a", "MPI_Recv", True, 8]]


def test_a_message_outside_any_call_is_counted():
    notes = analysed(trace(LATE_SENDER, [*MESSAGE, ("a", "b", 5, 13)])).notes
    assert any(note.startswith("Unmatched messages: 1, beside 1") for note in notes)


def test_a_cycle_is_named_and_cut():
    rows = [(rank, kind, *times) for rank in "ab" for kind, times in (("MPI_Recv", (1, 2)), ("MPI_Send", (3, 4)))]
    result = analysed(trace(with_init(rows), [("a", "b", 3, 2), ("b", "a", 3, 2)]), what_if="a=1")
    assert "cycle of dependencies" in headline(result)
    assert predicted(result) == [4]


def test_a_missing_rank_is_named():
    assert "c of 3 ranks is missing" in headline(analysed(trace(LATE_SENDER, MESSAGE, missing=["c"])))


def test_a_rank_that_always_takes_the_oldest_message_seems_to_take_any_source():
    def gathered(senders):
        rows = [("m", "MPI_Recv", at, at + 1) for at in range(len(senders))]
        rows += [(sender, "MPI_Send", at + 1, at + 1) for at, sender in enumerate(senders)]
        return analysed(trace(with_init(rows), [(sender, "m", at + 1, at + 1) for at, sender in enumerate(senders)]))

    assert "any_source" in gathered("abcbacab").summary["doubts"]
    assert "any_source" not in gathered("abcabcab").summary["doubts"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ("c=1", "there is no rank 'c'; the trace has a, b"),
        ("a", "RANK=FACTOR"),
        ("a=-1", "RANK=FACTOR"),
        ("a=nan", "RANK=FACTOR"),
    ],
)
def test_a_bad_what_if_is_refused(asked, cause):
    with pytest.raises((InputError, ValueError), match=cause):
        analysed(trace(LATE_SENDER, MESSAGE), what_if=asked)


def test_the_marked_trace_has_each_ranks_time_and_the_critical_path(tmp_path):
    result = analysed(
        trace([(rank, kind.replace("solve", 'so"lve'), *times) for rank, kind, *times in LATE_SENDER], MESSAGE)
    )
    write_result(result, tmp_path)
    events = json.loads((tmp_path / "perfetto.json").read_text())["traceEvents"]
    threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    slices = sorted(
        (threads[event["tid"]], event["ts"], event["dur"], event["name"]) for event in events if "dur" in event
    )
    assert [one[1:] for one in slices if one[0] == "b"] == [
        (0, 2000, "pack"),
        (2000, 8000, "late sender in MPI_Recv"),
        (10000, 1000, "transfer in MPI_Recv"),
        (11000, 4000, 'so"lve'),
    ]
    assert [one[3] for one in slices if one[0] == "Critical path"] == ["a: work", "b: transfer", "b: work"]
    assert findings_of(read_result(tmp_path)) == findings_of(result)


@pytest.mark.parametrize(
    ("kind", "library", "operation"),
    [
        ("mpi_allreduce_", Library.MPI, Operation.ALL_TO_ALL),
        ("MPI_Reduce_scatter_block", Library.MPI, Operation.ALL_TO_ALL),
        ("MPI_Ibcast()", Library.MPI, Operation.FROM_ROOT),
        ("MPI_Init_thread", Library.MPI, Operation.INIT),
        ("MPI_Send_init", Library.MPI, Operation.OTHER),
        ("action_allToAll", Library.MPI, Operation.ALL_TO_ALL),
        ("action_compute", Library.NONE, Operation.NONE),
        ("compile", Library.NONE, Operation.NONE),
    ],
)
def test_calls_are_known_by_their_names(kind, library, operation):
    assert call_named(kind)[:2] == (library, operation)


def training(late_end_ms=0, covered_steps=()):
    """Six steps, in which a loads data for 10 ms and b for 30. The all-reduce takes 1 ms, and the update 1."""
    rows = []
    for step in range(6):
        at = 32 * step
        for rank, loaded in (("a", at + 10), ("b", at + 30)):
            is_covered = rank == "b" and step in covered_steps
            end = at + 31 + (late_end_ms if rank == "a" else 0)
            rows += [(rank, f"ProfilerStep#{step}", at, at + 32), (rank, "enumerate(DataLoader)#next", at, loaded)]
            rows += [(f"{rank}/gloo", "gloo:all_reduce", loaded, end)]
            rows += [(rank, "aten::add", at + 30 if is_covered else at + 31, at + 32)]
    return analysed(trace(rows)).summary


def test_a_wait_counts_though_gloo_records_its_end_late():
    cause = training(late_end_ms=0.5)["cause"]
    assert (cause["rank"], cause["gain_ms"]) == ("b", pytest.approx(6 * 20))


def test_each_training_step_is_a_round_though_work_covers_its_collective():
    summary = training(covered_steps=(0, 1, 2, 4))
    assert (summary["cause"]["rank"], summary["rounds"]) == ("b", 6)


def test_the_files_of_two_runs_in_one_folder_are_doubted():
    rows = []
    for run, began, slow_ms in (("", 0, 10), (".old", 5000, 25)):
        for rank, ms in (("a", 10), ("b", slow_ms)):
            rows.append((rank + run, "MPI_Init", began, began + 1))
            for at in range(began + 1, began + 1 + 5 * (slow_ms + 1), slow_ms + 1):
                rows += [(rank + run, "solve", at, at + ms), (rank + run, "MPI_Barrier", at + ms, at + slow_ms + 1)]
    assert "several_runs" in analysed(trace(rows)).summary["doubts"]


def test_with_two_buckets_open_a_rank_waits_for_the_first_and_then_for_the_second():
    rows = []
    for rank, ready in (("a", 10), ("b", 30)):
        rows += [(rank, "aten::forward", 0, ready), (rank, "aten::backward", ready, ready + 5)]
        rows += [(f"{rank}/one", "gloo:all_reduce", ready, 31), (f"{rank}/two", "gloo:all_reduce", ready + 5, 36)]
        rows += [(rank, "aten::add", 36, 37)]
    rows.append(("a", "aten::copy", 31, 31.5))  # of the first bucket
    assert named_cause(analysed(trace(rows)).summary) == {"rank": "b", "kind": "aten::forward", "gain_ms": 20}


def test_a_root_that_waits_for_a_late_receiver_is_no_slow_transfer():
    rows = []
    for at in range(0, 200, 40):
        for rank, ready, sent in (("root", 10, 30.5), ("quick", 10, 10.5), ("late", 30, 30.5)):
            rows += [(rank, "load", at, at + ready), (rank, "MPI_Bcast", at + ready, at + sent)]
            rows += [(rank, "solve", at + sent, at + sent + 9), (rank, "MPI_Barrier", at + sent + 9, at + 40)]
    summary = analysed(trace(rows, communicator=["world"] * len(rows))).summary
    assert named_cause(summary) == {"rank": "late", "kind": "load", "gain_ms": pytest.approx(5 * 20)}
    assert summary["doubts"] == []


def test_no_table_or_key_blames_the_busiest_rank_that_the_causes_clear():
    result = analysed("own/chain.paje.gz")
    assert (result.summary["cause"]["rank"], result.summary["busiest_rank"]["rank"]) == ("rank-1", "rank-6")
    assert (result.summary["stragglers"], result.summary["lasting_share"]) == (["rank-1"], None)
    assert set(result.tables["intervals"]["busiest"]) == {""}
    assert result.tables["resources"]["busiest_share"].isna().all()


def test_the_numbers_for_a_paper_take_the_gain_off_the_run():
    result = analysed(in_lockstep(np.tile([30.0, 10.0], (4, 1)), transfer=0))
    numbers = study_named("imbalance").findings(result).numbers
    assert [numbers[name] for name in ("run-ms", "predicted-gain-ms", "predicted-run-ms")] == [120, 80, 40]


@pytest.mark.parametrize(("gap_ms", "run_ms"), [(0.02, 2 * 12 + 2), (0.2, 2 * 11.2 + 9 + 2)])
def test_a_call_that_starts_at_once_after_the_last_on_its_stream_was_queued(gap_ms, run_ms):
    """A queued call starts as soon as its stream is free. Another starts when its thread launches it."""
    rows = []
    for rank in "ab":
        rows += [
            (rank, "backward", 0, 12),
            (f"{rank}/gloo", "gloo:all_reduce", 1, 11),
            (f"{rank}/gloo", "gloo:all_reduce", 11 + gap_ms, 20 + gap_ms),
            (rank, "step", 20 + gap_ms, 21 + gap_ms),
        ]
    assert predicted(analysed(trace(rows), what_if=["a=2"])) == pytest.approx([run_ms])


@pytest.mark.parametrize(("long_ms", "stall_ms"), [(42, 3 * 12), (38, None)])
def test_a_stall_is_one_round_with_three_quarters_of_the_excess(long_ms, stall_ms):
    work = np.tile([12.0, 10.0, 10.0], (6, 1))
    work[3, 0] = long_ms  # an excess of 32 or 28 ms, beside 10 in the other rounds
    summary = analysed(in_lockstep(work, transfer=0)).summary
    assert (summary["cause"]["rank"], summary["stall_ms"]) == ("r0", stall_ms)


@pytest.mark.parametrize("ranks", [2, 3])
def test_with_few_ranks_a_slow_rank_that_changes_is_not_taken_for_noise(ranks):
    generator = np.random.default_rng(0)
    work = np.full((40, ranks), 10.0)
    work[np.arange(40), generator.integers(ranks, size=40)] += generator.uniform(5, 15, 40)
    assert noise_ms(work) == 0
    assert analysed(in_lockstep(work)).summary["cause"]["rank"] is None


@pytest.mark.parametrize(("work", "is_noise"), [([10, 13], False), ([10, 11, 13], False), ([10, 11, 12, 13], True)])
def test_in_one_round_only_four_ranks_or_more_show_noise(work, is_noise):
    assert (noise_ms(np.array([work], float)) > 0) == is_noise


def test_with_four_ranks_one_that_never_varies_does_not_hide_the_others_noise():
    work = np.random.default_rng(0).uniform(10, 20, (40, 4))
    work[:, 0] = 5
    assert noise_ms(work) > 100
