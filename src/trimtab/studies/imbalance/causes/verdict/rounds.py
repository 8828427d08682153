"""Rounds: the stretches between synchronisations, in which the ranks' work is compared."""

import math
from dataclasses import dataclass

import numpy as np

from trimtab.analysis.stats.margins import batches, t_quantile
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import COLLECTIVES, Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.run_model import RunModel

_SYNCHRONISING = (Operation.RECEIVE, Operation.EXCHANGE, Operation.WAIT, Operation.WAIT_ALL, *COLLECTIVES)
SIGMAS_IN_A_MAD = 1.4826
"""For normal noise, the standard deviation is this many median absolute deviations."""
MIN_ROUNDS = 3
"""Fewer say nothing about noise."""
FALSE_ALARM_RATE = 0.01
IDLE_ROUNDS_SHARE = 0.01
"""The shortest rounds, up to this share of the work, are left out of the noise."""
BATCHES = 10
"""Neighbouring rounds may share their noise, or be different phases of a step, so they are tested in batches."""
MOST_PHASES = 8
CLEAR_PATTERN = 3
"""Rounds are taken as the phases of a step if that cuts the scatter by this factor."""
_FEWEST_DIFFERENCES = 8
_ROUNDS_SEARCHED = 200


@dataclass(frozen=True)
class Rounds:
    count: int
    ranks: int
    cell: Ints
    """By call: round x ranks + rank, for the work before it."""

    def totals(self, call: Ints, values: Floats) -> Floats:
        """Return a rounds x ranks array of the sums of these calls' values."""
        return sums(self.cell[call], values, self.count * self.ranks).reshape(self.count, self.ranks)


def rounds_of(model: RunModel) -> Rounds:
    calls = model.calls
    by_waits = _ending_in(calls, _shared_waits(model))
    hand_overs = _hand_overs(calls)
    if not calls.is_main.all() or not _is_alike_on_all_ranks(calls, hand_overs):
        return by_waits
    by_hand_overs = _ending_in(calls, hand_overs)
    # A pipeline's ranks share next to no waits. The count includes the stretch after the last one.
    if by_waits.count <= MIN_ROUNDS and by_hand_overs.count > by_waits.count:
        return by_hand_overs
    if by_waits.count == by_hand_overs.count:
        # If one rank works and then receives, and another receives and then works, their waits are a round apart.
        return min(by_waits, by_hand_overs, key=lambda rounds: _unevenness(rounds, calls))
    return by_waits


def _ending_in(calls: Calls, ends: Flags) -> Rounds:
    before: Ints = np.cumsum(ends) - ends
    number = np.where(calls.is_main, before - before[calls.is_first][calls.rank], 0)
    return Rounds(int(number.max()) + 1, calls.ranks, number * calls.ranks + calls.rank)


def _unevenness(rounds: Rounds, calls: Calls) -> float:
    return float(np.ptp(rounds.totals(np.arange(len(calls)), calls.work), axis=1).sum())


def _shared_waits(model: RunModel) -> Flags:
    """Return the calls that end a round.

    Ranks that wait equally often are compared between those waits; others between the collectives of all ranks.
    """
    calls = model.calls
    if calls.is_main.all():
        for operations in (_SYNCHRONISING, COLLECTIVES):
            if _is_alike_on_all_ranks(calls, calls.doing(*operations)):
                return calls.doing(*operations)
    return _where_all_ranks_wait(model)


def _hand_overs(calls: Calls) -> Flags:
    """Return where a rank is done with a piece of work: its sends.

    A pipeline's last stage has none. It is done at each receive but the first, and at its end.
    """
    is_send = calls.doing(Operation.SEND)
    never_sends = np.bincount(calls.rank[is_send], minlength=calls.ranks) == 0
    is_done = (calls.doing(Operation.RECEIVE) | calls.is_last) & never_sends[calls.rank]
    done = np.flatnonzero(is_done)
    is_done[done[np.diff(calls.rank[done], prepend=-1) != 0]] = False
    return is_send | is_done


def _is_alike_on_all_ranks(calls: Calls, chosen: Flags) -> bool:
    counts = np.bincount(calls.rank[chosen], minlength=calls.ranks)
    if not counts[0] or (counts != counts[0]).any():
        return False
    is_collective = calls.doing(*COLLECTIVES)[chosen].reshape(calls.ranks, -1)
    return bool((is_collective == is_collective[0]).all())


