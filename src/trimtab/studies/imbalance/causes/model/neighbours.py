"""Matching gloo's and NCCL's sends and receives where the trace names no peers.

A device mesh puts a pipeline's stages at even distances among the ranks. So each such layout is tried: it fits if
nearly every call has a partner on a neighbour, open at the same time, and each pair of neighbours shows that their
clocks agree. The one that leaves the fewest calls alone is taken. If none fits, nothing is matched.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints, lane_time_keys
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.messages import PlacedMessages

NEARLY_ALL = 0.95
TOO_EARLY = 10
"""Ending before the partner begins is this many times worse than ending as long after it."""
MOST_SHARED_TIME = 0.5
"""Two exchanges that are both open for more of their time are waiting side by side, as a stage's shards do."""
LATENCY_MS = 1
LEAST_USE = 0.45
"""Each pair of neighbours has at least this share of the busiest pair's messages. Fewer are chance partners."""


class _Layout(NamedTuple):
    length: int
    is_ring: bool
    ways: tuple[int, ...]  # in which messages go
    stride: int

    def stage(self, rank: Ints) -> Ints:
        return rank // self.stride % self.length

    def neighbour(self, rank: Ints, direction: int) -> Ints:
        """Return the rank of the next stage in this direction, or -1."""
        own = self.stage(rank)
        other = (own + direction) % self.length
        return np.where(self.is_ring | (other == own + direction), rank + (other - own) * self.stride, -1)


class _Transfers(NamedTuple):
    """In order of rank and start."""

    call: Ints
    rank: Ints
    operation: Ints
    start: Floats
    end: Floats

    def take(self, chosen: np.ndarray) -> "_Transfers":
        return _Transfers._make(column[chosen] for column in self)


class _Pairs(NamedTuple):
    one: _Transfers
    other: _Transfers

    @property
    def shared_ms(self) -> Floats:
        """The time for which both are open. That is short for partners: one of them ends once the other has come."""
        return np.minimum(self.one.end, self.other.end) - np.maximum(self.one.start, self.other.start)

    @property
    def mismatch_ms(self) -> float:
        return float(np.abs(self.shared_ms).mean())

    @property
    def is_symmetric(self) -> bool:
        return not self.by_link(np.sign(self.one.rank - self.other.rank)).sum().any()

    def by_link(self, values: Floats) -> pd.api.typing.SeriesGroupBy:
        return pd.Series(values).groupby(list(np.sort([self.one.rank, self.other.rank], axis=0)))

    @property
    def clocks_differ_ms(self) -> float:
        """The most by which two neighbours' clocks may differ.

        Partners end together, or one that waits ends as soon as the other has come.
        """
        one, other = self
        waited_on_ms = np.where(one.start < other.start, one.end - other.start, other.end - one.start)
        return float(self.by_link(np.abs([waited_on_ms, one.end - other.end]).min(axis=0)).min().max())


def messages_between_neighbours(calls: Calls, clock_error_ms: float) -> PlacedMessages | None:
    call = calls.transfers
    start = calls.start[calls.post[call]]
    transfers = _Transfers(call, calls.rank[call], calls.operation[call], start, calls.end[call])
    transfers = transfers.take(np.lexsort((start, transfers.rank)))
    if len(np.unique(transfers.rank)) < calls.ranks:
        return None
    has_directions = not (transfers.operation == Operation.EXCHANGE).any()
    fitting: list[tuple[_Layout, _Pairs]] = []
    for _, alike in groupby(sorted(_layouts(calls.ranks, has_directions), key=_complexity), key=_complexity):
        for layout in alike:
            if found := _partners_in_all_chains(transfers, layout, clock_error_ms):
                fitting.append((layout, found))
        if any(2 * len(found.one.call) == len(call) for _, found in fitting):
            break
    if not fitting:
        return None
    layout, found = min(fitting, key=lambda fit: (-len(fit[1].one.call), _complexity(fit[0]), fit[1].mismatch_ms))
    # A ring has no ends to tell which way a message went that nobody waited for, but as many come back as go forth.
    is_in_doubt = layout.is_ring and len(layout.ways) > 1 and not found.is_symmetric
    return None if is_in_doubt or found.clocks_differ_ms > clock_error_ms + LATENCY_MS else _as_messages(found)


def _complexity(layout: _Layout) -> tuple[int, bool, int]:
    return layout.length, layout.is_ring, len(layout.ways)


