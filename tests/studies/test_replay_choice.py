"""A replay recommends a balancer only where its gain holds on phases that did not choose it."""

from dataclasses import replace

import numpy as np
import pytest
from support import FIXTURES, RESOURCES, phase, shared

from trimtab.analysis.replay.held_out import Unrest, held_out_saving
from trimtab.analysis.replay.pricing import Pricing
from trimtab.analysis.replay.totals import grid, replay
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.move_costs import MoveCosts
from trimtab.model.loads import Loads
from trimtab.readers.traces import read_loads
from trimtab.studies.replay.findings import findings
from trimtab.studies.replay.stored import from_format_1

CALM = Unrest(0, 4)


def replayed(loads, strategies, periods=(1,), budgets=("unlimited",), cost=0.0):
    return replay(
        loads, grid([*map(built_in, strategies)], periods, [*map(Limits, budgets)]), Pricing(MoveCosts(move=cost))
    )


def advised(result):
    return result.summary["recommended"]["strategy"]


def answer(result):
    return findings(result).findings[0]


def test_the_interval_by_hand():
    # Savings of 4, 5 and 6 have a standard error of 1 / sqrt(3), and Student's t for two degrees of freedom is 4.3.
    saving = held_out_saving(np.array([[0.0, 4, 5, 6]]), np.array([3.0]), CALM)
    assert (saving.estimate, saving.phases) == (15 - 3, 3)
    assert saving.margin == pytest.approx(3 * 4.3027 / np.sqrt(3), rel=1e-4)


def test_each_phase_is_scored_with_the_setting_that_the_others_choose():
    # Both settings save 4 in all, but each phase chooses the one that loses 1 in the other.
    assert held_out_saving(np.array([[0.0, 5, -1], [0, -1, 5]]), np.zeros(2), CALM).estimate == -2


def test_a_setting_with_a_later_start_is_not_chosen_for_the_phases_before_it():
    assert held_out_saving(np.array([[0.0, 5, 5, 5], [0, 0, 6, 6]]), np.zeros(2), CALM).estimate == 5 + 5 + 5


def test_with_one_scored_phase_the_interval_comes_from_the_change_and_widens_with_the_settings():
    # Halved, the second phase's times differ from the first's by 1, -1 and 0; they stand doubled here.
    unrest = Unrest.between(np.array([4.0, 2, 3, np.nan]), np.array([10.0, 2, 6, 9]))
    assert unrest == Unrest(2, 3)
    assert held_out_saving(np.array([[0.0, 7]]), np.zeros(1), unrest).margin == pytest.approx(2 * 4.3027, rel=1e-4)
    both = held_out_saving(np.array([[0.0, 7], [0, 1]]), np.zeros(2), unrest)
    assert both.margin == pytest.approx(2 * 6.2053, rel=1e-4)


@pytest.mark.parametrize("phases", [2, 3, 8])
def test_at_most_one_in_ten_traces_of_noise_gets_a_balancer(phases):
    with_a_balancer = 0
    for seed in range(20):
        loads = np.random.default_rng(seed).lognormal(0, 0.5, (phases, 64))
        trace = Loads.of([phase(load, np.arange(64) % 8, 8, number) for number, load in enumerate(loads)])
        with_a_balancer += advised(replayed(trace, ["greedy", "refine"], [1, 2, 4])) != "none"
    assert with_a_balancer <= 2


def test_two_scored_phases_take_the_narrower_of_the_two_intervals():
    saved = np.array([[0.0, 4, 6]])
    assert held_out_saving(saved, np.zeros(1), Unrest(0.5, 3)).margin == pytest.approx(2**0.5 * 0.5 * 4.3027, rel=1e-4)
    assert held_out_saving(saved, np.zeros(1), Unrest(50, 3)).margin == pytest.approx(2 * 12.706, rel=1e-4)


@pytest.mark.parametrize("ours", [["trim"], ["trim", "auto"]])
def test_a_lucky_setting_is_told_with_its_interval_and_not_recommended(ours):
    noise = read_loads(FIXTURES / "loads/noise.csv")
    result = replayed(noise, ["greedy", "greedy-refine", *ours], [1, 2, 4], ["5%", "20%"])
    assert advised(result) == "none"
    assert result.summary["recommended_charm"] is None
    assert "none" not in set(result.tables["totals"]["strategy"])
    assert answer(result).startswith("Do not balance on the strength of this trace: no gain is shown.")
    evidence = result.summary["evidence"]
    assert evidence["speedup_low"] < 1 < evidence["best"]["speedup"]


@pytest.mark.parametrize("phases", [2, 3, 5])
def test_a_short_trace_with_a_lasting_imbalance_gets_a_balancer(phases):
    loads = np.random.default_rng(0).lognormal(0, 0.1, (phases, 64)) * np.where(np.arange(64) % 8, 1, 3)
    trace = Loads.of([phase(load, np.arange(64) % 8, 8, number) for number, load in enumerate(loads)])
    assert advised(replayed(trace, ["greedy", "refine"], [1, 2, 4])) != "none"


@pytest.mark.parametrize(
    "trace", [lambda: RESOURCES / "stencil3d", lambda: shared("vt/nolb-8color-16nodes-every50phases")]
)
def test_recorded_traces_that_gain_get_a_balancer_and_an_interval(trace):
    result = replayed(read_loads(trace()), ["greedy", "refine"], [1, 2])
    evidence = result.summary["evidence"]
    assert 1.1 < evidence["speedup_low"] < result.summary["recommended"]["speedup"] < evidence["speedup_high"]
    assert "Checked on phases that were not used to choose it, the speed-up is" in answer(result)


def test_a_setting_that_breaks_a_memory_limit_is_never_recommended():
    loads = read_loads(FIXTURES / "loads/capacity")
    assert advised(replayed(loads, ["greedy", "trim"])) == "trim"
    result = replayed(loads, ["greedy"])
    assert advised(result) == "none"
    assert "none that keeps to the moves allowed and the memory limit beats" in answer(result)


def over_the_limit(limit):
    made = phase([1, 1, 2], [0, 0, 1], memory=np.array([6.0, 6, 1]))
    made = replace(made, pes=replace(made.pes, memory=np.full(2, float(limit))))
    return Loads.of([replace(made, id=number) for number in range(3)])


def test_a_slower_setting_is_recommended_where_the_first_placement_does_not_fit():
    result = replayed(over_the_limit(8), ["none", "trim"])
    assert advised(result) == "trim"
    assert answer(result).startswith("Use trim every phase (time step), to stay within the memory limit")


def test_where_nothing_fits_nothing_is_recommended():
    result = replayed(over_the_limit(8), ["none", "trim"], budgets=[0])
    assert advised(result) == "none"
    assert answer(result).startswith("No setting can be recommended")


def test_a_stored_recommendation_of_release_1_is_told_as_unchecked():
    result = replayed(read_loads(FIXTURES / "loads/capacity"), ["trim"])
    del result.summary["evidence"]
    assert "That gain was not checked on phases that were not used to choose it" in answer(from_format_1(result))