def _where_all_ranks_wait(model: RunModel) -> Flags:
    """Return the calls of the main streams that end a collective of all ranks.

    One that work covers on any rank is none, unless it is the last of a training step.
    """
    calls = model.calls
    instances = model.collectives.instances
    waiter = np.where(calls.is_main, np.arange(len(calls)), -1)
    parts = calls.inner_target[calls.is_main[calls.inner_target]]
    waiter[calls.owner[parts]] = parts
    is_launch = calls.is_main[calls.inner_source]
    launch = np.full(len(calls), -1)
    launch[calls.inner_target[is_launch] + 1] = calls.inner_source[is_launch]
    # The rank that a call of no length was for has nothing to wait out, and its launch ends its round.
    ends_at_launch = (calls.end == calls.start) & (launch >= 0)
    # If one rank's round ends at the launch, so must all: the others may work on before they wait.
    is_covered = np.bincount(instances.instance, waiter[instances.call] < 0) > 0
    covered = instances.call[is_covered[instances.instance]]
    ends_at_launch[covered] |= _last_of_each_step(model)[covered] & (launch[covered] >= 0)
    waiting = np.where(ends_at_launch, launch, waiter)[instances.call]
    is_of_all = np.bincount(instances.instance, waiting >= 0) == calls.ranks
    ends = np.zeros(len(calls), bool)
    ends[waiting[is_of_all[instances.instance]]] = True
    return ends


def _last_of_each_step(model: RunModel) -> Flags:
    """Return each step's last collective, on each rank whose profiled steps can all have equally many."""
    calls = model.calls
    rows = model.rows
    steps = np.bincount(rows.rank[rows.is_step], minlength=calls.ranks)
    is_last = np.zeros(len(calls), bool)
    if not steps.all():
        return is_last
    call = model.collectives.instances.call
    call = call[np.lexsort((calls.start[call], calls.rank[call]))]
    rank = calls.rank[call]
    in_a_step, left_over = np.divmod(np.bincount(rank, minlength=calls.ranks), steps)
    number = np.arange(len(call)) - np.searchsorted(rank, rank) + 1
    is_last[call] = (left_over[rank] == 0) & (number % np.maximum(in_a_step[rank], 1) == 0)
    return is_last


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
    first = lead[:_ROUNDS_SEARCHED]
    for period in range(2, min(MOST_PHASES, len(first) - _FEWEST_DIFFERENCES) + 1):
        differences = np.abs(first[period:] - first[:-period])
        sigma = SIGMAS_IN_A_MAD * float(np.median(differences)) / math.sqrt(2)
        if CLEAR_PATTERN * sigma < overall:
            return sigma
    return overall


def working_rounds(work: Floats) -> Flags:
    """Return which rounds have work. Two collectives in a row make a round with next to no work, which has no noise."""
    longest = work.max(axis=1)
    ordered = np.sort(longest)
    first_kept = np.searchsorted(np.cumsum(ordered), IDLE_ROUNDS_SHARE * ordered.sum(), side="right")
    return longest >= ordered[first_kept]


def noise_ms(work: Floats) -> float:
    """Return what the ordinary scatter of work costs a run: in each round, the lead of the slowest of n ranks by
    chance.

    It takes medians, so neither a lasting difference nor a slow rank in each round adds to it.
    """
    work = work[working_rounds(work)]
    rounds, ranks = work.shape
    if rounds < MIN_ROUNDS:
        return 0.0
    sigma = _sigma_within_phases(work - median_of_the_others(work))
    if ranks <= 3:
        # Here one slow rank in each round would move every median, but not the fastest rank's time.
        sigma = min(sigma, 2 * _sigma(work.min(axis=1)))
    return rounds * sigma * math.sqrt(2 * math.log(ranks))


def steady_lead_ms(lead: Floats, comparisons: int) -> float:
    """Return the least total that a rank's lead over the others is sure to have, among that many comparisons."""
    if len(lead) < MIN_ROUNDS:
        return 0.0
    lead = np.array([batch.sum() for batch in batches(lead, BATCHES)])
    quantile = t_quantile(len(lead) - 1, 1 - FALSE_ALARM_RATE / comparisons)
    return float(lead.sum() - quantile * lead.std(ddof=1) * math.sqrt(len(lead)))
