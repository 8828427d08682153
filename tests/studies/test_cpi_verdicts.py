"""Slopes, verdicts and the CPI study's answer, on cases worked by hand."""

import numpy as np
import pytest
from cpi_runs import CYCLES_CPI, REF_CYCLES_CPI, at, rows, sentences, studied, with_share

from trimtab.analysis.counts.groups import named_tables
from trimtab.analysis.counts.runs import usable
from trimtab.analysis.counts.stall_share import fitted_share
from trimtab.errors import InputError
from trimtab.studies.cpi.findings import findings
from trimtab.studies.cpi.verdict.answer import overall_verdict

NAN = np.nan
WHICH = f"whether to watch {CYCLES_CPI} or {REF_CYCLES_CPI}"
STEADY = "A CPI holds steady if, with 95% confidence, the clock moves it by at most 10%."
DEPENDS = (
    f"It depends on the workload: neither {CYCLES_CPI} nor {REF_CYCLES_CPI} is safe for all of them, "
    f"so choose for each. {STEADY}"
)


def close(expected):
    return pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_a_slope_its_margin_and_what_the_clock_does_to_each_cpi():
    # In logs to base 4, x is 0, 0, 1, 1 and y is 0, 1, s, s + 1 with s = log 3 = 0.7925, which is the slope.
    # The residuals are ±0.5, so the variance is 1 / (4 - 2). The sum of (x - 0.5)^2 is 1.
    # Student's t for 2 degrees of freedom is 4.3027, and the margin is 4.3027 x sqrt(0.5) = 3.042.
    # At 4 times the clock, cycles CPI is 3 times as high, and ref-cycles CPI 3 / 4 as high.
    result = studied([at(0.5, 1), at(0.5, 4), at(2, 3), at(2, 12)])
    [slope] = rows(result, "slopes")
    assert [slope["cpi_slope"], slope["ref_cpi_slope"]] == close([0.7925, -0.2075])
    assert [slope["cpi_slope_margin"], slope["ref_cpi_slope_margin"]] == close([3.042, 3.042])
    assert [slope["runs"], slope["frequency"], slope["ref_source"]] == [4, "achieved", "ref_cycles"]
    [verdict] = rows(result, "verdicts")
    assert [verdict["stall_share"], verdict["cpi_change"], verdict["ref_cpi_change"]] == close([0.7925, 2, -0.25])
    assert verdict["steadier"] == "ref-cycles"
    lead, evidence, two_levels = sentences(result)
    assert lead.startswith(f"There is no verdict yet on {WHICH}: measure at more frequencies, with more repeats.")
    # 4^(0.7925 ± 3.042) is 0.044 to 203.6, and a quarter of that for ref-cycles CPI.
    assert evidence == (
        "w: From 0.50 to 2.00 GHz, no effect is shown on cycles CPI (-96% to +20,263%), and no effect is shown on "
        "ref-cycles CPI (-99% to +4,991%). The slope (0 if cycles CPI ignores the clock, 1 if it rises in step) is "
        "0.79 ± 3.04, from 4 verified runs. The ranges and ± are 95% intervals."
    )
    assert two_levels.startswith("With two frequencies")
    assert findings(result).numbers == {
        "w/cpi-slope": "0.792",
        "w/0.5/cpi": "2.50",  # (1 + 4) / 2
        "w/0.5/ref-cpi": "10.0",  # 2.5 x 2 GHz / 0.5 GHz
        "w/2/cpi": "7.50",
        "w/2/ref-cpi": "7.50",
        "runs": 4,
        "valid-runs": 4,
    }


def test_two_runs_give_a_slope_with_no_margin_and_no_verdict():
    # The times are 2 / 1 = 2 and 3 / 2 = 1.5 ns, which is 1 / GHz + 1.
    result = studied([at(1, 2), at(2, 3)])
    [slope] = rows(result, "slopes")
    fit = [slope["cpi_slope_margin"], slope["core_cpi"], slope["stall_ns"], slope["fit_residual"]]
    assert fit == close([NAN, 1, 1, NAN])
    assert result.tables["verdicts"]["verdict"].to_list() == ["none"]


@pytest.mark.parametrize(("ghz", "expected"), [(1.09, NAN), (1.11, 0)])
def test_a_slope_needs_frequencies_a_tenth_apart(ghz, expected):
    [slope] = rows(studied([at(1, 1), at(ghz, 1)]), "slopes")
    assert [slope["cpi_slope"], slope["stall_ns"]] == close([expected, expected])


