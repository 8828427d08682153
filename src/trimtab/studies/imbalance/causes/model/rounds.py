"""Rounds, in which the ranks' work is compared.

The collectives of all ranks cut the run into spans. Inside one, a rank's work comes in pieces, between the calls in
which it may wait. A span has as many rounds as all ranks' pieces can be evenly divided into.

The stages of a pipeline do their pieces in different orders, so there a round is a whole step.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import COLLECTIVES, Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.habits import middle
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.messages import RECEIVING
from trimtab.studies.imbalance.causes.model.pipeline import transfers_so_far
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.model.unknown_time import substantial_ms

MIN_ROUNDS = 3
"""Fewer say nothing about noise."""
NEARLY_AS_MANY = 1.2
"""Ranks with up to this many times the fewest pieces are taken to differ only in how they start."""
SLIGHTLY_CLIPPED = 0.1


class Rounds(NamedTuple):
    count_of: int
    ranks: int
    cell: Ints
    """By call: round x ranks + rank, for the work before it."""
    whole_rounds: Ints
    """Those that are whole on every rank."""
    seen_ranks: Ints
    """Those whose work is known."""
    are_out_of_step: bool
    """The trace begins with the ranks so far apart that they have next to no rounds in common."""
    outer_pieces: Ints
    """Each rank's pieces in the first span, and then in the last if that is another. A cut may part these spans."""
    are_steps: bool = False

    @property
    def compared(self) -> Ints | tuple[Ints, ...]:
        """An index into an array of rounds x ranks."""
        return self.whole_rounds if len(self.seen_ranks) == self.ranks else np.ix_(self.whole_rounds, self.seen_ranks)

    def is_compared(self) -> Flags:
        """Return, by call, whether the work before it is."""
        cells = np.zeros((self.count_of, self.ranks), bool)
        cells[self.compared] = True
        return cells.ravel()[self.cell]

    def totals(self, values: Floats, call: Ints | slice = slice(None)) -> Floats:
        """Return a rounds x ranks array of the sums of these calls' values."""
        return sums(self.cell[call], values, self.count_of * self.ranks).reshape(self.count_of, self.ranks)


def rounds_of(model: RunModel) -> Rounds:
    calls = model.calls
    if len(calls.transfers) and len(model.messages.send) and (steps := _steps_by_transfers(model)):
        return steps
    meets = _where_all_ranks_wait(model)
    may_wait = calls.doing(*RECEIVING, Operation.SEND, Operation.PROBE, *COLLECTIVES)
    ends_a_piece = calls.is_main & (may_wait | meets | calls.is_last)
    last_call = np.flatnonzero(ends_a_piece)
    piece = np.minimum(np.cumsum(ends_a_piece) - ends_a_piece, len(last_call) - 1)
    rank = calls.rank[last_call]
    span = _earlier_ones(meets[last_call], rank)
    counts = _counts(calls, last_call, sums(piece, calls.work, len(last_call)))
    cell = span * calls.ranks + rank
    pieces = np.bincount(cell, counts, (span.max() + 1) * calls.ranks).astype(int).reshape(-1, calls.ranks)

    # A trace that begins in mid-run catches the ranks at different steps.
    may_be_cut = not calls.rows.begins_in_step and not model.is_explained[may_wait].all()
    rounds, per_round, surplus = _divided(pieces, may_be_cut)
    in_its_span = (_earlier_ones(counts, cell) - surplus[span, rank]) // per_round[span, rank]
    number = (np.cumsum(rounds) - rounds)[span] + in_its_span.clip(0, rounds[span] - 1)
    number = np.where(calls.is_main, number[piece], 0)

    is_whole = np.ones(rounds.sum(), bool)
    is_whole[0] = not (may_be_cut and surplus[0].any())
    is_seen = np.bincount(calls.rank[calls.is_unseen], minlength=calls.ranks) == 0
    are_out_of_step = may_be_cut and len(is_whole) <= MIN_ROUNDS < pieces[0].max() / 2
    cell = (number * calls.ranks + calls.rank).astype(np.int32)
    stretch = calls.rows.stretch
    if stretch and not stretch.is_last and meets[np.flatnonzero(calls.is_last) - 1].all():
        is_whole[-1] = False  # from the last collective to the cut, which takes no time
    whole = _whole_ones(model, number, is_whole, 0 if stretch and not stretch.is_alone else MIN_ROUNDS)
    outer = pieces[np.unique([0, len(pieces) - 1])].ravel()
    return Rounds(len(is_whole), calls.ranks, cell, whole, np.flatnonzero(is_seen), bool(are_out_of_step), outer)


