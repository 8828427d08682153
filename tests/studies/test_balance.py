"""Balancing with known loads, on cases worked by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import phase

from trimtab.analysis.placements import format_1
from trimtab.analysis.placements.known_totals import advise, best_known, known_totals
from trimtab.balancers.balancer import Balancer, built_in, without_limits
from trimtab.errors import InputError
from trimtab.model.loads import FOREIGN, Loads
from trimtab.studies.balance.findings import findings
from trimtab.studies.balance.options import Balance
from trimtab.studies.balance.run import run


def placing(*mapping):
    return Balancer("mine", without_limits(lambda problem: np.array(mapping)))


def balanced(phases, balancer, capacity=None, **options):
    loads = replace(Loads.of(phases), pe_capacity=capacity)
    return run(Balance(trace="t", strategy="none", **options), [balancer], loads, 1)


def first_row(result):
    return result.tables["summary"].iloc[0]


def test_the_sums_and_bounds_of_two_phases():
    # Moving all but the first object gives 5 | 3 + 1 + 1 and then 2 | 4 + 1 + 1, where the even loads are 5 and 4.
    # One move would have done each time: that of the 5, and then that of the 4.
    phases = [phase([5, 3, 1, 1], [0, 0, 0, 0]), phase([2, 4, 1, 1], [0, 0, 0, 0], number=1)]
    result = balanced(phases, placing(0, 1, 1, 1))
    assert findings(result).findings == [
        "Use this placement by mine: a model predicts that it takes the busiest processor's load, summed over 2 phases "
        "(time steps), from 18.0 to 11.0 s, by moving 6 objects. "
        "This takes the loads as known in advance; `trimtab replay` tests a balancer that knows only the past.",
        "No balancer could go below 9.00 s, and none could match this result with fewer than 2 moves.",
    ]
    assert advise(result).max_load == 5 + 6
    assert result.notes == []


@pytest.mark.parametrize(
    ("recorded", "mapping", "options", "answer"),
    [
        (phase([2, 1], [0, 0]), (0, 0), {}, "Keep the recorded placement, or try another balancer or budget"),
        (phase([2, 1], [0, 1]), (1, 0), {}, "Keep the recorded placement, since mine's is no faster"),
        (phase([2, 1], [0, 1]), (0, 0), {}, "Keep the recorded placement, since mine's is no faster"),
        (phase([2, 1], [0, 0]), (0, 1), {"max_moves": 0}, "Use this placement by mine, but only if you can move more"),
        (phase([2, 1], [0, 0], unavailable=[1]), (0, 1), {}, "Do not use this placement by mine, which leaves objects"),
        (phase([2, 1], [0, 0], pinned=[1]), (0, 1), {}, "Do not use this placement by mine, which moves objects"),
        (phase([2, 1], [0, 1], unavailable=[1]), (0, 0), {}, "Use this placement by mine, though it is no faster"),
        (phase([2, 1], [0, FOREIGN]), (0, 1), {}, "Use this placement by mine, though it is no faster"),
        (
            phase([1, 1, 2], [0, 0, 1], memory=np.array([6.0, 6, 1])),
            (0, 1, 1),
            {"max_memory": 8},
            "Use this placement by mine, though it is no faster",
        ),
    ],
)
def test_the_first_sentence_says_whether_to_use_the_placement(recorded, mapping, options, answer):
    assert findings(balanced([recorded], placing(*mapping), **options)).findings[0].startswith(answer)


def test_a_result_that_does_not_say_whether_objects_had_to_move():
    result = balanced([phase([2, 1], [0, 1])], placing(0, 0))
    result.summary["needs_moves"] = None
    assert findings(result).findings[0].startswith("Use this placement by mine only if some objects have to move")


def test_each_strategys_totals_and_the_best_that_kept_its_budget_in_every_phase():
    phases = pd.DataFrame(
        {
            "strategy": ["wild", "wild", "tame", "tame"],
            "max_load": [1, 2, 3, 4],
            "within_budget": [True, False, True, True],
            "memory_moved": [10, 20, 5, np.nan],
            "over_capacity": [1, 2, 0, 0],
        }
    ).assign(budget="1", max_load_before=9, load_bound=1, migrations=1, migrations_bound=1)
    phases = phases.assign(**format_1.KNOWN_LOADS)
    totals = known_totals(phases)[["strategy", "max_load", "within_budget", "memory_moved", "over_capacity"]]
    assert totals.to_numpy().tolist() == [["wild", 1 + 2, False, 10 + 20, 2], ["tame", 3 + 4, True, 5, 0]]
    assert best_known(phases).strategy == "tame"


def test_the_bound_on_the_load_knows_the_budget():
    # With one move, at best a 3 leaves the 12.
    result = balanced([phase([3, 3, 3, 3], [0, 0, 0, 0], pes=4)], built_in("trim"), max_moves="25%")
    assert first_row(result)[["max_load", "load_bound", "migrations", "within_budget"]].to_list() == [9, 9, 1, True]
    assert [result.summary[key] for key in ("strategy", "budget", "unit")] == ["trim", "25%", "s"]


def test_each_flaw_is_counted_in_phases():
    # The first phase has no flaw: one move is allowed, and it gives 2 | 2.
    sound = phase([2, 1, 1], [0, 0, 1], pes=3)
    flawed = phase([2, 2, 2], [0, 0, 0], pes=3, number=1, pinned=[2], unavailable=[1])
    result = balanced([sound, flawed], placing(0, 1, 1), max_moves=1, max_load=2)
    assert result.tables["summary"][["stranded", "pinned_moved"]].to_numpy().tolist() == [[0, 0], [2, 1]]
    assert result.notes == [
        "mine broke its budget of moves in 1 of 2 phases.",
        "mine did not reach the load asked for in 1 of 2 phases.",
        "mine left objects on an unavailable processor, or on none, in 1 of 2 phases.",
        "mine moved objects that may not move in 1 of 2 phases.",
    ]


def test_coverage_is_told_as_its_mean_and_its_worst():
    phases = [phase([1], [0], coverage=0.5), phase([1], [0], number=1, coverage=0.9)]
    [note] = balanced(phases, placing(0)).notes
    assert "for 70.0% of the time" in note
    assert "(50.0% in the worst phase)" in note


@pytest.mark.parametrize(("capacity", "pushed"), [(None, np.nan), (2, 1), (3, 0)])
def test_a_pe_that_was_past_its_capacity_already_is_not_pushed_over_it(capacity, pushed):
    # 8 | 0 becomes 5 | 3.
    row = first_row(balanced([phase([5, 3], [0, 0])], placing(0, 1), capacity))
    assert [row["over_capacity"], row["memory_moved"]] == pytest.approx([pushed, np.nan], nan_ok=True)


@pytest.mark.parametrize(("presence", "pushed"), [(None, 1), (np.array([1, 0.5, 1]), 0)])
def test_memory_counts_for_as_long_as_it_is_held(presence, pushed):
    # The 8 bytes that move are too many for a PE of 4, unless they are held for only half of the phase.
    recorded = phase([1, 1, 1], [0, 0, 0], pes=3, memory=np.array([1, 8, np.nan]), presence=presence)
    recorded = replace(recorded, pes=replace(recorded.pes, memory=np.array([16, 4, 4])))
    row = first_row(balanced([recorded], placing(0, 1, 1)))
    assert [row["over_capacity"], row["memory_moved"]] == [pushed, 8]


def test_the_mapping_has_the_pes_ids_and_keeps_a_foreign_object_foreign():
    recorded = phase([1, 1, 4], [0, 0, FOREIGN], number=7, names="abc")
    recorded = replace(recorded, pes=replace(recorded.pes, ids=np.array([10, 20])))
    result = balanced([phase([9], [0]), recorded], placing(0, 1, FOREIGN), phase=7)
    assert result.tables["mapping"].to_numpy().tolist() == [[7, "a", 10], [7, "b", 20], [7, "c", FOREIGN]]
    assert first_row(result)["max_load_before"] == 2
    assert result.notes[0].startswith("Some objects arrive from outside")


def test_what_cannot_be_balanced_is_refused():
    with pytest.raises(InputError, match="no phase 5; its 3 phases run from 2 to 4"):
        balanced([phase([1], [0], number=number) for number in (2, 3, 4)], placing(0), phase=5)
    with pytest.raises(InputError, match=r"phase 0: no processor \(PE\) is available"):
        balanced([phase([1], [0], unavailable=[0, 1])], placing(0))
    with pytest.raises(InputError, match="vt traces only"):
        balanced([phase([1], [0])], placing(0), write_vt=True)
