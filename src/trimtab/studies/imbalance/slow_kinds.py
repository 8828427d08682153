"""Charges the time lost in steps to kinds of tasks."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.blame import Peers
from trimtab.studies.imbalance.families import TIE
from trimtab.studies.imbalance.selection import Selection
from trimtab.studies.imbalance.slicing import Sliced
from trimtab.studies.imbalance.straggler import MOST, share_of

NEAR_TIE = 0.5
"""As a share of a mean step's M - m. Short gaps between tasks must not decide who holds up a step."""


class Charges(NamedTuple):
    lost_ms: Floats  # by kind
    slow_kind: str | None  # the one that clearly accounts for most of the loss


def charges(selection: Selection, sliced: Sliced, peers: Peers) -> Charges:
    """Shares the loss among the kinds on which the steps' busiest resources spent more time than the mean."""
    pieces = sliced.pieces
    resource = selection.resource[pieces.task]
    kind = selection.kind[pieces.task]
    holder = np.flatnonzero(peers.is_peer)[_holders(peers, sliced)]
    part_of_mean = peers.is_peer / len(peers.names)
    excess_ms = pieces.length * ((resource == holder[pieces.step]) - part_of_mean[resource])
    by_kind = np.bincount(kind, excess_ms, len(selection.kinds))
    by_kind[by_kind <= TIE * selection.run_ms] = 0
    if not by_kind.any() or not peers.lost_ms.any():
        return Charges(np.zeros(len(by_kind)), None)

    worst = by_kind.argmax()
    is_worst = kind == worst
    by_step = np.bincount(pieces.step[is_worst], excess_ms[is_worst], len(holder))
    # A kind's excess comes before the loss that it causes, so they are compared over each holder's whole turn.
    turns = np.flatnonzero(np.diff(holder, prepend=-1))
    turn_edges = np.append(sliced.edges[turns], sliced.edges[-1])
    share = share_of(np.add.reduceat(by_step, turns), np.add.reduceat(peers.lost_ms, turns), turn_edges)
    part = by_kind / by_kind.sum()
    is_clear = min(share.low, part[worst]) > MOST
    return Charges(part * peers.lost_ms.sum(), selection.kinds[worst] if is_clear else None)


def _holders(peers: Peers, sliced: Sliced) -> Ints:
    """The peer that holds up each step. A tie goes to the one that holds up the next step.

    While a resource falls behind in a slow kind, the others are still busy with what follows it. The loss shows only
    later, when the resource runs an innocent kind alone.
    """
    utilization = peers.utilization
    holder = utilization.argmax(axis=1)
    tied_from = utilization.max(axis=1) - NEAR_TIE * peers.lost_ms.sum() / sliced.widths.sum() - TIE
    for step in reversed(range(len(holder) - 1)):
        if utilization[step, holder[step + 1]] >= tied_from[step]:
            holder[step] = holder[step + 1]
    return holder
