"""Dividing a run into rounds.

The collectives of all ranks cut the run into spans. Inside one, a rank's work comes in pieces, between the calls in
which it may wait. A span has as many rounds as all ranks' pieces can be evenly divided into.

The stages of a pipeline do their pieces in different orders, so there a round is a whole step.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.pipeline import transfers_so_far
from trimtab.studies.imbalance.causes.model.rounds import MIN_ROUNDS, Cells, RunRounds
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.model.stops import UNKNOWN_KIND, Places, Stops
from trimtab.studies.imbalance.causes.model.unknown_time import substantial_ms
from trimtab.support.grouping import sums
from trimtab.support.jit import kernel

NEARLY_AS_MANY = 1.2
MOST_SURPLUS = 1000
"""Ranks with up to so many times the fewest pieces, and so many more, are taken to differ only in how they start."""
SLIGHTLY_CLIPPED = 0.1
_KIND_BITS = 20

Keep = Callable[[int, Cells], Callable[[], Cells]]
"""Puts a window's cells away, and returns what gets them back."""


class _Outer(NamedTuple):
    """Each rank's pieces in the spans that a window's cuts may part."""

    before: Ints
    """Those of its first span that lie in earlier windows."""
    first: Ints
    last: Ints


def rounds_of(windows: Sequence[Callable[[], Stops]], keep: Keep) -> RunRounds:
    counts = _substantial(windows)
    outer = _outer_spans(_pieces(load(), own) for load, own in zip(windows, counts, strict=True))
    ranks = len(outer[0].first)
    # A trace that begins in mid-run catches the ranks at different steps.
    may_be_cut = not windows[0]().begins_in_step and any(load().has_unexplained_waits for load in windows)
    kept = []
    parted = []
    by_round = []
    is_seen = np.ones(ranks, bool)
    first_of_span = begun = 0
    for number, (load, its_counts, its_outer) in enumerate(zip(windows, counts, outer, strict=True)):
        stops = load()
        pieces = _pieces(stops, its_counts)
        pieces[0], pieces[-1] = its_outer.first, its_outer.last
        rounds, per_round, surplus = _divided(pieces, may_be_cut and not first_of_span)
        firsts = first_of_span + np.cumsum(rounds) - rounds
        of_call = _numbered(
            stops.first_call, stops.place, stops.meets, its_counts, its_outer.before, firsts, rounds, per_round, surplus
        )
        cells = _as_cells(stops, of_call, begun)
        kept.append(keep(number, cells))
        past = cells.first_round + cells.rounds
        parted.append(np.arange(cells.first_round, min(past, begun)))
        by_round.append((slice(cells.first_round, past), _work_and_clipped(stops, cells)))
        is_seen &= stops.is_seen
        first_of_span, begun = int(firsts[-1]), max(begun, past)

    totals = np.zeros((2, begun))
    for its_rounds, own in by_round:
        totals[:, its_rounds] += own
    work_ms, clipped_ms = totals
    is_whole = ~_is_clipped(work_ms, clipped_ms)
    is_whole[0] &= not (may_be_cut and _divided(outer[0].first[None], may_be_cut)[2].any())
    return RunRounds(
        ranks,
        kept,
        is_whole | (np.count_nonzero(is_whole & (work_ms > 0)) < MIN_ROUNDS),  # all, if the range leaves too few
        np.unique(np.concatenate(parted)),
        np.flatnonzero(is_seen),
        bool(may_be_cut and begun <= MIN_ROUNDS < outer[0].first.max() / 2),
    )