def test_the_two_term_fit_weighs_relative_errors():
    # At both clocks the times are 1, 1 and 2 ns. 2 (t / 1 - 1)^2 + (t / 2 - 1)^2 is least at t = 2.5 / 2.25 = 10 / 9.
    # The errors are 1 / 9, 1 / 9 and -4 / 9, whose root mean square is sqrt(6) / 9.
    [slope] = rows(studied([at(ghz, ns * ghz) for ghz in (1, 2) for ns in (1, 1, 2)]), "slopes")
    assert [slope["core_cpi"], slope["stall_ns"], slope["fit_residual"]] == close([0, 10 / 9, 0.2722])


@pytest.mark.parametrize(
    ("without", "lacking", "ref_source"), [([], "ref_cycles", "ref_cycles"), (["ref_cycles"], "requested_ghz", "cpu_s")]
)
def test_a_run_whose_frequency_is_unknown_is_left_out_of_the_fits(without, lacking, ref_source):
    runs = [at(1, 3), at(2, 3), at(4, 3), at(8, 99, **{lacking: None})]
    [slope] = rows(studied(runs, without), "slopes")
    assert [slope["cpi_slope"], slope["ref_cpi_slope"], slope["core_cpi"]] == close([0, -1, 3])
    assert slope["ref_source"] == ref_source


@pytest.mark.parametrize(
    ("without", "frequency", "ref_source", "core_cpi"),
    [
        (["nominal_ghz"], "relative", "ref_cycles", NAN),
        (["ref_cycles"], "requested", "cpu_s", 3),
        (["ref_cycles", "cpu_s"], "requested", "elapsed_s", 6),
    ],
)
def test_what_stands_in_for_a_missing_count(without, frequency, ref_source, core_cpi):
    # A steady CPI of 3 takes 3 / GHz ns of CPU time, and here twice that elapses.
    result = studied([at(ghz, 3, elapsed_s=6 / ghz) for ghz in (1, 2, 4)], without)
    [slope] = rows(result, "slopes")
    assert [slope["cpi_slope"], slope["ref_cpi_slope"], slope["core_cpi"]] == close([0, -1, core_cpi])
    assert [slope["frequency"], slope["ref_source"]] == [frequency, ref_source]
    assert any("Without ref-cycles" in note for note in result.notes) == (frequency == "requested")


def test_an_estimate_has_a_slope_only_where_frequencies_were_asked_for():
    runs = [at(1, 1, basis="estimated"), at(2, 2, basis="estimated")]
    assert studied(runs).tables["slopes"]["cpi_slope"].to_list() == close([1])
    assert studied(runs, ["requested_ghz"]).tables["slopes"]["cpi_slope"].to_list() == close([NAN])


def test_a_run_that_missed_its_frequency_serves_the_slope_and_no_level():
    result = studied([at(1, 1), at(2, 2, requested_ghz=3), at(4, 9, cycles=0)])
    [slope] = rows(result, "slopes")
    assert [slope["cpi_slope"], slope["runs"]] == close([1, 2])
    assert result.tables["levels"]["clock_level"].to_list() == ["1"]
    assert result.tables["runs"]["identity_error"].to_list() == close([0, 2 / 3 - 1, NAN])
    assert usable(result.tables["runs"]).to_list() == [True, True, False]


@pytest.mark.parametrize(
    ("rise", "verdict"),
    [
        (1.03, "cycles"),  # 1.03 x 1.0624 = 1.094
        (1.04, "undecided"),  # 1.04 x 1.0624 = 1.105
        (1.16, "undecided"),  # 1.16 / 1.0624 = 1.092
        (1.18, "neither"),  # 1.18 / 1.0624 = 1.111
        (1 / 1.18, "neither"),
        (4 / 1.03, "ref-cycles"),
        (4 / 1.18, "neither"),
    ],
)
def test_a_cpi_holds_steady_if_its_whole_interval_is_within_a_tenth(rise, verdict):
    # Residuals of ±log 1.01 make the rise from 1 to 4 GHz uncertain by a factor of 1.01^(4.3027 x sqrt 2) = 1.0624.
    runs = [at(1, 1.01), at(1, 1 / 1.01), at(4, rise * 1.01), at(4, rise / 1.01)]
    assert studied(runs).tables["verdicts"]["verdict"].to_list() == [verdict]


