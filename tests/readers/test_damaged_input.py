"""A damaged file gives a result or an InputError, and nothing else. `scripts/fuzz` runs these for far longer."""

import gzip
import json
import re
import resource
from contextlib import suppress

import brotli
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import CHROME, PAJE, PJ_DUMP, vt_documents, write_vt
from support import FIXTURES, trimtab, write
from watched import counts, export

from trimtab import api
from trimtab.analysis.placements.known_loads import balance
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.config.root import Config
from trimtab.config.yaml_text import read_yaml
from trimtab.errors import InputError
from trimtab.readers.counts import read_counters
from trimtab.readers.traces import read_loads


def as_loads(path):
    return balance(read_loads(path), built_in("greedy"), Limits())


def as_tasks(path):
    return api.findings(api.imbalance(path))


def as_counts(path):
    return api.findings(api.cpi(path))


def as_placement(path):
    return api.findings(api.balance(path, "greedy", byte_cost=1e-3))


def beside(use, others):
    """For one file of a folder. `others` are the whole ones, by name."""

    def use_folder(path):
        for name, content in others.items():
            write(path.parent / name, content)
        return use(path.parent)

    return use_folder


def chrome_rank(rank, start_us):
    common = {"ph": "X", "pid": 1, "tid": 1}
    events = [
        {**common, "name": "work", "ts": start_us, "dur": 10 + 20 * rank},
        {**common, "name": "gloo:all_reduce", "ts": start_us + 10 + 20 * rank, "dur": 25 - 20 * rank},
        {**common, "name": "ncclKernel_AllReduce", "cat": "kernel", "tid": 7, "ts": start_us + 35, "dur": 5},
    ]
    header = {"distributedInfo": {"rank": rank, "world_size": 2, "pg_count": 1}, "baseTimeNanoseconds": 5}
    return json.dumps(header | {"traceEvents": events}).encode()


def vt_with_memory():
    document = vt_documents()[0]
    sizes = {"shared_bytes": 9.0, "task_footprint_bytes": 2.0, "task_working_bytes": 1.0, "rank_working_bytes": 3.0}
    for task in document["phases"][0]["tasks"]:
        task["user_defined"] = {"shared_id": 0, "home_rank": 0, **sizes}
    return json.dumps(document).encode()


def prometheus(name, label, table):
    series = [({"__name__": name, "pod": "web", label: event}, table[event]) for event in ("cycles", "instructions")]
    return export(*series).encode()


def paje_with_links():
    """Without the comments, which would take most of the damage."""
    lines = gzip.decompress((FIXTURES / "simgrid_links/any_source.paje.gz").read_bytes()).splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(b"#"))


