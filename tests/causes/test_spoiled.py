"""Less information gives a vaguer answer, never another one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spoiled_runs import (
    SPOILERS,
    TOPOLOGIES,
    WORK_MS,
    cut_at,
    simulated,
    without_call_names,
    without_messages,
    without_work_names,
)

STEPS = 20
EVERY_TOPOLOGY = [*TOPOLOGIES, "farm"]
CLEARS = ("none", "serialisation", "transfer")


def noisy(seed, ranks, sigma):
    return np.random.default_rng(seed).normal(WORK_MS, sigma, (STEPS, ranks)).clip(1)


@pytest.mark.parametrize("topology", EVERY_TOPOLOGY)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    ranks=st.sampled_from([4, 6, 8]),
    sigma=st.sampled_from([0, 0.1, 0.5]),
    factor=st.sampled_from([1.5, 3, 1]),
    cut_share=st.sampled_from([0, 0.15, 0.3]),
    spoilers=st.lists(st.sampled_from(SPOILERS), max_size=4, unique=True).filter(
        lambda chosen: not {without_call_names, without_work_names} <= set(chosen)  # nothing would be left
    ),
)
def test_a_spoiled_trace_names_the_right_rank_or_none(topology, seed, ranks, sigma, factor, cut_share, spoilers):
    even = noisy(seed, ranks, sigma)
    slow = 1 + seed % (ranks - 1) if topology == "farm" else seed % ranks
    work = even * np.where(np.arange(ranks) == slow, factor, 1)
    whole = simulated(topology, work)
    run = cut_at(whole, cut_share * whole.end_ms)
    traced = len(run.tasks.query(f"resource == 'r{slow}' and kind == 'solve'")) if topology != "farm" else STEPS
    true_gain_ms = (
        whole.end_ms - simulated(topology, np.vstack([work[: STEPS - traced], even[STEPS - traced :]])).end_ms
    )
    for spoil in spoilers:
        run = spoil(run, np.random.default_rng(seed))

    summary = run.analysed().summary
    cause = summary["cause"]
    # A spoiled trace may lack the first or the last step's work altogether.
    within_ms = 0.02 * whole.end_ms + WORK_MS * (factor - 1)
    if factor == 1:
        assert (cause, summary["stragglers"]) == (None, [])
    elif cause:
        assert cause["rank"] in (f"r{slow}", None)
        assert not cause["gain_low_ms"] - within_ms > true_gain_ms  # a farm has no number
        assert not cause["gain_high_ms"] + within_ms < true_gain_ms
    elif true_gain_ms > within_ms:
        assert summary["limit"] not in CLEARS
        assert summary["straggler_pattern"] != "none"


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_whole_trace_gives_the_rank_and_the_gain_with_no_doubt(topology):
    even = noisy(0, 6, 0.1)
    run = simulated(topology, even * [1, 1, 1, 2, 1, 1])
    summary = run.analysed().summary
    assert (summary["limit"], summary["cause"]["rank"], summary["doubts"]) == ("rank", "r3", [])
    assert summary["rounds"] == STEPS
    true_gain_ms = pytest.approx(run.end_ms - simulated(topology, even).end_ms, rel=0.01)
    assert [summary["cause"][key] for key in ("gain_low_ms", "gain_ms", "gain_high_ms")] == [true_gain_ms] * 3


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("spoil", SPOILERS)
def test_one_loss_alone_does_not_hide_a_rank_with_three_times_the_work(topology, spoil):
    run = spoil(simulated(topology, noisy(0, 6, 0.1) * [1, 1, 1, 3, 1, 1]), np.random.default_rng(0))
    assert run.analysed().summary["cause"]["rank"] == "r3"


@pytest.mark.parametrize("topology", EVERY_TOPOLOGY)
def test_pure_noise_is_seldom_a_cause(topology):
    summaries = [simulated(topology, noisy(seed, 6, 1.5)).analysed().summary for seed in range(10)]
    assert sum(summary["cause"] is not None for summary in summaries) <= 1
    if topology in ("ring", "line", "grid", "lockstep"):
        assert {summary["limit"] for summary in summaries} == {"none"}


def test_a_farm_of_two_workers_has_no_number():
    summary = simulated("farm", np.tile([10.0, 30, 10], (STEPS, 1))).analysed().summary
    assert summary["is_on_demand"]
    assert np.isnan(summary["even_ms"])


def test_the_range_of_a_farm_without_messages_holds_its_rerun():
    even = noisy(0, 4, 0)
    run = without_messages(simulated("farm", even * [1, 1, 3, 1]), None)
    [row] = run.analysed(what_if="r2=0.3333").tables["what_if"].itertuples()
    assert row.predicted_low_ms < simulated("farm", even).end_ms < row.predicted_high_ms


def test_a_renamed_receive_that_always_waits_is_known_by_its_messages():
    run = without_call_names(simulated("pipeline", noisy(0, 2, 0.1) * [3, 1]), None)
    assert run.analysed().summary["cause"]["rank"] == "r0"