def test_the_steadier_cpi_changes_at_a_slope_of_a_half_and_shares_are_clipped():
    runs = [run for share in (-0.2, 0.49, 0.51, 1.2) for run in with_share(share, workload=f"w{share}")]
    verdicts = studied(runs).tables["verdicts"]
    assert verdicts["steadier"].to_list() == ["cycles", "cycles", "ref-cycles", "ref-cycles"]
    assert verdicts["stall_share"].to_list() == close([0, 0.49, 0.51, 1])


@pytest.mark.parametrize(
    ("shares", "answer"),
    [
        (
            [0, 0],
            f"Watch {CYCLES_CPI} to spot interference, rather than {REF_CYCLES_CPI}. {STEADY} "
            "When only the clock changes, cycles CPI holds steady for a and b.",
        ),
        (
            [1, 1],
            f"Watch {REF_CYCLES_CPI} to spot interference, rather than {CYCLES_CPI}. {STEADY} "
            "When only the clock changes, ref-cycles CPI holds steady for a and b.",
        ),
        (
            [1, 0],
            f"{DEPENDS} When only the clock changes, cycles CPI holds steady for b; ref-cycles CPI holds steady for a.",
        ),
    ],
)
def test_the_answer_for_two_workloads(shares, answer):
    runs = with_share(shares[0], workload="a") + with_share(shares[1], workload="b")
    assert sentences(studied(runs))[0] == answer


def by_threads(shares):
    return studied([run for at, share in enumerate(shares) for run in with_share(share, threads=str(at + 1))])


def test_many_groups_are_counted_and_their_extremes_shown():
    # 4^0.04 = 1.057 is steady and 4^0.3 = 1.52 is not.
    # Two neighbours are out of order, so the rank correlation is 1 - 6 x 2 / (9 x 80) = 0.983.
    result = by_threads([0.01, 0, 0.02, 0.03, 0.04, 0.3, 0.96, 0.98, 1])
    lead, trend, flattest, steepest = sentences(result)
    assert lead == (
        f"{DEPENDS} When only the clock changes, cycles CPI holds steady for 5 of 9 groups; "
        "ref-cycles CPI holds steady for 3 of 9 groups; "
        "neither holds steady, so compare at one frequency only, for 1 of 9 groups. "
        "Cycles CPI is shown to be the steadier in 6 and ref-cycles CPI in 3; "
        "verdicts.csv has each group of runs."
    )
    assert trend == (
        "The stall share (the share of time that a faster clock cannot shorten) rises with threads, so low values "
        "lean towards cycles CPI and high ones towards ref-cycles CPI "
        "(rank correlation 0.98, 95% interval 0.89 to 1.00)."
    )
    assert flattest.startswith("w, threads 2: From 1.00 to 4.00 GHz, no effect is shown on cycles CPI")
    assert steepest.startswith("w, threads 9: From 1.00 to 4.00 GHz, cycles CPI moves by +300% (+300% to +300%)")


@pytest.mark.parametrize(
    ("ranks", "trends"),
    [
        # The rank correlation of 8 groups is 1 - 6 d / 504, where d sums the squared differences of ranks.
        ([3, 2, 1, 4, 5, 6, 7, 8], [(0.905, "cycles")]),  # d = 8
        ([8, 7, 6, 5, 4, 1, 2, 3], [(-0.905, "ref-cycles")]),  # the same, backward
        ([5, 4, 3, 2, 1, 6, 7, 8], []),  # d = 40 gives 0.52, which chance often gives too
        ([1, 2, 3, 4, 5, 6, 7], []),  # too few
    ],
)
def test_a_trend_needs_eight_groups_and_a_rank_correlation_that_is_shown(ranks, trends):
    found = overall_verdict(named_tables(by_threads([rank**2 / 100 for rank in ranks]))["verdicts"]).trends
    told = [(round(trend.correlation, 3), trend.low_values_favour) for trend in found]
    assert told == trends


