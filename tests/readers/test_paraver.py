"""Paraver traces. In the fixture, rank 0's main thread has 30 ms of a loop, and the other three threads 10 each."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from support import FIXTURES, shared, write

from trimtab import api
from trimtab.errors import InputError
from trimtab.model.calls import RECORDING_OFF, TRACER_FLUSH
from trimtab.model.trace import Role
from trimtab.readers.converting import convert_trace
from trimtab.readers.paraver import records
from trimtab.readers.reader import ReadOptions
from trimtab.readers.traces import read_tasks, recognise

HYBRID = FIXTURES / "paraver/hybrid.prv"
TEXT = HYBRID.read_text()
LOOP = "solve._omp_fn.0"


@pytest.fixture
def trace(tmp_path):
    """Return a function that reads these records with the fixture's names."""
    shutil.copytree(HYBRID.parent, tmp_path, dirs_exist_ok=True)
    return lambda text: read_tasks(write(tmp_path / HYBRID.name, text))


def in_ms(processes, length, *lines):
    return "\n".join([f"#Paraver (01/02/2025 at 10:00):{length}_ms:1(4):{processes}", *lines, ""])


def rows_of(tasks, resource):
    own = tasks.rows[tasks.rows["resource"] == resource]
    return list(own[["kind", "start_ms", "end_ms", "role"]].itertuples(index=False, name=None))


def test_a_hybrid_trace_by_hand():
    tasks = read_tasks(HYBRID)
    assert rows_of(tasks, "rank 0") == [
        ("MPI_Init", 0, 2, Role.IDLE),
        ("solve", 2, 37, Role.ANNOTATION),
        ("solve", 2, 4, Role.BUSY),
        (LOOP, 4, 35, Role.ANNOTATION),
        (LOOP, 4, 34, Role.BUSY),
        ("!$omp synchronisation", 34, 35, Role.IDLE),
        ("MPI_Send", 35, 37, Role.IDLE),
        ("computing", 37, 38, Role.BUSY),
        ("MPI_Bcast", 38, 39, Role.IDLE),
        ("MPI_Allreduce", 39, 40, Role.IDLE),
        ("MPI_Finalize", 40, 41, Role.IDLE),
        (TRACER_FLUSH, 41, 42, Role.IDLE),
    ]
    assert rows_of(tasks, "rank 1 thread 1") == [(LOOP, 4, 14, Role.BUSY)]
    assert tasks.resources["node"].to_list() == ["left", "left", "right", "right"]
    assert tasks.ranks.of_resource.to_list() == ["rank 0", "rank 0", "rank 1", "rank 1"]
    assert tasks.ranks.messages.to_numpy().tolist() == [["rank 0", "rank 1", 35, 37, False, 8192, 15, 35, False]]
    broadcast = tasks.rows[tasks.rows["kind"] == "MPI_Bcast"]
    assert broadcast["communicator"].to_list() == ["communicator 1"] * 2
    assert broadcast["root"].dropna().to_list() == ["rank 1"]
    assert tasks.notes == []


def test_the_counts_are_of_work_alone():
    # 66 ms of work at 2 GHz: 46 on main threads at 2 instructions a cycle, and 20 on the others at 1.
    summary = api.imbalance(HYBRID).summary
    assert summary["work_counts"] == approx({"work_ms": 66, "instructions": 224e6, "cycles": 132e6})
    assert api.imbalance(HYBRID, to_ms=14).summary["work_counts"]["cycles"] == approx(44 * 2e6)
    assert api.imbalance(HYBRID, region=LOOP).summary["work_counts"]["cycles"] == approx(60 * 2e6)
    assert summary["thread_efficiency"] == approx(66 / 96)


def test_a_reading_that_spans_a_wait_or_lacks_a_counter_gives_no_count(trace):
    states = [
        f"1:1:1:1:1:{start}:{start + 10}:{state}"
        for start, state in zip(range(0, 50, 10), (1, 3, 1, 3, 1), strict=True)
    ]
    readings = [
        "0:42000050:0:42000059:0",
        "10:42000050:7",
        "30:42000050:99:42000059:99",
        "40:41999999:2",
        "50:42000059:5",
    ]
    tasks = trace(in_ms("1:1(1:1)", 50, *states, *(f"2:1:1:1:1:{reading}" for reading in readings)))
    work = tasks.rows[tasks.rows["role"] == Role.BUSY]
    np.testing.assert_equal(work[["instructions", "cycles"]].to_numpy(), [[7, np.nan], [np.nan] * 2, [np.nan, 5]])
    assert tasks.ranks is None


def test_counters_are_found_by_name(trace, tmp_path):
    write(tmp_path / "hybrid.pcf", HYBRID.with_suffix(".pcf").read_text().replace("42000059", "42000060"))
    assert trace(TEXT.replace("42000059", "42000060")).rows["cycles"].sum() == 132e6


