"""The readers of task traces, by the busy time that they give."""

import gzip

import pandas as pd
import pytest
from samples import CHROME, PAJE, PJ_DUMP
from support import shared, write

from trimtab.errors import InputError
from trimtab.readers import json_stream
from trimtab.readers.tables.tasks_as_tables import tasks_as_tables
from trimtab.readers.traces import read_tasks
from trimtab.storage.results import write_result
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

EPOCH = "resource,start_ms,end_ms\na,1800000000000.0000011,1800000000010.0000022\nb,1800000000005,1800000000020\n"
SAMPLES = {
    "run.trace": (PAJE, {"rank 0": 7, "rank 1": 4}),
    "run.csv": (PJ_DUMP, {"rank 0": 7, "rank 1": 4}),
    "run.json": (CHROME, {"0:stream 7": 0.004, "1:1": 0.010001}),
    "epoch.csv": (EPOCH, {"a": 10.0000011, "b": 15}),
}


def busy(path, **options):
    table = of_workers(read_tasks(path, **options), ImbalanceOptions(models="homogeneous")).tables["resources"]
    return pytest.approx(table.set_index("resource")["busy_ms"].to_dict(), rel=1e-9)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_plain_gzipped_and_converted(name, tmp_path):
    text, expected = SAMPLES[name]
    assert busy(write(tmp_path / name, text)) == expected
    assert (
        busy(write(tmp_path / f"{name}.gz", gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))) == expected
    )
    write_result(tasks_as_tables(read_tasks(tmp_path / name)), tmp_path / "converted")
    assert busy(tmp_path / "converted") == expected


def test_steps_of_an_epoch_trace_keep_their_numbers(tmp_path):
    metrics = of_workers(
        read_tasks(write(tmp_path / "t.csv", EPOCH)), ImbalanceOptions(step_ms=10, models="homogeneous")
    ).tables["metrics"]
    assert metrics["step"].to_list() == [180_000_000_000, 180_000_000_001]
    assert metrics["avg"][1] == pytest.approx(0.5 + 0.0000022 / 20, abs=1e-12)


def test_a_file_for_each_rank_read_in_small_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", 7)
    for rank in (0, 1):
        write(tmp_path / f"worker.{rank}.json", CHROME.replace('"rank": 0', f'"rank": {rank}'))
    assert busy(tmp_path) == {
        f"rank{rank}/{name}": time for rank in (0, 1) for name, time in SAMPLES["run.json"][1].items()
    }


def test_a_bare_chrome_array_need_not_be_closed(tmp_path):
    assert busy(write(tmp_path / "t.json", '[{"ph": "X", "name": "a", "ts": 5, "dur": 1000},\n')) == {"0:0": 1}


def test_paje_time_unit(tmp_path):
    assert busy(write(tmp_path / "t.paje", PAJE), time_unit="ms") == {"rank 0": 0.007, "rank 1": 0.004}


def test_an_otf2_archive_of_our_own(tmp_path):
    otf2 = pytest.importorskip("otf2")
    with otf2.writer.open(str(tmp_path / "run"), timer_resolution=10**9) as trace:
        group = trace.definitions.location_group(
            "rank 0", system_tree_parent=trace.definitions.system_tree_node("node")
        )
        events, (work, wait) = (
            trace.event_writer("thread", group=group),
            map(trace.definitions.region, ("work", "MPI_Wait")),
        )
        origin = 18 * 10**17
        for write_event, time, region in (
            (events.enter, 1, work),
            (events.enter, 3, wait),
            (events.leave, 6, wait),
            (events.leave, 8, work),
        ):
            write_event(origin + time, region)
    assert busy(tmp_path / "run") == {"rank 0/thread": 4e-6}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "resource,start_ms,end_ms\na,0,1\na,5,3\n", "line 3: the task ends 2 ms before its start"),
        ("t.csv", "resource,start_ms\na,0\n", "no column named end_ms"),
        ("t.csv", "resource,start_ms,end_ms\n", "no rows"),
        ("t.csv", "resource,start_ms,end_ms,node\na,0,1,0\na,1,2,1\n", "line 3: a has a second node"),
        ("t.csv", "Nature, ResourceId, Type, Start, End, Duration, Depth, Value\n", "holds no state"),
        ("t.trace", PAJE[:-5] + "\n", "too few fields"),
        ("t.json", CHROME[:-40], "truncated"),
        ("t.json", '{"traceEvents": []}', "no complete"),
        ("t.json", '{"traceEvents": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_trace(name, text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_tasks(write(tmp_path / name, text))


@pytest.mark.parametrize("name", ["starpu_cholesky.trace", "starpu_cholesky.pj_dump.csv"])
def test_a_published_paje_trace(name):
    assert (
        busy(shared(f"tasks/paje/{name}"))
        == pd.read_csv(shared("tasks/paje/starpu_cholesky.busy.csv"), index_col=0)["busy_ms"].to_dict()
    )


def test_starvz_worker_states():
    expected = pd.read_csv(shared("tasks/lu/application.csv")).groupby("ResourceId")["Duration"].sum()
    assert busy(shared("tasks/lu/raw")) == expected.to_dict()


@pytest.mark.parametrize("name", ["pytorch_rank0.json.gz", "pytorch_mi250_train.json"])
def test_published_pytorch_traces(name):
    rows = pd.read_csv(shared(f"tasks/chrome/{name.split('.')[0]}.busy.csv")).query("busy_union_no_annotation_us > 0")
    assert busy(shared(f"tasks/chrome/{name}")) == {
        f"{row.pid}:{row.tid}": row.busy_union_no_annotation_us / 1000 for row in rows.itertuples()
    }


def test_a_published_otf2_trace():
    pytest.importorskip("otf2")
    rows = pd.read_csv(shared("tasks/otf2/ping-pong.busy.csv"))
    assert busy(shared("tasks/otf2/ping-pong-otf2")) == {
        f"MPI Rank {row.location}/Master thread": row.busy_ms for row in rows.itertuples()
    }


def test_a_declared_worker_with_no_state_is_idle_and_a_name_keeps_its_commas(tmp_path):
    path = write(
        tmp_path / "t.csv", PJ_DUMP.replace("real work", "f(int, int)") + "Container, 0, Rank, 0, 1, 1, rank 2\n"
    )
    assert busy(path) == {"rank 0": 7, "rank 1": 4, "rank 2": 0}
    assert "f(int, int)" in set(read_tasks(path).rows["kind"])
