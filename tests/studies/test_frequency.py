"""The frequency-aware replay, on cases worked by hand."""

import numpy as np
import pytest
from cpi_runs import studied, with_share
from support import phase

from trimtab.errors import InputError
from trimtab.model.loads import Loads
from trimtab.studies.frequency.advice import Losses, losses_in
from trimtab.studies.frequency.findings import findings
from trimtab.studies.frequency.options import FrequencyReplay
from trimtab.studies.frequency.run import run
from trimtab.studies.frequency.views import VIEWS, two_term

SECOND_PE_AT_HALF_SPEED = [{"ghz": 1.5, "pes": [1]}]


def modelled(phases, frequencies=SECOND_PE_AT_HALF_SPEED, stall_share=0.5, cpi_studies=None, **more):
    options = FrequencyReplay(
        trace="t", reference_ghz=3, frequencies=frequencies, stall_share=stall_share, spreads=[0.5], **more
    )
    return run(options, Loads.of(phases), cpi_studies or {})


def ten_objects(phases):
    return [phase([1] * 10, [0] * 10, number=number) for number in range(phases)]


def column(result, table, name, mode):
    rows = result.tables[table]
    return rows[name][rows["mode"] == mode].to_list()


def test_what_each_view_loses():
    # Each object takes 1 s on the first PE, and 0.5 / 0.5 + 0.5 = 1.5 s on the second.
    # Knowing that, 6 | 4 objects take 6 s. By wall time, 5 | 5 seem even, and take 7.5 s.
    # By time x speed they seem to take 2 s there, so 7 | 3 seem best, and take 7 s.
    # A causal replay adds the first phase's 10 s to each: 17.5 / 16 and 17 / 16.
    result = modelled(ten_objects(2))
    assert column(result, "totals", "total_time", "known loads") == [15, 14, 12]
    assert column(result, "totals", "migrations", "known loads") == [10, 6, 8]
    assert column(result, "totals", "total_time", "causal") == [17.5, 17, 16]
    assert column(result, "totals", "migrations", "causal") == [5, 3, 4]
    # With no stall, 5 | 5 take 10 s where 7 | 3 take 7. With only stall, 7 | 3 take 7 s where 5 | 5 take 5.
    section = findings(result)
    assert section.findings == [
        "In this model it pays to tell the balancer both the processors' clock speeds and how much of each load they "
        "do not affect. That is not measured, and rests on a stall share of 0.50 (assumed): "
        "the part of a load, such as waiting for memory, that a faster clock does not shorten. "
        "Run once, with the loads known, a balancer that ignores clock speeds makes the run 25.0% longer than one that "
        "knows speeds and stalls. One that scales all loads by clock speed, as Charm++ does, makes it 16.7% longer.",
        "Run again and again on past loads, a balancer can correct its errors. Then ignoring the clock makes the run "
        "9.4% longer, and scaling by it 6.2% longer.",
        "Over all the stall shares and ranges of speed in the figure, "
        "ignoring the clock costs up to 42.9%, and scaling by it up to 40.0%.",
    ]
    assert section.numbers == {"wall-time-lost-pct": "25.0 (model)", "time-x-speed-lost-pct": "16.7 (model)"}
    assert losses_in("causal", result.tables["totals"]) == Losses(wall_time_pct=9.375, time_x_speed_pct=6.25)


@pytest.mark.parametrize(
    ("stall_share", "advice"),
    [(0, "have the balancer scale its loads by them."), (1, "give it the measured times alone.")],
)
def test_the_simplest_view_that_loses_nothing_is_advised(stall_share, advice):
    assert advice in findings(modelled(ten_objects(2), stall_share=stall_share)).findings[0]


@pytest.mark.parametrize(
    ("losses", "view"), [((0.9, 5), "wall time"), ((1, 0.9), "time x speed"), ((1, 1), "both terms")]
)
def test_a_loss_of_one_percent_counts(losses, view):
    assert Losses(*losses).simplest_good_view == view


def test_a_loss_that_repeated_balancing_corrects_is_no_reason_to_tell_the_speeds():
    # After 5 | 5, the objects on the slow PE are measured as slow, and the balancer soon settles on 6 | 4.
    result = modelled(ten_objects(40))
    assert losses_in("known loads", result.tables["totals"]).wall_time_pct == 25
    assert "matter to one balancing, but hardly if it is repeated, so balance often." in findings(result).findings[0]


def test_equal_frequencies_give_no_advice():
    answer = findings(modelled(ten_objects(1), frequencies=[{"ghz": 2}])).findings[0]
    assert answer.startswith("In this model all processors run at one frequency, so there is nothing to compare")


