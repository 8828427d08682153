"""Intervals hold their level in seeded simulations, and findings state only what they show."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cpi_runs import at, rows, sentences, studied, wandering

from trimtab.analysis.stats.estimates import rank_correlation, ratio_of_means, stand_out
from trimtab.analysis.stats.margins import exceeds_t_quantile, t_quantile, welch_interval
from trimtab.studies.cpi.verdict.slopes import log_slope

TRIALS = 300
REPEATS = 5
NOISES = {
    "independent": lambda random, levels: 0.02 * random.normal(size=levels * REPEATS),
    "shared": lambda random, levels: random.normal(np.repeat(0.03 * random.normal(size=levels), REPEATS), 0.01),
    "slow": lambda random, levels: 0.03 * wandering(random, levels * REPEATS, 0.8),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("levels", "stall_ns"), [(3, 0), (5, 0.5)])
def test_a_pinned_slopes_interval_holds_its_level(noise, levels, stall_ns):
    random = np.random.default_rng(1)
    ghz = pd.Series(np.repeat(np.linspace(1, 3, levels), REPEATS))
    cpi = 1 + stall_ns * ghz
    truth = np.polyfit(np.log(ghz), np.log(cpi), 1)[0]
    slopes = [log_slope(ghz, cpi * np.exp(NOISES[noise](random, levels)), ghz) for _ in range(TRIALS)]
    assert np.mean([abs(slope.value - truth) <= slope.margin for slope in slopes]) >= 0.9
    # Nor is it so wide as to say nothing.
    assert np.median([slope.margin for slope in slopes]) < 10 * np.std([slope.value for slope in slopes])


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_an_observed_slopes_interval_holds_its_level(correlation):
    random = np.random.default_rng(2)
    covered = 0
    for _ in range(TRIALS):
        ghz = pd.Series(2.7 * np.exp(0.1 * wandering(random, 500, 0.97)))
        slope = log_slope(ghz, ghz**0.3 * np.exp(0.05 * wandering(random, 500, correlation)))
        covered += abs(slope.value - 0.3) <= slope.margin
    assert covered / TRIALS >= 0.9


def test_an_offset_that_repeats_share_reaches_both_tables():
    # The middle level is 6% high. Counted as 30 independent runs, the margin would be 0.02.
    result = studied([at(ghz, cpi) for ghz, cpi in ((1, 1), (2, 1.06), (4, 1)) for _ in range(10)])
    # The residuals are -1/3, 2/3 and -1/3 of log 1.06, and the logs of the clock have squares of 2 (log 2)^2.
    expected = 12.706 * np.log(1.06) * (2 / 3) ** 0.5 / (2**0.5 * np.log(2))
    for table in ("slopes", "verdicts"):
        assert rows(result, table)[0]["cpi_slope_margin"] == pytest.approx(expected, rel=0.05)


def test_the_bend_of_core_cycles_plus_stall_time_is_no_noise():
    result = studied([at(ghz, 1 + ghz / 2) for ghz in (1, 2, 3) for _ in range(5)])
    assert rows(result, "verdicts")[0]["verdict"] == "neither"


@pytest.mark.parametrize(
    ("counts", "spread", "correlation"), [((3, 3), 1, 0), ((3, 10), 4, 0), ((10, 10), 1, 0), ((30, 30), 1, 0.8)]
)
def test_a_ratios_interval_holds_its_level(counts, spread, correlation):
    random = np.random.default_rng(3)
    missed = 0
    for _ in range(2 * TRIALS):
        above = 1.5 * np.exp(0.02 * spread * wandering(random, counts[0], correlation))
        below = np.exp(0.02 * wandering(random, counts[1], correlation))
        ratio = ratio_of_means(pd.Series(above), pd.Series(below))
        missed += not ratio.low <= 1.5 <= ratio.high
    assert missed / (2 * TRIALS) <= 0.07


def test_holms_rule():
    # The limits for four tests are 0.0125, 0.0167, 0.025 and 0.05, and the first miss ends it.
    assert stand_out(pd.Series([0.03, np.nan, 0.01, 0.016, 0.04])).to_list() == [False, False, True, True, False]


@pytest.mark.parametrize(("pairs", "is_shown"), [(4, False), (8, True)])
def test_a_few_runs_in_perfect_order_show_no_tracking(pairs, is_shown):
    assert (rank_correlation(pd.Series(range(pairs)), pd.Series(range(pairs))).low > 0) == is_shown


def beside_an_antagonist(noise, repeats=3):
    factors = [1 - noise, 1, 1 + noise][:repeats]
    conditions = [(1, "false"), (1.22, "true")]
    return studied([at(2, cpi * factor, antagonist=label) for cpi, label in conditions for factor in factors])


def test_an_antagonists_effect_is_stated_only_where_it_is_shown():
    assert (
        "costs w most: +22% time per instruction (95% interval +19% to +25%"
        in sentences(beside_an_antagonist(0.01))[-1]
    )
    for result in (beside_an_antagonist(0.2), beside_an_antagonist(0, repeats=1)):
        assert rows(result, "interference")[0]["slowdown"] == pytest.approx(1.22)
        assert "no effect is shown" in sentences(result)[-1]
        assert "22%" not in sentences(result)[-1]


def test_the_worst_of_many_harmless_antagonists_is_no_finding():
    random = np.random.default_rng(4)
    labels = [{"workload": f"w{number}", "antagonist": on} for number in range(30) for on in ("false", "true")]
    result = studied([at(2, random.normal(1, 0.05), **label) for label in labels for _ in range(3)])
    assert (result.tables["interference"]["p_value"] < 0.05).any()
    assert "no effect is shown" in sentences(result)[-1]


@pytest.mark.parametrize(
    ("bias", "noise", "words"),
    [(1, 0.01, "no effect is shown"), (1.2, 0.01, "is off by +20%"), (1, 0.2, "times as widely")],
)
def test_multiplexing_is_blamed_for_a_planted_error_only(bias, noise, words):
    def arranged(events, cpis, running_pct):
        return [at(2, cpi, experiment="multiplexing", events=events, running_pct=running_pct) for cpi in cpis]

    steps = np.linspace(-1, 1, 5)
    runs = arranged("alone", 1 + 0.01 * steps, 100) + arranged("ungrouped", bias * (1 + noise * steps), 30)
    assert words in sentences(studied(runs))[0]


def test_the_detector_blames_the_clock_only_for_alarms_beyond_those_of_noise():
    random = np.random.default_rng(5)
    runs = []
    samples = []
    for number, ghz in enumerate([1, 1.5, 2, 2.5, 3] * 3):
        cpi = 1 + 0.05 * wandering(random, 300, 0.9)
        runs.append(at(ghz, cpi.mean(), record=f"r{number}"))
        samples.append(pd.DataFrame({"record": f"r{number}", "cpi": cpi, "ref_cpi": cpi * 2 / ghz, "cpu_use": 1.0}))
    result = studied(runs, samples=pd.concat(samples, ignore_index=True))
    cycles, ref_cycles = rows(result, "detector")
    assert cycles["false_alarms"] >= cycles["clock_changes"] / 3
    assert max(cycles["false_alarm_rate"], cycles["baseline_alarm_rate"]) < 0.05
    assert ref_cycles["false_alarm_rate"] == pytest.approx(0.5, abs=0.02)  # the two slower clocks of four
    assert "The clock is not shown to add any" in sentences(result)[-2]
    assert "The clock adds 4" in sentences(result)[-1]


def test_welchs_interval_of_a_sum_of_means():
    # Each mean has a variance of 1 / 3, which gives 4 degrees of freedom.
    samples = [np.array([1.0, 2, 3]), np.array([4.0, 5, 6])]
    assert t_quantile(4, 0.975) == pytest.approx(2.7764, abs=1e-4)
    assert welch_interval(samples, 0.95) == pytest.approx((7, 2.7764 * (2 / 3) ** 0.5), abs=1e-4)
    assert welch_interval([np.ones(2), np.ones(3)], 0.95) == (2, 0)
    assert np.isnan(welch_interval([np.ones(1), samples[0]], 0.95)[1])


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 7, 19, 500])
def test_the_quick_comparison_with_a_quantile_is_exact(degrees_of_freedom):
    for probability in (0.1, 0.95, 0.999, 1 - 1e-7):
        quantile = t_quantile(degrees_of_freedom, probability)
        for t in quantile * np.array([-3, 0, 0.5, 0.9, 0.99, 0.9999, 1.0001, 1.01, 1.1, 2, 100]):
            assert exceeds_t_quantile(t, degrees_of_freedom, probability) == (t > quantile)


def test_margins_import_scipy_only_when_they_need_it():
    code = "import sys, trimtab.analysis.stats.margins; assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
