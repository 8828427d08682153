"""Causal replay, on cases worked by hand."""

import numpy as np
import pytest
from support import RESOURCES, phase

from trimtab.analysis.placements.known_loads import balance
from trimtab.analysis.replay.causal import Setting
from trimtab.analysis.replay.pricing import Pricing
from trimtab.analysis.replay.totals import grid, replay
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.move_costs import MoveCosts
from trimtab.errors import InputError
from trimtab.model.loads import Loads, ObjectMessages
from trimtab.readers.traces import read_loads
from trimtab.studies.frequency.options import FrequencyReplay
from trimtab.studies.frequency.run import frequency_replay
from trimtab.studies.frequency.views import two_term


def run(phases, strategy, period=1):
    table = replay(Loads.of(phases), [Setting(built_in(strategy), period)]).tables["phases"]
    return table["max_load"].to_list(), table["migrations"].to_list()


def test_a_placement_is_decided_on_one_phase_and_scored_on_the_next():
    phases = [phase([2, 1, 1], [0, 0, 0]), phase([1, 3, 3], [0, 0, 0], number=1)]
    assert run(phases, "none") == ([4, 7], [0, 0])
    assert run(phases, "trim") == ([4, 6], [0, 1])  # knowing the second phase would have given 4


def test_periods_count_phases_and_not_their_ids():
    phases = [phase([1, 1], [0, 0], number=number) for number in (2, 52, 102, 152)]
    assert run(phases, "trim", period=2) == ([2, 2, 1, 1], [0, 0, 1, 0])
    assert "gaps" in replay(Loads.of(phases), [Setting(built_in("none"))]).notes[0]


def test_none_keeps_the_first_placement_and_recorded_follows_the_trace():
    phases = [phase([1, 1], [0, 0], speed=[1, 2]), phase([1, 1], [0, 1], number=1, speed=[1, 2])]
    assert run(phases, "recorded") == ([2, 1], [0, 1])
    assert run(phases, "none") == ([2, 3], [0, 0])  # 1 s on the fast PE is 2 s on the slow one


def test_a_returning_object_starts_where_it_was_recorded():
    phases = [
        phase([1, 1], [0, 0], names="ab"),
        phase([1], [0], number=1, names="a"),
        phase([5, 1], [1, 0], number=2, names="ba"),
    ]
    assert run(phases, "none") == ([2, 1, 5], [0, 0, 0])


def test_objects_leave_a_pe_that_becomes_unavailable():
    phases = [phase([3, 1, 2], [0, 1, 2], 3), phase([3, 1, 2], [0, 1, 0], 3, number=1, unavailable=[2])]
    assert run(phases, "none") == ([3, 3], [0, 1])


def test_objects_that_have_ended_are_not_moved():
    phases = [
        phase([9, 1, 1], [0, 0, 0], ended=np.array([True, False, False])),
        phase([1, 1], [0, 0], number=1, names="12"),
    ]
    assert run(phases, "trim") == ([11, 1], [0, 1])


@pytest.mark.parametrize(("cost", "advice"), [(0.5, "trim"), (5, "none")])
def test_totals_and_the_recommendation(cost, advice):
    messages = ObjectMessages(np.array([0]), np.array([1]), np.array([64.0]), np.array([1.0]))
    loads = Loads.of(
        [
            phase([2 + number, 1], [0, 0], number=number, messages=messages, memory=np.array([8.0, 8.0]))
            for number in range(3)
        ]
    )
    result = replay(
        loads, grid([*map(built_in, ["none", "trim"])], [1], [Limits("50%")]), Pricing(MoveCosts(move=cost))
    )
    trim = result.tables["totals"].set_index("strategy").loc["trim"]
    assert (trim["total_time"], trim["crossing_bytes"], trim["memory_moved"]) == (3 + 3 + 4 + cost, 128, 8)
    assert trim["speedup"] == 12 / (10 + cost)
    assert result.summary["recommended"]["strategy"] == advice
    assert result.tables["persistence"]["relative_error"].to_list() == [1 / 4, 1 / 5]
    assert result.tables["phases"].loc[0, ["ip", "it", "pi"]].to_list() == [1, 1.5, 1]


def test_charm_options_match_the_setting():
    result = replay(
        read_loads(RESOURCES / "stencil3d"),
        grid([*map(built_in, ["greedy-refine"])], [2], [Limits("20%", candidates=8)]),
    )
    assert result.summary["recommended_charm"]["charm_options"].startswith(
        "+balancer GreedyRefineLB +LBPercentMoves 20 "
    )


def test_faithful_flaws_are_told():
    loads = Loads.of([phase([1, 1, 1, 1], [0, 0, 0, 2], 3, unavailable=[2])])
    assert "broke its budget of moves" in balance(loads, built_in("greedy"), Limits(0)).notes[0]
    assert "unavailable processor" in balance(loads, built_in("none"), Limits()).notes[0]
    with pytest.raises(InputError, match="phase 0: trim cannot run: the processor PE 1 is unavailable"):
        balance(Loads.of([phase([1], [1], pinned=[0], unavailable=[1])]), built_in("trim"), Limits())


def test_two_term_time_by_hand():
    problem = two_term(phase([4], [0]), np.array([0.5, 2]), 0.25)
    assert (problem.max_load(np.array([0])), problem.max_load(np.array([1]))) == (3 / 0.5 + 1, 3 / 2 + 1)


@pytest.mark.parametrize(
    ("share", "ghz", "agree"),
    [
        (0, 1.3, ["time x speed", "both terms"]),
        (1, 1.3, ["wall time", "both terms"]),
        (0.4, 3, ["wall time", "time x speed", "both terms"]),
    ],
)
def test_the_views_agree_in_the_limits(share, ghz, agree):
    loads = Loads.of(list(read_loads(RESOURCES / "stencil3d"))[:2])
    rules = [{"ghz": ghz, "pes": [0, 5]}, {"ghz": 3, "pes": [5], "from_phase": 1}]
    study = FrequencyReplay(trace="", reference_ghz=3, frequencies=rules, stall_share=share, spreads=[0.5])
    totals = frequency_replay(loads, study, share, "assumed").tables["totals"]
    agreeing = totals["view"].isin(agree)
    assert (totals["lost_pct"][agreeing] == 0).all()
    assert (totals["lost_pct"][~agreeing & (totals["mode"] == "known loads")] > 1).all()


def test_a_balancer_that_takes_no_budget_is_still_judged_against_it():
    loads = Loads.of([phase([4, 3, 2, 1], [1, 1, 1, 1], number=number) for number in range(2)])
    result = replay(loads, grid([*map(built_in, ["greedy", "trim"])], [1], [Limits(0), Limits(1)]))
    assert result.tables["totals"]["within_budget"].to_list() == [False, True, True]
    assert result.summary["recommended"]["strategy"] == "trim"


def test_a_percentage_is_of_all_objects_and_not_of_those_that_live_on():
    ended = np.arange(10) > 1
    phases = [phase([1] * 10, [0] * 10, ended=ended), phase([1, 1], [0, 0], number=1)]
    assert (
        replay(Loads.of(phases), [Setting(built_in("trim"), 1, Limits("10%"))]).tables["phases"]["migrations"].sum()
        == 1
    )


def test_the_bound_never_lies_above_a_result():
    phases = [phase([2, 2], [0, 1], number=number, unavailable=[1]) for number in range(2)]
    table = replay(Loads.of(phases), grid([*map(built_in, ["recorded", "trim"])], [1], [Limits()])).tables["phases"]
    assert table["load_bound"].to_list() == table["max_load"].to_list() == [2, 2, 2, 4]