def test_unverified_slopes_are_counted_but_give_no_verdict():
    runs = with_share(0.1, workload="a") + with_share(0.4, workload="b") + with_share(0.6, workload="c")
    assert sentences(studied(runs, ["ref_cycles"])) == [
        f"There is no verdict on {WHICH}: repeat the runs with ref-cycles counted and their rate given, as "
        "`trimtab measure` does. Too few runs have counts that verify their frequency. "
        "Taken on trust, cycles CPI is shown to be the steadier in 2 of 3 groups and ref-cycles CPI in 1. "
        "The slope (0 if cycles CPI ignores the clock, 1 if it rises in step) is between 0.10 and 0.60."
    ]


def test_at_one_frequency_each_workloads_cpi_is_told():
    # 1, 2 and 3 have a standard deviation of 1, so the margin is 4.3027 / sqrt 3 = 2.484.
    runs = [at(4, cpi, workload="a") for cpi in (1, 2, 3)]
    runs.append(at(1, 5, workload="b", requested_ghz=None))
    runs.append(at(1, 7, workload="c", ref_cycles=None))
    assert sentences(studied(runs)) == [
        f"There is no verdict on {WHICH}: pin the clock, and measure at three or more frequencies, at least 10% apart. "
        "In these runs cycles CPI is between 2.00 (a) and 7.00 (c); ± below is the 95% interval.",
        "a has a cycles CPI of 2.000 ± 2.484 at a verified 4.00 GHz (3 runs). Its ref-cycles CPI is 1.000.",
        "b has a cycles CPI of 5.000 at a mean of 1.00 GHz (1 run). Its ref-cycles CPI is 10.000.",
        "c has a cycles CPI of 7.000 at a frequency that could not be checked (1 run).",
    ]


def test_a_single_cpi_is_the_answer():
    assert sentences(studied([at(4, cpi) for cpi in (1, 2, 3)])) == [
        f"w has a {CYCLES_CPI} of 2.000 ± 2.484 at a verified 4.00 GHz (3 runs); to learn which CPI to watch, measure "
        f"at three or more frequencies, at least 10% apart. ± is the 95% interval. Its {REF_CYCLES_CPI} is 1.000."
    ]


def test_the_means_at_a_level():
    # The runs take 0.25 and 0.75 s of CPU time in 1 s, at 4 GHz, which is twice the nominal rate.
    runs = [at(4, 1, elapsed_s=1, latency_p99_ms=10), at(4, 3, elapsed_s=1, latency_p99_ms=20)]
    [level] = rows(studied(runs), "levels")
    assert level == close(
        {
            "workload": "w",
            "clock_level": "4",
            "basis": "counted",
            "runs": 2,
            "cpi": 2,
            "cpi_margin": 12.706,  # Student's t for 1 degree of freedom, times a standard error of 1
            "ref_cpi": 1,
            "ref_cpi_margin": 6.353,
            "requested_ghz": 4,
            "achieved_ghz": 4,
            "ns_per_instruction": 0.5,
            "mips": 1000,
            "latency_p99_ms": 15,
            "cpu_utilization": 0.5,
            "ref_utilization": 0.5,
            "cycle_utilization": 1,
        }
    )


@pytest.mark.parametrize(
    ("basis", "lead", "label"),
    [
        ("counted", "There is no verdict", "In these runs"),
        ("estimated", "These runs cannot tell", "not counts. Estimated"),
    ],
)
def test_many_levels_or_estimates_are_told_as_a_range(basis, lead, label):
    runs = [at(2, cpi, workload=f"w{cpi}", basis=basis) for cpi in (5, 9, 1, 2, 3, 4, 6, 7, 8)]
    [sentence] = sentences(studied(runs))
    assert sentence.startswith(lead)
    assert f"{label} cycles CPI is between 1.00 (w1) and 9.00 (w9)" in sentence


def test_timed_runs_give_a_duration():
    # 2, 4 and 6 s have a standard deviation of 2, so the margin is 4.3027 x 2 / sqrt 3 = 4.97.
    runs = [{"workload": "w", "basis": "timed", "elapsed_s": seconds} for seconds in (2, 4, 6, None)]
    runs.append({"workload": "w", "basis": "timed", "elapsed_s": 0.5, "clock_level": "turbo"})
    assert sentences(studied(runs)) == [
        "A run takes from 500 ms (w at turbo) to 4.00 s ± 4.97 s (w). ± is the 95% interval of the mean. "
        "There is no CPI (cycles per instruction), since no cycles were counted; `trimtab doctor` says how to count "
        "them.",
        "w takes 500 ms at turbo (1 run).",
        "w takes 4.00 s ± 4.97 s (3 runs, from 2.00 s to 6.00 s, with a standard deviation of 2.00 s).",
    ]