VT = json.dumps(vt_documents()[0]).encode()
COUNTS = "workload,instructions,cycles,ref_cycles,nominal_ghz,requested_ghz\nw,5,4,8,2,1\nw,5,8,8,2,2\n"
INTERVALS = b"".join(
    b"%d.000000000,%d,,%s,pod,10,100.00,,\n" % (time, count + time, event)
    for time in (1, 2, 3)
    for count, event in ((3000, b"cycles"), (2500, b"ref-cycles"), (1000, b"instructions"))
)
RANKED = (
    b"resource,rank,start_ms,end_ms,kind,communicator,root\n"
    b"a,0,0,10,solve,,\na,0,10,10,MPI_Send,,\na,0,10,12,MPI_Bcast,world,0\n"
    b"b,1,0,2,solve,,\nb,1,2,10.5,MPI_Recv,,\nb,1,10.5,12,MPI_Bcast,world,0\n"
)
MESSAGES = b"sender,receiver,send_ms,receive_ms,any_source\na,b,10,10.5,false\n"
SIZED = (
    b"object,pe,load,footprint,working_memory,block,block_bytes,block_home\n"
    b"a,0,3,2,1,x,10,0\nb,0,2,1,1,x,,\nc,1,1,1,0,,,\n"
)
PES = b"pe,name,speed,available,memory,working_memory\n0,left,1,1,20,1\n1,right,2,1,15,1\n"
COMM = b"src_object,dst_object,bytes,messages\na,b c,100,2\nb,c,50,1\n"
CYCLES = {"a0.json": chrome_rank(0, 100), "a1.json": chrome_rank(1, 100), "b0.json": chrome_rank(0, 900)}
RECORDED = FIXTURES / "recording-1/every-call"
CALLS = {file.name: file.read_bytes() for file in RECORDED.glob("job-*/*")}
PARAVER = {file.name: file.read_bytes() for file in sorted((FIXTURES / "paraver").iterdir())}
SEEDS = {
    **{
        f"paraver/{name}": (beside(as_tasks, {other: PARAVER[other] for other in PARAVER if other != name}), content)
        for name, content in PARAVER.items()
    },
    "job/rank-1.0.calls": (
        beside(as_tasks, {name: CALLS[name] for name in CALLS if "-1." not in name}),
        CALLS["rank-1.0.calls"],
    ),
    "run/run.json": (
        beside(as_tasks, {f"job-1/{name}": content for name, content in CALLS.items()}),
        (RECORDED / "run.json").read_bytes(),
    ),
    "intervals.csv": (as_counts, INTERVALS),
    "samples.csv": (as_counts, b"time_s,scope,cycles,instructions,running_pct\n1,a,4,2,100\n2,a,6,2,98\n3,a,5,2,100\n"),
    "gauges.json": (as_counts, prometheus("koordlet_container_cpi", "cpi_field", counts(size=4))),
    "totals.json": (as_counts, prometheus("container_perf_events_total", "event", counts(size=4).cumsum())),
    "links.paje": (as_tasks, paje_with_links()),
    "links.csv": (as_tasks, (FIXTURES / "simgrid_links/both_ways.csv").read_bytes()),
    "cycles/b1.json": (beside(as_tasks, CYCLES), chrome_rank(1, 900)),
    "ranks/tasks.csv": (beside(as_tasks, {"messages.csv": MESSAGES}), RANKED),
    "ranks/messages.csv": (beside(as_tasks, {"tasks.csv": RANKED}), MESSAGES),
    "sized/objects.csv": (beside(as_placement, {"pes.csv": PES, "comm.csv": COMM}), SIZED),
    "sized/pes.csv": (beside(as_placement, {"objects.csv": SIZED, "comm.csv": COMM}), PES),
    "sized/comm.csv": (beside(as_placement, {"objects.csv": SIZED, "pes.csv": PES}), COMM),
    "sized.0.json": (as_placement, vt_with_memory()),
    "perf.csv": (
        read_counters,
        b"1.000000000,CPU0,3000,,cycles,10,50.00,,\n1.000000000,CPU0,1.5,msec,task-clock,10,100.00,,\n",
    ),
    "perf.txt": (read_counters, b"S0 4  3,000  cycles  grp # 1 GHz (50.00%)\nS0 4  1,000.25 msec task-clock\n"),
    "perf.json": (read_counters, (FIXTURES / "perf_stat_vm/perf6.1_per_core.json").read_bytes()),
    "v6.dat.0": (as_loads, (FIXTURES / "charm/v6_mixed_greedy/lb.dat.0").read_bytes()),
    "v8.dat.0": (as_loads, (FIXTURES / "charm/v8_mixed/lb.dat.0").read_bytes()),
    "data.0.json": (as_loads, VT),
    "packed.0.json.br": (as_loads, brotli.compress(VT)),
    "objects.csv": (as_loads, b"phase,object,pe,load,migratable\n0,a,0,1.5,1\n0,b,1,2,0\n1,a,0,3,1\n"),
    "run.trace": (as_tasks, PAJE.encode()),
    "dump.csv": (as_tasks, PJ_DUMP.encode()),
    "chrome.json": (as_tasks, CHROME.encode()),
    "tasks.csv": (as_tasks, b"resource,start_ms,end_ms,kind,resource_type\na,0,1.5,k,A\nb,1,4,k,B\n"),
    "counts.csv": (as_counts, COUNTS.encode()),
    "config.yaml": (
        lambda path: Config.checked(read_yaml(path), ""),
        b"replay:\n  a: {trace: x, budgets: [5%, 3]}\ncpi:\n  b:\n",
    ),
}
WORDS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"1e308",
    b"1e-320",
    b"NaN",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'"x"',
    b'"',
    b"9" * 30,
    b"\xff" * 8,
    b"\n",
    b",",
    b"\0",
]
edits = st.lists(
    st.tuples(
        st.sampled_from(["word", "bytes", "cut"]),
        st.integers(0, 10_000),
        st.sampled_from(WORDS) | st.binary(max_size=3),
    ),
    min_size=1,
    max_size=3,
)


