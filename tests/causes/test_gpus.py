"""Simulated and hand-written traces of GPUs: NCCL's calls, pipelines, and where one GPU's time goes."""

import json
import random
import tempfile
from pathlib import Path

import pytest
from gpu_runs import END_OF_STEP, SEND_RECV, Job, Meet, Work, event, group, lockstep, one_forward_one_backward
from hypothesis import given, settings
from hypothesis import strategies as st
from ranked_runs import analysed, headline

from trimtab.errors import InputError
from trimtab.readers.tables.tasks_as_tables import tasks_as_tables
from trimtab.readers.traces import read_tasks
from trimtab.storage.results import write_result

WORLD = (0, 1, 2, 3)


def verdict(path):
    cause = analysed(path).summary["cause"]
    return cause["rank"], pytest.approx(cause["gain_low_ms"], abs=0.1), pytest.approx(cause["gain_high_ms"], abs=0.1)


def mesh(rank, named):
    row, column = (rank // 2 * 2, rank // 2 * 2 + 1), (rank % 2, rank % 2 + 2)
    return [Meet(own, args=group(name, own) if named else [{}]) for name, own in (("1", row), ("2", column))]


@pytest.mark.parametrize(
    "call",
    [
        lambda _: [Meet(WORLD, SEND_RECV, [{"Collective name": "all_to_allv"}])],
        lambda _: [Meet(WORLD, SEND_RECV, launched_in="nccl:all_to_all")],
        lambda _: [Meet(WORLD, "void vllm::cross_device_reduce_1stage<half, 4>(x)")],
        lambda _: [Meet(WORLD, "a_kernel_of_our_own")],
        lambda rank: mesh(rank, named=True),
        lambda rank: mesh(rank, named=False),
    ],
    ids=["named all-to-all", "launched all-to-all", "vllm", "unknown kernel", "siblings share a name", "graph"],
)
def test_the_slow_rank_is_found_however_the_calls_are_recorded(call, tmp_path):
    assert verdict(lockstep(call).write(tmp_path)) == ("rank2", 200, 200)


def test_a_compiled_kernel_that_is_named_after_a_collective_is_work(tmp_path):
    job = Job([[Work("triton_poi_fused_all_reduce_0", 5), Work("softmax<WarpAllReduce>", 5)]])
    assert analysed(job.write(tmp_path)).summary["device_efficiency"] == 1


def test_ranks_that_were_recorded_for_other_steps_are_compared_in_the_common_ones(tmp_path):
    job = lockstep(lambda _: [Meet(WORLD, args=group("0", WORLD))])
    job.events = [own[9:] if rank == 0 else own[:-6] for rank, own in enumerate(job.events)]
    job.write(tmp_path, ahead_ms=lambda rank: 40 * (rank // 2))
    assert verdict(tmp_path) == ("rank2", 100, 100)
    assert analysed(tmp_path).summary["run_ms"] == pytest.approx(5 * 30.5)


def test_a_folder_for_each_rank_and_other_json_beside_them(tmp_path):
    lockstep(lambda _: [Meet(WORLD)]).write(tmp_path, "rank{}/trace.json")
    (tmp_path / "rank0/host.json").write_text(json.dumps({"schema": "1.1.0-chakra", "nodes": [{"id": 1}]}))
    (tmp_path / "config.json").write_text("{}")
    assert verdict(tmp_path) == ("rank2", 200, 200)
    assert "These are no Chrome traces, and are not read: rank0/host.json." in analysed(tmp_path).notes


def test_folders_of_two_runs_are_not_joined(tmp_path):
    job = lockstep(lambda _: [Meet(WORLD)])
    job.write(tmp_path / "before")
    job.events = [[one | {"pid": one["pid"] * 2} for one in own] for own in job.events]
    job.write(tmp_path / "after", ahead_ms=lambda _: 5000)
    with pytest.raises(InputError, match="seem to hold different runs; name one of after, before"):
        analysed(tmp_path)


@settings(max_examples=20)
@given(
    shape=st.tuples(st.integers(2, 4), st.integers(1, 3)),
    names_peers=st.booleans(),
    cause=st.sampled_from(["none", "worker", "stage"]),
    skew_ms=st.sampled_from([0, 0, 7]),
    seed=st.integers(0, 1000),
)
def test_a_pipeline_gets_the_true_answer_or_a_vaguer_one(shape, names_peers, cause, skew_ms, seed):
    stages, replicas = shape
    slow = (seed % stages, seed % replicas)

    def simulated(cause):
        jitter = random.Random(seed)

        def forward_ms(*place):
            is_slow = (cause == "worker" and place[:2] == slow) or (cause == "stage" and place[0] == slow[0])
            return (20 if is_slow else 10) * jitter.uniform(0.99, 1.01)

        return one_forward_one_backward(stages, replicas, 5, 4, forward_ms, names_peers)

    job = simulated(cause)
    with tempfile.TemporaryDirectory() as folder:
        summary = analysed(job.write(Path(folder), ahead_ms=lambda rank: skew_ms * (rank // replicas % 2))).summary
    found = summary["cause"]
    if names_peers or not skew_ms:
        is_a_stage = cause == "stage" and replicas > 1
        assert summary["limit"] == ("bubble" if cause == "none" else "stage" if is_a_stage else "rank")
    if found is None:
        assert summary["limit"] == "unknown" or cause == "none"
        return
    assert cause != "none"
    assert found["stage"] in (slow[0], None)
    assert found["rank"] in (f"rank{slow[0] * replicas + slow[1]}", None)
    margin_ms = 0.02 * job.run_ms
    true_gain_ms = job.run_ms - simulated("none").run_ms
    assert found["gain_low_ms"] - margin_ms <= true_gain_ms <= found["gain_high_ms"] + margin_ms


def test_varying_lengths_outweigh_the_heavier_last_stage_that_they_bring(tmp_path):
    def forward_ms(stage, replica, microbatch):
        return random.Random(100 * replica + microbatch).choice([5, 5, 5, 25]) * (1.15 if stage == 3 else 1)

    summary = analysed(one_forward_one_backward(4, 2, 6, 8, forward_ms, True).write(tmp_path)).summary
    assert (summary["limit"], summary["cause"]["stage"]) == ("uneven_work", None)


def test_two_ranks_that_exchange_in_lockstep_are_no_pipeline(tmp_path):
    job = Job([10 * [Work("gemm", ms), Meet((0, 1), SEND_RECV), END_OF_STEP] for ms in (30, 10)])
    assert verdict(job.write(tmp_path)) == ("rank0", 200, 200)
    assert analysed(tmp_path).summary["pipeline"] is None


def test_a_converted_pipeline_gives_the_same_answer(tmp_path):
    job = one_forward_one_backward(3, 2, 4, 3, lambda stage, *_: 20 if stage == 1 else 10, True)
    write_result(tasks_as_tables(read_tasks(job.write(tmp_path / "trace"))), tmp_path / "tables", [])
    direct, converted = (analysed(tmp_path / name).summary for name in ("trace", "tables"))
    assert converted["cause"] == pytest.approx(direct["cause"])
    assert converted["pipeline"] == pytest.approx(direct["pipeline"])


def one_gpu(tmp_path, events):
    (tmp_path / "t.json").write_text(json.dumps(events))
    return analysed(tmp_path / "t.json")


def test_a_gpus_time_by_hand(tmp_path):
    events = [
        event("ProfilerStep#1", 0, 100, "user_annotation"),
        event("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", 0, 30, "user_annotation"),
        event("cudaLaunchKernel", 39, 40, "cuda_runtime", correlation=1),
        event("cudaLaunchKernel", 41, 42, "cuda_runtime", correlation=2),
        event("gemm", 40, 60, correlation=1),
        event("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 55, 75, tid=20),
        event("Memcpy HtoD (Pinned -> Device)", 75, 80, "gpu_memcpy", tid=24),
        event("gemm", 90, 100, tid=8, correlation=2),
    ]
    result = one_gpu(tmp_path, events)
    assert result.tables["gpus"].iloc[0, 2:].to_dict() == {
        "run_ms": 100,
        "compute_ms": 30,
        "copy_ms": 5,
        "communication_ms": 15,
        "host_wait_ms": 40,
        "other_idle_ms": 10,
        "data_loading_ms": 30,
        "hidden_communication_ms": 5,
    }
    summary = result.summary
    assert (summary["limit"], summary["device_efficiency"], summary["parallel_efficiency"]) == ("host", 0.35, 0.35)
    assert (summary["lost_ms"], summary["lost_in_steps_ms"], summary["stragglers"]) == (0, 0, [])
    assert headline(result).startswith("The GPU waits for its host for 40% of the run, mostly while data is loaded")


def test_gpus_that_take_turns_do_not_wait_for_their_host(tmp_path):
    events = []
    for step in range(5):
        events += [event("cudaLaunchKernel", 20 * step, 20 * step + 0.1, "cuda_runtime", correlation=step + 1)]
        events += [event("gemm", 20 * step, 20 * step + 10), event("gemm", 20 * step + 10, 20 * step + 20)]
        events[-1] |= {"pid": 1, "args": {"correlation": step + 1}}
    result = one_gpu(tmp_path, events)
    assert (result.summary["limit"], result.tables["gpus"]["host_wait_ms"].iloc[1]) == ("unknown", 0)


def test_one_stray_copy_does_not_put_a_gpu_in_use(tmp_path):
    result = one_gpu(tmp_path, [event("gemm", 0, 100), event("Memset (Device)", 1, 1.002, "gpu_memcpy") | {"pid": 1}])
    assert (len(result.tables["gpus"]), result.summary["device_efficiency"]) == (1, 1)


def test_a_memory_timeline_beside_the_traces_is_passed_over(tmp_path):
    lockstep(lambda _: [Meet(WORLD)]).write(tmp_path)
    (tmp_path / "memory.json").write_text("[[1, 2], [[0, 1], [2, 3]]]")
    assert verdict(tmp_path) == ("rank2", 200, 200)
    assert any("memory.json" in note for note in analysed(tmp_path).notes)


@pytest.mark.parametrize(
    ("second", "limit"),
    [(event("gemm", 1, 5, tid=8), "none"), (event("ncclKernel_AllReduce_RING", 10, 20, tid=8), "unknown")],
)
def test_a_gpu_without_a_host(second, limit, tmp_path):
    summary = one_gpu(tmp_path, [event("gemm", 0, 10), second]).summary
    assert (summary["limit"], summary["lost_in_steps_ms"]) == (limit, 0)


@pytest.mark.parametrize(("idle_ms", "limit"), [((79, 79), "host"), ((0, 79), "rank")])
def test_gpus_that_all_wait_for_their_hosts_blame_no_rank(idle_ms, limit, tmp_path):
    job = Job([10 * [Work("host", ms), Work("gemm", 20), Meet((0, 1)), END_OF_STEP] for ms in idle_ms])
    on_the_host = {"cat": "cpu_op", "pid": 900}
    job.events = [[one | on_the_host if one["name"] == "host" else one for one in own] for own in job.events]
    summary = analysed(job.write(tmp_path)).summary
    assert (summary["limit"], summary["device_efficiency"]) == (limit, pytest.approx(0.2, abs=0.002))