def test_a_timed_server_is_told_with_its_latency_and_throughput():
    runs = [
        {"workload": "w", "basis": "timed", "elapsed_s": 1, "latency_p50_ms": ms, "throughput_per_s": 1000 / ms}
        for ms in (2, 4)
    ]
    assert "a median latency of 3.00 ms and a throughput of 375 a second." in sentences(studied(runs))[0]


@pytest.mark.parametrize(
    ("factor", "told"),
    [(2, "the time of w changes by +100% (95% interval"), (1, "no effect is shown on the time of w")],
)
def test_timed_runs_say_what_an_antagonist_costs(factor, told):
    runs = [
        {"workload": "w", "basis": "timed", "antagonist": antagonist, "elapsed_s": seconds * scale}
        for antagonist, scale in (("false", 1), ("true", factor))
        for seconds in (1, 1.1, 0.9, 1)
    ]
    assert told in sentences(studied(runs))[0]


def test_valid_runs_with_neither_counts_nor_a_duration_are_not_sent_to_their_reason():
    [sentence] = sentences(studied([{"workload": "w", "basis": "timed", "elapsed_s": None}]))
    assert "must end its output with a line of JSON that holds elapsed_s" in sentence


def test_a_run_that_missed_its_frequency_does_not_hide_the_verified_cpi():
    lead, *_, invalid = sentences(studied([at(1, 2), at(1, 2), at(17, 2, requested_ghz=1), at(1, 2)]))
    assert "of 2.000 ± 0.000 at a verified 1.00 GHz (3 runs)" in lead
    assert "missed its frequency" in invalid


def test_invalid_runs_are_counted_by_cause():
    runs = [at(1, 1, cycles=0), at(1, 1, requested_ghz=2), at(1, 1, requested_ghz=3), at(1, 1)]
    result = studied(runs)
    assert sentences(result)[-1] == "3 of 4 runs are invalid: missed its frequency (2); cycles were not counted (1)."
    assert [result.summary[key] for key in ("runs", "valid", "verified")] == [4, 1, 1]


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"requested_ghz": 2 / 1.03}, ""),
        ({"requested_ghz": 1.94}, "missed its frequency: ran at 2.00 GHz, not 1.94"),  # 3.1% over
        ({"requested_ghz": 2.07}, "missed its frequency: ran at 2.00 GHz, not 2.07"),  # 3.4% under
        ({"requested_ghz": 1.95, "ref_cycles": 0}, ""),
        ({"requested_ghz": 1.94, "ref_cycles": 0}, "missed its frequency: ran at 2.00 GHz or more"),
        ({"requested_ghz": 1, "ref_cycles": 0, "cpu_s": 0}, ""),
        ({"requested_ghz": 1, "basis": "estimated"}, ""),
        ({"requested_ghz": 1, "events": "ungrouped", "running_pct": 50}, ""),
        ({"running_pct": 99}, ""),
        ({"running_pct": 98.9}, "multiplexed"),
        ({"running_pct": 100, "events": "grouped"}, "multiplexing could not be forced"),
        ({"instructions": 0}, "instructions were not counted"),
        ({"valid": False, "reason": "throttled"}, "throttled"),
        ({"valid": False}, "marked invalid in the input"),
    ],
)
def test_why_a_run_is_invalid(columns, reason):
    [run] = rows(studied([at(2, 1, **columns)]), "runs")
    assert (run["valid"], run["reason"]) == (reason == "", reason)


def test_a_fitted_share_comes_from_the_quiet_runs_unless_asked():
    runs = with_share(0.25, antagonist="none") + with_share(0.75, antagonist="hog") + with_share(0, workload="other")
    result = studied(runs)
    assert fitted_share(result, "W", {}) == close((0.25, "counted"))
    assert fitted_share(result, "w", {"antagonist": "hog"}) == close((0.75, "counted"))
    assert fitted_share(studied(runs, ["ref_cycles"]), "w", {}) == close((0.25, "counted at unverified frequencies"))
    with pytest.raises(InputError, match="no slope for the workload 'absent'"):
        fitted_share(result, "absent", {})