def damaged(data, changes):
    for how, at, new in changes:
        words = list(re.finditer(rb'"\w*"|[\w.]+', data))
        start, end = (
            words[at % len(words)].span()
            if how == "word" and words
            else (at % (len(data) + 1), at % (len(data) + 1) + len(new))
        )
        data = data[:start] if how == "cut" else data[:start] + new + data[end:]
    return data


@pytest.mark.parametrize("name", SEEDS)
def test_the_sample_is_sound(name, tmp_path):
    use, data = SEEDS[name]
    assert use(write(tmp_path / name, data)) is not None


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SEEDS)
@given(changes=edits)
@example(changes=[("word", 266, b"-1"), ("word", 266, b"")])  # the first time of the Paje sample
@example(changes=[("word", 44, b"1e-320")])  # a count of the Counts sample
def test_only_input_errors(name, changes, tmp_path):
    use, data = SEEDS[name]
    with suppress(InputError):
        assert use(write(tmp_path / name, damaged(data, changes))) is not None


@pytest.mark.parametrize(
    ("read", "name", "start", "repeated"),
    [
        (api.read_tasks, "run.csv.gz", b"resource,start_ms,end_ms\n", b"a,0,1\n"),
        (api.read_tasks, "run.json.gz", b'{"traceEvents": [', b" "),
    ],
)
def test_gzip_that_unpacks_to_hundreds_of_times_its_size_is_refused(read, name, start, repeated, tmp_path):
    packed = gzip.compress(start) + gzip.compress(repeated * ((1 << 22) // len(repeated))) * 16
    with pytest.raises(InputError, match="the limit for gzip; if that is right, unpack it first"):
        read(write(tmp_path / name, packed))


def test_parquet_of_one_repeated_row_is_refused(tmp_path):
    pd.DataFrame({"resource": 0, "start_ms": 0, "end_ms": 1}, range(2_000_000)).to_parquet(tmp_path / "run.parquet")
    with pytest.raises(InputError, match="the limit for Parquet"):
        api.read_tasks(tmp_path / "run.parquet")


def test_messages_count_towards_what_vts_repeated_phases_may_unfold_to(tmp_path):
    [phase, _] = vt_documents()[0]["phases"]
    phase["communications"] *= 50
    document = {"metadata": {"phases": {"identical_to_previous": {"range": [[1, 90_000]]}}}, "phases": [phase]}
    with pytest.raises(InputError, match="more than 2,000,000 tasks and messages"):
        read_loads(write_vt(tmp_path, [document]))


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(40))


@pytest.mark.parametrize(
    ("read", "name", "text", "message"),
    [
        (read_yaml, "config.yaml", ALIASES, "more than 1,000,000 values"),
        (read_yaml, "config.yaml", "a: " + "{a: " * 2000, "nested too deeply"),
        (api.read_counts, "cycles.json", '{"resultType":"matrix","data":' * 5000, "nested too deeply"),
        (api.read_tasks, "a.json", CHROME.replace('"rank": 0', '"rank": 0, "world_size": 1000000000'), "the limit"),
        (api.read_counts, "a.csv", "workload,cycles,instructions," + ",".join(map(str, range(2001))), "2,000 columns"),
    ],
    ids=["aliases", "deep config", "deep export", "world size", "columns"],
)
def test_a_small_file_that_stands_for_too_much_is_refused(read, name, text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / name, text))


def test_a_comm_table_without_phases_is_not_repeated_without_limit():
    objects = pd.DataFrame({"phase": range(100), "object": "a", "pe": 0, "load": 1})
    comm = pd.DataFrame({"src_object": "a", "dst_object": "a", "bytes": 1}, range(600_000))
    with pytest.raises(InputError, match="repeats more than 50,000,000"):
        api.balance({"objects": objects, "comm": comm}, "greedy")


def test_a_decompression_bomb_is_refused_under_a_memory_cap(tmp_path):
    packer = brotli.Compressor(quality=1)
    pieces = [packer.process(b" " * (1 << 26)) for _ in range(64)]
    write(write_vt(tmp_path / "vt", vt_documents()) / "data.0.json", b"".join(pieces) + packer.finish())

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))

    assert (
        "the limit for this format"
        in trimtab("convert", tmp_path / "vt", "--out", tmp_path / "out", status=2, preexec_fn=cap).stderr
    )
