"""Telling a difference in work from noise. The arrays are of rounds x ranks.

The slowest of n ranks leads by about sigma x sqrt(2 ln n) by chance, where sigma is the scatter of a rank's work in a
round. The noise is that lead, summed over the rounds. cause.py adds a margin and bounds to it.
"""

import math

import numpy as np

from trimtab.analysis.stats.margins import exceeds_t_quantile
from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.causes.model.rounds import MIN_ROUNDS

SIGMAS_IN_A_MAD = 1.4826
"""For normal noise, the standard deviation is this many median absolute deviations."""
FALSE_ALARM_RATE = 0.01
IDLE_ROUNDS_SHARE = 0.01
"""The shortest rounds, up to this share of the work, are left out of the noise."""
BATCHES = 10
"""Neighbouring rounds may share their noise, or be different phases of a step, so they are tested in batches."""
OTHER_PHASE = 1.5
"""Where the rounds' sizes jump by this factor, the larger ones are another phase of the program."""
MOST_PHASES = 8
CLEAR_PATTERN = 3
"""Rounds are taken as the phases of a step if that cuts the scatter by this factor."""
_FEWEST_DIFFERENCES = 8
ROUNDS_SEARCHED = 200


def median_of_the_others(times: Floats) -> Floats:
    """Return a rounds x ranks array: the median time of all other ranks in that round."""
    ordered = np.sort(times, axis=1)
    middle = times.shape[1] // 2
    below = ordered[:, [middle - 1]]
    centre = ordered[:, [middle]]
    if times.shape[1] % 2 == 0:
        return np.where(times <= below, centre, below)
    above = ordered[:, [middle + 1]]
    lower = np.where(times < centre, centre, below)
    upper = np.where(times > centre, centre, above)
    return (lower + upper) / 2


def _sigma(values: Floats) -> float:
    return SIGMAS_IN_A_MAD * float(np.median(np.abs(values - np.median(values, axis=0))))


def _sigma_within_phases(lead: Floats) -> float:
    """Return the scatter of the leads.

    A step may be several rounds, and a rank slow in only one of them. That pattern is no noise.
    """
    overall = _sigma(lead)
    first = lead[:ROUNDS_SEARCHED]
    for period in range(2, min(MOST_PHASES, len(first) - _FEWEST_DIFFERENCES) + 1):
        differences = np.abs(first[period:] - first[:-period])
        sigma = SIGMAS_IN_A_MAD * float(np.median(differences)) / math.sqrt(2)
        if CLEAR_PATTERN * sigma < overall:
            return sigma
    return overall


def least_working_ms(longest: Floats) -> float:
    """Return the least work of a round that has any, given each round's longest.

    Two collectives in a row make a round with next to no work, which has no noise.
    """
    ordered = np.sort(longest)
    first_kept = np.searchsorted(np.cumsum(ordered), IDLE_ROUNDS_SHARE * ordered.sum(), side="right")
    return float(ordered[min(first_kept, len(ordered) - 1)])


def noise_ms(work: Floats) -> float:
    """Return what the ordinary scatter costs these working rounds: in each, the chance lead of the slowest rank.

    It takes medians, so neither a lasting difference nor a slow rank in each round adds to it.
    """
    rounds, ranks = work.shape
    if rounds < MIN_ROUNDS:
        # Only the scatter between the ranks is left to go by.
        return float(sum(map(_sigma, work))) * math.sqrt(2 * math.log(ranks)) if ranks > 3 else 0.0
    # Each phase of a step has its own noise. Rounds that are like no others go by the scatter in proportion to all.
    size = np.median(work, axis=1)
    by_size = np.argsort(size, kind="stable")
    phases = np.split(by_size, np.flatnonzero(size[by_size][1:] > OTHER_PHASE * size[by_size][:-1]) + 1)
    mean = work.mean(axis=1)
    has_odd_rounds = min(map(len, phases)) < MIN_ROUNDS
    share = _sigma((work - median_of_the_others(work)) / mean[:, None]) if has_odd_rounds else 0.0
    scatter_ms = sum(
        len(own) * _sigma_of_a_phase(work[np.sort(own)]) if len(own) >= MIN_ROUNDS else share * mean[own].sum()
        for own in phases
    )
    for_few = max(1, _FEWEST_DIFFERENCES / rounds)  # which show it poorly
    return scatter_ms * math.sqrt(2 * math.log(ranks)) * for_few


def _sigma_of_a_phase(work: Floats) -> float:
    sigma = _sigma_within_phases(work - median_of_the_others(work))
    rounds, ranks = work.shape
    if ranks <= 3 and rounds >= _FEWEST_DIFFERENCES:
        # Here one slow rank in each round would move every median, but not the fastest rank's time.
        return min(sigma, 2 * _sigma(work.min(axis=1)))
    return sigma


def is_steady(lead: Floats, least_ms: float, comparisons: int) -> bool:
    """Return whether the total of a rank's lead, by batch, is sure to be more than this, among so many comparisons."""
    if len(lead) < MIN_ROUNDS:
        return False
    excess_ms, error_ms = float(lead.sum() - least_ms), float(lead.std(ddof=1) * math.sqrt(len(lead)))
    if not error_ms:
        return excess_ms > 0
    return exceeds_t_quantile(excess_ms / error_ms, len(lead) - 1, 1 - FALSE_ALARM_RATE / comparisons)
