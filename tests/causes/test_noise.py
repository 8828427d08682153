"""Planted causes are found in noise, and noise alone has none."""

import numpy as np
import pytest
from ranked_runs import analysed, headline, in_lockstep

SEEDS = range(10)
NOISES = {
    "normal": lambda random, shape: random.normal(10, 0.5, shape),
    "long-tailed": lambda random, shape: 10 + random.exponential(0.7, shape),
    "in one of two phases": lambda random, shape: np.where(
        np.arange(shape[0])[:, None] % 2, 2, random.normal(10, 1.5, shape)
    ),
    "common to the ranks": lambda random, shape: random.uniform(5, 20, (shape[0], 1)) + random.normal(0, 0.5, shape),
}


def noisy(noise, ranks, seed):
    return NOISES[noise](np.random.default_rng(seed), (20, ranks))


def cause_of(work):
    return analysed(in_lockstep(work)).summary["cause"]


@pytest.mark.parametrize("ranks", [2, 5, 16])
@pytest.mark.parametrize("noise", NOISES)
def test_noise_is_seldom_a_cause(noise, ranks):
    assert sum(cause_of(noisy(noise, ranks, seed)) is not None for seed in SEEDS) <= 1


@pytest.mark.parametrize("ranks", [2, 5, 16])
@pytest.mark.parametrize("noise", NOISES)
def test_a_slow_rank_is_named(noise, ranks):
    for seed in SEEDS[:3]:
        work = noisy(noise, ranks, seed)
        work[:, 1] += 3
        assert cause_of(work)["rank"] == "r1"


@pytest.mark.parametrize("ranks", [2, 3, 5, 16])
def test_a_slow_rank_that_changes_has_a_kind_and_no_rank(ranks):
    work = noisy("normal", ranks, 0)
    work[np.arange(20), np.arange(20) % ranks] += 10
    result = analysed(in_lockstep(work))
    assert (result.summary["cause"]["rank"], result.summary["cause"]["kind"]) == (None, "solve")
    assert "the slow rank changes" in headline(result)


def test_a_rank_that_is_slow_in_every_fifth_step_is_named():
    work = noisy("normal", 8, 0)
    work[::5, 3] += 20
    assert cause_of(work)["rank"] == "r3"


def test_a_small_lead_that_comes_and_goes_is_doubted():
    work = np.random.default_rng(0).normal(10, 0.1, (100, 4))
    work[30:60, 2] += 5
    summary = analysed(in_lockstep(work)).summary
    assert (summary["cause"]["rank"], summary["doubts"]) == ("r2", ["unsteady"])


def test_two_slow_ranks_are_named_together_since_neither_alone_gains():
    work = noisy("normal", 8, 0)
    work[:, [2, 6]] += 10
    result = analysed(in_lockstep(work))
    assert sorted(result.summary["slow_ranks"]) == ["r2", "r6"]
    assert headline(result).startswith("Several ranks hold up the run together")


def test_a_few_short_delays_are_no_cause_but_as_small_a_steady_lead_is():
    work = np.full((12, 3), 60.0) + np.random.default_rng(0).normal(0, 0.05, (12, 3))
    delayed = work.copy()
    delayed[[2, 5, 9], 1] += 7
    assert cause_of(delayed) is None
    work[:, 1] += 21 / 12
    assert cause_of(work)["rank"] == "r1"


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_rank_that_is_slow_in_one_of_a_steps_two_rounds_adds_no_noise(ranks):
    work = noisy("normal", ranks, 0)[:11]
    work[::2] += 30
    work[::2, 1] += 25
    summary = analysed(in_lockstep(work)).summary
    assert summary["cause"]["rank"] == "r1"
    assert summary["noise_ms"] < summary["cause"]["gain_ms"] / 3


@pytest.mark.parametrize(("ranks", "steps"), [(2, 5), (3, 4), (4, 1)])
def test_noise_is_seldom_a_cause_in_a_short_run(ranks, steps):
    runs = np.random.default_rng(0).normal(10, 1, (20, steps, ranks))
    assert sum(cause_of(work) is not None for work in runs) <= 2
