"""Interference, CPI2, tracking, multiplexing and the projection, on cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from cpi_runs import at, rows, sentences, studied

from trimtab.analysis.counts.stall_share import fitted_share
from trimtab.studies.cpi.experiments.detector import detector_scores
from trimtab.studies.cpi.stored import from_format_1

NAN = np.nan


def close(expected):
    return pytest.approx(expected, abs=1e-6, nan_ok=True)


def quiet(ghz, cpi=1, **columns):
    return at(ghz, cpi, antagonist="false", **columns)


def disturbed(ghz, cpi, **columns):
    return at(ghz, cpi, antagonist="true", **columns)


def test_the_antagonists_cost_and_the_clock_that_hides_it():
    # Quiet runs take 1, 0.5 and 0.25 ns an instruction. Disturbed at 4 GHz it is 0.375 ns, which beats both others.
    # At 2 GHz the antagonist costs 4%, too little to count. At 1 GHz there is no slower clock.
    result = studied([quiet(4), quiet(1), quiet(2), disturbed(4, 1.5), disturbed(2, 1.04), disturbed(1, 3)] * 2)
    table = result.tables["interference"]
    assert table["clock_level"].to_list() == ["1", "2", "4"]
    assert table["slowdown"].to_list() == close([3, 1.04, 1.5])
    assert table["hidden_from_ghz"].to_list() == close([NAN, NAN, 2])
    assert sentences(result)[-2:] == [
        "The antagonist (a competing program) costs w most: +200% time per instruction "
        "(95% interval +200% to +200%; counted).",
        "A faster clock can hide the harm: beside the antagonist at 4 GHz, w takes +50% time per instruction "
        "(95% interval +50% to +50%; counted), yet its ref-cycles CPI is no worse than when it runs alone at 2.00 GHz.",
    ]


def test_an_estimate_of_hidden_harm_says_that_it_is_one():
    runs = [run | {"basis": "estimated"} for run in (quiet(2), quiet(4), disturbed(4, 1.5))]
    assert "+50% to +50%; estimated), yet its ref-cycles CPI" in sentences(studied(runs * 2))[-1]


@pytest.mark.parametrize(("cpi", "hidden_from_ghz"), [(1.06, 2), (2, 2), (2.5, 1), (4.5, NAN)])
def test_a_slowdown_hides_behind_the_fastest_quiet_run_that_is_as_slow(cpi, hidden_from_ghz):
    # The disturbed run takes cpi / 4 ns, and the quiet ones 1, 0.5 and 0.25.
    [row] = rows(studied([quiet(1), quiet(2), quiet(4), disturbed(4, cpi)]), "interference")
    assert row["hidden_from_ghz"] == close(hidden_from_ghz)


@pytest.mark.parametrize(
    ("ghz", "basis", "slowdown"), [(1.96, "counted", 3 / 0.98), (1.92, "counted", NAN), (1.92, "estimated", 3 / 0.96)]
)
def test_a_slowdown_needs_counted_clocks_within_three_percent(ghz, basis, slowdown):
    runs = [quiet(2, basis=basis), disturbed(ghz, 3, basis=basis)]
    [row] = rows(studied(runs, ["requested_ghz"]), "interference")
    ratios = [row["slowdown"], row["ghz_ratio"], row["cpi_ratio"], row["ref_cpi_ratio"]]
    assert ratios == close([slowdown, ghz / 2, 3, 3 * 2 / ghz])


def test_a_slowdown_compares_means():
    [row] = rows(studied([quiet(2, 1), quiet(2, 1), quiet(2, 4), disturbed(2, 3)]), "interference")
    assert row["slowdown"] == close(3 / 2)


def sampled(*runs_and_cpis):
    """Each run with its samples of cycles CPI. Ref-cycles CPI is always 1. A pair also gives the CPU use."""
    runs = []
    samples = []
    for number, (run, cpis) in enumerate(runs_and_cpis):
        runs.append(run | {"record": f"run-{number}"})
        for sample in cpis:
            cpi, cpu_use = sample if isinstance(sample, tuple) else (sample, 1)
            samples.append({"record": f"run-{number}", "cpi": cpi, "ref_cpi": 1.0, "cpu_use": cpu_use})
    return studied(runs, samples=pd.DataFrame(samples))


def test_cpi2_learns_at_the_middle_frequency_and_alarms_two_sigma_above_it():
    result = sampled(
        (quiet(3), [4, 4, 4]),  # on the threshold, and so no outliers
        (quiet(1), [4.5, 4.5, 4.5]),  # a false alarm
        (quiet(2), [1, 2, (3, 0.25), (99, 0.24)]),  # the last is ignored; mean 2 + 2 x deviation 1 = 4
        (disturbed(2, 2), [8, 8, 8, 8]),  # noticed, at the third and the fourth sample
        (disturbed(2, 1.06), [2, 2, 2]),  # missed
        (disturbed(2, 1.04), [3, 3, 3]),  # not harmed
        (disturbed(2, 2), [8, 8]),  # too short
    )
    assert rows(result, "detector")[0] == close(
        {
            "workload": "w",
            "basis": "counted",
            "metric": "cpi",
            "baseline_level": "2",
            "threshold": 4,
            "samples": 21,
            "outliers": 3 + 4 + 2,
            "anomalies": 1 + 2,
            "clock_changes": 2,
            "false_alarms": 1,
            "interfered": 2,
            "missed": 1,
            "too_short": 1,
            # Of the 12 disturbed samples, six add 1 - 4 / 8, three 2 / 4 - 1, and three 3 / 4 - 1.
            "antagonist_score": 0.75 / 12,
            "clock_samples": 6,
            "false_alarm_rate": 1 / 6,
            "baseline_runs": 1,
            "baseline_alarm_rate": 0,
            "rate_margin": NAN,
        }
    )
    assert sentences(result)[-2] == (
        "The detector CPI2 raises an alarm when 3 of 5 samples lie well above the CPI that it learnt from quiet runs "
        "at one frequency, the baseline. "
        "With cycles CPI, CPI2 raised a false alarm on 16.7% of the quiet samples at other frequencies, and on 0.0% "
        "at the baseline frequency. For the clock no effect is shown, since there is no interval without repeats. "
        "CPI2 missed 1 of 2 runs with interference."
    )
    assert sentences(result)[-1].endswith("CPI2 missed 2 of 2 runs with interference.")


@pytest.mark.parametrize(("cpis", "anomalies"), [([1, 9, 1, 9, 1, 9], 1), ([9, 1, 1, 9, 1, 9], 0)])
def test_an_anomaly_is_three_outliers_within_five_samples(cpis, anomalies):
    result = sampled((quiet(1), [1, 2]), (quiet(2), cpis))
    row = rows(result, "detector")[0]
    assert (row["baseline_level"], row["outliers"], row["anomalies"]) == ("1", 3, anomalies)
    assert f"a false alarm on {anomalies / 6:.1%} of the quiet samples" in sentences(result)[-2]


def test_cpi2s_alarms_are_summed_over_the_workloads():
    runs = []
    for workload in ("a", "b"):
        runs += [(quiet(1, workload=workload), [1, 2]), (quiet(2, workload=workload), [9, 9, 9])]
    [cycles, _] = detector_scores(sampled(*runs).tables["detector"])
    assert [cycles.false_alarms, cycles.clock_changes, cycles.rates.other_clocks] == close([2, 2, 1 / 3])


def test_cpi2_is_not_blamed_for_a_run_whose_clock_differed():
    unpinned = {"requested_ghz": None}
    result = sampled((quiet(2, **unpinned), [1, 2, 3]), (disturbed(1.9, 2, **unpinned), [2, 2, 2]))
    assert result.tables["detector"]["interfered"].to_list() == [0, 0]
    assert detector_scores(result.tables["detector"]) == []


def test_cpi2_needs_two_quiet_samples():
    assert "detector" not in sampled((quiet(2), [1]), (disturbed(2, 2), [8, 8, 8])).tables
    assert "detector" not in sampled((quiet(2), []), (disturbed(2, 2), [8, 8, 8])).tables


def tracked(**outcomes):
    """Four runs whose cycles CPI is 1, 2, 3, 4, and whose ref-cycles CPI is 4, 2, 1.5, 1."""
    runs = pd.DataFrame([at(0.5, 1), at(2, 2), at(4, 3), at(8, 4)]).assign(**outcomes)
    table = studied(runs).tables["tracking"].set_index("outcome")
    return {
        outcome: [row["runs"], row["cpi_correlation"], row["ref_cpi_correlation"]] for outcome, row in table.iterrows()
    }


def test_tracking_is_a_rank_correlation():
    # With two neighbours out of order it is 1 - 6 x 2 / (4 x 15) = 0.8. Three values of p99 are too few.
    service = tracked(latency_p50_ms=[1, 2, 50, 3], latency_p99_ms=[1, 2, 3, None], throughput_per_s=[9, 8, 7, 1])
    assert service == {"latency_p50_ms": close([4, 0.8, -0.8]), "throughput_per_s": close([4, -1, 1])}
    few_medians = tracked(latency_p50_ms=[1, None, None, None], latency_p99_ms=[1, 2, 3, 4])
    assert few_medians == {"latency_p99_ms": close([4, 1, -1])}
    assert tracked(elapsed_s=[1, 2, 3, 4]) == {"mips": close([4, -1, 1])}


def test_multiplexing_errors_are_against_the_median_with_the_counters_alone():
    def arranged(events, cpi, running_pct):
        return at(2, cpi, experiment="multiplexing", events=events, running_pct=running_pct)

    alone = [arranged("alone", cpi, 100) for cpi in (1.9, 2, 2.4)]  # errors of 5%, 0 and 20%
    result = studied([*alone, arranged("ungrouped", 1, 20), arranged("ungrouped", 2.2, 40)])  # 50% and 10%
    table = result.tables["multiplexing"].set_index("events")[["runs", "running_pct", "mean_error", "max_error"]]
    assert table.loc["alone"].to_list() == close([3, 100, 0.25 / 3, 0.2])
    assert table.loc["ungrouped"].to_list() == close([2, 30, 0.3, 0.5])
    [sentence] = sentences(result)
    assert sentence.startswith("Cycles CPI (core cycles per instruction) is not shown to suffer")
    assert "With cycles and instructions counted apart, no effect is shown on cycles CPI" in sentence


@pytest.mark.parametrize(
    ("biased", "advice"), [("grouped", "count fewer events at a time."), ("ungrouped", "as one event group.")]
)
def test_the_advice_on_multiplexing_follows_the_arrangement_that_errs(biased, advice):
    runs = [
        at(2, cpi * (2 if events == biased else 1), experiment="multiplexing", events=events, running_pct=running_pct)
        for events, running_pct in (("alone", 100), ("grouped", 30), ("ungrouped", 30))
        for cpi in (0.99, 1, 1.01)
    ]
    [sentence] = sentences(studied(runs))
    assert f"{advice} With cycles and instructions in one group" in sentence
    assert "distorted" in sentence
    assert sentence.count("is off by +100%") == 1


def test_a_result_of_release_1_whose_verdicts_have_no_header_is_still_told():
    result = studied([at(2, 1, experiment="multiplexing", events="alone", running_pct=100)])
    result.tables["verdicts"] = pd.DataFrame()
    del result.summary["watch"]
    assert sentences(from_format_1(result)) == [
        "No valid run shows what happens when more events than counters have to take turns (multiplexing); "
        "see the column reason of runs.csv."
    ]


def test_a_projection_takes_the_twins_cycles_as_the_core_and_the_rest_as_stall():
    # Of a CPI of 8, the twin has 2. The other 6 cycles, a share of 0.75, are 2.4 ns at 2.5 GHz.
    # At 1 GHz that makes 2 + 2.4 cycles, which take 4.4 ns, or 8.8 ref-cycles.
    result = studied([quiet(2.5, 8), quiet(2.5, 2, experiment="twin"), disturbed(2.5, 20)])
    table = result.tables["projected"]
    assert table["ghz"].to_list() == close([1, 1.25, 1.5, 1.75, 2, 2.25, 2.5])
    assert table["cpi"].to_list() == close([4.4, 5, 5.6, 6.2, 6.8, 7.4, 8])
    assert table["ref_cpi"].iloc[[0, -1]].to_list() == close([8.8, 6.4])
    assert fitted_share(result, "w", {}) == close((0.75, "projected"))


def test_a_projection_is_not_moved_by_one_odd_run():
    # The medians are a CPI of 8 at 2.5 GHz, with a nominal rate of 2 GHz.
    odd = at(5, 30, nominal_ghz=4, ref_cycles=24e9)
    untimed = at(2.5, 8, cpu_s=None)
    table = studied([at(2.5, 8), at(2.5, 8), odd, untimed, at(2.5, 2, experiment="twin")]).tables["projected"]
    assert table[["ghz", "cpi", "ref_cpi"]].iloc[-1].to_list() == close([2.5, 8, 6.4])


def test_a_twin_that_is_slower_means_no_stall_and_a_lone_twin_nothing():
    runs = [at(2, 1), at(2, 3, experiment="twin"), at(2, 3, experiment="twin", workload="lone")]
    table = studied(runs).tables["projected"]
    assert set(zip(table["workload"], table["stall_share"], table["cpi"], strict=True)) == {("w", 0, 1)}
