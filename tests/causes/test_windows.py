"""A long trace is analysed in windows and shards, and that changes no result."""

import itertools
import json
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ranked_runs import RECORDED, in_lockstep
from same_results import assert_same
from simulated_mpi import PATTERNS, Simulation, as_parquet, simulated

from trimtab import api
from trimtab.errors import InputError
from trimtab.execute import Inputs, Places
from trimtab.readers import long_traces
from trimtab.readers.columnar import batches
from trimtab.readers.converting import convert_trace
from trimtab.readers.reader import ReadOptions
from trimtab.readers.recording import in_pieces
from trimtab.readers.tables import parsing, table
from trimtab.readers.traces import recognise
from trimtab.storage.results import read_result, write_result
from trimtab.studies.imbalance import run as stages
from trimtab.studies.imbalance.causes import perfetto, timeline
from trimtab.studies.imbalance.causes.model import dividing
from trimtab.studies.imbalance.causes.model.habits import Habits
from trimtab.studies.imbalance.causes.model.stray_waits import waits_beyond_chance
from trimtab.studies.imbalance.causes.verdict import comparison
from trimtab.studies.imbalance.composing import imbalance
from trimtab.studies.imbalance.options import Imbalance
from trimtab.studies.imbalance.windows import plan
from trimtab.studies.needs import TaskTrace
from trimtab.support import progress

WHAT_IF = ["r1=0.5", "even", "network=2", "kind:pack=3"]
RECORDINGS = RECORDED.parent / "recording-1"


def in_shards(trace, folder, shards=1, **options):
    """Take the workflow's steps. Return the result, and the number of windows."""
    options = Imbalance(trace=str(trace), shards=shards, **options)
    parts = {}
    with Inputs(Places()) as inputs:
        source = inputs.provide(TaskTrace(options.trace, in_windows=True))
        steps = {
            "rows": lambda part: stages.store_rows(options, source, part),
            "messages": lambda part: stages.store_messages(options, source, part, parts["rows"]),
            "windows": lambda part: stages.model_windows(options, None, source, part, parts["rows"], parts["messages"]),
        }
        for name, step in steps.items():
            parts[name] = [folder / f"{name}-{part}" for part in range(shards)]
            for part, out in enumerate(parts[name]):
                write_result(step(part), out)
        return stages.join_windows(options, None, source, 1, **parts), len(list(folder.glob("windows-*/*/*.arrow")))