def test_a_trace_with_no_load_gets_no_percentages():
    assert findings(modelled([phase([0, 0], [0, 0])])).findings == ["The trace holds no load."]


@pytest.mark.parametrize(("view", "on_the_fast_pe"), [("wall time", 7), ("time x speed", 1.75), ("both terms", 2.5)])
def test_what_each_view_expects_of_a_move_to_a_faster_pe(view, on_the_fast_pe):
    # Work of 3 and a stall of 1 take 3 / 0.5 + 1 = 7 s at home.
    # Four times the speed gives 7 / 4, or in truth 3 / 2 + 1.
    seen = VIEWS[view](two_term(phase([4], [0]), np.array([0.5, 2]), 0.25))
    assert seen.max_load(np.array([0])) == 7
    assert seen.max_load(np.array([1])) == on_the_fast_pe


def test_speed_matters_while_any_object_has_work_that_scales():
    # On a PE of twice the speed, the object that only stalls still takes 4 s, and the other 2 s.
    seen = VIEWS["both terms"](two_term(phase([4, 4], [0, 0]), np.array([1, 2]), np.array([1, 0])))
    assert seen.max_load(np.array([1, 1])) == 4 + 2


@pytest.mark.parametrize(
    ("rules", "times"),
    [
        ([{"ghz": 1.5, "pes": [1], "from_phase": 20}], [1, 2, 2, 2]),
        ([{"ghz": 1.5, "pes": [1], "from_phase": 20, "to_phase": 30}], [1, 2, 2, 1]),
        ([{"ghz": 1.5, "pes": [0]}], [1, 1, 1, 1]),
        ([{"ghz": 1.5}, {"ghz": 6, "from_phase": 40}], [2, 2, 2, 0.5]),
    ],
)
def test_a_rule_applies_to_its_pes_from_its_first_phase_to_its_last(rules, times):
    # One object of 1 s at 3 GHz, with no stall, is pinned to the second PE.
    phases = [phase([1], [1], number=number, pinned=[0]) for number in (10, 20, 30, 40)]
    table = modelled(phases, rules, stall_share=0).tables["phases"]
    assert table.groupby("phase")["max_load"].agg(set).to_list() == [{time} for time in times]


def test_the_budget_and_the_period_bind():
    # Two moves, after the second phase, leave 8 | 2 objects under every view.
    result = modelled(ten_objects(3), budget=2, period=2)
    assert column(result, "totals", "total_time", "causal") == [10 + 10 + 8] * 3
    assert column(result, "totals", "total_time", "known loads") == [8 + 8 + 8] * 3
    assert result.tables["sweep"]["total_time"].to_list() == [8 + 8 + 8] * 15


def test_the_sweep_takes_four_phases_evenly():
    # Of seven phases they are the first, third, fifth and seventh: 1 + 4 + 16 + 64 s, on the PE of half speed.
    phases = [phase([2**number], [1], number=number, pinned=[0]) for number in range(7)]
    sweep = modelled(phases).tables["sweep"].drop_duplicates(["stall_share", "total_time"])
    assert sweep["stall_share"].to_list() == [0, 0.25, 0.5, 0.75, 1]
    assert sweep["total_time"].to_list() == [85 * 2, 85 * 1.75, 85 * 1.5, 85 * 1.25, 85]


def test_the_traces_shares_are_weighted_by_load():
    # (3 x 1 + 1 x 0 + 4 x 0.5) / (3 + 1 + 4) = 0.625
    phases = [
        phase([3, 1], [0, 0], stall_share=np.array([1, 0])),
        phase([4], [0], number=1, stall_share=np.array([0.5])),
    ]
    summary = modelled(phases, stall_share="trace").summary
    assert (summary["stall_share"], summary["share_basis"]) == (0.625, "from the trace")


def test_a_trace_with_no_load_has_no_stall():
    assert modelled([phase([0], [0])]).summary["stall_share"] == 0


def test_a_share_from_a_cpi_study():
    cpi = studied(with_share(0.25, threads="1") + with_share(0.75, threads="8"))
    asked = {"cpi": "c", "workload": "w", "where": {"threads": "8"}}
    summary = modelled([phase([1], [0])], stall_share=asked, cpi_studies={"c": cpi}).summary
    assert (summary["stall_share"], summary["share_basis"]) == pytest.approx((0.75, "counted"))


def test_what_the_trace_lacks_is_named():
    with pytest.raises(InputError, match=r"phase 0 has no processor \(PE\) 5"):
        modelled([phase([1], [0])], [{"ghz": 1, "pes": [7, 1, 5]}])
    with pytest.raises(InputError, match="needs a stall_share column"):
        modelled([phase([1], [0])], stall_share="trace")
