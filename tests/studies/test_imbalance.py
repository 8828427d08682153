import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import tasks, write

from trimtab.api import compare
from trimtab.errors import InputError
from trimtab.readers.tables.tasks import read_roster
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

UNEVEN = tasks(("CPU10", 0, 30, "a"), ("CPU2", 0, 10, "a"), ("CPU2", 38, 40, "b"))


def analyse(trace, roster=None, **options):
    return of_workers(trace, ImbalanceOptions(**{"step_ms": 10} | options), roster)


def test_whole_run_figures_by_hand():
    result = analyse(UNEVEN)
    expected = {
        "load_balance": 21 / 30,
        "communication_efficiency": 30 / 40,
        "parallel_efficiency": 21 / 40,
        "lost_ms": 9,
        "lost_in_steps_ms": 11,
    }
    assert {key: result.summary[key] for key in expected} == pytest.approx(expected)
    assert result.summary["stragglers"] == ["CPU10"]
    assert result.tables["resources"]["resource"].to_list() == ["CPU2", "CPU10"]
    assert result.tables["intervals"].to_numpy().tolist() == [[10, 30, 10, "CPU10"]]
    assert result.tables["kinds"].loc[0, ["kind", "lost_ms", "pi", "worst_resources"]].to_list() == [
        "a",
        10,
        0.5,
        "CPU10, CPU2",
    ]


def test_a_straggler_that_rotates_and_none_at_all():
    assert analyse(tasks(("C0", 0, 10), ("C1", 10, 20), ("C2", 20, 30))).summary["straggler_pattern"] == "rotating"
    assert analyse(tasks(("C0", 0, 10), ("C1", 0, 10))).summary["straggler_pattern"] == "none"


def test_a_sliver_of_a_last_step_is_not_the_worst_interval():
    trace = tasks(("C0", 0, 20.01), ("C1", 0, 6), ("C1", 10, 20))
    assert analyse(trace).tables["intervals"]["start_ms"].to_list() == [0]


def test_range_and_kinds():
    assert analyse(UNEVEN, from_ms=5, to_ms=25).tables["resources"]["busy_ms"].to_list() == [5, 20]
    only = analyse(UNEVEN, busy="B")
    assert only.tables["resources"]["busy_ms"].to_list() == [2, 0]
    assert "Counted as busy: b. Not counted: a." in only.notes


def test_waiting_takes_time_from_what_encloses_it_but_other_work_does_not():
    trace = tasks(("C0", 0, 10, "solve"), ("C0", 1, 3, "MPI_Recv"), ("C0", 5, 8, "dot"))
    assert analyse(trace, busy="solve").tables["resources"]["busy_ms"].to_list() == [8]
    assert analyse(trace, idle="d?t").tables["resources"]["busy_ms"].to_list() == [5]


@pytest.mark.parametrize("text", ["CPU2\nCPU10\n\nCPU3\n", "Resource;Resource type\nCPU2;CPU\nCPU10;CPU\nCPU3;CPU\n"])
def test_a_roster_adds_idle_resources(text, tmp_path):
    result = analyse(UNEVEN, read_roster(write(tmp_path / "roster.txt", text)))
    assert result.tables["resources"]["busy_ms"].to_list() == [12, 0, 30]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"busy": "gemm"}, "matches no task kind. The trace has: a, b"),
        ({"power_task": "gemm"}, "no busy kind"),
        ({"from_ms": 50}, "tasks run from 0 to 40 ms"),
        ({"step_ms": 1e-9}, "use a step of 2.02e-05 ms or more"),
        ({"idle": "*"}, "no task counts as busy"),
    ],
)
def test_errors_name_the_cause_and_the_fix(options, message):
    with pytest.raises(InputError, match=message):
        analyse(UNEVEN, **options)


def test_the_default_step_is_round():
    assert [analyse(tasks(("C0", 0, end)), step_ms=None).summary["step_ms"] for end in (200, 201, 999, 0.3)] == [
        1,
        2,
        5,
        0.002,
    ]


def test_two_runs_side_by_side():
    runs = compare({"before": analyse(UNEVEN), "after": analyse(tasks(("C0", 0, 21), ("C1", 0, 21)))}).tables["runs"]
    assert runs[["run", "run_ms", "load_balance"]].to_numpy().tolist() == [["before", 40, 0.7], ["after", 21, 1]]


a_task = st.tuples(
    st.sampled_from(["A0", "A1", "B0", "C0"]), st.integers(0, 40), st.integers(1, 25), st.sampled_from("xyz")
)


@given(st.lists(a_task, min_size=1, max_size=14), st.sampled_from([1, 3, 7.5]))
def test_busy_time_is_the_union_and_the_bound_is_a_bound(rows, step):
    result = analyse(tasks(*((name, start, start + length, kind) for name, start, length, kind in rows)), step_ms=step)
    union = {
        name: len({at for other, start, length, _ in rows if other == name for at in range(start, start + length)})
        for name, *_ in rows
    }
    assert result.tables["resources"].set_index("resource")["busy_ms"].to_dict() == union
    metrics = result.tables["metrics"].query("model == 'heterogeneous'")
    widths, cells = (
        (metrics["end_ms"] - metrics["start_ms"]).to_numpy(),
        result.tables["utilization"].groupby("step")["utilization"],
    )
    assert cells.sum().to_numpy() @ widths == pytest.approx(sum(union.values()))
    assert np.all(metrics["abe_ms"] <= cells.max().to_numpy() * widths + 1e-9)
