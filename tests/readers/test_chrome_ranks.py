"""Which files and processes of a Chrome trace are ranks, and which events are left out."""

import json

import pytest
from pytest import approx  # noqa: PT013

from trimtab import api
from trimtab.readers.chrome.reader import read_chrome
from trimtab.studies.imbalance.composing import imbalance
from trimtab.studies.imbalance.options import ImbalanceOptions

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(x)"


def event(name, start_ms, ms, pid, tid=7, cat="", ph="X"):
    return {"ph": ph, "name": name, "cat": cat, "pid": pid, "tid": tid, "ts": 1000 * start_ms, "dur": 1000 * ms}


def trace(path, events, **info):
    path.write_text(json.dumps({"traceEvents": events, "distributedInfo": info}))
    return path


def analyse(path):
    return imbalance(read_chrome(path), ImbalanceOptions(models="homogeneous"))


def device(rank, pid, cat="kernel"):
    """Five steps of 31 ms. Rank 2 computes for 30 ms of each, and the others for 10."""
    work = 30 if rank == 2 else 10
    steps = range(0, 155, 31)
    computing = [event("gemm", at, work, pid, cat=cat) for at in steps]
    return computing + [event(ALL_REDUCE, at + work, 31 - work, pid, cat=cat) for at in steps]


def verdict(path):
    summary = analyse(path).summary
    return summary["ranks"], summary["cause"]["rank"], summary["cause"]["gain_ms"]


def test_a_front_end_is_no_rank(tmp_path):
    for rank in range(3):
        trace(tmp_path / f"{rank}.json", device(rank, 0), rank=rank)
    trace(tmp_path / "front.json", [event("tokenize", at, 2, 800) for at in range(0, 155, 31)])
    assert verdict(tmp_path) == (3, "rank2", approx(100))
    assert "they are no ranks: front.json" in read_chrome(tmp_path).notes[0]


def test_merged_files_are_still_ranks(tmp_path):
    events = [one for rank in range(3) for one in device(rank, f"[TP{rank}] 0")]
    events += [event("launch", 0, 1, f"[TP{rank}] 900", cat="cpu_op") for rank in range(3)]
    path = trace(tmp_path / "t.json", events)
    assert verdict(path) == (3, "[TP2] 0", approx(100))
    assert read_chrome(path).ranks.of_resource["[TP1] 900:7"] == "[TP1] 0"


def test_devices_without_categories_are_ranks_and_their_sums_no_work(tmp_path):
    events = [event("dispatch", 0, 1, 701)]
    for rank in range(3):
        events += device(rank, rank, cat="") + [event("jit_step", at, 31, rank, tid=9) for at in range(0, 155, 31)]
        events.append({"ph": "M", "name": "process_name", "pid": rank, "args": {"name": f"GPU:{rank}"}})
    assert verdict(trace(tmp_path / "t.json", events)) == (3, "GPU:2", approx(100))


def test_tensors_are_neither_ranks_nor_workers(tmp_path):
    events = []
    for at in range(0, 500, 100):
        for pid, ms in [(1, 5), (2, 5), (3, 40)]:
            start = at + 10 * pid
            events += [event("NEGOTIATE", start, ms, pid), event("MPI_ALLREDUCE", start + ms, 1, pid)]
    result = analyse(trace(tmp_path / "t.json", events))
    assert (result.summary["single_rank"], result.summary["stragglers"]) == (True, [])
    assert "cannot tell which rank" in api.findings(result)[0]


@pytest.mark.parametrize(("second_pid", "run_ms"), [(900, 40), (901, 5020)])
def test_cycles_of_one_process_need_no_rank(second_pid, run_ms, tmp_path):
    for at, pid in [(0, 900), (5000, second_pid)]:
        step = [event("ProfilerStep#1", at, 20, pid, cat="user_annotation"), event("mm", at + 7, 1, pid, cat="cpu_op")]
        trace(tmp_path / f"{at}.json", [*step, event("gemm", at + 8, 12, 0, cat="kernel")])
    assert analyse(tmp_path).summary["run_ms"] == run_ms


def test_no_event_with_a_length_is_dropped_silently(tmp_path):
    tasks = read_chrome(trace(tmp_path / "t.json", [event("a", 0, 1, 1, ph=ph) for ph in "XxbeiCsf"]))
    assert len(tasks.rows) == 2
    assert tasks.notes == ["t.json: 2 events were left out, since their phases are not read: 'b', 'e'."]
