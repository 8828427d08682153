"""A range of a long table keeps only an excerpt of it, and gives the result of the whole."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranked_runs import RECORDED
from simulated_mpi import Simulation, as_parquet, simulated

from trimtab import api
from trimtab.errors import HostError, InputError
from trimtab.model.long_trace import ALWAYS
from trimtab.readers import long_traces
from trimtab.readers.columnar import batches, excerpts
from trimtab.readers.tables import parsing, table
from trimtab.studies.imbalance.windows import plan

RECORDINGS = RECORDED.parent / "recording-1"
SPAN = {"from_ms": 400, "to_ms": 440}


@pytest.fixture
def spans_read(monkeypatch):
    """Makes a short table pass for a long one, and lists the spans that are stored of it."""
    for module, name, value in [
        (table, "_ROWS_AT_ONCE", 700),
        (parsing, "PARQUET_BATCH_ROWS", 700),
        (batches, "BLOCK_ROWS", 8),
        (excerpts, "NEAR_ROWS", 100),
        (plan, "WINDOW_ROWS", 400),
        (plan, "WINDOW_ROWS_ON_A_RANK", 1),
        (plan, "PROBED_ROWS_ON_A_RANK", 4),
    ]:
        monkeypatch.setattr(module, name, value)
    spans = []
    store_rows = long_traces.TraceFiles.store_rows
    monkeypatch.setattr(
        long_traces.TraceFiles, "store_rows", lambda *given: spans.append(given[3]) or store_rows(*given)
    )
    return spans


def assert_as_the_whole(trace, **span):
    found, whole = (api.imbalance(trace, **span, **more) for more in ({"window_rows": 400}, {}))
    pd.testing.assert_frame_equal(found.tables["ranks"], whole.tables["ranks"], atol=0.02)  # clocks are fitted anew
    assert found.summary["run_ms"] == pytest.approx(whole.summary["run_ms"])
    assert found.summary["cause"]["gain_ms"] == pytest.approx(whole.summary["cause"]["gain_ms"], rel=1e-3)


def test_the_first_row_on_each_side_stands_for_those_left_out(monkeypatch):
    monkeypatch.setattr(excerpts, "NEAR_ROWS", 0)
    start = np.arange(10.0)
    found = excerpts.excerpt_of(np.zeros(10, int), pd.Index(["a"]), [], start, start + 1, (4.5, 5.5))
    assert dict(zip(found.rows, found.stands_for, strict=True)) == {0: 3, 3: 1, 4: 1, 5: 1, 6: 3, 9: 1}
    assert found.left_out.to_numpy().tolist() == [["a", 0, 4, 2], ["a", 6, 10, 2]]


@given(st.integers(0, 99), st.integers(1, 40), st.integers(0, 3), st.floats(-10, 110), st.floats(0, 50))
def test_no_row_is_lost_and_near_ones_keep_their_turns(seed, lanes, columns, low, length):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.integers(-1, 2, (300, columns))).assign(lane=random.integers(0, lanes, 300))
    series = list(rows.columns)
    rows["start"] = random.permutation(300) / 3
    rows["end"] = rows["start"] + 0.2
    rows["turn"] = rows.groupby(series)["start"].rank() - 1
    lane, start, end, *words = (rows[name].to_numpy() for name in ["lane", "start", "end", *range(columns)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(excerpts, "NEAR_ROWS", 0)
        found = excerpts.excerpt_of(lane, pd.RangeIndex(lanes), words, start, end, (low, low + length))
    kept = rows.iloc[found.rows].assign(weight=found.stands_for).sort_values("start")
    assert kept.groupby(series)["weight"].sum().to_dict() == rows.groupby(series).size().to_dict()
    near = rows.query("end >= @low and start <= @low + @length")
    turn = kept.groupby(series)["weight"].cumsum() - kept["weight"]
    assert turn[near.index].to_list() == near["turn"].to_list()
    dropped = rows.drop(kept.index)
    inside = dropped.merge(found.left_out.astype({"lane": int}), on="lane", suffixes=("", "_of_stretch"))
    assert len(inside.query("start_of_stretch <= start and end <= end_of_stretch")) == len(dropped)
    assert found.left_out["count"].sum() == len(dropped)


@pytest.mark.parametrize("order", [["resource", "start_ms"], ["start_ms"], ["kind", "resource", "start_ms"]])
@pytest.mark.parametrize("patterns", [["allreduce"], ["ring", "allreduce"]])
def test_a_table_in_any_order_is_read_once(order, patterns, spans_read, tmp_path):
    tables = simulated(patterns, steps=600)
    tables["tasks"] = tables["tasks"].sort_values(order)
    assert_as_the_whole(as_parquet(tables, tmp_path / "trace"), **SPAN)
    assert spans_read == [(400, 440)]


def test_so_is_a_csv_of_calls_alone_with_an_epoch_origin(spans_read, tmp_path):
    rows = simulated(["allreduce"], steps=600)["tasks"].query("kind.str.startswith('MPI')")
    rows[["start_ms", "end_ms"]] = "1700000000" + rows[["start_ms", "end_ms"]].map("{:013.8f}".format)
    rows.to_csv(tmp_path / "calls.csv", index=False)
    assert_as_the_whole(tmp_path / "calls.csv", **{name: 17e12 + ms for name, ms in SPAN.items()})
    assert len(spans_read) == 1


@pytest.mark.parametrize(("wider_share", "reads"), [(0.06, 2), (0, 3)])
def test_too_narrow_an_excerpt_is_widened_before_all_is_read(wider_share, reads, spans_read, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "NEAR_ROWS", 0)
    monkeypatch.setattr(batches, "_WIDER_SHARE", wider_share)
    assert_as_the_whole(as_parquet(simulated(["allreduce"], steps=600), tmp_path / "trace"), **SPAN)
    assert len(spans_read) == reads
    assert (spans_read[-1] == ALWAYS) == (reads == 3)


@pytest.fixture
def free_disk(monkeypatch):
    return lambda size: monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))


def test_a_range_needs_room_only_for_its_own_rows(free_disk, spans_read, tmp_path):
    tables = simulated(["allreduce"], steps=1200)
    trace = as_parquet(tables, tmp_path / "trace")
    free_disk(8 * len(tables["tasks"]))
    with pytest.raises(HostError, match="rows in columns needs about"):
        api.imbalance(trace, window_rows=400)
    assert_as_the_whole(trace, to_ms=40)


def test_a_range_that_does_not_fit_stops_before_the_disk_is_full(free_disk, spans_read, tmp_path):
    trace = as_parquet(simulated(["allreduce"], steps=600), tmp_path / "trace")
    free_disk(5000)
    with pytest.raises(HostError, match=r"keeping the remaining rows, at this rate, needs about .*set TMPDIR"):
        api.imbalance(trace, window_rows=400, from_ms=1, to_ms=1e6)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("end_ms", 0.0, "row 2001: the task ends"),
        ("end_ms", None, "row 2001: end_ms is"),
        ("resource", None, "row 2001: resource is empty"),
        ("node", "b", "row 2001: .* has a second node"),
        ("cpu_ms", -1.0, "row 2001: cpu_ms is negative"),
    ],
)
def test_a_bad_row_far_from_the_range_is_named(column, value, message, spans_read, tmp_path):
    tables = simulated(["allreduce"], steps=600)
    tables["tasks"] = tables["tasks"].sort_values("start_ms", ignore_index=True).assign(node="a", cpu_ms=0.0)
    tables["tasks"].loc[2000, column] = value
    with pytest.raises(InputError, match=message):
        api.imbalance(as_parquet(tables, tmp_path / "trace"), window_rows=400, from_ms=20, to_ms=30)


@pytest.mark.parametrize(("empty", "row"), [(slice(776, None), 777), (slice(775), 1)])
@pytest.mark.parametrize("span", [SPAN, {}])
def test_a_column_that_is_empty_in_whole_batches_is_refused(empty, row, span, spans_read, tmp_path):
    rows = simulated(["allreduce"], steps=600)["tasks"].assign(role="busy")
    rows.loc[empty, "role"] = None
    with pytest.raises(InputError, match=f"row {row}: role is empty"):
        api.imbalance(as_parquet({"tasks": rows}, tmp_path / "trace"), window_rows=400, **span)


def test_a_kind_of_work_outside_the_range_is_known(spans_read, tmp_path):
    tables = simulated(["allreduce"], steps=600)
    tables["tasks"].loc[1, "kind"] = "setup"
    trace = as_parquet(tables, tmp_path / "trace")
    found, whole = (
        api.imbalance(trace, what_if=["kind:setup=2"], **SPAN, **more) for more in ({"window_rows": 400}, {})
    )
    pd.testing.assert_frame_equal(found.tables["what_if"], whole.tables["what_if"], atol=0.02)
    with pytest.raises(InputError, match="the trace has pack, setup, solve"):
        api.imbalance(trace, what_if=["kind:absent=2"], window_rows=400, **SPAN)


@pytest.mark.parametrize("later_steps", [0, 200])
def test_the_rounds_of_a_range_do_not_depend_on_the_rest_of_the_run(later_steps, tmp_path):
    run = Simulation(4, seed=0)
    for _ in range(8):
        run.work("solve", 1.0)
        run.ring()
        run.work("copy", 0.006)  # too slight to be a round of the two ranks that then meet
        run.call("MPI_Barrier", run.now[:2].max() + 0.001, run.ranks[:2], communicator="pair")
        run.work("solve", 1.0)
        run.allreduce()
    until_ms = run.now.max()
    for _ in range(1 + later_steps):
        run.work("solve", 1.0)
        run.ring()
        run.work("solve", 1.0)
        run.allreduce()
    assert api.imbalance(as_parquet(run.tables(), tmp_path / "trace"), to_ms=until_ms).summary["rounds"] == 8 * 2


def test_a_range_that_is_shorter_than_a_round(tmp_path):
    trace = as_parquet(simulated(["ring", "allreduce"], steps=60), tmp_path / "trace")
    found, whole = (api.imbalance(trace, from_ms=60, to_ms=60.01, **more) for more in ({"window_rows": 100}, {}))
    assert found.summary["run_ms"] == pytest.approx(whole.summary["run_ms"])
    assert found.summary["limit"] == whole.summary["limit"]


def test_a_range_with_no_work_is_refused_as_in_a_short_trace(tmp_path):
    trace = as_parquet(simulated(["allreduce"]), tmp_path / "trace")
    with pytest.raises(InputError, match="no time is left to analyse"):
        api.imbalance(trace, window_rows=100, from_ms=5000)


@pytest.mark.parametrize("span", [{"to_ms": 1}, {"from_ms": 90_000}], ids=["in MPI_Init", "after the end"])
def test_a_range_outside_a_recording_is_refused_before_any_cut_is_sought(span, monkeypatch):
    with pytest.raises(InputError) as of_the_whole:
        api.imbalance(RECORDINGS / "slow-rank", **span)
    monkeypatch.delattr(plan, "CutSearch")
    monkeypatch.delattr(plan, "model_of")
    with pytest.raises(InputError) as in_windows:
        api.imbalance(RECORDINGS / "slow-rank", window_rows=30, **span)
    assert str(in_windows.value) == str(of_the_whole.value)
