"""The factors that counters and threads add to scaling, and variants, which are never pooled."""

from functools import cache

import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx  # noqa: PT013
from support import write

from trimtab import api
from trimtab.analysis.scaling.factors import FROM_COUNTERS
from trimtab.config.patterns import expanded
from trimtab.studies import study_named
from trimtab.studies.compare.variants import variants_of


@cache
def run(ranks, work_ms, slow=1.0, ipc=None, ghz=2.0, helper=None):
    """Three steps in which each rank works, rank 0 `slow` times as long. A second thread does `helper` times that."""
    rows = []
    for rank in range(ranks):
        own_ms = work_ms * (slow if rank == 0 else 1)
        for step in range(3):
            start, end = step * work_ms * slow, (step + 1) * work_ms * slow
            rows.append((f"r{rank}", rank, start, min(end, start + own_ms), "solve"))
            rows.append((f"r{rank}", rank, min(end, start + own_ms), end, "MPI_Allreduce"))
            if helper:
                rows.append((f"r{rank}t1", rank, start, start + helper * own_ms, "solve"))
    table = pd.DataFrame(rows, columns=["resource", "rank", "start_ms", "end_ms", "kind"])
    if ipc:
        table["cycles"] = (table["end_ms"] - table["start_ms"]) * ghz * 1e6
        table["instructions"] = table["cycles"] * ipc
    return api.imbalance(table, models="homogeneous")


def test_counters_split_computation_scaling():
    runs = {"one": run(1, 100, ipc=2), "four": run(4, 50, ipc=1.6, ghz=1.5)}
    result = api.compare(runs)
    names = ["computation_scaling", *FROM_COUNTERS]
    assert result.tables["scaling"].loc[1, names].to_list() == approx([0.5, 1 / 1.2, 0.8, 0.75])
    assert api.compare(runs, weak_scaling=True).tables["scaling"].loc[1, names].to_list() == approx(
        [2, 4 / 1.2, 0.8, 0.75]
    )
    answer = " ".join(api.findings(result))
    assert answer.index("frequency scaling") < answer.index("IPC scaling") < answer.index("instruction scaling")


def test_a_run_without_counters_leaves_computation_scaling_whole():
    result = api.compare({"one": run(1, 100, ipc=2), "four": run(4, 50)})
    assert "ipc_scaling" not in result.tables["scaling"]
    assert "thread_efficiency" not in result.tables["scaling"]
    assert "have no counts: four" in result.notes[-1]


def test_threads_are_a_factor_and_their_number_is_a_variant():
    runs = {"p1": run(1, 100, helper=0.9), "p4": run(4, 25, helper=0.2)}
    result = api.compare(runs)
    table = result.tables["scaling"]
    assert table["thread_efficiency"].to_list() == approx([0.95, 0.6])
    factors = ["load_balance", "serialisation_efficiency", "transfer_efficiency", "thread_efficiency"]
    assert table[factors].prod(axis=1).to_list() == approx(table["parallel_efficiency"].to_list())
    assert "thread efficiency" in api.findings(result)[0]
    mixed = api.compare(runs | {"p4-2": run(4, 50)}).tables["scaling"]
    assert mixed["variant"].to_list() == ["2 threads a rank", "2 threads a rank", "1 thread a rank"]


def test_a_sure_fall_is_named_though_a_noisy_factor_does_worse():
    runs = {"2-1": run(2, 100), "2-2": run(2, 101), "4-1": run(4, 60, 1.55), "4-2": run(4, 110, 1.56)}
    answer = api.findings(api.compare(runs))[0]
    assert answer.startswith("Load balance")
    assert "from 1.00 to 0.73" in answer


def test_every_sure_fall_is_named_and_the_largest_first():
    runs = {"2-1": run(2, 100), "2-2": run(2, 101), "4-1": run(4, 65, 1.3), "4-2": run(4, 65.5, 1.31)}
    answer = api.findings(api.compare(runs))[0]
    assert answer.startswith("Computation scaling")
    assert "surely falls too: load balance" in answer


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("block-2 block-4 cyclic-2 cyclic-4", "block block cyclic cyclic"),
        ("out/a-2-1 out/a-4-1 out/a-2-2 out/b-4-1", "a a a b"),
        ("t32-2 t32-4 t64-2 t64-4", "t32 t32 t64 t64"),
        ("opt-2 opt-4 O3-opt-2 O3-opt-4", "opt opt O3 O3"),
        ("scale-2-1 scale-4-1 scale-2-2 scale-4-2", None),
        ("seed42-n1 seed42-n2 seed7-n1 seed7-n2", None),
        ("small-1 large-1 small-2 large-2", None),
        ("2-8812345 4-8812346 2-8812399 4-8812401", None),
        ("p2 p4 p2-2 p4-2", None),
        ("a b c d", "a b c d"),
    ],
)
def test_variants_by_name(names, expected):
    variants, _ = variants_of(pd.DataFrame({"run": names.split(), "ranks": [2, 4, 2, 4]}), {})
    assert variants.to_list() == expected.split() if expected else variants.nunique() == 1


def test_each_variant_of_a_pattern_gets_its_own_curve(tmp_path):
    runs = {}
    for order, slow in ((1, 1.55), (2, 1.0)):
        for ranks in (2, 4):
            write(tmp_path / f"{order}-{ranks}-42.csv", "")
            runs[f"run-{order}-{ranks}-42"] = run(2, 100) if ranks == 2 else run(4, 50, slow)
    config = {"imbalance": {"run": {"trace": "{order}-{ranks}-{seed}.csv"}}, "compare": {"scaling": ["run"]}}
    result = api.compare(runs, parts=expanded(config, tmp_path)["compare"]["scaling"]["parts"])
    table = result.tables["scaling"]
    assert table[["variant", "ranks", "repeats"]].to_numpy().tolist() == [
        [f"order {order}", ranks, 1] for order in (1, 2) for ranks in (2, 4)
    ]
    assert table["speedup"].to_list() == approx([1, 2 / 1.55, 1, 2])
    assert api.findings(result)[0].startswith("order 1: In these runs load balance")
    kind = study_named("compare").figures()["scaling"]
    figure = Figure(figsize=(7, 3), layout="constrained")
    kind.draw(figure, kind.rows(result), result)
    assert [list(axes.lines[1].get_ydata()) for axes in figure.axes[::3]] == [
        approx([1, 2 / 1.55]),
        approx([1, 2]),
    ]


def test_groups_say_which_runs_are_one_curve():
    runs = {"x-a-2": run(2, 100), "x-a-4": run(4, 50), "x-b-2": run(2, 101), "x-b-4": run(4, 60)}
    assert api.compare(runs, groups=["x"]).tables["scaling"]["repeats"].to_list() == [2, 2]
    assert api.compare(runs, groups=["-a", "-b"]).tables["scaling"]["variant"].to_list() == ["-a", "-a", "-b", "-b"]