@settings(max_examples=20)
@given(
    patterns=st.lists(st.sampled_from(PATTERNS), min_size=1, max_size=3).filter(lambda some: set(some) != {"groups"}),
    ranks=st.integers(4, 6),
    slow=st.sampled_from([1, 1.3, 2]),
    seed=st.integers(0, 99),
    windows=st.integers(3, 7),
    shards=st.integers(1, 4),
    skew_ms=st.sampled_from([0, 5000]),
    has_range=st.booleans(),
)
def test_any_windows_and_shards_give_the_result_of_the_whole(
    patterns, ranks, slow, seed, windows, shards, skew_ms, has_range
):
    tables = simulated(patterns, ranks, 48 // len(patterns), slow, seed, skew_ms * (np.arange(ranks) == 2))
    options = {"what_if": WHAT_IF} | ({"from_ms": 11, "to_ms": 63} if has_range else {})
    window_rows = len(tables["tasks"]) // windows
    with tempfile.TemporaryDirectory() as name, patch.multiple(batches, BLOCK_ROWS=12, BLOCKS_IN_A_FILE=5):
        trace = as_parquet(tables, Path(name, "trace"))
        whole = api.imbalance(trace, **options)
        result, cut = in_shards(trace, Path(name), shards, window_rows=window_rows, **options)
        assert cut > 1
        assert_same(result, whole)
        assert_same(api.imbalance(trace, window_rows=window_rows, **options), whole)


@pytest.mark.parametrize(
    ("trace", "rows"),
    [
        ("own/grid.paje.gz", 80),
        ("own/chain.paje.gz", 50),
        ("own/overlap.paje.gz", 80),
        ("simgrid/rendezvous.paje", 100),
        ("simgrid/rooted.paje", 300),
        ("eztrace", 50),
        (RECORDINGS / "slow-rank", 30),
        (RECORDINGS / "every-call", 100),
    ],
)
def test_so_do_those_of_real_programs(trace, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(in_pieces, "_BYTES_AT_ONCE", 1)
    result, cut = in_shards(RECORDED / trace, tmp_path, 3, window_rows=rows)
    assert cut > 1
    assert_same(result, api.imbalance(RECORDED / trace))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(table, "_ROWS_AT_ONCE", 100)
    monkeypatch.setattr(parsing, "PARQUET_BATCH_ROWS", 100)
    monkeypatch.setattr(batches, "BLOCK_ROWS", 8)
    monkeypatch.setattr(batches, "BLOCKS_IN_A_FILE", 3)


def test_one_process_deletes_the_rows_that_it_has_passed_and_a_job_keeps_them(small_batches, tmp_path, monkeypatch):
    trace = as_parquet(simulated(["ring", "allreduce"]), tmp_path / "trace")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files_left = []
    delete_before = plan.WindowPlan.delete_before

    def counting(*given):
        delete_before(*given)
        files_left.append(sum("index" not in file.name for file in tmp_path.rglob("*rows-*.arrow")))

    monkeypatch.setattr(plan.WindowPlan, "delete_before", counting)
    in_shards(trace, tmp_path / "jobs", window_rows=200)
    assert not files_left
    shutil.rmtree(tmp_path / "jobs")
    api.imbalance(trace, window_rows=200)
    assert files_left[0] > 1.3 * files_left[len(files_left) // 2] > 0
    assert files_left[-1] == 0


def test_one_process_reads_a_recording_from_many_small_files(small_batches, monkeypatch):
    monkeypatch.setattr(in_pieces, "_BYTES_AT_ONCE", 1)
    monkeypatch.setattr(in_pieces, "ROWS_AT_ONCE", 10)
    assert_same(api.imbalance(RECORDINGS / "every-call", window_rows=100), api.imbalance(RECORDINGS / "every-call"))


@pytest.mark.parametrize("order", [["start_ms"], ["kind", "start_ms"]])
def test_a_table_may_be_in_order_of_time_or_of_kind(order, small_batches, tmp_path):
    tables = simulated(["ring", "allreduce"])
    tables["tasks"] = tables["tasks"].sort_values(order)
    trace = as_parquet(tables, tmp_path / "trace")
    result, cut = in_shards(trace, tmp_path, 2, window_rows=200)
    assert cut > 3
    assert_same(result, api.imbalance(trace))


def test_a_csv_of_calls_alone_with_ranks_nodes_and_an_epoch_origin(tmp_path):
    rows = simulated(["allreduce"])["tasks"].query("kind.str.startswith('MPI')")
    rows = rows.assign(rank="rank " + rows["resource"].str[1:], node=np.where(rows["resource"] < "r2", "a", "b"))
    rows[["start_ms", "end_ms"]] = "1700000000" + rows[["start_ms", "end_ms"]].map("{:012.8f}".format)
    rows.to_csv(tmp_path / "calls.csv", index=False)
    result, cut = in_shards(tmp_path / "calls.csv", tmp_path, 2, window_rows=30)
    assert (cut > 2, result.summary["cause"]["rank"]) == (True, "rank 1")
    assert_same(result, api.imbalance(tmp_path / "calls.csv"))


@pytest.mark.parametrize("root", ["0", "r0", "first"], ids=["by number", "by resource", "by rank"])
def test_a_root_may_be_named_in_any_way(root, tmp_path):
    rows = simulated(["broadcast", "allreduce"])["tasks"]
    rows["root"] = rows["root"].replace("r0", root)
    if root != "0":
        rows["rank"] = rows["resource"].map({"r0": "first", "r1": "second", "r2": "third", "r3": "fourth"})
    trace = as_parquet({"tasks": rows}, tmp_path / "trace")
    result = api.imbalance(trace, window_rows=100)
    assert result.tables["ranks"]["late_root_ms"].sum() > 0
    assert_same(result, api.imbalance(trace))


@pytest.mark.parametrize("trace", ["every-call", "slow-rank", "a table", "only calls"])
def test_a_long_trace_is_converted_in_portions(trace, small_batches, tmp_path, monkeypatch):
    path = RECORDINGS / trace
    if not path.exists():
        tables = simulated(["ring", "broadcast"])
        if trace == "only calls":
            tables["tasks"] = tables["tasks"].query("kind.str.startswith('MPI')")
        path = as_parquet(tables, tmp_path / "trace")
    whole = convert_trace(recognise(path), path, ReadOptions(), tmp_path / "whole")
    monkeypatch.setattr(long_traces, "MOST_ROWS_WHOLE", 0)
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 20)
    monkeypatch.setattr(in_pieces, "_BYTES_AT_ONCE", 1)
    first_portion = convert_trace(recognise(path), path, ReadOptions(), tmp_path / "long").tables["tasks"]
    monkeypatch.undo()
    stored = read_result(tmp_path / "long")
    assert len(first_portion) < len(stored.tables["tasks"]) == stored.summary["rows"]
    assert stored.tables.keys() == whole.tables.keys()
    assert_same(api.imbalance(tmp_path / "long"), api.imbalance(tmp_path / "whole"), but=["notes"])


def test_the_range_of_a_prediction_does_not_widen_with_the_number_of_windows(tmp_path):
    trace = as_parquet({"tasks": simulated(["chain", "ring", "allreduce"], steps=30)["tasks"]}, tmp_path / "trace")
    whole, in_windows = (api.imbalance(trace, what_if=WHAT_IF, **more).summary for more in ({}, {"window_rows": 200}))
    assert whole["even_low_ms"] < whole["even_high_ms"]
    assert in_windows["even_high_ms"] == pytest.approx(whole["even_high_ms"])


def test_a_converted_recording_still_says_what_is_an_estimate(tmp_path):
    path = RECORDINGS / "slow-rank"
    convert_trace(recognise(path), path, ReadOptions(), tmp_path / "converted")
    for options in ({}, {"window_rows": 30}):
        notes = api.imbalance(tmp_path / "converted", **options).notes
        assert sum("an estimate from samples" in note for note in notes) == 1


def test_a_frame_that_lasts_the_whole_run_counts_once(tmp_path):
    tables = simulated(["allreduce"])
    frames = tables["tasks"].groupby("resource", as_index=False).agg({"start_ms": "min", "end_ms": "max"})
    tables["tasks"] = pd.concat([frames.assign(kind="main"), tables["tasks"]])
    trace = as_parquet(tables, tmp_path / "trace")
    assert_same(api.imbalance(trace, window_rows=90), api.imbalance(trace))


@pytest.mark.parametrize("nearly", [1, dividing.NEARLY_AS_MANY], ids=["one round", "some ranks have a surplus"])
def test_a_round_may_lie_in_several_windows(nearly, tmp_path, monkeypatch):
    monkeypatch.setattr(dividing, "NEARLY_AS_MANY", nearly)
    tables = simulated(["random ring"], steps=20)
    trace = as_parquet(tables, tmp_path / "trace")
    result, cut = in_shards(trace, tmp_path, 2, window_rows=len(tables["tasks"]) // 5, what_if=WHAT_IF)
    assert cut > 3
    assert (result.summary["rounds"] == 1) == (nearly == 1)
    assert_same(result, api.imbalance(trace, what_if=WHAT_IF))


def test_a_rank_that_has_ended_gets_no_share_of_the_later_work(tmp_path):
    run = Simulation(4, seed=0)
    for step in range(30):
        run.ranks = run.ranks[: 4 if step < 10 else 3]
        run.now = run.now[run.ranks]
        run.work("solve", np.where(run.ranks == 1, 2, 1))
        run.ring()
    trace = as_parquet(run.tables(), tmp_path / "trace")
    result, cut = in_shards(trace, tmp_path, window_rows=80)
    assert cut > 3
    assert_same(result, api.imbalance(trace))


@pytest.mark.parametrize(("samples", "is_a_habit"), [(2, True), (4, False)])
def test_the_samples_are_judged_together(samples, is_a_habit):
    # Three waits of 1 ms in the first sample of 100 ms. They are a habit if they are over 1% of all samples.
    calls = SimpleNamespace(span=(0, 100), rank=np.zeros(3, int), ranks=1, rows=SimpleNamespace(habits=Habits()))
    for waits in [3] + [0] * (samples - 1):
        waits_beyond_chance("here", calls, np.arange(waits), np.ones(waits))
    calls.rows.habits.settle()
    assert waits_beyond_chance("here", calls, np.arange(3), np.ones(3)).tolist() == [is_a_habit]


def test_work_before_time_0_is_kept(tmp_path):
    tables = simulated(["allreduce"])
    tables["tasks"][["start_ms", "end_ms"]] -= 30
    trace = as_parquet(tables, tmp_path / "trace")
    assert_same(api.imbalance(trace, window_rows=100), api.imbalance(trace))


def test_calls_after_a_lost_one_are_never_matched_by_their_places(tmp_path):
    rows = simulated(["allreduce"])["tasks"]
    trace = as_parquet({"tasks": rows.drop(rows.query("kind == 'MPI_Allreduce'").index[5])}, tmp_path / "trace")
    assert_same(api.imbalance(trace, window_rows=100), api.imbalance(trace), but=["notes"])


def test_drifting_clocks_are_learnt_from_samples_of_a_long_run(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "WINDOW_ROWS", 2400)
    monkeypatch.setattr(comparison, "SAMPLED_CELLS", 1600)
    tables = simulated(["allreduce"], steps=1200)
    true = api.imbalance(tables).summary
    rows = tables["tasks"]
    rows.loc[rows["resource"] == "r2", ["start_ms", "end_ms"]] *= 1.001
    rows.loc[rows["resource"] == "r3", ["start_ms", "end_ms"]] += 3_600_000
    trace = as_parquet(tables, tmp_path / "trace")
    result, other = (api.imbalance(trace, window_rows=size) for size in (1000, 3000))
    assert_same(result, other)
    assert result.summary["cause"]["gain_ms"] == pytest.approx(true["cause"]["gain_ms"], rel=0.002)
    assert result.summary["noise_ms"] == pytest.approx(true["noise_ms"], rel=0.1)
    assert result.tables["ranks"]["clock_offset_ms"][3] == pytest.approx(3_600_000, abs=2)


@pytest.mark.parametrize("trace", ["uftrace/hybrid", "../synth3/application.csv"])
def test_what_has_no_windows_is_analysed_whole(trace, tmp_path):
    path = RECORDED / trace
    result, cut = in_shards(path, tmp_path, 2, window_rows=50)
    assert cut == 0
    assert result.notes.pop().startswith("The trace was analysed whole, and not in windows, since it")
    assert_same(result, api.imbalance(path))


def test_calls_that_are_out_of_order_are_never_matched_by_their_places(small_batches, tmp_path):
    tables = simulated(["allreduce"])
    tables["tasks"] = tables["tasks"].sample(frac=1, random_state=0)
    trace = as_parquet(tables, tmp_path / "trace")
    result, cut = in_shards(trace, tmp_path, window_rows=100)
    assert cut == 0
    assert "are not in order of time" in result.notes.pop()
    assert_same(result, api.imbalance(trace))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("end_ms", 0.0, "row 301: the task ends"), ("resource", None, "row 301: resource is empty")],
)
def test_a_bad_row_in_a_later_shard_is_named(column, value, message, small_batches, tmp_path):
    tables = simulated(["allreduce"])
    tables["tasks"].loc[300, column] = value
    with pytest.raises(InputError, match=message):
        in_shards(as_parquet(tables, tmp_path / "trace"), tmp_path, 2)


def test_the_outputs_are_bounded_and_say_what_they_leave_out(tmp_path, monkeypatch):
    monkeypatch.setattr(perfetto, "MOST_CALLS", 40)
    monkeypatch.setattr(timeline, "MAX_EXACT_PATH", 50)
    work = np.ones((100, 4))
    work[80, 2] = 60
    result = imbalance(in_lockstep(work), Imbalance(trace="-"))
    write_result(result, tmp_path)
    events = pd.DataFrame(json.loads((tmp_path / "perfetto.json").read_text())["traceEvents"])
    assert len(events) < 3 * 40
    assert events["dur"].max() == pytest.approx(60_000)  # the stall is in it
    assert "only from" in events["args"][0]["name"]
    assert sum(note.startswith(("perfetto.json shows only", "critical_path.csv samples")) for note in result.notes) == 2
    path = result.tables["critical_path"]
    assert (path["end_ms"] - path["start_ms"]).sum() == pytest.approx(result.summary["run_ms"])


def test_perfetto_shows_all_of_a_short_range_of_a_long_run(tmp_path, monkeypatch):
    monkeypatch.setattr(perfetto, "MOST_CALLS", 40)
    result = imbalance(in_lockstep(np.ones((100, 4))), Imbalance(trace="-", from_ms=20, to_ms=25))
    write_result(result, tmp_path)
    events = pd.DataFrame(json.loads((tmp_path / "perfetto.json").read_text())["traceEvents"]).query("ph == 'X'")
    assert (events["ts"] + events["dur"]).max() - events["ts"].min() == pytest.approx(5000)
    assert not any(note.startswith("perfetto.json") for note in result.notes)


def test_every_stage_shows_its_progress(monkeypatch, capsys):
    ticks = itertools.count()
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: 100.0 * next(ticks)))
    monkeypatch.setattr(in_pieces, "_BYTES_AT_ONCE", 1)
    monkeypatch.setattr(in_pieces, "ROWS_AT_ONCE", 1)
    api.imbalance(RECORDINGS / "every-call", window_rows=100)
    stages_shown = dict.fromkeys(line.partition(":")[0] for line in capsys.readouterr().err.splitlines())
    assert list(stages_shown) == ["skimming", "reading", "matching messages", "modelling", "replaying"]