@pytest.mark.parametrize(("unit", "end_ms"), [("_ns", 0.042), ("", 42), ("_ms", 42_000)])
def test_the_heading_gives_the_unit(trace, unit, end_ms):
    assert trace(TEXT.replace("_us", unit)).rows["end_ms"].max() == end_ms


def test_other_forms_give_the_same(trace, tmp_path, monkeypatch):
    expected = read_tasks(HYBRID).rows
    heading, rest = TEXT.split("\n", 1)
    monkeypatch.setattr(records, "BLOCK_CHARS", 500)
    respelled = f"\ufeff{heading}\n#CUTTER: a comment\n\n{rest.rstrip()}".replace("\n", " \r\n")
    pd.testing.assert_frame_equal(trace(respelled).rows, expected)
    write(tmp_path / "hybrid.prv.gz", gzip.compress(TEXT.encode()))
    with pytest.raises(InputError, match="several traces; name one"):
        read_tasks(tmp_path)
    (tmp_path / "hybrid.prv").unlink()
    pd.testing.assert_frame_equal(read_tasks(tmp_path).rows, expected)


def test_a_converted_trace_gives_the_same_answer(tmp_path):
    convert_trace(recognise(HYBRID), HYBRID, ReadOptions(), tmp_path / "tables")
    converted, original = api.imbalance(tmp_path / "tables"), api.imbalance(HYBRID)
    np.testing.assert_equal(converted.summary, original.summary)
    pd.testing.assert_frame_equal(converted.tables["waits"], original.tables["waits"], check_categorical=False)


@pytest.mark.parametrize("kept_chars", [0, 9])
def test_a_file_that_is_cut_short_ends_where_all_threads_are_known(trace, kept_chars):
    tasks = trace(TEXT[: TEXT.index("1:1:1:1:1:34000") + kept_chars])
    assert tasks.rows["end_ms"].max() == 15
    assert "whole until 15 ms, of the 42 ms" in tasks.notes[-1]
    assert ("in the middle of line" in tasks.notes[0]) == bool(kept_chars)


def test_a_cutters_loose_ends_and_time_with_tracing_off(trace):
    states = ["1:1:1:1:1:0:2:3", "1:1:1:1:1:2:4:1", "1:1:1:1:1:4:6:14", "1:1:1:1:1:7:9:12", "1:1:1:1:1:9:10:4"]
    events = ["2:1:1:1:1:2:50000001:0", "2:1:1:1:1:3:60000019:0", "2:1:1:1:1:9:50000001:1"]
    tasks = trace(in_ms("2:2(1:1,1:1):1(1:1)", 10, *states, *events, "2:1:2:1:1:5:46000001:9"))
    assert rows_of(tasks, "rank 0") == [
        ("Waiting a message", 0, 2, Role.IDLE),
        ("computing", 2, 4, Role.BUSY),
        (RECORDING_OFF, 4, 6, Role.IDLE),
        ("Idle", 6, 7, Role.IDLE),
        ("I/O", 7, 9, Role.BUSY),
        ("MPI_Send", 9, 10, Role.IDLE),
    ]
    assert tasks.ranks.missing == ["rank 1"]
    assert tasks.notes == ["Application 2 has no states or calls, and is left out."]


def test_a_scan_has_its_place_in_the_communicator(trace, tmp_path):
    write(tmp_path / "hybrid.pcf", HYBRID.with_suffix(".pcf").read_text().replace("Allreduce", "Scan"))
    assert trace(TEXT.replace("c:1:1:2:1:2", "c:1:1:2:2:1")).rows["communicator_rank"].dropna().to_list() == [1, 0]


def test_what_is_not_known_or_not_used_gets_a_note(trace, tmp_path):
    more = [
        "3:1:1:1:1:4000:4000:2:1:1:2:4000:4000:0:0",
        "2:1:1:1:1:5000:50000304:12:40000018:2",
        "4:1:1:1:1:9:1:0:0:7:0",
    ]
    (tmp_path / "hybrid.pcf").unlink()
    tasks = trace(TEXT + "\n".join([*more, "3:1:1:1:1:35000:37000:3:1:2:1:0:0:8:7"]))
    for words in ("hybrid.pcf is missing", "long bursts", "type 4", "12 tests and probes", "1 messages between"):
        assert any(words in note for note in tasks.notes)
    assert (len(tasks.ranks.messages), tasks.ranks.unmatched_messages) == (1, 1)
    assert "posted_ms" not in tasks.ranks.messages


