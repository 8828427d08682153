"""Chrome traces: ranks, profiling cycles, odd events, and reading in batches."""

import json
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import CHROME
from support import FIXTURES, shared, write

from trimtab import api
from trimtab.errors import InputError
from trimtab.model.calls import CYCLE_END, Library, Operation, call_named
from trimtab.model.trace import Role
from trimtab.readers import json_stream
from trimtab.readers.chrome.reader import read_chrome
from trimtab.readers.chrome.times import NO_TIME, nanoseconds
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

EPOCH_US = 1_700_000_000_000_000


def event(name, start_ms, ms, pid=0, tid=7, cat="kernel", **more):
    times = {"ts": EPOCH_US + 1000 * start_ms, "dur": 1000 * ms}
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, **times, **more}


def on_cpu(name, start_ms, ms, pid=40):
    return event(name, start_ms, ms, pid, pid, cat="cpu_op")


def thread_name(name, pid, tid):
    return {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}


def trace(path, events, **info):
    path.write_text(json.dumps({"traceEvents": events, "distributedInfo": info}))
    return path


def resources(tasks, roster=None):
    return of_workers(tasks, ImbalanceOptions(models="homogeneous"), roster).tables["resources"].set_index("resource")


def busy(tasks):
    return resources(tasks)["busy_ms"].to_dict()


def spans(tasks, kind):
    return tasks.rows.loc[tasks.rows["kind"] == kind, ["resource", "start_ms", "end_ms"]].to_numpy().tolist()


def test_metadata_names_the_ranks_and_the_missing_ones(tmp_path):
    for rank in (0, 1, 3):
        trace(tmp_path / f"host{9 - rank}.json", [event("gemm", 0, 5)], rank=rank, world_size=4)
    ranks = read_chrome(tmp_path).ranks
    assert ranks.of_resource.to_dict() == {f"rank{rank}/0:7": f"rank{rank}" for rank in (0, 1, 3)}
    assert ranks.missing == ["rank2"]


def test_files_without_metadata_are_ranks_only_if_there_are_calls(tmp_path):
    trace(tmp_path / "a.1.json", [on_cpu("solve", 0, 5)])
    trace(tmp_path / "a.2.json", [on_cpu("solve", 0, 5)])
    assert read_chrome(tmp_path).ranks is None
    trace(tmp_path / "a.2.json", [on_cpu("solve", 0, 5), on_cpu("MPI_Barrier", 5, 1)])
    assert read_chrome(tmp_path).ranks.of_resource.to_dict() == {"a.1.json/40:40": "a.1", "a.2.json/40:40": "a.2"}


def test_processes_that_call_mpi_are_ranks_and_work_between_their_calls(tmp_path):
    calls = [on_cpu("MPI_Barrier", start, ms, pid) for pid, start, ms in [(1, 0, 1), (2, 0, 1), (1, 9, 1), (2, 4, 6)]]
    tasks = read_chrome(trace(tmp_path / "t.json", [*calls, on_cpu("launcher", 0, 10, pid=3)]))
    assert tasks.ranks.of_resource.to_dict() == {"1:1": "pid1", "2:2": "pid2"}
    assert busy(tasks) == {"1:1": 8, "2:2": 3, "3:3": 10}


def test_a_file_with_threads_and_streams_is_one_rank(tmp_path):
    assert (
        read_chrome(trace(tmp_path / "t.json", [event("gemm", 0, 5), event("gemm", 0, 5, tid=8)])).ranks.launched == 1
    )
    tasks = read_chrome(trace(tmp_path / "t.json", [event("gemm", 0, 5), on_cpu("step", 0, 5)]))
    assert tasks.ranks.of_resource.to_dict() == {"0:7": "t", "40:40": "t"}


def test_copies_of_a_rank_are_ranks_of_their_own(tmp_path):
    for name in ("a", "b"):
        trace(tmp_path / f"{name}.json", [event("gemm", 0, 5)], rank=0)
    assert read_chrome(tmp_path).ranks.of_resource.to_dict() == {"a.json/0:7": "a", "b.json/0:7": "b"}


