"""What a replay charges for moves, and what it advises where that is unknown, on cases worked by hand."""

import numpy as np
import pandas as pd
import pytest

from trimtab import api
from trimtab.errors import InputError


def crowded(load_s, phases=6, **columns):
    """Two objects on the first of two PEs. One move saves `load_s` in each phase but the first."""
    rows = [(phase, name, pe, load) for phase in range(phases) for name, pe, load in objects_of(load_s)]
    return pd.DataFrame(rows, columns=["phase", "object", "pe", "load"]).assign(**columns)


def objects_of(load_s):
    return [("a", 0, load_s), ("b", 0, load_s), ("c", 1, 0.0)]


def test_the_three_costs_add_up():
    costs = {"step_cost": 0.1, "migration_cost": 0.5, "migration_byte_cost": 0.001}
    [total] = api.replay(crowded(1.0, state_bytes=200), strategies="trim", **costs).tables["totals"].itertuples()
    assert (total.balancings, total.migrations) == (5, 1)
    assert total.total_time == pytest.approx(2 + 5 + 5 * 0.1 + 0.5 + 0.2)
    assert total.break_even_s == pytest.approx(5 - 5 * 0.1)


def test_a_cost_for_bytes_needs_sizes():
    with pytest.raises(InputError, match="state_bytes"):
        api.replay(crowded(1.0), migration_byte_cost=0.001)


def test_with_no_cost_known_a_move_that_pays_at_any_is_recommended():
    result = api.replay(crowded(1.0))
    best = result.summary["recommended"]
    assert (result.summary["cost_basis"], best["migrations"], best["break_even_s"]) == ("unknown", 1, 5)
    assert "It stops paying once a move costs 5.00 s. To measure it" in api.findings(result)[0]


@pytest.mark.parametrize(("sizes", "migrations"), [({}, 0), ({"state_bytes": 4 << 20}, 0), ({"state_bytes": 1000}, 1)])
def test_a_small_gain_is_recommended_only_if_the_objects_are_known_to_be_small(sizes, migrations):
    result = api.replay(crowded(0.01, **sizes))
    best = result.summary["recommended"]
    assert (best["migrations"], best["break_even_s"]) == (migrations, pytest.approx(0.05))
    assert api.findings(result)[0].startswith("Use " if migrations else "Do not balance before you know")


def recorded(folder, moves_before, excess_s, size_of=lambda number: 0):
    """Write a run of idle objects, of which the first few change their PE before each phase."""
    numbers = np.arange(20)
    homes = np.cumsum([numbers < moves for moves in moves_before], axis=0) % 2
    rows = [(phase, number, pe, 0.0, size_of(number)) for (phase, number), pe in np.ndenumerate(homes)]
    rows += [(phase, "fixed", 2, 1.0, 0) for phase in range(len(homes))]
    pd.DataFrame(rows, columns=["phase", "object", "pe", "load", "state_bytes"]).to_csv(
        folder / "objects.csv", index=False
    )
    pd.DataFrame({"wall_s": 1 + np.array(excess_s)}).to_csv(folder / "phases.csv", index_label="phase")
    return api.replay(folder, strategies="recorded", causal_only=True)


def test_planted_costs_are_fitted(tmp_path):
    moves = np.array([0, 1, 5, 0, 12, 20, 2, 9, 16])
    size_bytes = np.array([sum(number**2 for number in range(count)) for count in moves])
    excess_s = 0.01 + 0.07 * (moves > 0) + 0.002 * moves + 1e-5 * size_bytes
    result = recorded(tmp_path, moves, excess_s, lambda number: number**2)
    assert result.tables["costs"]["estimate"].to_list() == pytest.approx([0.01, 0.07, 0.002, 1e-5])
    assert result.tables["totals"]["total_time"].item() == pytest.approx(9 + excess_s.sum())


def test_balancings_that_are_all_alike_show_only_the_sum_of_their_costs(tmp_path):
    costs = recorded(tmp_path, [0, 10, 10, 10, 10], [0, 0.1, 0.1, 0.1, 0.1]).tables["costs"].set_index("cost")
    assert costs.loc[["step_cost", "migration_cost"], "estimate"].to_list() == pytest.approx([0.05, 0.005], rel=1e-3)
    assert costs.loc["step_cost", "low"] == costs.loc["migration_cost", "low"] == 0
    assert costs.loc["migration_cost", "high"] >= 0.01


def test_a_dear_first_balancing_does_not_make_each_move_dearer(tmp_path):
    moves = np.array([0, 20, 5, 3, 8, 2, 6])
    summary = recorded(tmp_path, moves, 0.002 * moves + 0.6 * (moves == 20)).summary
    assert (summary["migration_cost"], summary["step_cost"]) == pytest.approx((0.002, 0.1), rel=1e-3)


def test_the_intervals_hold_the_planted_cost(tmp_path):
    random = np.random.default_rng(0)
    held = 0
    for _ in range(20):
        moves = np.append(0, random.integers(0, 20, 11))
        excess_s = (0.01 + 0.05 * (moves > 0) + 0.003 * moves) * random.lognormal(0, 0.15, 12)
        cost = recorded(tmp_path, moves, excess_s).tables["costs"].set_index("cost").loc["migration_cost"]
        held += cost["low"] <= 0.003 <= cost["high"]
    assert held >= 17


def test_wall_times_without_moves_leave_the_cost_unknown(tmp_path):
    assert recorded(tmp_path, [0, 0, 0], [0.1, 0.1, 0.1]).summary["cost_basis"] == "unknown"


def test_a_table_of_phases_may_have_only_its_header(tmp_path):
    assert recorded(tmp_path, [0, 1], []).summary["cost_basis"] == "unknown"


def test_wall_times_in_another_unit_are_an_error(tmp_path):
    with pytest.raises(InputError, match="Give both in seconds"):
        recorded(tmp_path, [0, 1], [-0.999, -0.999])


def test_an_empty_size_is_the_objects_last(tmp_path):
    crowded(1.0, phases=2, state_bytes=[7, 8, 9, None, 5, None]).to_csv(tmp_path / "objects.csv", index=False)
    assert api.read_loads(tmp_path)["objects"]["memory"].to_list() == [7, 8, 9, 7, 5, 9]


def test_a_wall_time_of_no_phase_is_an_error(tmp_path):
    with pytest.raises(InputError, match="phase 2 has no objects"):
        recorded(tmp_path, [0, 1], [0, 0, 0])
