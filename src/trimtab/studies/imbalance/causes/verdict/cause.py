"""Which rank's work, if any, stands out under one replay."""

from typing import NamedTuple

import numpy as np

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS
from trimtab.studies.imbalance.causes.model.call_paths import ROOT
from trimtab.studies.imbalance.causes.model.rounds import MIN_ROUNDS
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison
from trimtab.studies.imbalance.causes.verdict.gains import ALL_RANKS, Candidate, Gains
from trimtab.studies.imbalance.causes.verdict.noise import noise_ms

LEAST_GAIN = 0.01
"""A smaller share of the run is no cause, however steady."""
NOISE_MARGIN = 2
"""Real noise has longer tails than the normal noise that the estimate assumes."""
UNKNOWN_NOISE = 0.15
"""The share of the run that counts as noise where too few rounds show how much there is."""
MORE_THAN_NOISE = 0.3
"""A share of the run. Unevenness beyond it is never dismissed, however much the work scatters."""
MOST_NOISE = 0.5
"""A share of the run. A program whose rounds are all unlike, such as a sparse solver, can seem to have more."""
CLEAR_LEAD = 1.5
"""A rank that is not steadily slow is named only with this many times the gain of the next."""
LASTING = 0.75
ONE_STALL = 0.75
"""A round with this share of a rank's excess is a stall, which another run may not have."""


class Bar(NamedTuple):
    """What a gain must exceed."""

    least_ms: float
    """If it is steady."""
    noise_ms: float
    rounds: int


class Found(NamedTuple):
    cause: Candidate
    slow_ranks: list[int]
    """For a cause with no rank: those that are steadily slow in it. None are where the slow rank changes."""


def bar_for(comparison: Comparison) -> Bar:
    run_ms = comparison.run.run_ms
    sample = comparison.all_work.sample
    rounds = comparison.all_work.working_rounds
    least_noise = OCCASIONAL_DELAYS if rounds >= 2 * MIN_ROUNDS else UNKNOWN_NOISE
    noise = max(least_noise * run_ms, NOISE_MARGIN * noise_ms(sample) * rounds / len(sample))
    # With too few rounds, the scatter between the ranks may be the cause itself.
    noise = min(noise, (MOST_NOISE if rounds >= MIN_ROUNDS else MORE_THAN_NOISE) * run_ms)
    return Bar(LEAST_GAIN * run_ms, noise, rounds)


def cause_in(gains: Gains, bar: Bar) -> Found | None:
    suspects = gains.table[gains.table["is_suspect"]]
    found = [Candidate(*row) for row in suspects[["rank", "path", "gain_ms"]].itertuples(index=False)]
    of_all = next((one for one in found if one.rank == ALL_RANKS), Candidate(ALL_RANKS, ROOT, 0.0))
    alone = [one for one in found if one.rank != ALL_RANKS]
    if alone and _stands_out(gains, alone, of_all, bar):
        return Found(alone[0], [])
    slow_ranks = []
    if of_all.gain_ms > bar.least_ms:
        excess = gains.excess(of_all.path).excess_ms
        by_excess = [rank for rank in np.argsort(-excess, kind="stable").tolist() if excess[rank] > bar.least_ms]
        slow_ranks = steady_ones(gains, of_all.path, by_excess, bar)
        if not slow_ranks and of_all.gain_ms > bar.noise_ms and _mostly_lasts(gains.comparison):
            slow_ranks = [rank for rank in by_excess if excess[rank] > excess.max() / 2]
    return Found(of_all, slow_ranks) if of_all.gain_ms > bar.noise_ms or len(slow_ranks) > 1 else None


def _stands_out(gains: Gains, alone: list[Candidate], of_all: Candidate, bar: Bar) -> bool:
    """Return whether the first rank gives most of the gain. Of two that take turns, one always gives half."""
    first, *others = alone
    if first.gain_ms <= bar.least_ms:
        return False
    if first.gain_ms > max(bar.noise_ms, of_all.gain_ms / 2, *(CLEAR_LEAD * other.gain_ms for other in others)):
        return True
    # A steady lead is real even where each round's noise is larger.
    return first.gain_ms > (of_all.gain_ms - bar.noise_ms) / 2 and bool(
        steady_ones(gains, first.path, [first.rank], bar)
    )


def _mostly_lasts(comparison: Comparison) -> bool:
    """Return whether the unevenness of the rounds is still there in the totals, as with ranks that stay slow."""
    work = comparison.all_work
    return work.rounds >= MIN_ROUNDS and bool(work.by_rank.max() - work.by_rank.mean() > LASTING * work.unevenness_ms)


def steady_ones(gains: Gains, path: int, ranks: list[int], bar: Bar) -> list[int]:
    """Return those of the ranks that are steadily slow in this path."""
    comparisons = gains.run.ranks * len(gains.outermost)
    return gains.comparison.steady(path, ranks, bar.least_ms, comparisons)


def stall_ms(comparison: Comparison, cause: Candidate, bar: Bar) -> float | None:
    """Return how far into the run the stall begins, if the cause is one rank in one round."""
    if bar.rounds < MIN_ROUNDS:
        return None
    by_round = np.zeros(len(comparison.run.rounds.is_whole))
    most_before_a_call = began = 0.0
    for window in comparison.run:
        own = slice(window.firsts[cause.rank], window.lasts[cause.rank] + 1)
        saving = comparison.savings(window, cause.path)[1][own]
        touched = by_round[window.rounds.in_the_run]
        touched += np.bincount(window.rounds.cell[own] // window.ranks, saving, len(touched))
        if saving.max() > most_before_a_call:
            most_before_a_call, began = saving.max(), window.own.end[own][saving.argmax() - 1]
    return None if by_round.max() < ONE_STALL * by_round.sum() else float(began - comparison.run.begin)