def test_without_states_the_time_outside_mpi_is_work(trace):
    tasks = trace("".join(line for line in TEXT.splitlines(keepends=True) if not line.startswith("1:")))
    assert (LOOP, 4, 35, Role.BUSY) in rows_of(tasks, "rank 0")
    assert "has no states" in tasks.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#Paraver", "Paraver", "line 1: not a Paraver heading"),
        ("_us", "_h", "line 1: the time unit 'h'"),
        ("2(2:1,2:2)", "3(2:1,2:2)", "line 1: .* each of 3 processes"),
        ("1:1:1:1:1:0:2000:15", "1:1:1:1:1:0:2000", "line 3: .* a state is 8 whole numbers"),
        ("1:1:1:1:1:0:2000:15", "1:1:1:1:3:0:2000:15", "line 3: the heading lists no such"),
        ("1:1:1:1:1:0:2000:15", "1:1:1:1:1:3000:2000:15", "line 3: the state ends before it begins"),
    ],
)
def test_an_error_names_the_line(trace, old, new, message):
    with pytest.raises(InputError, match=f"hybrid.prv, {message}"):
        trace(TEXT.replace(old, new))


def test_epoch_gives_the_factors_that_were_published_with_it():
    folder = shared("paraver")
    sizes = ["1", "2", "4", "8"]
    published = pd.read_csv(folder / "modelfactors.csv", sep=";", index_col=0)[sizes]
    runs = {
        size: api.imbalance(folder / f"epoch_{size}proc.prv.gz", region="all", models="homogeneous") for size in sizes
    }
    result = api.compare(runs)
    for column, row, tolerance in [
        ("load_balance", "Load balance", 0.001),
        ("parallel_efficiency", "Parallel efficiency", 0.001),
        ("serialisation_efficiency", "Serialization efficiency", 0.02),
        ("transfer_efficiency", "Transfer efficiency", 0.02),
        ("computation_scaling", "Computation scalability", 0.001),
        ("instruction_scaling", "Instruction scalability", 0.001),
        ("ipc_scaling", "IPC scalability", 0.001),
        ("frequency_scaling", "Frequency scalability", 0.001),
    ]:
        assert result.tables["scaling"][column].to_list() == approx(list(published.loc[row] / 100), abs=tolerance)
    totals = result.tables["runs"]
    assert list(1000 * totals["work_ms"]) == approx(list(published.loc["#Useful duration (total)"]), rel=0.001)
    assert list(totals["instructions"]) == approx(list(published.loc["#Useful instructions (total)"]), rel=0.001)
    assert list(totals["cycles"]) == approx(list(published.loc["#Useful cycles (total)"]), rel=0.001)


def two_ranks(polls_from=None, in_bursts=False):
    """Ten rounds of 100 ms. Rank 1 works throughout, and rank 0 polls after `polls_from` or has only short bursts."""
    lines = ["c:1:1:2:1:2", *(f"2:{task}:1:{task}:1:0:40000018:{1 + in_bursts}" for task in (1, 2))]
    for at in range(0, 1000, 100):
        for task in (1, 2):
            lane = f"{task}:1:{task}:1"
            lines.append(f"1:{lane}:{at}:{at + (20 if in_bursts and task == 1 else 99)}:1")
            if not in_bursts:
                lines += [f"1:{lane}:{at + 99}:{at + 100}:13", f"2:{lane}:{at + 99}:50000002:10"]
                lines.append(f"2:{lane}:{at + 100}:50000002:0")
        if polls_from:
            lines += [f"2:1:1:1:1:{at + polls_from}:50000304:0", f"2:1:1:1:1:{at + 99}:50000304:500"]
    return in_ms("1:2(1:1,1:1),1", 1000, *lines)


@pytest.mark.parametrize(
    ("records", "doubt"), [({"polls_from": 20}, "untimed_polls"), ({"in_bursts": True}, "untimed_bursts")]
)
def test_time_that_may_be_work_or_waiting_clears_and_blames_nobody(trace, tmp_path, records, doubt):
    trace(two_ranks(**records))
    original = tmp_path / HYBRID.name
    convert_trace(recognise(original), original, ReadOptions(), tmp_path / "tables")
    for source in (original, tmp_path / "tables"):
        result = api.imbalance(source, models="homogeneous", what_if=["even"])
        assert result.summary["limit"] == "unknown", api.findings(result)
        assert doubt in result.summary["doubts"]
        assert result.tables["what_if"]["predicted_ms"].isna().all()
        assert "factors" not in " ".join(api.findings(result))


def test_brief_polling_hides_nothing(trace, tmp_path):
    assert trace(two_ranks(polls_from=98)).ranks.untimed_polls_ms == 10
    summary = api.imbalance(tmp_path / HYBRID.name, models="homogeneous").summary
    assert (summary["limit"], summary["doubts"]) == ("none", [])