def _substantial(windows: Sequence[Callable[[], Stops]]) -> list[Flags]:
    """Return, by window, the places whose pieces count: those with substantial work, in all of the run or range.

    Ranks that pass the same places equally often are judged together.
    """
    keys = np.empty(0, int)
    pieces: Floats = np.empty(0)
    in_the_range: Floats = np.empty(0)
    work_ms: Floats = np.empty(0)
    for places, own in _keyed(windows):
        keys, at = np.unique(np.append(keys, own), return_inverse=True)
        pieces = sums(at, np.append(pieces, places.pieces), len(keys))
        in_the_range = sums(at, np.append(in_the_range, places.in_the_range), len(keys))
        work_ms = sums(at, np.append(work_ms, places.work_ms), len(keys))
    if not len(keys):
        return [np.empty(0, bool) for _ in windows]
    rank, pair = np.divmod(keys, 1 << 2 * _KIND_BITS)
    habit = np.zeros(rank.max() + 1, np.uint64)
    np.add.at(habit, rank, pd.util.hash_array(pd.util.hash_array(pair) + pieces.astype(np.uint64)))
    place = pd.factorize(pd.factorize(habit)[0][rank] << 2 * _KIND_BITS | pair)[0]
    usual_ms = (np.bincount(place, work_ms) / np.bincount(place, in_the_range).clip(1))[place]
    counts = usual_ms > substantial_ms(usual_ms, in_the_range)
    return [counts[np.searchsorted(keys, own)] for _, own in _keyed(windows)]


def _keyed(windows: Sequence[Callable[[], Stops]]) -> Iterator[tuple[Places, Ints]]:
    """Yield each window's places, with a number for each that is the same in all windows."""
    last_kind = np.full(len(windows[0]().last_kind), -1)
    for load in windows:
        stops = load()
        places = stops.places
        before = np.where(places.kind_before == UNKNOWN_KIND, last_kind[places.rank], places.kind_before)
        yield places, (places.rank << 2 * _KIND_BITS) + ((before + 1) << _KIND_BITS) + places.kind + 1
        last_kind = np.where(stops.last_kind == UNKNOWN_KIND, last_kind, stops.last_kind)


def _pieces(stops: Stops, counts: Flags) -> Ints:
    return _by_span(stops.first_call, stops.place, stops.meets, counts, stops.spans)


@kernel
def _by_span(first_call: Ints, place: Ints, meets: Flags, counts: Flags, spans: int) -> Ints:
    """Return a spans x ranks array of the pieces that count."""
    pieces = np.zeros((spans, len(first_call) - 1), np.int64)
    for rank in range(len(first_call) - 1):
        span = 0
        for call in range(first_call[rank], first_call[rank + 1]):
            if place[call] >= 0 and counts[place[call]]:
                pieces[span, rank] += 1
            if meets[call]:
                span += 1
    return pieces


def _outer_spans(pieces_by_window: Iterable[Ints]) -> list[_Outer]:
    outer: list[_Outer] = []
    for pieces in pieces_by_window:
        going_on = outer[-1].last if outer else np.zeros_like(pieces[0])
        before = going_on.copy()
        going_on += pieces[0]  # in place, for the earlier windows of this span too
        outer.append(_Outer(before, going_on, pieces[-1].copy() if len(pieces) > 1 else going_on))
    return outer


