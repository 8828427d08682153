"""The Python API gives what the commands give, from files or from data frames."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import vt_documents, write_vt
from support import FIXTURES, RESOURCES, contents, trimtab, write

from trimtab import api
from trimtab.storage.results import write_result

STENCIL = RESOURCES / "stencil3d"
CHOLESKY = RESOURCES / "cholesky/tasks.csv"
ALIBABA = RESOURCES / "alibaba-synthetic"
OBJECTS = pd.DataFrame({"phase": 0, "object": [10, 11, 12, 13], "pe": [0, 0, 1, 1], "load": [3.0, 3.0, 2.0, 2.0]})
TASKS = pd.DataFrame({"resource": ["a", "b", "a"], "start_ms": [0, 0, 3], "end_ms": [2, 1, 4]})
COUNTS = pd.DataFrame(
    {
        "workload": "w",
        "requested_ghz": [1.0, 2.0, 3.0],
        "instructions": 10**9,
        "cycles": [2 * 10**9, 3 * 10**9, 4 * 10**9],
    }
)


def assert_same_tables(one, other):
    assert list(one.tables) == list(other.tables)
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, other.tables[name], check_exact=True, obj=name)


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        (
            ["balance", STENCIL, "--strategy", "greedy-refine", "--phase", 3, "--max-moves", "5%"],
            lambda: api.balance(STENCIL, "greedy-refine", phase=3, max_moves="5%"),
        ),
        (
            ["replay", STENCIL, "--strategy", "greedy", "--period", 4, "--migration-cost", 0.01],
            lambda: api.replay(STENCIL, strategies="greedy", periods=np.array([4]), migration_cost=0.01),
        ),
        (["imbalance", CHOLESKY, "--step", 50], lambda: api.imbalance(CHOLESKY, step_ms=50)),
        (["cpi", "counts.csv"], lambda: api.cpi("counts.csv")),
        (
            ["frequency", "loads", "--reference-ghz", 3, "--stall-share", 0.5, "--frequency", "{ghz: 2, pes: [0]}"],
            lambda: api.run(
                "frequency", trace="loads", reference_ghz=3, stall_share=0.5, frequencies={"ghz": 2, "pes": 0}
            ),
        ),
    ],
    ids=["balance", "replay", "imbalance", "cpi", "frequency"],
)
def test_a_function_gives_what_its_command_gives(tmp_path, monkeypatch, arguments, call):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "counts.csv", COUNTS.to_csv(index=False))
    write(tmp_path / "loads/objects.csv", pd.concat([OBJECTS, OBJECTS.assign(phase=1)]).to_csv(index=False))
    done = trimtab(*arguments, "--out", "command")
    result = call()
    write_result(result, tmp_path / "function", [])
    assert contents(tmp_path / "function") == contents(tmp_path / "command")
    assert api.findings(result)[0] in done.stdout


@pytest.mark.parametrize("trace", [STENCIL, FIXTURES / "charm/pinned_foreign", FIXTURES / "charm/unavailable"])
def test_the_tables_of_a_loads_trace_stand_for_it(trace):
    options = {"strategies": ["greedy", "refine"], "causal_only": True}
    assert_same_tables(api.replay(api.read_loads(trace), **options), api.replay(trace, **options))


def test_the_table_of_a_task_trace_stands_for_it():
    assert_same_tables(api.imbalance(api.read_tasks(CHOLESKY)), api.imbalance(CHOLESKY))


def test_the_tables_of_a_trace_know_the_rank_that_it_lacks(tmp_path):
    spans = [("work", 0, 10), ("gloo:all_reduce", 10, 22)]
    events = [
        {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": 32 * step + start, "dur": length}
        for step in range(6)
        for name, start, length in spans
    ]
    for rank in range(2):
        content = {"distributedInfo": {"rank": rank, "world_size": 3}, "traceEvents": events}
        write(tmp_path / f"{rank}.json", json.dumps(content))
    tasks = api.read_tasks(tmp_path)
    summary = api.imbalance(tasks[tasks["end_ms"] > 0], models="homogeneous").summary
    assert (summary["limit"], summary["missing_ranks"]) == ("unknown", ["rank2"])


def test_the_tables_of_a_vt_trace_get_no_advice_on_charm(tmp_path):
    tables = api.read_loads(write_vt(tmp_path, vt_documents()))
    assert not api.replay(tables, strategies="greedy", causal_only=True).summary["may_be_charm"]


def test_counts_as_a_data_frame(tmp_path):
    file = write(tmp_path / "counts.csv", COUNTS.to_csv(index=False))
    assert_same_tables(api.cpi(COUNTS), api.cpi(file))
    assert_same_tables(api.cpi(api.read_counts(file)), api.cpi(file))


@pytest.mark.parametrize(
    "changed",
    [
        lambda rows: rows,
        lambda rows: rows.convert_dtypes(),
        lambda rows: rows.astype(str),
        lambda rows: rows.astype(object),
        lambda rows: rows.astype("category"),
        lambda rows: rows.rename(columns=str.upper),
        lambda rows: rows.set_axis(["x"] * len(rows)),
        lambda rows: rows.assign(note=[{}, *range(1, len(rows))]),
    ],
    ids=["plain", "nullable", "text", "objects", "categories", "capitals", "index", "odd column"],
)
def test_a_data_frame_gives_what_its_file_gives_and_is_left_alone(tmp_path, changed):
    for rows, name, study in (
        (OBJECTS, "objects", lambda trace: api.balance(trace, "trim")),
        (TASKS, "tasks", api.imbalance),
    ):
        given = changed(rows.copy())
        assert_same_tables(study(given), study(write(tmp_path / f"{name}.csv", rows.to_csv(index=False))))
        pd.testing.assert_frame_equal(given, changed(rows))


def test_a_roster_as_a_data_frame():
    roster = pd.DataFrame({"resource": ["a", "b", "idle"]})
    assert api.imbalance(TASKS).summary["load_balance"] == pytest.approx((3 + 1) / 2 / 3)
    assert api.imbalance(TASKS, roster=roster).summary["load_balance"] == pytest.approx((3 + 1 + 0) / 3 / 3)


def test_results_are_compared_and_reported_by_name(tmp_path):
    runs = {"uneven": api.imbalance(TASKS, step_ms=1), "even": api.imbalance(TASKS.assign(end_ms=[2, 3, 4]), step_ms=1)}
    compared = api.compare(runs)
    assert compared.tables["runs"]["run"].to_list() == ["uneven", "even"]
    assert compared.tables["runs"]["load_balance"].to_list() == pytest.approx([2 / 3, 1])
    api.report({"both": compared}, tmp_path / "report", title="Two runs")
    [page] = (tmp_path / "report").glob("*.html")
    assert "Two runs" in page.read_text()


def test_results_without_names_are_numbered():
    result = api.imbalance(TASKS)
    names = api.compare([result] * 3).tables["runs"]["run"].to_list()
    assert names == ["imbalance result", "imbalance result 2", "imbalance result 3"]


def test_the_new_placement_can_be_written_as_vt_files(tmp_path):
    result = api.balance(write_vt(tmp_path / "in", vt_documents()), "greedy", write_vt=True)
    result.folders["vt"](tmp_path / "out")
    written = api.read_loads(tmp_path / "out")["objects"].set_index(["phase", "object"])["pe"]
    assert written.to_dict() == result.tables["mapping"].set_index(["phase", "object"])["pe"].to_dict()


def test_a_fitted_stall_share_comes_from_a_result():
    share = {"cpi": api.cpi(COUNTS), "workload": "w"}
    result = api.run("frequency", trace=OBJECTS, reference_ghz=3, stall_share=share)
    assert result.summary["stall_share"] == pytest.approx(api.cpi(COUNTS).tables["slopes"]["cpi_slope"][0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.run("balancing"), "unknown study 'balancing'"),
        (lambda: api.run("clocks"), "measuring needs `records`"),
        (lambda: api.replay(OBJECTS, period=2), "did you mean 'periods'"),
        (lambda: api.replay(OBJECTS, threads=0), "threads must be 1 or more"),
        (lambda: api.replay(OBJECTS.drop(columns="load")), "the data frame of objects: no column named load"),
        (lambda: api.replay(OBJECTS.assign(load=[1, -1, 1, 1])), "row 2: load is negative"),
        (lambda: api.replay({"object": OBJECTS}), "objects, and perhaps pes, comm, phases; not object"),
        (lambda: api.replay({"objects": OBJECTS, "pes": "pes.csv"}), "if one table is a data frame, all must be"),
        (lambda: api.replay(api.imbalance(TASKS)), "trace must be a path or a data frame, but a Result was given"),
        (lambda: api.imbalance({"task": TASKS}), "tasks, and perhaps messages; not task"),
        (lambda: api.imbalance(TASKS, time_unit="s"), "apply to files, but the trace is a data frame"),
        (lambda: api.replay(OBJECTS, format="vt"), "apply to files, but the trace is a data frame"),
        (lambda: api.run("cluster", trace="any", replay={"periods": 2}), "give the trace to replay"),
        (lambda: api.run("cluster", trace=TASKS), "trace must be a path, but a DataFrame was given"),
        (lambda: api.imbalance(TASKS, roster=len), "roster must be a path or a data frame, but a builtin"),
        (lambda: api.imbalance(TASKS, power_task=TASKS), "power_task: Input should be a valid string"),
        (lambda: api.balance(OBJECTS, OBJECTS), "unknown strategy 'the data frame strategy'"),
        (lambda: api.balance(OBJECTS, "<function 1>"), "unknown strategy"),
        (lambda: api.balance(OBJECTS, "trim", start_s=0), "start-s applies to a cluster trace only"),
        (lambda: api.run("frequency", trace=ALIBABA, reference_ghz=3, stall_share=0), "does not take a cluster"),
        (lambda: api.compare([TASKS, TASKS]), "a result of imbalance, or its folder, is needed"),
        (lambda: api.compare([api.imbalance(TASKS), api.cpi(COUNTS)]), "not a result of `trimtab imbalance`"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(api.InputError, match=message):
        call()


def test_trim_on_arrays_is_the_strategy():
    tables = api.read_loads(STENCIL)
    objects = tables["objects"].query("phase == 2")
    pes = tables["pes"].query("phase == 2")
    mapping = api.trim(
        objects["load"],
        objects["pe"],
        len(pes),
        max_moves="5%",
        migratable=objects["migratable"],
        speed=pes["speed"],
        background=pes["background"],
    )
    assert mapping.tolist() == api.balance(STENCIL, "trim", phase=2, max_moves="5%").tables["mapping"]["pe"].to_list()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 0, 0]),
        ({"max_moves": 0}, [0, 0, 0]),
        ({"max_load": 9}, [0, 0, 0]),
        ({"migratable": [False, True, True]}, [0, 1, 1]),
        ({"speed": [1, 100]}, [1, 1, 1]),
        ({"background": [0, 5]}, [0, 0, 1]),
        ({"available": [False, True]}, [1, 1, 1]),
    ],
)
def test_trim_on_arrays_by_hand(options, expected):
    assert api.trim([4, 3, 2], [0, 0, 0], 2, **options).tolist() == expected


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"load": [1, -1]}, "load must hold finite numbers"),
        ({"load": [[1], [1, 2]]}, "load must be a flat list"),
        ({"load": 1}, "load must be a flat list"),
        ({"home": [0]}, "home must be one number, or a flat list of 2"),
        ({"home": [0, 2]}, "home must hold whole numbers below 2"),
        ({"home": [0, -1], "migratable": False}, "from outside must be migratable"),
        ({"pe_count": 0}, "pe_count"),
        ({"speed": [1, 0]}, "speed must be above 0"),
        ({"available": False}, r"no processor \(PE\) is available"),
        ({"max_moves": -1}, "the migration budget must be a whole number"),
    ],
)
def test_trim_refuses_bad_arrays(changed, message):
    with pytest.raises(api.InputError, match=message):
        api.trim(**{"load": [1, 2], "home": [0, 0], "pe_count": 2} | changed)
