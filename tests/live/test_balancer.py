"""The live balancer, in a made-up run whose moves have a known cost."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab import api, live
from trimtab.errors import InputError

OBJECTS = np.arange(64)


def hot_spot(phase, drift):
    return 0.008 + 0.06 * np.exp(-(((OBJECTS - 8 - drift * phase) / 6.4) ** 2))


def run(strategy, move_s, drift=1, state_bytes=None, out=None, phases=10, step_s=0.0, start_up_s=0.0, **options):
    """Return the run's time, and its moves."""
    balancer = live.Balancer(strategy, pes=8, out=out, **options)
    homes, moves, total_s, migrations = OBJECTS // 8, {}, 0.0, 0
    for phase in range(phases):
        homes[list(moves)] = list(moves.values())
        loads_s = hot_spot(phase, drift)
        wall_s = np.bincount(homes, loads_s).max() + step_s * bool(moves) + move_s * len(moves)
        total_s, migrations = total_s + wall_s, migrations + len(moves)
        moves = balancer.after_phase(OBJECTS, homes, loads_s, wall_s + start_up_s * (phase == 0), state_bytes)
    return total_s, migrations


def test_moves_are_given_by_the_objects_own_names():
    balancer = live.Balancer("trim", pes=2)
    assert balancer.after_phase([("a", 0), "b", 7], [0, 0, 1], [5, 3, 1]) == {"b": 1}


def test_pinned_objects_a_budget_and_a_period_are_kept():
    assert live.Balancer("trim", 2).after_phase("ab", [0, 0], [5, 3], migratable=[1, 0]) == {"a": 1}
    assert len(live.Balancer("trim", 4, max_moves=1).after_phase("abcd", [0] * 4, [1] * 4)) == 1
    every_other = live.Balancer("trim", 2, period=2)
    assert [len(every_other.after_phase("ab", [0, 0], [1, 1])) for _ in range(4)] == [0, 1, 0, 1]


@pytest.mark.parametrize("state_bytes", [None, 65536])
def test_auto_gains_where_moves_are_cheap(state_bytes):
    assert run("auto", 0.002, state_bytes=state_bytes)[0] < 0.65 * run("none", 0)[0]


@pytest.mark.parametrize("drift", [0, 1, 6])
def test_auto_does_not_ruin_a_run_with_heavy_objects(drift):
    unbalanced_s = run("none", 0, drift)[0]
    assert run("auto", 0.3, drift, state_bytes=4 << 20)[0] <= 1.05 * unbalanced_s
    assert run("auto", 0.3, drift)[0] <= unbalanced_s + 0.3  # with no sizes, one move finds out


def test_auto_finds_out_in_a_long_run_that_heavy_objects_move_cheaply():
    assert run("auto", 0.002, 0, 4 << 20, phases=300)[0] < 0.7 * run("none", 0, 0, phases=300)[0]


def test_a_slow_start_does_not_make_moves_look_free():
    assert run("auto", 0.3, phases=30, start_up_s=5)[0] <= 1.05 * run("none", 0, phases=30)[0]


def test_auto_starts_from_the_costs_that_it_is_given():
    assert run("auto", 0.002, state_bytes=4 << 20)[1] == 0
    assert run("auto", 0.002, state_bytes=4 << 20, migration_cost=0.002)[0] < 0.5 * run("none", 0)[0]


def test_one_huge_object_does_not_keep_the_others_from_being_tried():
    balancer = live.Balancer("auto", 2)
    moves = [balancer.after_phase("abc", [0] * 3, [0.01] * 3, 0.03, [1e9, 1e6, 1e6]) for _ in range(300)]
    assert set().union(*moves) in ({"b"}, {"c"})


def test_a_cheap_small_move_does_not_vouch_for_large_ones():
    balancer = live.Balancer("auto", 2)
    homes = np.zeros(8, int)
    for _ in range(30):
        loads_s = np.full(8, 0.05)
        moves = balancer.after_phase(range(8), homes, loads_s, np.bincount(homes, loads_s).max(), [1e6] + 7 * [1e8])
        homes[list(moves)] = list(moves.values())
    assert homes.tolist() == [1] + 7 * [0]