def _layouts(ranks: int, has_directions: bool) -> Iterator[_Layout]:
    divisors = [number for number in range(1, ranks + 1) if ranks % number == 0]
    for length in divisors[1:]:
        for stride in (stride for stride in divisors if ranks % (stride * length) == 0):
            yield _Layout(length, False, (-1, 1), stride)
            if has_directions and length > 2:  # an interleaved schedule goes round several times
                yield from (_Layout(length, True, ways, stride) for ways in [(1,), (-1,), (-1, 1)])


def _partners_in_all_chains(transfers: _Transfers, layout: _Layout, slack_ms: float) -> _Pairs | None:
    """Try the first chain first, which rules most layouts out."""
    is_in_the_first = transfers.rank == layout.stage(transfers.rank) * layout.stride
    found = _partners(transfers.take(is_in_the_first), layout, slack_ms)
    return _partners(transfers, layout, slack_ms) if found and not is_in_the_first.all() else found


def _partners(transfers: _Transfers, layout: _Layout, slack_ms: float) -> _Pairs | None:
    """Return the pairs that share the least time in all, if nearly every call is in one."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    has_directions = not (transfers.operation == Operation.EXCHANGE).any()
    is_left = transfers.operation == Operation.SEND if has_directions else layout.stage(transfers.rank) % 2 == 0
    left, right = transfers.take(is_left), transfers.take(~is_left)
    lefts, rights = len(left.call), len(right.call)
    if 2 * min(lefts, rights) < NEARLY_ALL * len(is_left):
        return None
    peers = (layout.neighbour(left.rank, way) for way in layout.ways)
    one, other = np.hstack([_open_together(left, right, peer, slack_ms) for peer in peers])
    shared_ms = _Pairs(left.take(one), right.take(other)).shared_ms
    may_fit = (left.operation[one] != right.operation[other]) | (left.operation[one] == Operation.EXCHANGE)
    may_fit &= shared_ms >= -slack_ms
    # Whole microseconds, since the solver may not end on costs that differ only by rounding.
    cost = 1 + np.rint(1000 * np.maximum(shared_ms, -TOO_EARLY * shared_ms)[may_fit])
    alone = np.arange(lefts)
    cells = np.append(one[may_fit], alone), np.append(other[may_fit], rights + alone)
    costs = csr_array((np.append(cost, np.full(lefts, 4 * cost.max(initial=1))), cells), (lefts, rights + lefts))
    one, other = min_weight_full_bipartite_matching(costs)
    found = _Pairs(left.take(one[other < rights]), right.take(other[other < rights]))
    if 2 * len(found.one.call) < NEARLY_ALL * len(is_left):
        return None
    if (use := found.by_link(found.shared_ms).size()).min() < LEAST_USE * use.max():
        return None
    longer_ms = np.maximum(found.one.end - found.one.start, found.other.end - found.other.start)
    return found if has_directions or found.shared_ms.sum() < MOST_SHARED_TIME * longer_ms.sum() else None


def _open_together(left: _Transfers, right: _Transfers, partner_rank: Ints, slack_ms: float) -> Ints:
    """Return two rows: each left call, and each right one of its partner's that may be open meanwhile."""
    reached = np.maximum.accumulate(lane_time_keys(right.rank, right.end))
    first = np.searchsorted(reached, lane_time_keys(partner_rank, left.start - slack_ms))
    starts = lane_time_keys(right.rank, right.start)
    past = np.searchsorted(starts, lane_time_keys(partner_rank, left.end + slack_ms), side="right")
    counts = (past - first).clip(0)
    one = np.repeat(np.arange(len(counts)), counts)
    return np.array([one, first[one] + np.arange(len(one)) - (np.cumsum(counts) - counts)[one]])


def _as_messages(found: _Pairs) -> PlacedMessages:
    """Two ranks' messages do not overtake each other, so the times only chose the peers."""
    both = _Transfers._make(map(np.append, found.one, found.other))
    peer = np.append(found.other.rank, found.one.rank)
    partners = np.roll(both.operation, len(found.one.call))
    sends = (both.operation != Operation.RECEIVE) & (partners != Operation.SEND)
    receives = np.roll(sends, len(found.one.call))
    send = both.call[sends][np.lexsort((both.start[sends], peer[sends], both.rank[sends]))]
    receive = both.call[receives][np.lexsort((both.start[receives], both.rank[receives], peer[receives]))]
    return PlacedMessages(send, receive, np.zeros(len(send), bool), 0, None, are_inferred=True)
