"""An experiment's tables, its answer, and what it says of noise."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import ranked_runs
from experiment_runs import analysed, campaign, counts_of, experiment, options_of
from pydantic import ValidationError

from trimtab.analysis.stats.means import Mean, difference, ratio, repeats_to_tell
from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.publish import findings_of, write_report
from trimtab.report.figures.render import render
from trimtab.report.paper.data import NamedResult
from trimtab.report.paper.files import write_plot
from trimtab.storage.results import write_result
from trimtab.stored import open_result
from trimtab.studies import study_named
from trimtab.studies.experiments.comparisons import comparisons
from trimtab.studies.experiments.design import design_of

STUDY = study_named("experiments")
SLAB = {"np": [4, 1, 2], "balancer": ["cyclic", "block"]}


def noise(repeat):
    """Five repeats have a mean of 1, and the first is an ordinary one."""
    return 1 + (0, 0.02, -0.02, 0.01, -0.01)[(repeat - 1) % 5]


def slab_time(np, balancer, repeat):
    return (8 if balancer == "cyclic" or np == "1" else 12) / int(np) * noise(repeat)


def said(result):
    return " ".join(findings_of(result))


def plot(result, folder, **keys):
    named = NamedResult("slab", result, {"study": "slab", "result": "slab"}, STUDY.marks, STUDY.settings)
    declared = Figure.checked({"kind": "plot", "data": "", "table": "runs", "formats": "png", **keys}, "f")
    write_plot(declared, [named], "f", folder / "f", {})
    return pd.read_csv(folder / "f.csv")


@pytest.fixture(scope="module")
def slab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slab") / "result"
    write_result(experiment(SLAB, slab_time, ranks="{np}"), folder)
    return open_result(folder)


def test_runs_are_in_the_order_of_the_scan_with_numbers_ascending(slab):
    runs = slab.tables["runs"]
    expected = [(size, name, repeat) for size in (1, 2, 4) for name in ("cyclic", "block") for repeat in range(1, 6)]
    assert list(runs[["np", "balancer", "repeat"]].itertuples(index=False)) == expected
    assert sorted(runs["run_order"]) == list(range(1, 31)) != list(runs["run_order"])
    assert "cpi" not in runs


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (["10", "1e3", "9"], [9, 10, 1000]),
        (["0.5", "-1"], [-1.0, 0.5]),
        (["1.10", "1.1"], ["1.10", "1.1"]),
        (["8", "auto", "2"], ["8", "auto", "2"]),
        (["9007199254740993", "1"], ["9007199254740993", "1"]),
    ],
)
def test_values_are_numbers_only_if_nothing_is_lost(values, stored):
    assert experiment({"n": values}, lambda n, repeat: 1.0, repeats=1).tables["variants"]["n"].to_list() == stored


def test_means_and_their_intervals_are_in_the_table_and_the_summary(slab):
    half_width = 2.776445 * np.std([0, 0.02, -0.02, 0.01, -0.01], ddof=1) / np.sqrt(5)
    expected = pytest.approx([3, 3 * (1 - half_width), 3 * (1 + half_width)])
    row = slab.tables["variants"].iloc[-1]
    assert row[["elapsed_s", "elapsed_s_low", "elapsed_s_high"]].to_list() == expected
    estimates = slab.summary["estimates"][-1]
    assert (estimates["name"], estimates["runs"]) == ("np=4 balancer=block", 5)
    assert [estimates["measures"]["elapsed_s"][key] for key in ("value", "low", "high")] == expected


def test_a_choice_is_judged_at_each_size_and_each_has_its_own_curve(slab):
    first, *_ = findings_of(slab)
    assert first.startswith("balancer=cyclic is best at np=2 and np=4; the runs cannot tell at np=1.")
    assert (
        "2.00 s with balancer=cyclic, against 3.00 s with balancer=block. That is 33% less (95% interval 32%" in first
    )
    largest = slab.tables["scaling"].query("np == 4").set_index("balancer")
    assert largest["speedup"].to_dict() == pytest.approx({"cyclic": 4, "block": 8 / 3})
    assert largest["efficiency"].to_dict() == pytest.approx({"cyclic": 1, "block": 2 / 3})
    assert "np=4 balancer=cyclic is best" in said(slab)
    numbers = STUDY.findings(slab).numbers
    assert (numbers["balancer/np=4/best"], numbers["balancer/np=1/best"]) == ("balancer=cyclic", "cannot tell")
    assert numbers["np=4 balancer=cyclic/speedup"] == pytest.approx(4)


def test_a_smaller_problem_is_not_called_best():
    def time(size, sort, repeat):
        return (int(size) ** 2 if sort == "insertion" else 10 * int(size)) * noise(repeat)

    text = said(experiment({"size": [2, 100], "sort": ["insertion", "merge"]}, time))
    assert "depends on the other settings: sort=insertion is best at size=2; sort=merge is best at size=100." in text
    assert "size=2 is best" not in text
    assert "only if size leaves the problem the same" in text


def test_a_switch_of_0_and_1_is_a_choice():
    result = experiment({"fix": [0, 1]}, lambda fix, repeat: (2 - int(fix)) * noise(repeat))
    assert findings_of(result)[0].startswith("fix=1 is best.")


def test_a_parameter_named_threads_is_a_size():
    result = experiment({"threads": [1, 4]}, lambda threads, repeat: noise(repeat) / int(threads) ** 0.5)
    assert findings_of(result)[0].startswith("The speed-up from 1 to 4 threads is 2.00 (95% interval 1.95 to 2.05)")


def test_a_problem_that_goes_with_the_size_is_weak_scaling():
    def time(np, cells, repeat):
        return {"2": 1, "8": 1.25}[np] * noise(repeat)

    result = experiment({"np": [2, 8], "cells": [10, 40]}, time, ranks="{np}", together=["np", "cells"])
    assert findings_of(result)[0].startswith("The efficiency of weak scaling from 2 to 8 ranks is 0.800")
    assert result.tables["scaling"]["speedup"].to_list() == pytest.approx([1, 3.2])
    assert "best" not in said(result)


def test_nodes_may_go_with_ranks_and_a_split_of_equal_size_is_no_scaling():
    def time(np, other, repeat):
        return noise(repeat) / int(np)

    keys = {"ranks": "{np}", "together": ["np", "other"]}
    spread = experiment({"np": [2, 4], "other": [1, 2]}, time, nodes="{other}", **keys)
    assert not spread.tables["scaling"]["weak_scaling"].any()
    split = experiment({"np": [2, 4], "other": [2, 1]}, time, threads="{other}", **keys)
    assert "scaling" not in split.tables
    assert findings_of(split)[0].startswith("np=4 other=1 is best.")


@pytest.mark.parametrize(("key", "winner", "way"), [("maximise", "a", "more by"), ("minimise", "b", "less by")])
@pytest.mark.parametrize("unit", [1, 1e-15])
def test_a_metric_may_be_zero_negative_or_tiny(key, winner, way, unit):
    def measure(v, repeat):
        return {"fom": unit * (0 if v == "a" else -3 * noise(repeat))}

    result = experiment({"v": ["a", "b"]}, measure, ["fom"], **{key: "fom"})
    assert findings_of(result)[0].startswith(f"v={winner} is best.")
    assert way in findings_of(result)[0]
    assert abs(result.tables["comparisons"]["difference"][0]) / unit == pytest.approx(3)


@pytest.mark.parametrize("name", ["fmo", "cpi", "v"])
def test_an_objective_must_have_been_measured(name):
    with pytest.raises(InputError, match=rf"maximise: no run measured '{name}';.*fom"):
        experiment({"v": [1, 2]}, lambda v, repeat: {"fom": 1.0}, ["fom"], maximise=name)


def test_counts_give_a_cpi_and_conditions_are_kept_apart():
    options = options_of(repeats=5, minimise="cpi")
    counts = counts_of(options, lambda repeat: {"instructions": 100.0, "cycles": 200 * noise(repeat), "misses": 7.0})
    both = pd.concat([counts.assign(clock_level="10", cycles=counts["cycles"] * 2), counts.assign(clock_level="2.5")])
    variants = analysed(options, both).tables["variants"]
    assert variants[["clock_level", "runs", "misses"]].to_numpy().tolist() == [["2.5", 5, 7], ["10", 5, 7]]
    assert variants["cpi"].to_list() == pytest.approx([2, 4])


def test_invalid_attempts_are_shown_and_enter_no_mean_or_plot(tmp_path):
    options = options_of({"v": ["a", "b"]}, repeats=3)
    counts = counts_of(options, lambda v, repeat: 1.0)
    is_second = counts["repeat"] == 2
    counts.loc[is_second, ["elapsed_s", "valid", "reason"]] = [99.0, False, "the workload timed out"]
    retry = counts[is_second & (counts["v"] == "a")].assign(elapsed_s=1.0, valid=True, reason="", attempt=2)
    result = analysed(options, pd.concat([counts, retry]))

    assert result.tables["runs"]["valid"].to_list() == [True, True, True, True, False, True]
    assert result.tables["invalid"]["elapsed_s"].to_list() == [99, 99]
    assert result.tables["variants"][["runs", "elapsed_s"]].to_numpy().tolist() == [[3, 1], [2, 1]]
    assert "2 invalid attempts: the workload timed out (2). That leaves 5 of 6 runs." in said(result)
    assert plot(result, tmp_path, x="v", y="elapsed_s", mark="bar")["elapsed_s"].max() == 1


@pytest.mark.parametrize(
    ("columns", "answer"),
    [({"valid": False, "reason": "throttled"}, "No run is valid"), ({"elapsed_s": np.nan}, "No run has elapsed_s")],
)
def test_without_a_measurement_there_is_no_answer(columns, answer, tmp_path):
    write_result(experiment(SLAB, lambda **_: columns, ranks="{np}"), tmp_path / "result")
    [first] = write_report([("slab", open_result(tmp_path / "result"))], tmp_path / "page", "title")
    assert answer in first


def test_a_declared_plot_never_pools_two_balancers(slab, tmp_path):
    assert len(plot(slab, tmp_path, x="np", y="elapsed_s", colour="balancer", mark="line")) == 30
    with pytest.raises(InputError, match=r"differ in balancer \(cyclic and block\) would be pooled"):
        plot(slab, tmp_path, x="np", y="elapsed_s", mark="line")


def test_no_column_of_the_users_is_overwritten():
    with pytest.raises(ValidationError, match="a column speedup already; give the parameter"):
        options_of({"speedup": [1, 2]})
    with pytest.raises(ValidationError, match="a column fom_low already; give the metric"):
        options_of(metrics={"fom": "(.)", "fom_low": "(.)"})
    printed = {"run_order": 7.0, "fom": 1.0, "fom_low": 8.0, "gain_ms": 9.0, "speedup": 3.0}
    result = experiment({"variant": ["a"], "threads": [1, 2]}, lambda **_: printed, printed, maximise="speedup")
    row = result.tables["variants"].iloc[0]
    assert row[["reported_run_order", "reported_fom_low", "gain_ms", "speedup", "fom_low"]].to_list() == [7, 8, 9, 3, 1]
    assert "The results have a column fom_low already, so the program's is reported_fom_low." in result.notes
    assert STUDY.marks(result, result.tables["runs"], ["gain_ms"]) == []


def share_with_a_winner(scan, repeats, draw, trials):
    options = options_of(scan, repeats=1)
    design = design_of(options, counts_of(options, lambda **_: 1.0), list(scan))
    rng = np.random.default_rng(0)
    found = [
        comparisons(design, [Mean.of(draw(rng, at, repeats)) for at in range(len(design.texts))], False)
        for _ in range(trials)
    ]
    return np.mean([table["is_shown"].any() for table in found])


def test_equal_variants_seldom_get_a_winner():
    scan = {"v": ["a", "b"], "n": [1, 2, 3]}
    assert share_with_a_winner(scan, 5, lambda rng, at, size: rng.normal(10, 1 + at % 2, size), 250) < 0.08


def test_two_repeats_of_a_rounded_metric_prove_nothing():
    def decides(repeats):
        result = experiment(
            {"v": [1, 2]}, lambda v, repeat: {"steps": int(v) / 10}, ["steps"], minimise="steps", repeats=repeats
        )
        return result.tables["comparisons"].iloc[0]

    assert (decides(2)["is_shown"], decides(2)["repeats_needed"], decides(3)["is_shown"]) == (False, 3, True)


def test_the_advised_repeats_would_do_and_intervals_hold():
    pilot = np.array([-1.0, 0, 1])
    needed = int(repeats_to_tell(Mean.of(pilot + 10), Mean.of(pilot + 11.5), 0.05))
    assert needed == 9  # as tables of the t test's power have it, for 1.5 standard deviations
    rng = np.random.default_rng(0)
    pairs = [[Mean.of(rng.normal(mean, 1, needed)) for mean in (11.5, 10)] for _ in range(1000)]
    assert 0.8 < np.mean([difference(*pair).p_value < 0.05 for pair in pairs]) < 0.9
    assert 0.93 < np.mean([ratio(*pair).low <= 1.15 <= ratio(*pair).high for pair in pairs]) < 0.97


def test_too_few_repeats():
    def time(v, repeat):
        return {"a": 1, "b": 1.02, "c": 3}[v] * noise(repeat)

    text = said(experiment({"v": ["a", "b", "c"]}, time))
    assert text.startswith("The runs cannot tell which v is best.")
    assert "The first is shown to beat 1 of the 2 others." in text
    assert "an estimated 12 repeats would do" in text
    assert "A single run gives no interval" in said(experiment({"v": ["a", "c"]}, time, repeats=1))


def test_a_quiet_experiment_says_nothing_of_noise(slab):
    assert slab.summary["noise"] == {"busy_hosts": [], "first_runs": [], "crowded": []}


def test_a_busy_host_is_judged_by_time():
    def busy_in(slow):
        def measure(v, repeat):
            return {"elapsed_s": float(v), "others_cpus": 2.0 if v == slow else 0.0}

        return said(experiment({"v": ["0.01", "10"]}, measure))

    assert "other work used 2.00 CPUs of here" in busy_in("10")
    assert "busy" not in busy_in("0.01")
    one_tick = experiment({}, lambda repeat: {"elapsed_s": 0.001, "others_cpus": 10.0 * (repeat == 2)})
    assert "busy" not in said(one_tick)


def test_a_first_run_that_stands_out():
    result = experiment({"v": ["a", "b"]}, lambda v, repeat: 2.0 if (v, repeat) == ("b", 1) else noise(repeat))
    assert "The first run of v=b stands out: it took 2.00 times as long as the later ones." in said(result)


def test_ranks_that_outnumber_the_cpus_of_their_host():
    def crowded(others_cpus=0.0, **keys):
        columns = {"others_cpus": others_cpus}
        result = experiment({"np": [2, 4]}, lambda **_: columns, campaigns=[campaign(cpus=2)], ranks="{np}", **keys)
        names = [one["variant"] for one in result.summary["noise"]["crowded"]]
        assert findings_of(result)[0].startswith("Take care: ranks or threads outnumbered") == bool(names)
        return names

    assert (crowded(), crowded(threads="2")) == (["np=4"], ["np=2", "np=4"])
    assert crowded(np.nan) == []  # the ranks ran elsewhere


@cache
def recording(ranks, slow):
    work = np.full((12, ranks), 8 / ranks)
    if slow is not None:
        work[:, slow] *= 2
    return ranked_runs.analysed(ranked_runs.in_lockstep(work))


def test_a_recorded_experiment_names_the_rank_and_the_limit_of_scaling():
    def recorded(row):
        return recording(int(row["np"]), 1 if (row["np"], row["balancer"]) == ("4", "block") else None)

    scan = {"np": [2, 4], "balancer": ["cyclic", "block"]}
    result = experiment(scan, slab_time, recorded=recorded, ranks="{np}", record=True, repeats=3)
    last = result.tables["runs"].iloc[-1]
    assert last[["cause_rank", "cause_node", "limited_by"]].to_list() == ["r1", "0", "rank"]
    assert last[["load_balance", "gain_ms"]].to_list() == pytest.approx([5 / 8, 24], rel=0.01)
    text = said(result)
    assert "In 3 of 3 recorded runs, r1 on node 0 holds up np=4 balancer=block. A model predicts" in text
    assert "Load balance (how evenly the work is spread) limits scaling from 2 to 4 ranks" in text
    assert result.tables["scaling"]["limited_by"].to_list() == ["", "", "load_balance", "load_balance"]
    assert STUDY.marks(result, result.tables["variants"], ["gain_ms_low"]) == ["Predicted by a model"]
    assert STUDY.findings(result).numbers["np=4 balancer=block/gain_ms"] == "24.0 (predicted)"


def test_no_rank_is_named_where_the_repeats_disagree_or_a_recording_is_damaged():
    def recorded(row) -> Result:
        if row["repeat"] == 5:
            raise InputError("cut short")
        return recording(4, row["repeat"] % 2)

    result = experiment({}, lambda repeat: 1.0, recorded=recorded, ranks="4", record=True)
    assert result.tables["variants"][["cause_rank", "cause_node"]].to_numpy().tolist() == [["", ""]]
    assert "one rank holds up the run, but the repeats differ on which" in said(result)
    assert result.notes[0].startswith("1 of the 5 recordings could not be analysed")


@pytest.mark.parametrize(
    ("scan", "keys", "panels"),
    [({}, {}, 1), (SLAB, {"ranks": "{np}"}, 2), ({"n": [1, 10, 100], "v": ["$a", "b$"]}, {}, 1)],
)
def test_the_figure(scan, keys, panels):
    result = experiment(scan, lambda repeat, **_: noise(repeat), **keys)
    [kind] = STUDY.figures().values()
    assert render(kind, kind.rows_of(result), result, 3.4, ["svg"])["svg"].count(b'id="axes_') == panels


def test_a_thousand_variants_give_one_short_chapter(tmp_path):
    result = experiment({"v": list("abcdefghij"), "n": range(100)}, lambda v, n, repeat: ord(v) + int(n), repeats=1)
    write_report([("many", result)], tmp_path / "page", "title")
    assert len(findings_of(result)) < 10
    assert (tmp_path / "page/index.html").stat().st_size < 2e6