@pytest.mark.parametrize("tids", [(7, 7, 7), (7, 8, 9)])
def test_profiling_cycles_are_closed_up(tids, tmp_path):
    for rank, ms in enumerate((60, 100)):
        for cycle, tid in enumerate(tids):
            trace(tmp_path / f"{rank}.{9 - cycle}.json", [event("gemm", 200 * cycle, ms, tid=tid)], rank=rank)
    tasks = read_chrome(tmp_path)
    assert busy(tasks) == {"rank0/0:7": 180, "rank1/0:7": 300}
    assert tasks.rows["end_ms"].max() == 300
    assert spans(tasks, CYCLE_END) == [
        ["rank0/0:7", 60, 100],
        ["rank0/0:7", 160, 200],
        ["rank1/0:7", 100, 100],
        ["rank1/0:7", 200, 200],
    ]
    assert "200 ms between them" in tasks.notes[-1]


def in_cycles(folder, *cycles_by_rank):
    for rank, cycles in enumerate(cycles_by_rank):
        for cycle in cycles:
            trace(folder / f"{rank}.{cycle}.json", [event("gemm", 200 * cycle, 100)], rank=rank)
    return read_chrome(folder)


def test_a_cycle_that_a_rank_lacks_is_left_out(tmp_path):
    tasks = in_cycles(tmp_path, (0, 1, 2), (0, 2))
    assert sorted(spans(tasks, "gemm")) == [[f"rank{rank}/0:7", at, at + 100] for rank in (0, 1) for at in (0, 100)]
    assert tasks.notes[-1] == "Left out, since another rank has no file of their profiling cycle: 0.1.json."


def test_ranks_with_no_cycle_in_common_are_refused(tmp_path):
    with pytest.raises(InputError, match="no file of rank1 covers this time"):
        in_cycles(tmp_path, (0, 1), (2,))


