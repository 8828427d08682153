"""Which stage of which replica each rank is, going by its messages."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Ints
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.messages import PlacedMessages
from trimtab.support.lanes import last_at_or_before

LITTLE_WORK = 0.25
"""Before its first message, a later stage computes for at most this share of the first stage's time."""


class Pipeline(NamedTuple):
    """The arrays are by rank. Under tensor parallelism, each shard's chain of stages is a replica."""

    stage: Ints
    replica: Ints

    @property
    def stages(self) -> int:
        return int(self.stage.max()) + 1

    @property
    def replicas(self) -> int:
        return int(self.replica.max()) + 1


def pipeline_of(calls: Calls, messages: PlacedMessages) -> Pipeline | None:
    """Return the layout, if the messages join all ranks into chains of one length, along which work is handed on."""
    if not len(calls.transfers) or calls.rows.ranks.unmatched_messages:
        return None
    chains = _chains(calls.rank[messages.send], calls.rank[messages.receive])
    if len(set(map(len, chains))) != 1 or sum(map(len, chains)) != calls.ranks:
        return None
    for ranks in (np.array(chains), np.array(chains)[:, ::-1]):
        if _is_handed_on(calls, ranks):
            replica, stage = np.divmod(np.argsort(ranks.ravel()), ranks.shape[1])
            return Pipeline(stage, replica)
    return None


def _chains(sender: Ints, receiver: Ints) -> list[list[int]]:
    neighbours = defaultdict(set)
    for one, other in np.unique([sender, receiver], axis=1).T.tolist():
        neighbours[one].add(other)
        neighbours[other].add(one)
    if any(len(own) > 2 for own in neighbours.values()):
        return []
    chains = []
    for end in sorted(rank for rank, own in neighbours.items() if len(own) == 1):
        chain = [end]
        while following := neighbours[chain[-1]].difference(chain[-2:]):
            chain += following
        if chain[0] < chain[-1]:
            chains.append(chain)
    return chains


def _is_handed_on(calls: Calls, ranks: Ints) -> bool:
    """Tell whether the later stages wait for the first to begin. `ranks` is an array of replicas x stages."""
    rows = calls.rows
    first = calls.transfers[np.searchsorted(calls.rank[calls.transfers], np.arange(calls.ranks))]
    operation = calls.operation[first]
    if (operation != Operation.EXCHANGE).all():
        is_fed = operation[ranks] == Operation.RECEIVE
        return bool(is_fed[:, 1:].all() and not is_fed[:, 0].any())
    is_before = rows.is_kernel & (rows.end <= rows.start[calls.row[first]][rows.rank])
    before_ms = np.bincount(rows.rank[is_before], (rows.end - rows.start)[is_before], calls.ranks)[ranks]
    return bool((before_ms[:, 1:] < LITTLE_WORK * before_ms[:, :1]).all())


def transfers_so_far(calls: Calls) -> Ints:
    """Return, by call, how many transfers its rank had posted when the work before that call began."""
    rank = calls.rank[calls.transfers]
    posted = calls.start[calls.post[calls.transfers]]
    posted = posted[np.lexsort((posted, rank))]
    last = last_at_or_before(rank, posted, calls.rank, calls.start - calls.work + TOLERANCE_MS)
    return np.where(last < 0, 0, last + 1 - np.searchsorted(rank, calls.rank))