def _divided(pieces: Ints, may_be_cut: bool) -> tuple[Ints, Ints, Ints]:
    """Return each span's rounds; and by span and rank, the pieces in a round, and the further ones in the first."""
    rounds = np.gcd.reduce(pieces, axis=1).clip(1)
    fewest = np.where(pieces > 0, pieces, pieces.max()).min(axis=1)
    is_ragged = pieces.max(axis=1) <= np.minimum(NEARLY_AS_MANY * fewest, fewest + MOST_SURPLUS)
    is_ragged &= rounds < MIN_ROUNDS
    is_ragged[0] |= may_be_cut and rounds[0] < fewest[0]
    is_ragged &= (fewest > MIN_ROUNDS) & pieces.any(axis=1)
    rounds = np.where(is_ragged, fewest, rounds)
    per_round = np.where(is_ragged[:, None], 1, pieces // rounds[:, None]).clip(1)
    return rounds, per_round, (pieces - per_round * rounds[:, None]).clip(0)


@kernel
def _numbered(
    first_call: Ints,
    place: Ints,
    meets: Flags,
    counts: Flags,
    before: Ints,
    first_round: Ints,
    rounds: Ints,
    per_round: Ints,
    surplus: Ints,
) -> Ints:
    """Return the round of each call of the main streams."""
    number = np.empty(first_call[-1], np.int64)
    for rank in range(len(before)):
        span = 0
        earlier = before[rank]
        for call in range(first_call[rank], first_call[rank + 1]):
            number[call] = first_round[span]
            if rounds[span] > 1 and earlier > surplus[span, rank]:
                number[call] += min((earlier - surplus[span, rank]) // per_round[span, rank], rounds[span] - 1)
            if place[call] >= 0 and counts[place[call]]:
                earlier += 1
            if meets[call]:
                span += 1
                earlier = 0
    return number


def _as_cells(stops: Stops, number: Ints, begun: int) -> Cells:
    """The markers at a cut have no work, and are put where they part no round."""
    ranks = len(stops.ends_at_a_cut)
    first, last = stops.first_call[:-1], stops.first_call[1:] - 1
    number[last[stops.ends_at_a_cut]] = number[last[stops.ends_at_a_cut] - 1]
    is_absent = stops.ends_at_a_cut & (last == first + 1)
    lowest = int(number[first[~is_absent]].min(initial=begun))
    number[first[is_absent]] = number[last[is_absent]] = lowest
    number -= lowest
    cell = np.zeros(len(stops.place), np.int32)
    cell[: len(number)] = number * ranks + np.repeat(np.arange(ranks), np.diff(stops.first_call))
    return Cells(lowest, int(number[last].max()) + 1, begun, cell)


def _work_and_clipped(stops: Stops, cells: Cells) -> Floats:
    ranks = len(stops.is_seen)
    by_cell = [sums(cells.cell[: len(ms)], ms, cells.rounds * ranks) for ms in (stops.work, stops.clipped_ms)]
    return np.array([ms.reshape(-1, ranks).sum(axis=1) for ms in by_cell])


def _is_clipped(work_ms: Floats, clipped_ms: Floats) -> Flags:
    return clipped_ms > SLIGHTLY_CLIPPED * work_ms


def steps_by_transfers(model: RunModel) -> RunRounds | None:
    """Divide each rank's transfers into equal steps. The work after its last one completes the first step."""
    calls = model.calls
    counts = np.bincount(calls.rank[calls.transfers], minlength=calls.ranks)
    if not counts.all() or not len(model.messages.send):
        return None
    steps = int(np.bincount(model.rows.rank[model.rows.is_step], minlength=1).max())
    if not steps or (counts % steps).any():
        orders = np.split(calls.operation[calls.transfers], np.cumsum(counts)[:-1])
        has_directions = not calls.doing(Operation.EXCHANGE).any()
        steps = math.gcd(*map(_repeats, orders)) if has_directions else 1
    number = transfers_so_far(calls) // (counts // steps)[calls.rank] % steps
    work_ms, clipped_ms = (sums(number, ms, steps) for ms in (calls.work, model.clipped_ms))
    is_clipped = _is_clipped(work_ms, clipped_ms)
    is_whole = ~is_clipped | (not (work_ms[~is_clipped] > 0).any())
    # In a part of a step, the stages do unequal work by design.
    has_none = bool(is_clipped[is_whole].any())
    cells = Cells(0, steps, 0, (number * calls.ranks + calls.rank).astype(np.int32))
    return RunRounds(
        calls.ranks, [lambda: cells], is_whole, np.empty(0, int), np.arange(calls.ranks), has_none, are_steps=True
    )


def _repeats(values: Ints) -> int:
    """Return how many equal parts the values can be cut into."""
    periods = (period for period in range(1, len(values) + 1) if len(values) % period == 0)
    return len(values) // next(period for period in periods if np.array_equal(values, np.roll(values, period)))
