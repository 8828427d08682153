"""`auto` in a replay: it is causal, pays for its moves, and keeps its limits."""

from dataclasses import replace

import numpy as np
import pytest
from support import FIXTURES, RESOURCES, phase

from trimtab.analysis.placements.known_loads import balance
from trimtab.analysis.replay.causal import Replayer, Setting, Step
from trimtab.analysis.replay.pricing import Pricing
from trimtab.analysis.replay.totals import grid, replay
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.move_costs import MoveCosts
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.auto.forecast import Forecaster
from trimtab.balancers.strategies.auto.outlook import soft_maximum
from trimtab.errors import InputError
from trimtab.model.loads import Blocks, Costs, Loads, ObjectMessages
from trimtab.readers.traces import read_loads
from trimtab.support import jit

AUTO = built_in("auto")


def replayed(phases, cost=0.0, budget="unlimited", strategy="auto", byte_cost=0.0):
    numbered = [replace(one, id=number) for number, one in enumerate(phases)]
    return replay(
        Loads.of(numbered),
        [Setting(built_in(strategy), 1, Limits(budget))],
        Pricing(MoveCosts(move=cost, byte=byte_cost)),
    ).tables["phases"]


def placements(phases, budget="unlimited"):
    replayer = Replayer(Setting(AUTO, 1, Limits(budget)), costs=MoveCosts(move=0.01))
    step = None
    found = []
    for one in phases:
        step = Step.after(step, one, Problem.of(one))
        row = replayer.run(step)
        assert row["within_budget"]
        assert not row["stranded"]
        assert (replayer.mapping == one.home)[~one.migratable].all()
        found.append(replayer.mapping.tolist())
    return found


def with_limit(made, limit):
    return replace(made, pes=replace(made.pes, memory=np.full(len(made.pes), float(limit))))


def restless(seed, phases=7):
    """Objects and PEs come and go, speeds differ, and the first object is pinned."""
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, 0.7, 30)
    made = []
    for number in range(phases):
        pes = 4 if number == 3 else 6
        present = np.flatnonzero((rng.random(30) < 0.9) | (np.arange(30) == 0))
        load = sizes[present] * rng.lognormal(0, 0.3, len(present))
        machine = {"speed": [1, 2, 1, 0.5, 1, 1][:pes], "background": rng.random(pes).tolist()}
        ended = rng.random(len(present)) < 0.05
        made.append(phase(load, present % 3, pes, number, present.astype(str).tolist(), [0], ended=ended, **machine))
    return made


@pytest.mark.parametrize("seed", range(8))
def test_changing_later_phases_never_changes_an_earlier_decision(seed):
    phases = restless(seed)
    cut = [1, 2, 4, 5][seed % 4]  # in phase 3 PEs go, and the replay itself places their objects by their loads
    # The first changed phase keeps its objects, so that the placement made for it can be compared too.
    reloaded = replace(phases[cut], load=phases[cut].load[::-1] * 3)
    changed = placements([*phases[:cut], reloaded, *restless(seed + 100)[cut + 1 :]])
    assert changed[: cut + 1] == placements(phases)[: cut + 1]
    assert changed != placements(phases)


@pytest.mark.parametrize("budget", [0, 1, 3, "10%"])
def test_a_budget_is_kept(budget):
    phases = [phase(np.arange(1, 21), [0] * 20, 4)] * 3
    assert replayed(phases, budget=budget)["migrations"].max() == AUTO.allowed(Limits(budget), 20)
    assert len(placements(restless(0), budget)) == 7


def test_python_and_compiled_code_agree(monkeypatch):
    found = []
    for mode in (jit.Mode.PYTHON, jit.Mode.COMPILED):
        monkeypatch.setattr(jit, "mode", lambda mode=mode: mode)
        found.append(placements(restless(1)))
    assert found[0] == found[1]


@pytest.mark.parametrize(("cost", "migrations"), [(0.1, [0, 1, 0, 0, 0]), (2.5, [0, 0, 0, 1, 0]), (5, [0] * 5)])
def test_a_move_is_made_once_its_saving_has_lasted_long_enough_to_pay(cost, migrations):
    # Moving one object saves 1 s a phase.
    assert replayed([phase([1, 1], [0, 0])] * 5, cost)["migrations"].to_list() == migrations


def test_the_bytes_of_a_move_count_towards_its_price():
    made = phase([1, 1], [0, 0], memory=np.array([900.0, 100]), costs=Costs(byte=0.01))
    assert replayed([made] * 5, byte_cost=0.01)["memory_moved"].sum() == 100


