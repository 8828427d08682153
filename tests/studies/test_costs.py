"""The cost model and the memory limit, from the options to the tables, findings and figures."""

from dataclasses import replace

import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import FIXTURES

from trimtab import api
from trimtab.analysis.placements.cost_options import CostOptions
from trimtab.errors import InputError
from trimtab.studies import study_named

ODD = FIXTURES / "loads"


def trace(phases=1, **columns):
    """Two objects of 4 s share PE 0, and one sends the other 100 bytes. PE 1 is idle."""
    objects = pd.DataFrame({"object": ["a", "b"], "pe": 0, "load": 4.0, **columns})
    return {
        "objects": pd.concat(objects.assign(phase=number) for number in range(phases)),
        "pes": pd.DataFrame({"pe": [0, 1]}),
        "comm": pd.DataFrame({"src_object": ["a"], "dst_object": ["b"], "bytes": [100]}),
    }


def apart(problem):
    return [0, 1]


def drawn(result, kind_name):
    kind = study_named(result.study).figures()[kind_name]
    figure = Figure()
    kind.draw(figure, kind.rows(result), result)
    return figure


@pytest.mark.parametrize(("given", "size"), [(8e9, 8e9), ("8e9", 8e9), ("8GB", 8e9), ("1.5 gib", 1.5 * 2**30)])
def test_sizes(given, size):
    assert CostOptions.checked({"max-memory": given}, "here").max_memory == size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_memory": "8G"}, "such as 8GB or 8GiB"),
        ({"max_memory": True}, "such as 8GB or 8GiB"),
        ({"max_memory": "-8GB"}, "max_memory: Input should be greater than 0"),
        ({"byte_cost": -1}, "byte_cost: Input should be greater than or equal to 0"),
        ({"homing_cost": -1}, "homing_cost: Input should be greater than or equal to 0"),
        ({"max_memory": 5}, "limit of 5 bytes is below what one object needs: object b needs 6 bytes"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(InputError, match=message):
        api.balance(trace(memory=[2, 6]), "none", **options)


def test_an_option_that_changes_nothing_says_so():
    result = api.balance(trace()["objects"], "none", byte_cost=1, homing_cost=1)
    assert [note.partition(" has no effect")[0] for note in result.notes] == ["byte-cost", "homing-cost"]


def test_a_memory_limit_that_cannot_be_checked_is_refused():
    with pytest.raises(InputError, match="give them a column footprint"):
        api.balance(trace()["objects"], "trim", max_memory=1)


def test_time_counts_messages_and_homing_and_load_does_not():
    result = api.balance(trace(block="x", block_bytes=10), apart, byte_cost=0.01, homing_cost=0.2)
    [row] = result.tables["summary"].itertuples()
    assert (row.max_load, row.max_time_before, row.max_time, row.time_bound) == (4, 8, 4 + 1 + 2, 4)
    assert "the slowest processor's time from 8.00 to 7.00 s" in api.findings(result)[0]


def test_a_replay_charges_for_time_migrations_and_the_bytes_that_move():
    result = api.replay(trace(3, memory=50), strategies=[apart], byte_cost=0.01, migration_cost=0.25, causal_only=True)
    assert result.tables["phases"]["max_time"].to_list() == [8, 5, 5]
    [total] = result.tables["totals"].itertuples()
    assert (total.total_load, total.total_time) == (16, 18 + 0.25 + 0.5)


def test_a_placement_over_the_limit_is_the_first_finding():
    tables = trace(memory=[2e9, 6e9]) | {"pes": pd.DataFrame({"pe": [0, 7], "memory": [None, 4.5e9]})}
    result = api.balance(tables, apart, max_memory="8GB")  # the trace's own limit holds on PE 7
    assert api.findings(result)[0].startswith(
        "Do not use this placement by apart, which does not fit in memory: "
        "in phase 0 of the run, the processor PE 7 needs 6 GB, which is 1.50 GB over its limit."
    )
    assert result.tables["summary"]["over_capacity"].to_list() == [1]
    memory = drawn(result, "balanced-pes").axes[1]
    assert [max(line.get_ydata()) for line in memory.lines] == pytest.approx([100, 100 * 6 / 4.5, 100])


def test_without_a_limit_the_peak_is_told():
    sentence = api.findings(api.balance(trace(memory=[2e9, 6e9]), apart))[2]
    assert sentence.startswith("The fullest processor needs 6 GB of memory, against 8 GB without balancing. No limit")


def test_a_replay_names_the_setting_that_does_not_fit():
    result = api.replay(ODD / "capacity", strategies=["none", "greedy"], causal_only=True)
    assert result.tables["totals"]["within_memory"].to_list() == [True, False]
    assert "PE 1 needs 12 bytes, which is 4 bytes over its limit" in " ".join(api.findings(result))


def test_the_frontier_has_every_strategy_and_marks_what_does_not_fit():
    result = api.replay(ODD / "capacity", strategies=["greedy", "refine"], candidates=8)
    frontier = result.tables["frontier"].groupby("series")
    assert frontier.size()[["greedy", "refine", "greedy-refine"]].to_list() == [1, 1, 8]
    assert frontier["within_memory"].all()[["greedy", "trim"]].to_list() == [False, True]
    assert "over the memory limit" in [text.get_text() for text in drawn(result, "frontier").legends[0].texts]


def test_the_byte_cost_at_which_one_placement_stops_paying():
    result = api.balance(trace(), apart)  # 4 + 100 x 0.04 = 8
    assert result.summary["break_even_byte_cost"] == pytest.approx(0.04)
    assert "Once a byte costs over 0.04 s (a network slower than 25" in api.findings(result)[2]


def test_a_rerun_confirms_the_byte_cost_at_which_the_advice_changes():
    def replayed(byte_cost):
        return api.replay(trace(21, memory=500), strategies=["none", apart], byte_cost=byte_cost, causal_only=True)

    free = replayed(0)
    cost = 20 * 4 / (20 * 100 + 500)
    assert [rival["byte_cost"] for rival in free.summary["overtaking"]] == pytest.approx([cost])
    assert "The advice changes once a byte costs over 0.032 s" in " ".join(api.findings(free))
    assert replayed(0.99 * cost).tables["totals"]["total_time"].idxmin() == 1
    assert replayed(1.01 * cost).summary["recommended"]["strategy"] == "none"


def test_the_advice_never_changes_to_a_setting_that_does_not_fit():
    def stay(problem):
        return problem.home

    result = api.replay(trace(3, memory=6), strategies=["none", stay, apart], max_memory=8, causal_only=True)
    assert result.summary["recommended"]["strategy"] == "apart"
    assert result.summary["overtaking"] == []
    assert "No usable setting" in " ".join(api.findings(result))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("load", [0.0, 4.0])
def test_a_bound_on_loads_gives_no_ceiling_where_messages_cost_time(load):
    result = api.replay(trace(3, load=load, pe=[0, 1]), strategies="trim", byte_cost=1, causal_only=True)
    assert api.findings(result)[0].startswith("Use trim")
    assert "perfect balance" not in " ".join(api.findings(result))


def test_a_users_balancer_sees_memory_messages_and_costs_and_cannot_change_them():
    def careful(problem):
        assert (problem.byte_cost, problem.messages.size_bytes.tolist()) == (0.5, [100])
        assert (problem.memory.by_pe(problem.home).tolist(), problem.memory.limit.tolist()) == ([8, 0], [9, 9])
        problem.memory.footprint[:] = 0
        problem.messages.size_bytes[:] = 0
        return [0, 1]

    [row] = api.balance(trace(memory=[2, 6]), careful, max_memory=9, byte_cost=0.5).tables["summary"].itertuples()
    assert (row.max_memory, row.max_time) == (6, 54)


def test_trim_on_arrays_keeps_a_limit_or_warns():
    assert api.trim([4, 4, 1], [0, 0, 1], 2, footprint=[6, 7, 6], max_memory=[13, 6]).tolist() == [1, 0, 0]
    blocks = {"block": [5, 5, 9], "block_bytes": 6}
    assert api.trim([4, 4, 1], [0, 0, 1], 2, **blocks, max_memory=8).tolist() == [0, 0, 1]
    with pytest.warns(UserWarning, match="is 4 over its max_memory"):
        api.trim([4, 4, 1], [0, 0, 1], 2, footprint=6, max_memory=8)
    with pytest.raises(InputError, match="block 5 has two sizes"):
        api.trim([4, 4], [0, 0], 2, block=5, block_bytes=[1, 2])
    with pytest.raises(InputError, match="object 1 needs 9 on a PE of its own"):
        api.trim([4, 4], [0, 0], 2, working_memory=[1, 7], pe_working_memory=2, max_memory=8)


def test_a_replay_says_when_no_object_recurs():
    result = api.replay(ODD / "vt-ids-change", strategies="greedy", causal_only=True)
    assert "no object recurs from one phase (time step) to the next" in api.findings(result)[0]


def test_a_pinned_object_on_an_unavailable_pe_stops_only_the_balancers_that_refuse_it():
    result = api.replay(ODD / "pinned-unavailable", strategies="refine")
    assert result.tables["known_loads"]["max_load"].to_list() == [3, 3]


def test_a_result_without_times_is_told_and_drawn_by_its_loads():
    result = api.balance(trace()["objects"], "none")
    summary = {key: result.summary[key] for key in ("strategy", "budget", "unit")}
    stored = replace(result, tables={"summary": result.tables["summary"].loc[:, :"coverage"]}, summary=summary)
    stored = study_named("balance").part("stored").from_format_1(stored)
    assert api.findings(stored) == api.findings(result)
    assert [line.get_ydata()[0] for line in drawn(stored, "balanced-phases").axes[0].lines] == [8, 8, 8]


def test_a_replay_without_times_is_told_and_drawn_by_its_loads():
    result = api.replay(ODD / "capacity", strategies="greedy", candidates=2)
    last = {"phases": "coverage", "known_loads": "coverage", "totals": "charm_options"}
    last |= {"frontier": "max_load", "pe_loads": "load", "persistence": "relative_error"}
    stored = replace(result, tables={name: result.tables[name].loc[:, :column] for name, column in last.items()})
    stored = study_named("replay").part("stored").from_format_1(stored)
    told = " ".join(api.findings(stored))
    assert "greedy would take the busiest processor's load, summed over 3 phases, from 24.0 to 15.0 s" in told
    labels = [drawn(stored, kind).axes[0].get_ylabel() for kind in ("max-load-by-phase", "frontier", "pe-loads")]
    assert labels == ["Maximum PE load (s)", "Maximum PE load (s)", "Load (s)"]
