"""`trimtab compare` on CPI results, with planted changes."""

import numpy as np
import pandas as pd
import pytest
from cpi_runs import CYCLES_CPI, at, studied
from matplotlib.figure import Figure
from support import study, trimtab

from trimtab import api
from trimtab.config.root import Config
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.storage.results import read_result, write_result
from trimtab.studies import study_named

NOISE = (0.99, 1, 1.01)


def program(instructions=1.0, cpi=1.0, ghz=2.0, waiting=1.0, noise=NOISE, **columns):
    runs = [at(ghz, cpi * factor, **columns) for factor in noise]
    for run in runs:
        run |= {name: run[name] * instructions for name in ("instructions", "cycles", "ref_cycles", "cpu_s")}
        run["elapsed_s"] = run["cpu_s"] * waiting
    return runs


def timed(seconds, noise=NOISE, workload="w", **columns):
    return [{"workload": workload, "basis": "timed", "elapsed_s": seconds * by, **columns} for by in noise]


def compared(before, after, **options):
    return api.compare({"old": studied(before, **options), "new": studied(after, **options)})


def ratios(result):
    return result.tables["changes"].set_index("metric")["ratio"].to_dict()


def test_a_ratio_and_its_interval_by_hand():
    # Both sides' logs are 0.1 apart, so the standard error is 0.1 x sqrt(2 / 3); t for 4 degrees of freedom is 2.776.
    noise = np.exp([-0.1, 0, 0.1])
    changes = compared(timed(1, noise), timed(2, noise)).tables["changes"]
    assert list(changes)[:6] == ["workload", "metric", "ratio", "low", "high", "significant"]
    [row] = changes.itertuples()
    factor = np.exp(2.7764 * 0.1 * (2 / 3) ** 0.5)
    assert [row.ratio, row.low, row.high] == pytest.approx([2, 2 / factor, 2 * factor], rel=1e-4)
    assert (row.metric, row.significant) == ("elapsed_s", True)


@pytest.mark.parametrize(
    ("change", "answer", "why"),
    [
        (
            {"instructions": 1.3},
            "slower in new than in old, so prefer old for speed: elapsed time +30%",
            "explained by instructions +30%",
        ),
        (
            {"cpi": 0.8},
            "faster in new than in old, so prefer new for speed: elapsed time -20%",
            f"explained by {CYCLES_CPI} -20%",
        ),
        (
            {"ghz": 2.5},
            "faster in new than in old, so prefer new for speed: elapsed time -20%",
            "explained by the clock +25%",
        ),
        (
            {"waiting": 2},
            "slower in new than in old, so prefer old for speed: elapsed time +100%",
            "explained by busy CPUs -50%",
        ),
        ({"instructions": 0.5, "cpi": 1.5}, "elapsed time -25%", f"Working against it: {CYCLES_CPI} +50%"),
        ({"instructions": 0.8, "cpi": 1.25}, "No change is shown for w", "Other measures changed: instructions -20%"),
    ],
)
def test_the_planted_cause_is_named(change, answer, why):
    result = compared(program(), program(**change))
    sentence = api.findings(result)[0]
    assert answer in sentence
    assert why in sentence
    ratio = ratios(result)
    parts = ratio["instructions"] * ratio["cpi"] / ratio["achieved_ghz"] / ratio["busy_cpus"]
    assert ratio["elapsed_s"] == pytest.approx(parts)


def test_the_clock_is_named_without_its_nominal_rate():
    result = compared(program(), program(ghz=1), without=["nominal_ghz", "requested_ghz"])
    assert "explained by the clock -50%" in api.findings(result)[0]


def test_a_service_of_fixed_duration_is_told_by_its_latency():
    result = compared(program(latency_p99_ms=5, energy_j="10"), program(latency_p99_ms=10, energy_j="9"))
    assert api.findings(result)[0].startswith("w has higher 99th-percentile latency in new than in old: +100%")
    assert ratios(result)["energy_j"] == pytest.approx(0.9)


def test_two_commands_of_different_names_compare_on_timings_alone():
    answer, names = api.findings(compared(timed(1, workload="gzip"), timed(0.5, workload="zstd")))
    assert answer.startswith("zstd is faster in new than in old, so prefer new for speed: elapsed time -50%")
    assert "Timings alone cannot tell" in answer
    assert "it is gzip in old and zstd in new" in names


def test_one_repeat_shows_nothing():
    result = compared(timed(1), timed(2, noise=[1]))
    [row] = result.tables["changes"].itertuples()
    assert (np.isnan(row.low), row.significant) == (True, False)
    assert "one repeat gives no interval" in api.findings(result)[0]


def test_estimates_are_marked_and_never_set_against_counts():
    estimated = program(instructions=2, basis="estimated")
    assert "+100%, estimated)" in api.findings(compared(program(basis="estimated"), estimated))[0]
    assert list(ratios(compared(program(), estimated))) == ["elapsed_s"]