def test_tied_pes_are_relieved_together_and_speeds_count():
    tied = phase([1] * 16, np.arange(16) // 2, pes=16)
    assert replayed([tied] * 4, cost=0.1)["max_load"].iloc[-1] == 1
    assert replayed([phase([1] * 8, [0] * 8, speed=[1, 3])] * 4)["max_load"].iloc[-1] == 2


def test_noise_is_soon_left_alone():
    rng = np.random.default_rng(0)
    phases = [phase(rng.lognormal(0, 0.5, 128), np.arange(128) % 8, 8) for _ in range(12)]
    ours = replayed(phases, 0.05)["migrations"]
    assert ours[6:].sum() < replayed(phases, strategy="refine")["migrations"][6:].sum() / 4


def test_objects_that_never_recur_are_soon_left_alone():
    phases = [phase([1, 1], [0, 0], names=[f"a{number}", f"b{number}"]) for number in range(4)]
    assert replayed(phases)["migrations"][2:].sum() == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "made", [phase([0, 0], [0, 0]), phase([1, 2], [0, 0], pinned=[0, 1]), phase([1, 2], [0, 0], pes=1)]
)
def test_with_nothing_to_gain_nothing_moves(made):
    assert replayed([made] * 4)["migrations"].sum() == 0


def test_an_unavailable_pe_is_emptied_at_any_price():
    table = replayed([phase([1, 1], [0, 1], unavailable=[1])] * 2, cost=100)
    assert table[["migrations", "stranded"]].sum().to_list() == [1, 0]
    with pytest.raises(InputError, match="phase 0: auto cannot run: the processor PE 1 is unavailable"):
        replayed([phase([1, 1], [0, 1], pinned=[1], unavailable=[1])] * 2)


def test_a_swap_keeps_the_memory_limit_that_a_move_would_break():
    table = replayed(list(read_loads(FIXTURES / "loads/capacity")))
    assert table["max_load"].to_list() == [8, 5, 5]
    assert not table["memory_excess"].any()


def test_a_broken_memory_limit_is_mended_at_any_price():
    made = with_limit(phase([1, 1, 2], [0, 0, 1], memory=np.array([6.0, 6, 1])), 8)
    assert replayed([made] * 3, cost=100)["memory_excess"].to_list() == [4, 0, 0]


def test_objects_that_share_a_block_fit_where_two_copies_would_not():
    blocks = Blocks(np.zeros(4, int), np.array([0]), np.array([8.0]), np.array([0]))
    table = replayed([with_limit(phase([1] * 4, [0] * 4, blocks=blocks), 8)] * 2)
    assert table["max_load"].to_list() == [4, 2]
    assert not table["memory_excess"].any()


def test_room_is_left_for_memory_that_keeps_growing():
    # From the third phase on, a move would pay and just fit, but the pinned object takes 2 more in each phase.
    phases = [
        with_limit(phase([1, 1, 0], [0, 0, 1], pinned=[2], memory=np.array([3.0, 3, 2 * number])), 8)
        for number in range(4)
    ]
    assert not replayed(phases, cost=2.5)["memory_excess"].any()


def test_objects_that_talk_stay_together():
    messages = ObjectMessages(np.array([0, 2]), np.array([1, 3]), np.array([5.0, 5.0]), np.ones(2))
    table = replayed([phase([1] * 4, [0] * 4, messages=messages, costs=Costs(byte=1))] * 3, cost=0.1)
    assert table["max_time"].to_list() == [4, 2, 2]


def test_it_has_no_period_and_with_known_loads_it_is_trim():
    assert [setting.labels for setting in grid([AUTO], [2, 4], [Limits()])] == [("auto", 1, "unlimited")]
    loads = Loads.of([phase([7, 5, 2, 4, 2, 3, 1], [0, 0, 0, 1, 1, 2, 2], 3)])
    assert balance(loads, AUTO, Limits()).tables["summary"]["max_load"].to_list() == [8]


def test_on_the_example_it_beats_trim_with_fewer_migrations():
    phases = list(read_loads(RESOURCES / "stencil3d"))
    ours = replayed(phases, 0.002)
    theirs = replayed(phases, 0.002, "5%", "trim")
    assert ours["max_time"].sum() < theirs["max_time"].sum()
    assert ours["migrations"].sum() < theirs["migrations"].sum()


def test_the_soft_maximum_by_hand():
    assert soft_maximum(np.array([10.0, 10.0]), 1) == pytest.approx(10 + np.log(2))
    assert soft_maximum(np.array([10.0, 5.0]), 0) == 10


@pytest.mark.parametrize("kind", ["alternating", "rising", "bursty"])
def test_the_forecast_learns_how_loads_change(kind):
    rng = np.random.default_rng(0)
    one, other = 1 + rng.random((2, 200))
    usual = {
        "alternating": [one, other] * 6,
        "rising": [50 + (one - one.mean()) * number for number in range(12)],
        "bursty": [one] * 12,
    }[kind]
    bursts = 3 * (rng.random((11, 200)) < 0.03) if kind == "bursty" else 0
    seen = np.array(usual[:-1]) + bursts
    forecaster = Forecaster()
    for number, values in enumerate(seen):
        forecaster.observe(values, np.arange(200) if number else np.full(200, -1))
    assert np.std(forecaster.forecast - usual[-1]) < np.std(seen[-1] - usual[-1]) / 3
