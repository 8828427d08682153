"""What a replay recommends, and the numbers that it gives, on cases worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
from support import RESOURCES, phase

from trimtab.analysis.placements.known_totals import best_known
from trimtab.balancers.balancer import Balancer, built_in, without_limits
from trimtab.model.loads import Loads
from trimtab.readers.traces import read_loads
from trimtab.studies.replay.advice import break_even, gaining_setting, greatest_speedup
from trimtab.studies.replay.findings import findings
from trimtab.studies.replay.options import ReplayOptions
from trimtab.studies.replay.run import run
from trimtab.studies.replay.stored import from_format_1


def placing(name, mapping, **declared):
    return Balancer(name, without_limits(lambda problem: np.array(mapping)), **declared)


def replayed(loads, *balancers, causal_only=True, migration_cost=0, **options):
    balancers = [built_in(balancer) if isinstance(balancer, str) else balancer for balancer in balancers]
    return run(
        ReplayOptions(trace="t", causal_only=causal_only, migration_cost=migration_cost, **options), balancers, loads, 1
    )


def sentences(result):
    return findings(result).findings


def crowded(numbers=(0, 1), **more):
    """Four objects of 3 s on the first of four PEs. Two phases take 24 s, and at best 12 + 3."""
    return Loads.of([phase([3, 3, 3, 3], [0, 0, 0, 0], pes=4, number=number, **more) for number in numbers])


SPREAD = placing("spread", [0, 1, 2, 3])  # 12 + 3 s, for 3 migrations
HALVES = placing("halves", [0, 0, 1, 1])  # 12 + 6 s, for 2
ONE = placing("one", [0, 0, 0, 1])  # 12 + 9 s, for 1


def test_the_recommendation_with_its_break_even_cost_and_its_ceiling():
    # 15 s and 3 migrations of 0.5 s are 16.5 s, and 24 / 16.5 = 1.45. Free migrations would give 24 / 15 = 1.6.
    # A budget of 1 costs 6 s more and saves 2 migrations, so it is as good at 3 s for each.
    result = replayed(crowded(), "trim", budgets=[1, "unlimited"], migration_cost=0.5, causal_only=False)
    section = findings(result)
    assert section.findings == [
        "Use trim every phase (time step): a model predicts 16.5 s in place of 24.0 s with no balancing, "
        "a speed-up of 1.45, for 3 moves in all. Only one phase tests it; going by how much the loads change, "
        "the speed-up is 1.45 (95% interval 1.45 to 1.45).",
        "Even perfect balance after the first phase would give a speed-up of only 1.60. "
        "Once a move costs over 3.00 s, trim every phase with a budget to move 1 object is better, with 1 move in all.",
        "With the loads known in advance, trim would take the busiest processor's load, summed over 2 phases, "
        "from 24.0 to 6.00 s, by moving 6 objects. "
        "No balancer could go below 6.00 s, and none could match this result with fewer than 6 moves.",
    ]
    setting = {"strategy": "trim", "period": 1, "budget": "unlimited"}
    speedups = dict.fromkeys(["speedup", "speedup-low", "speedup-high"], 24 / 16.5)
    assert section.numbers == pytest.approx(setting | speedups | {"total-time": 16.5, "migrations": 3, "break-even": 3})
    assert section.method[1].startswith("2 phases of up to 4 objects on 4 PEs.")
    assert break_even(result.tables["totals"], gaining_setting(result.summary)).migration_cost == 3


def test_the_setting_that_breaks_even_first_is_named():
    # Loads 4, 3, 2, 1 spread out have a maximum of 4, for 3 migrations.
    # `two` has 5 and saves one migration: 1 s for each. `one` has 9 and saves two: 2.5 s for each.
    loads = Loads.of([phase([4, 3, 2, 1], [0, 0, 0, 0], pes=4, number=number) for number in (0, 1)])
    answer = sentences(replayed(loads, ONE, placing("two", [0, 1, 1, 0]), SPREAD))[1]
    assert "Once a move costs over 1.00 s, two every phase is better, with 2 moves in all." in answer


def test_a_rival_that_balances_less_often_saves_the_step_cost():
    # With 5 s for each balancing, spread takes 18 + 10 s. One takes 30 + 10 s, or 33 + 5 s in every other phase.
    totals = replayed(crowded([0, 1, 2]), SPREAD, ONE, periods=[1, 2], step_cost=5).tables["totals"]
    found = break_even(totals, totals.to_dict("records")[totals["total_time"].idxmin()], step_cost=5)
    assert (found.migration_cost, found.setting["strategy"], found.setting["period"]) == ((38 - 28) / 2, "one", 2)


def test_only_a_sound_balancer_with_fewer_migrations_can_break_even():
    stranding = placing("stranding", [0, 0, 0, 3])
    as_many = placing("as-many", [0, 1, 1, 1])
    best = placing("best", [0, 1, 1, 2])
    result = replayed(crowded(unavailable=[3]), "none", "recorded", stranding, as_many, best)
    assert result.summary["recommended"]["strategy"] == "best"
    assert break_even(result.tables["totals"], gaining_setting(result.summary)) is None


@pytest.mark.parametrize(("small", "strategy"), [(1.9, "none"), (2.1, "apart")])
def test_fewer_migrations_win_within_a_thousandth_of_the_least_total(small, strategy):
    # Moving the small object saves its load once, in a total of 2,002.
    loads = Loads.of([phase([1000, small], [0, 0], number=number) for number in (0, 1)])
    assert replayed(loads, placing("apart", [0, 1]), "none").summary["recommended"]["strategy"] == strategy


def test_a_broken_budget_counts_only_if_no_balancer_kept_its_own():
    assert replayed(crowded(), "none", SPREAD, HALVES, budgets=[2]).summary["recommended"]["strategy"] == "halves"
    answer = sentences(replayed(crowded(), "none", SPREAD, budgets=[2]))[0]
    assert answer.startswith(
        "Use spread every phase (time step), though at times it moves more than the 2 objects allowed: "
        "a model predicts 15.0 s"
    )


def test_a_placement_that_strands_objects_is_never_recommended():
    result = replayed(crowded(unavailable=[3]), SPREAD, ONE)
    assert result.summary["recommended"]["strategy"] == "one"
    assert result.notes == [
        "spread every phase left objects on an unavailable processor, or on none, in 1 of 2 phases."
    ]


@pytest.mark.parametrize(("cost", "answer"), [(2.9, "Use spread"), (3, "Do not balance")])
def test_migrations_that_cost_all_of_the_gain(cost, answer):
    # 3 migrations save 9 s.
    sentence = " ".join(sentences(replayed(crowded(), SPREAD, migration_cost=cost)))
    assert sentence.startswith(answer)
    assert sentence.endswith("Even perfect balance after the first phase would give a speed-up of only 1.60.")


def test_the_ceiling_comes_from_the_least_bound_of_any_setting():
    # The second phase pins the objects where they are, so its bound is 12 s unbalanced and 3 s spread out.
    pinned = phase([3, 3, 3, 3], [0, 0, 0, 0], pes=4, number=1, pinned=[0, 1, 2, 3])
    result = replayed(Loads.of([*crowded([0]), pinned]), "none", SPREAD)
    assert result.tables["totals"]["total_bound"].to_list() == [12 + 12, 12 + 3]
    assert greatest_speedup(result.tables["totals"], result.summary) == 24 / 15


def test_a_recording_alone_or_no_load_or_one_phase_gives_no_advice():
    assert sentences(replayed(crowded(), "recorded")) == [
        "Do not balance with these settings: in a model of the trace's 2 phases (time steps), "
        "none that keeps to the moves allowed beats leaving the objects where they start."
    ]
    idle = Loads.of([phase([0], [0], number=number) for number in (0, 1)])
    assert sentences(replayed(idle, "none")) == ["The trace holds no load, so there is nothing to balance."]
    assert replayed(idle, "none").summary["recommended"]["strategy"] == "none"
    assert sentences(replayed(crowded([0]), SPREAD)) == [
        "The trace has one phase (time step), so a replay has no later one to test a balancer on; "
        "record more, or use `trimtab balance` to place the objects of this one."
    ]


def test_a_period_and_the_spacing_of_phases():
    # Balanced after the second phase, four take 12 + 12 + 3 + 3 s. The ids lie 50, 50 and 200 apart.
    result = replayed(crowded([0, 50, 100, 300]), SPREAD, periods=[2])
    assert sentences(result)[0].startswith(
        "Use spread every 2 phases (time steps; the trace has one in 50): "
        "a model predicts 30.0 s in place of 48.0 s with no balancing"
    )
    assert result.notes[0].startswith("Phase ids have gaps (4 phases from 0 to 300).")


def test_a_cluster_is_told_in_mean_cores_and_memory_whatever_its_unit_is_called():
    # (12 + 6) / 2 phases = 9 cores. Objects of 30 and 40 move, and give the second machine 6 of its 5 cores.
    loads = crowded(memory=np.array([10.0, 20, 30, 40]))
    cluster = replace(loads, is_cluster=True, pe_capacity=5, memory_unit="GB")
    assert sentences(replayed(cluster, HALVES)) == [
        "Use halves every phase (time step): a model predicts that the busiest machine carries 9.00 cores of load on "
        "average in place of 12.0, a factor of 1.33, for 2 moves in all, taken as free. "
        "Only one phase tests it; going by how much the loads change, "
        "the speed-up is 1.33 (95% interval 1.33 to 1.33).",
        "Even perfect balance after the first phase would give a speed-up of only 1.60.",
        "The memory that the recommended setting moves comes to 70.0 GB, "
        "and it pushes 1 machine past capacity in its worst phase.",
    ]
    assert "18.0 cores in place of 24.0 cores with" in sentences(replayed(replace(loads, unit="cores"), HALVES))[0]


@pytest.mark.parametrize(
    ("unit", "effect"), [("cores", "that the busiest machine carries 9.00 cores"), ("s", "18.0 s")]
)
def test_a_summary_of_release_1_tells_a_cluster_by_its_unit(unit, effect):
    result = replayed(replace(crowded(memory=np.ones(4)), unit=unit), HALVES)
    del result.summary["is_cluster"]
    assert sentences(from_format_1(result))[0].startswith(
        f"Use halves every phase (time step): a model predicts {effect}"
    )


def test_the_best_of_charms_own_balancers():
    in_charm = replace(HALVES, charm_options="+balancer Halves")
    assert sentences(replayed(crowded(), SPREAD, in_charm))[2] == (
        "The best of Charm++'s own balancers is halves every phase: a speed-up of 1.33 for 2 moves. "
        "In Charm++, call AtSync every phase and run with +balancer Halves."
    )
    assert sentences(replayed(crowded(), ONE, in_charm))[2] == (
        "In Charm++, call AtSync every phase and run with +balancer Halves."
    )
    assert len(sentences(replayed(replace(crowded(), may_be_charm=False), in_charm))) == 2
    useless = placing("useless", [0, 0, 0, 0], charm_options="+balancer Useless")
    assert len(sentences(replayed(crowded(), SPREAD, useless))) == 2


def test_by_default_a_replay_tries_the_candidates_of_a_live_job():
    loads = read_loads(RESOURCES / "stencil3d")
    default, live, every = (
        replayed(loads, "greedy-refine", budgets="5%", periods=8, **given).tables["totals"]["migrations"].item()
        for given in ({}, {"candidates": 8}, {"candidates": 225})
    )
    assert default == live != every


@pytest.mark.parametrize(("candidates", "warns"), [(None, False), (4, False), (5, True)])
def test_a_live_job_has_one_candidate_for_each_pe(candidates, warns):
    section = findings(replayed(crowded(), "none", "greedy-refine", candidates=candidates))
    assert section.findings[2].endswith("5 here but only 4 in a job on 4 processors.") == warns
    assert ("chose among 5 candidate placements, but a real job on 4 processors" in section.caveats[-1]) == warns


@pytest.mark.parametrize(
    ("objects", "budget", "options"),
    [
        (4, "unlimited", "100"),
        (4, "30%", "30"),  # 25% to 49% all allow one of 4
        (4, 1, "25"),
        (4, 4, "100"),
        (4, 0, "0"),
        (300, 10, "3, which allows 9 migrations"),  # 4% would allow 12
    ],
)
def test_a_budget_as_charms_whole_percentage(objects, budget, options):
    balancer = placing("still", [0] * objects, takes_budget=True, charm_options="{percent}")
    loads = Loads.of([phase([1] * objects, [0] * objects)])
    assert replayed(loads, balancer, budgets=[budget]).tables["totals"]["charm_options"].to_list() == [options]


@pytest.mark.parametrize(
    ("budgets", "judged_against"),
    [([2, "50%", 3, "25%", 1], ["3", "50%"]), (["5%", "10%"], ["10%"]), ([1, "unlimited"], ["unlimited"])],
)
def test_a_balancer_that_takes_no_budget_gets_the_loosest_of_each_kind(budgets, judged_against):
    assert replayed(crowded(), SPREAD, budgets=budgets).tables["totals"]["budget"].to_list() == judged_against


def phases_of(*loads):
    return Loads.of([phase(load, [0] * len(load), number=number) for number, load in enumerate(loads)])


def test_persistence_is_the_median_correlation_of_each_phase_with_the_next():
    # About their mean the loads are -1.5, -0.5, 0.5, 1.5, whose squares sum to 5. Swapping the last two gives 4 / 5.
    # The third phase mirrors the second, and the fourth doubles the third.
    result = replayed(phases_of([1, 2, 3, 4], [1, 2, 4, 3], [4, 3, 1, 2], [8, 6, 2, 4]), "none")
    assert result.tables["persistence"]["correlation"].to_list() == pytest.approx([0.8, -1, 1])
    assert result.tables["persistence"]["relative_error"].to_list() == [2 / 10, 8 / 10, 10 / 20]
    assert sentences(result)[-1] == (
        "An object's load in one phase predicts the next with a median correlation of 0.80, where 1 is perfect."
    )


def test_a_correlation_under_a_half_is_weak():
    # (2.25 - 0.25 + 0.75 - 0.75) / 5 = 0.4
    assert sentences(replayed(phases_of([1, 2, 3, 4], [1, 3, 4, 2]), "none"))[-1].endswith(
        "of 0.40, where 1 is perfect. That is weak, so a balancer has little to go on."
    )
    # (1 + 0 + 0) / 2 = 0.5
    assert sentences(replayed(phases_of([1, 2, 3], [1, 3, 2]), "none"))[-1].endswith("of 0.50, where 1 is perfect.")


@pytest.mark.filterwarnings("error")  # numpy warns if it is asked to correlate equal loads
def test_persistence_pairs_migratable_objects_by_name():
    # Only a and b count: 1 and 2 become 1.5 and 2.5. Then they are equal, and then there is no common object.
    phases = [
        phase([1, 2, 9, 9], [0] * 4, names="abcd"),
        phase([2.5, 1.5, 1, 7], [0] * 4, number=1, names="bace", pinned=[2]),
        phase([2, 2], [0, 0], number=2, names="ab"),
        phase([1], [0], number=3, names="z"),
    ]
    table = replayed(Loads.of(phases), "none").tables["persistence"]
    expected = [[1, 2, 1, 0.25], [2, 2, np.nan, 0.25], [3, 0, np.nan, np.nan]]
    assert table.to_numpy() == pytest.approx(np.array(expected), nan_ok=True)


def test_with_known_loads_the_least_load_within_its_budget_is_told():
    wasteful = placing("wasteful", [1, 1, 2, 2])  # as even as halves, with 4 migrations
    result = replayed(crowded(), wasteful, HALVES, ONE, causal_only=False)
    assert best_known(result.tables["known_loads"]).strategy == "halves"
    assert sentences(result)[-1].startswith("With the loads known in advance, halves would")
    result = replayed(crowded(), SPREAD, ONE, budgets=[1], periods=[1, 2], causal_only=False)
    assert sentences(result)[-1].startswith(
        "With the loads known in advance, one would take the busiest processor's load, summed over 2 phases, "
        "from 24.0 to 18.0 s, by moving 2 objects. With the moves allowed, no balancer could go below 18.0 s"
    )


def test_the_phase_with_most_to_gain_is_shown_in_detail():
    # The first phase is heavier, but even. In the second, each move takes 3 s from the 12.
    phases = [phase([20] * 4, [0, 1, 2, 3], pes=4), phase([3] * 4, [0] * 4, pes=4, number=5)]
    result = replayed(Loads.of(phases), "none", replace(HALVES, is_built_in=False), causal_only=False, candidates=2)
    assert result.summary["detail_phase"] == 5
    pe_loads = result.tables["pe_loads"].groupby("strategy")["load"].agg(list).to_dict()
    assert pe_loads == {"recorded": [12, 0, 0, 0], "halves": [6, 6, 0, 0]}
    frontier = result.tables["frontier"].groupby("series")[["migrations", "max_load"]]
    points = {series: rows.to_numpy().tolist() for series, rows in frontier}
    assert points["trim"] == [[0, 12], [1, 9], [2, 6], [3, 3]]
    assert points["bound"][:4] == points["trim"]
    assert points["halves"] == [[2, 6]]
    assert len(points["greedy-refine"]) == 2