def test_communicators(tmp_path):
    named = {"args": {"Process Group Name": "3"}}
    events = [
        event("ncclDevKernel_AllGather_RING_LL", 0, 1, **named),
        event("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 1, 1),
        event("record_param_comms", 0, 1, pid=4, cat="cpu_op", **named),
    ]
    rows = read_chrome(trace(tmp_path / "t.json", events, rank=0, pg_count=4)).rows
    assert rows["communicator"].dropna().to_dict() == {0: "3"}
    assert (rows["role"] == Role.BUSY).all()
    rows = read_chrome(FIXTURES / "causes/pytorch/slow").rows
    assert rows.groupby("communicator")["kind"].unique().map(list).to_dict() == {"0": ["gloo:all_reduce"]}


@pytest.mark.parametrize(
    ("kind", "library", "operation"),
    [
        ("ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm*, unsigned long)", "NCCL", "EXCHANGE"),
        ("ncclDevKernel_Broadcast_RING_LL(ncclDevKernelArgsStorage<4096ul>)", "NCCL", "FROM_ROOT"),
        ("ncclAllReduceRingLLKernel_sum_f32(ncclColl)", "NCCL", "ALL_TO_ALL"),
        ("ncclSymkDevKernel_AllGather_STMC", "NCCL", "ALL_TO_ALL"),
        ("ncclDevKernel_Generic_1", "NCCL", "ALL_TO_ALL"),
        ("rccl_main_kernel(ncclDevComm*, unsigned long, ncclWork*)", "NCCL", "ALL_TO_ALL"),
        ("void rcclGenericKernel<1, false>(ncclDevKernelArgsStorage<4096ul>)", "NCCL", "ALL_TO_ALL"),
        ("mscclKernel_Sum_half_Simple_false", "NCCL", "ALL_TO_ALL"),
        ("gloo:all_to_all", "GLOO", "ALL_TO_ALL"),
        ("gloo:broadcast", "GLOO", "FROM_ROOT"),
        ("nccl:all_reduce", "NONE", "NONE"),  # the launch, on the CPU
    ],
)
def test_names_of_calls(kind, library, operation):
    assert call_named(kind)[:2] == (Library[library], Operation[operation])


def test_a_published_rank_of_an_nccl_job():
    ranks = read_chrome(shared("tasks/chrome/pytorch_rank0.json.gz")).ranks
    assert set(ranks.of_resource) == {"rank0"}
    assert len(ranks.missing) == 127


def test_a_sync_is_no_work_and_takes_none_away(tmp_path):
    syncs = [event("Context Sync", 1, 99, tid=-1, cat="cuda_sync"), event("Stream Sync", 5, 50, tid=8, cat="cuda_sync")]
    tasks = read_chrome(trace(tmp_path / "t.json", [event("gemm", 0, 100), event("gemm", 0, 10, tid=8), *syncs]))
    assert busy(tasks) == {"0:7": 100, "0:8": 10}
    assert list(tasks.resources.index) == ["0:7", "0:8"]


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ({"ph": "X", "ts": 0, "dur": 0}, "ts is 0"),
        ({"ph": "X", "ts": 0, "dur": 5}, "ts is 0"),
        ({"ph": "X", "ts": EPOCH_US}, "dur is missing"),
        ({"ph": "X", "ts": EPOCH_US, "dur": EPOCH_US}, "dur is missing or is no time"),
        ({"ph": "X", "ts": EPOCH_US, "dur": 2**64 // 1000}, "dur is missing or is no time"),
        ({"ph": "X", "ts": EPOCH_US, "dur": -1}, "dur is negative"),
        ({"ph": "X", "ts": "soon", "dur": 1}, "ts is missing or is no time"),
        ({"ph": "X", "ts": float("nan"), "dur": 1}, "ts is missing or is no time"),
        ({"ph": "B"}, "ts is missing"),
        (None, "an event must be an object"),
    ],
)
def test_an_odd_event_gets_a_note_with_its_place(odd, cause, tmp_path):
    events = [event("gemm", at, 1) for at in range(3000)]
    events.insert(2500, odd)
    tasks = read_chrome(trace(tmp_path / "t.json", events))
    assert len(tasks.rows) == tasks.rows["end_ms"].max() == 3000
    assert len(tasks.notes) == 1
    assert f"t.json: event 2500 was left out: {cause}" in tasks.notes[0]


def test_zero_is_a_time_in_a_trace_that_counts_from_it(tmp_path):
    events = [{"ph": "X", "ts": 0, "dur": 0}, {"ph": "X", "ts": 9000, "dur": 1000}]
    assert read_chrome(trace(tmp_path / "t.json", events)).rows["end_ms"].to_list() == [0, 10]


def test_summaries_are_not_work(tmp_path):
    def from_zero(name, tid, cat=""):
        return event(name, 0, 70, tid=tid, cat=cat) | {"ts": 0}

    events = [from_zero("Frontend", 1), from_zero("Total Frontend", 2), from_zero("Total Source", 3)]
    events.append(from_zero("action 'Linking'", 4, "critical path component"))
    assert busy(read_chrome(trace(tmp_path / "t.json", events))) == {"0:1": 70}
    assert busy(read_chrome(trace(tmp_path / "t.json", [from_zero("Total cost", 1)]))) == {"0:1": 70}


def test_thread_names_are_the_last_column(tmp_path):
    events = [event("gemm", 0, 5), event("gemm", 0, 5, tid=8)]
    assert "name" not in read_chrome(trace(tmp_path / "t.json", events)).resources
    tasks = read_chrome(trace(tmp_path / "t.json", [*events, thread_name("stream 7 ", 0, 7)]))
    table = resources(tasks, roster=pd.DataFrame(index=["0:7", "0:8", "0:9"]))
    assert table.columns[-1] == "name"
    assert table["name"].to_list() == ["stream 7", "", ""]


@given(st.lists(st.tuples(st.sampled_from("BE"), st.integers(1, 2)), max_size=30))
def test_begins_and_ends_pair_as_a_stack_does(tmp_path, marks):
    marks = [("B", 1), *marks]
    expected = {}
    stacks = {1: [], 2: []}
    for at, (phase, tid) in enumerate(marks):
        if phase == "B":
            stacks[tid].append(at)
            expected[at] = len(marks) - 1
        elif stacks[tid]:
            expected[stacks[tid].pop()] = at
    events = [{"ph": phase, "tid": tid, "ts": 1000 * at} for at, (phase, tid) in enumerate(marks)]
    rows = read_chrome(trace(tmp_path / "t.json", events)).rows
    assert dict(zip(rows["start_ms"], rows["end_ms"], strict=True)) == expected


@given(st.lists(st.integers(-(2**60), 2**60) | st.integers(0, 2**52), min_size=1, max_size=4))
def test_times_keep_their_nanoseconds(times):
    assert nanoseconds([f"{Decimal(time).scaleb(-3):f}".encode() for time in times]).tolist() == times


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b'"1.5"', 1500),
        (b"1.7e15", 1000 * EPOCH_US),
        (b"1700000000000000.0016", 1000 * EPOCH_US + 2),
        (b"1e999", NO_TIME),
        (b'"NaN"', NO_TIME),
        (b"[1]", NO_TIME),
        (b"[1,2]", NO_TIME),
        (b'"1,2"', NO_TIME),
        (b"1.2500000", 1250),
        (b"0.0016", 2),
        (b"99999999999999999999", NO_TIME),
    ],
)
def test_other_spellings_of_a_time(text, expected):
    assert nanoseconds([text, b"2"]).tolist() == [expected, 2000]