def test_any_names_and_an_empty_phase_can_be_replayed(tmp_path):
    names = [1, "1", " 1", "", "1 (2)"]
    balancer = live.Balancer("none", 2, tmp_path)
    for present in (names, [], names):
        balancer.after_phase(present, [0] * len(present), [1] * len(present), 5)
    assert api.replay(tmp_path, strategies="none", causal_only=True).summary["objects"] == 5


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.sampled_from(["auto", "trim", "greedy", "refine", "greedy-refine"]), st.integers(0, 1000))
def test_only_present_objects_move_and_only_to_other_pes(strategy, seed):
    random = np.random.default_rng(seed)
    balancer = live.Balancer(strategy, pes=3)
    homes = {}
    for phase in range(5):
        homes = {name: pe for name, pe in homes.items() if random.random() < 0.8}
        homes |= {(phase, new): 0 for new in range(random.integers(5))}
        moves = balancer.after_phase(homes, list(homes.values()), random.exponential(size=len(homes)))
        assert all(pe in {0, 1, 2} - {homes[name]} for name, pe in moves.items())
        homes |= moves


def test_its_trace_gives_the_replay_the_costs_that_the_run_paid(tmp_path):
    total_s, migrations = run("trim", 0.004, out=tmp_path / "loads", step_s=0.03, state_bytes=100)
    result = api.replay(tmp_path / "loads", strategies=["recorded", "none", "greedy"], causal_only=True)
    assert (result.summary["step_cost"], result.summary["migration_cost"]) == pytest.approx((0.03, 0.004))
    totals = result.tables["totals"].set_index("strategy")
    assert totals.loc["recorded", ["total_time", "migrations"]].to_list() == pytest.approx([total_s, migrations])
    assert totals.loc["greedy", "total_time"] == pytest.approx(run("greedy", 0.004, step_s=0.03)[0], rel=0.02)


def test_a_trace_is_never_overwritten_and_its_names_stay_text(tmp_path):
    live.Balancer("none", 2, tmp_path).after_phase(["=1+1", "a,b"], [0, 0], [1, 2])
    with pytest.raises(InputError, match="never overwritten"):
        live.Balancer("none", 2, tmp_path)
    assert pd.read_csv(tmp_path / "objects.csv")["object"].to_list() == ["'=1+1", "a,b"]


def fails(problem):
    raise KeyError("no such thing")


def off_the_machine(problem):
    return problem.home + 9


def loses_one(problem):
    return problem.home[1:]


@pytest.mark.parametrize("function", [fails, off_the_machine, loses_one])
def test_a_faulty_balancer_is_named(function):
    with pytest.raises(InputError, match=function.__name__):
        live.Balancer(function, 2).after_phase("ab", [0, 0], [1, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("aa", [0, 1], [1, 1]), "'a' 2 times"),
        (("ab", [0, 2], [1, 1]), "the PEs are 0 to 1"),
        (("ab", [0, 1], [1]), "each of the 2 objects"),
        (("ab", [0, 1], [1, np.nan]), "loads_s has nan"),
        (("ab", [0, 1], [1, 1], -1), "wall_s"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        live.Balancer("trim", 2).after_phase(*arguments)


@pytest.mark.slow
def test_the_import_is_light_and_nothing_is_loaded_or_compiled_in_mid_run(tmp_path):
    program = f"""
import sys
import numpy
from trimtab import live
assert not {{"pandas", "numba", "scipy", "pyarrow"}} & set(sys.modules)
balancer = live.Balancer("auto", 16, {str(tmp_path)!r})
from numba.core import event
loaded = set(sys.modules)
with event.install_recorder("numba:compiler_lock") as compiled:
    for phase in range(6):
        balancer.after_phase(range(5000), numpy.arange(5000) % 15, numpy.random.default_rng(phase).random(5000), 1, 9)
assert not compiled.buffer and set(sys.modules) == loaded, (len(compiled.buffer), set(sys.modules) - loaded)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
