"""Charges the time lost in steps to kinds of tasks."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.steps.families import TIE
from trimtab.studies.imbalance.steps.peers import Peers
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import Segments, Sliced, lost_by_step, slice_steps
from trimtab.studies.imbalance.steps.straggler import MOST, share_of
from trimtab.support.jit import kernel

NEAR_TIE = 0.5
"""As a share of a mean step's M - m. Short gaps between tasks must not decide who holds up a step."""
STEPS_PER_TASK = 2
MAX_FINE_CELLS = 1_000_000


class Charges(NamedTuple):
    lost_ms: Floats  # by kind
    slow_kind: str | None  # the one that clearly accounts for most of the loss


def fine_steps(selection: Selection, segments: Segments, sliced: Sliced, peers: Peers) -> Sliced:
    """Return steps shorter than a task. A longer one can hold the end of one delay and the cause of another."""
    tasks_per_peer = peers.is_peer[selection.resource[segments.task]].sum() // len(peers.names)
    steps = min(STEPS_PER_TASK * int(tasks_per_peer), MAX_FINE_CELLS // len(selection.roster))
    return slice_steps(selection, segments, float(selection.run_ms) / steps) if steps > len(sliced.widths) else sliced


def charges(selection: Selection, sliced: Sliced, peers: Peers) -> Charges:
    """Shares the loss among the kinds on which the steps' busiest resources spent more time than the mean."""
    utilization = sliced.utilization if peers.is_peer.all() else sliced.utilization.compress(peers.is_peer, axis=1)
    lost_ms = lost_by_step(utilization, sliced.widths)
    tied_from = utilization.max(axis=1) - NEAR_TIE * lost_ms.sum() / selection.run_ms - TIE
    holder = np.flatnonzero(peers.is_peer)[_holders(utilization, tied_from)]
    part_of_mean = peers.is_peer / len(peers.names)
    work = (*sliced.pieces, selection.resource, selection.kind, holder, part_of_mean, int(selection.kind.max()) + 1)
    by_kind = _excess(*work, -1)[0]
    by_kind[by_kind <= TIE * selection.run_ms] = 0
    if not by_kind.any() or not peers.lost_ms.any():
        return Charges(np.zeros(len(by_kind)), None)

    worst = by_kind.argmax()
    by_step = _excess(*work, worst)[1]
    # A kind's excess comes before the loss that it causes, so they are compared over each holder's whole turn.
    turns = np.flatnonzero(np.diff(holder, prepend=-1))
    turn_edges = np.append(sliced.edges[turns], sliced.edges[-1])
    share = share_of(np.add.reduceat(by_step, turns), np.add.reduceat(lost_ms, turns), turn_edges)
    part = by_kind / by_kind.sum()
    is_clear = min(share.low, part[worst]) > MOST
    return Charges(part * peers.lost_ms.sum(), selection.kinds[worst] if is_clear else None)


@kernel
def _excess(
    task: Ints,
    step: Ints,
    length: Floats,
    resource: Ints,
    kind: Ints,
    holder: Ints,
    part_of_mean: Floats,
    kinds: int,
    of_kind: int,
) -> tuple[Floats, Floats]:
    """Return how far the holders' time exceeds the mean: by kind, and for one kind by step."""
    by_kind = np.zeros(kinds)
    by_step = np.zeros(len(holder))
    for piece in range(len(task)):
        own = resource[task[piece]]
        part_of_holder = 1.0 if own == holder[step[piece]] else 0.0
        excess_ms = length[piece] * (part_of_holder - part_of_mean[own])
        by_kind[kind[task[piece]]] += excess_ms
        if kind[task[piece]] == of_kind:
            by_step[step[piece]] += excess_ms
    return by_kind, by_step


def _holders(utilization: Floats, tied_from: Floats) -> Ints:
    """Return the peer that holds up each step. A tie goes to the one that holds up the next step.

    While a resource falls behind in a slow kind, the others are still busy with what follows it. The loss shows only
    later, when the resource runs an innocent kind alone.
    """
    holder = utilization.argmax(axis=1)
    for step in reversed(range(len(holder) - 1)):
        if utilization[step, holder[step + 1]] >= tied_from[step]:
            holder[step] = holder[step + 1]
    return holder