@pytest.mark.parametrize("chunk", [7, 3000, 1 << 20])
@pytest.mark.parametrize("indent", [None, 2])
def test_text_that_looks_like_an_event_does_not_split_one(chunk, indent, tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    odd_args = [
        {"inner": [{"ph": "X"}, {"ph": "X"}]},
        {"text": '},{"ph": "X"'},
        {"loss": float("nan")},
        [],
        {"a": "\ud800"},
    ]
    events = [event(f"é{at}", at, 1, args=odd_args[at % 5] if at % 7 == 0 else {}) for at in range(400)]
    (tmp_path / "t.json").write_text(json.dumps({"traceEvents": events, "others": events[:50]}, indent=indent))
    rows = read_chrome(tmp_path / "t.json").rows
    assert rows["kind"].to_list() == [f"é{at}" for at in range(400)]
    assert rows["start_ms"].to_list() == list(range(400))


def test_broken_json_is_refused_with_its_place(tmp_path):
    text = json.dumps([event(f"k{at}", at, 1) for at in range(3000)])
    place = text.index('"k2000"')
    (tmp_path / "t.json").write_text(text[:place] + "?" + text[place:])
    with pytest.raises(InputError, match=f"character {place:,}: bad JSON"):
        read_chrome(tmp_path / "t.json")


def marked(tmp_path, *marks):
    """Each mark is a phase and a name, and they are 1 ms apart."""
    events = [{"ph": ph, "name": name, "ts": 1000 * at, "pid": 1} for at, (ph, name) in enumerate(marks)]
    read = read_chrome(trace(tmp_path / "marks.json", events))
    return read, sorted(read.rows[["kind", "start_ms", "end_ms"]].itertuples(index=False, name=None))


def test_an_end_of_a_kind_that_is_not_open_closes_nothing(tmp_path):
    marks = [("B", "main"), ("B", "solve"), ("E", "sched"), ("B", "sched"), ("E", "sched"), ("E", "sched")]
    read, rows = marked(tmp_path, *marks, ("E", "solve"), ("E", "main"))
    assert rows == [("main", 0, 7), ("sched", 3, 4), ("solve", 1, 6)]
    assert "2 end events have no begin" in " ".join(read.notes)


@pytest.mark.parametrize("name", [None, "done"])
def test_ends_need_not_repeat_their_begins_names(tmp_path, name):
    _, rows = marked(tmp_path, ("B", "main"), ("B", "solve"), ("E", name), ("E", name))
    assert rows == [("main", 0, 3), ("solve", 1, 2)]


@pytest.mark.parametrize("one", ["1.0", '"1"'])
def test_a_rank_or_an_id_that_a_script_rewrote_is_the_same_number(one, tmp_path):
    text = CHROME.replace('"rank": 0', f'"rank": {one}').replace('"pid": 1,', f'"pid": {one},', 3)
    assert read_chrome(write(tmp_path / "run.json", text)).ranks.of_resource.to_dict() == {
        "1:1": "rank1",
        "0:stream 7": "rank1",
    }


def test_a_result_that_was_written_beside_the_traces_is_no_trace(tmp_path):
    marked(tmp_path, ("B", "main"), ("E", "main"))
    (tmp_path / "perfetto.json").write_text((tmp_path / "marks.json").read_text())
    (tmp_path / "summary.json").write_text('{"format_version": 1, "study": "imbalance", "files": ["perfetto.json"]}')
    assert len(read_chrome(tmp_path).rows) == 1


@pytest.mark.parametrize(("before", "between", "after"), [("[\n", "\n", "\n]"), ("[", " \r\n", ""), ("", "\n", "\n")])
def test_events_on_lines_without_commas(before, between, after, tmp_path):
    """As DFTracer writes them, in a file for each process."""
    for pid in (1, 2):
        event = {"name": "read}\n{", "ph": "X", "pid": pid, "tid": pid, "dur": 1000 * pid, "args": {"size": 1}}
        lines = [json.dumps(event | {"ts": 5000 * step}) for step in range(100)]
        write(tmp_path / f"trace-{pid}.pfw", before + between.join(lines) + after)
    rows = api.read_tasks(tmp_path)
    assert (rows["end_ms"] - rows["start_ms"]).groupby(rows["resource"]).sum().to_list() == [100, 200]
    assert set(rows["kind"]) == {"read}\n{"}