def made_by_cuts(outer_pieces: Iterable[Ints]) -> int:
    """Return how many more rounds these successive windows have than the run would have without its cuts."""
    spans: list[list[Ints]] = [[]]
    for outer in outer_pieces:
        spans[-1].append(outer[0])
        spans += [[last] for last in outer[1:]]

    def rounds_in(pieces: Ints) -> int:
        return int(_divided(pieces, may_be_cut=False)[0][pieces.any(axis=1)].sum())

    return sum(max(0, rounds_in(parts) - rounds_in(parts.sum(axis=0, keepdims=True))) for parts in map(np.array, spans))


def _steps_by_transfers(model: RunModel) -> Rounds | None:
    """Divide each rank's transfers into equal steps. The work after its last one completes the first step."""
    calls = model.calls
    rank = calls.rank[calls.transfers]
    counts = np.bincount(rank, minlength=calls.ranks)
    if not counts.all():
        return None
    steps = int(np.bincount(model.rows.rank[model.rows.is_step], minlength=1).max())
    if not steps or (counts % steps).any():
        orders = np.split(calls.operation[calls.transfers], np.cumsum(counts)[:-1])
        has_directions = not calls.doing(Operation.EXCHANGE).any()
        steps = math.gcd(*map(_repeats, orders)) if has_directions else 1
    number = transfers_so_far(calls) // (counts // steps)[calls.rank] % steps
    whole = _whole_ones(model, number, np.ones(steps, bool), fewest=1)
    # In a part of a step, the stages do unequal work by design.
    has_none = _is_clipped(model, number, steps)[whole].any()
    cell = (number * calls.ranks + calls.rank).astype(np.int32)
    no_pieces = np.zeros(calls.ranks, int)
    return Rounds(steps, calls.ranks, cell, whole, np.arange(calls.ranks), bool(has_none), no_pieces, are_steps=True)


def _repeats(values: Ints) -> int:
    """Return how many equal parts the values can be cut into."""
    periods = (period for period in range(1, len(values) + 1) if len(values) % period == 0)
    return len(values) // next(period for period in periods if np.array_equal(values, np.roll(values, period)))


def _whole_ones(model: RunModel, number: Ints, may_be_whole: Flags, fewest: int = MIN_ROUNDS) -> Ints:
    """Return the rounds that the chosen range does not cut into; all, if that leaves too few. `number` is by call."""
    is_whole = may_be_whole & ~_is_clipped(model, number, len(may_be_whole))
    has_work = np.bincount(number, model.calls.work, len(may_be_whole)) > 0
    return np.flatnonzero(is_whole | (np.count_nonzero(is_whole & has_work) < fewest))


def _is_clipped(model: RunModel, number: Ints, rounds: int) -> Flags:
    work_ms, clipped_ms = (np.bincount(number, ms, rounds) for ms in (model.calls.work, model.clipped_ms))
    return clipped_ms > SLIGHTLY_CLIPPED * work_ms


def _earlier_ones(flags: Flags, group: Ints) -> Ints:
    """Count the flags before each entry in its group. A group's entries are next to each other."""
    before: Ints = np.cumsum(flags) - flags
    return before - np.maximum.accumulate(np.where(np.diff(group, prepend=-1) != 0, before, 0))


def _counts(calls: Calls, last_call: Ints, work: Floats) -> Flags:
    """Return which pieces count: those at a place in the program where there is substantial work, on the whole.

    A place is a pair of calls, on ranks that make the same calls.
    """
    rank = calls.rank[last_call]
    kind = calls.kind[last_call].astype(np.int64) + 1
    kinds = len(calls.rows.kinds) + 1
    position = _earlier_ones(np.ones(len(rank), bool), rank)
    sequence = np.add.reduceat(pd.util.hash_array(position * kinds + kind), np.flatnonzero(position == 0))
    alike = pd.factorize(sequence)[0][rank]
    place = pd.factorize((alike * kinds + np.roll(kind, 1)) * kinds + kind)[0]
    usual_ms = (np.bincount(place, work) / np.bincount(place))[place]
    return usual_ms > calls.rows.habits.of("substantial pieces", lambda: substantial_ms(usual_ms), middle)


def _divided(pieces: Ints, may_be_cut: bool) -> tuple[Ints, Ints, Ints]:
    """Return each span's rounds; and by span and rank, the pieces in a round, and the further ones in the first."""
    rounds = np.gcd.reduce(pieces, axis=1).clip(1)
    fewest = np.where(pieces > 0, pieces, pieces.max()).min(axis=1)
    is_ragged = pieces.max(axis=1) <= NEARLY_AS_MANY * fewest
    is_ragged &= rounds < MIN_ROUNDS
    is_ragged[0] |= may_be_cut and rounds[0] < fewest[0]
    is_ragged &= (fewest > MIN_ROUNDS) & pieces.any(axis=1)
    rounds = np.where(is_ragged, fewest, rounds)
    per_round = np.where(is_ragged[:, None], 1, pieces // rounds[:, None]).clip(1)
    return rounds, per_round, (pieces - per_round * rounds[:, None]).clip(0)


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