def test_rows_are_matched_by_frequency_and_label_and_the_rest_is_named(tmp_path):
    def sweep(slow):
        return [
            run for ghz in (1, 2) for size in "18" for run in program(slow if size == "8" else 1, ghz=ghz, low=size)
        ]

    before = [*sweep(1), *program(workload="gone", low="1"), *program(cycles=0, low="1")]
    write_result(compared(before, sweep(2), labels=["low"]), tmp_path / "out")
    result = read_result(tmp_path / "out")
    times = result.tables["changes"].query("metric == 'elapsed_s'").set_index(["clock_level", "label_low"])["ratio"]
    assert times.to_dict() == pytest.approx({("1", "1"): 1, ("1", "8"): 2, ("2", "1"): 1, ("2", "8"): 2})
    told = api.findings(result)
    assert "elapsed time rises in 2" in told[0]
    assert "of old have no match in new, and are not compared: gone" in told[-1]
    assert result.notes == ["Invalid runs of old are left out: 3 of 18."]


def test_false_alarms_keep_to_their_level():
    random = np.random.default_rng(1)

    def unchanged():
        runs = [run for name in range(200) for run in timed(1, random.lognormal(0, 0.05, 5), f"w{name}")]
        return Result("cpi", {"runs": pd.DataFrame(runs).assign(valid=True)}, {"by": ["workload"]})

    result = api.compare({"old": unchanged(), "new": unchanged()})
    assert 0.01 < result.tables["changes"]["significant"].mean() < 0.08
    assert api.findings(result)[0].startswith("Of 200 comparisons of new with old, no change is shown in 200 ")


def test_in_groups_each_result_is_one_repeat():
    offsets = {"old-1": 1.0, "old-2": 1.2, "new-1": 1.1, "new-2": 1.3}
    results = {name: studied(timed(seconds)) for name, seconds in offsets.items()}
    assert api.compare(results).tables["changes"]["significant"].to_list() == [True] * 3
    [row] = api.compare(results, groups=["old", "new"]).tables["changes"].itertuples()
    assert (row.repeats_after, row.significant) == (2, False)


def test_what_cannot_be_compared():
    good = studied(program())
    with pytest.raises(InputError, match="do not match in workload: the first has a, b, and the second w"):
        compared(timed(1, workload="a") + timed(1, workload="b"), timed(1))
    with pytest.raises(InputError, match="new: this result holds no valid run"):
        compared(program(), program(cycles=0))
    with pytest.raises(InputError, match="b: this result holds no runs"):
        api.compare({"a": good, "b": Result("cpi", {})})
    with pytest.raises(InputError, match="weak scaling applies to"):
        api.compare({"a": good, "b": good}, weak_scaling=True)
    with pytest.raises(InputError, match="two kinds cannot be compared"):
        api.compare([good, api.imbalance(pd.DataFrame({"resource": ["a"], "start_ms": 0, "end_ms": 1}))])


def test_a_config_compares_studies_of_one_kind():
    studies = {"cpi": {name: {"counts": "c"} for name in "abc"}, "imbalance": {name: {"trace": "t"} for name in "abd"}}
    config = Config.model_validate(studies | {"compare": {"traces": ["a", "b"], "programs": ["a", "c"]}})
    assert [config.target_of("compare", name) for name in ("traces", "programs")] == ["imbalance", "cpi"]
    with pytest.raises(ValueError, match="c is under cpi and others under imbalance"):
        Config.model_validate(studies | {"compare": {"mixed": ["c", "d"]}})


def test_the_figure_has_a_mark_at_each_ratio():
    result = compared(program(), program(instructions=2))
    kinds = study_named("compare").figures()
    assert [name for name, kind in kinds.items() if kind.rows(result) is not None] == ["cpi-changes"]
    figure = Figure(figsize=(7, 3))
    kinds["cpi-changes"].draw(figure, kinds["cpi-changes"].rows(result), result)
    marks = [line.get_xdata()[0] for line in figure.axes[0].lines if line.get_marker() == "o"]
    assert marks == pytest.approx(list(ratios(result).values()))


@pytest.mark.slow
def test_the_workflow_compares_cpi_studies(tmp_path):
    pd.DataFrame(program()).to_csv(tmp_path / "old.csv", index=False)
    pd.DataFrame(program(cpi=2)).to_csv(tmp_path / "new.csv", index=False)
    study(tmp_path, cpi={name: {"counts": f"{name}.csv"} for name in ("old", "new")}, compare={"c": ["old", "new"]})
    trimtab("run", "results/compare/c", cwd=tmp_path)
    assert ratios(read_result(tmp_path / "results/compare/c"))["cpi"] == pytest.approx(2)


def test_results_that_share_their_records_are_no_repeats():
    def measured(seconds):
        return studied(timed(seconds, record="run-1"))

    results = {"old-1": measured(1), "new-1": measured(1.1), "old-2": measured(1), "new-2": measured(1.1)}
    with pytest.raises(InputError, match=r"old-2 holds the same runs as old-1.*its own `series`"):
        api.compare(results, groups=["old", "new"])
    [note] = api.compare({"old": measured(1), "again": measured(1)}).notes
    assert "again holds the same runs as old" in note


def test_a_workload_that_is_spelled_in_two_ways_is_not_passed_over():
    result = compared(timed(1) + timed(1, workload="Solver"), timed(1) + timed(3, workload="solver"))
    told = study_named("compare").findings(result).findings
    assert "on one side only" in told[0]
    assert all(name in " ".join(told) for name in ("Solver", "solver"))
