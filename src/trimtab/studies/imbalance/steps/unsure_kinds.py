"""Kinds that may be work or waiting, and so may hide or feign a straggler."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS
from trimtab.model.arrays import Flags
from trimtab.studies.imbalance.steps.peers import Peers
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.studies.imbalance.steps.slicing import busy_by_kind_and_resource, busy_segments
from trimtab.studies.imbalance.steps.straggler import MOST
from trimtab.studies.imbalance.steps.wait_names import is_sleep, may_block

GAPLESS = 0.99
"""A share of a resource's time, from its first task to its last."""
MOST_NAMED = 3


def unsure_kinds(selection: Selection, cells: pd.DataFrame, peers: Peers) -> list[str]:
    """Return the kinds that would change the verdict if they counted the other way, the weightiest first.

    Where every moment lies in some task, as in a trace of calls, any kind may be a wait. A sleep may stand for work.
    """
    is_named_wait = selection.is_named_wait
    if is_named_wait.any():
        with_waits = replace(selection, busy=selection.busy | is_named_wait[selection.kind])
        cells = busy_by_kind_and_resource(with_waits, busy_segments(with_waits)[0])
    lost_ms = peers.lost_ms.sum()
    least_ms = OCCASIONAL_DELAYS * selection.run_ms
    shows_a_loss = lost_ms >= least_ms
    spread = _spread(selection, cells, peers, peers.is_peer if shows_a_loss else peers.group >= 0)
    is_wait = is_named_wait[spread["kind"]]
    spread["hidden_ms"] = np.where(is_wait, spread["max"] - spread["mean"], spread["mean"] - spread["min"])
    spread = spread[(is_wait | spread["is_gapless"]) & (spread["hidden_ms"] >= max(least_ms, MOST * lost_ms))]
    kinds = selection.kinds[spread["kind"]]
    is_wait = is_named_wait[spread["kind"]]
    is_unsure = np.array(
        [is_sleep(kind) if wait else may_block(kind) for kind, wait in zip(kinds, is_wait, strict=True)], bool
    )
    # A kind that one resource ran may be just its task, but not beside a common kind that is uneven too.
    if not shows_a_loss and (~is_wait & (spread["size"] > 1)).any():
        is_unsure |= ~is_wait
    weightiest = spread[is_unsure].sort_values("hidden_ms", ascending=False, kind="stable")["kind"].unique()
    return list(selection.kinds[weightiest[:MOST_NAMED]])


def _spread(selection: Selection, cells: pd.DataFrame, peers: Peers, chosen: Flags) -> pd.DataFrame:
    """Return each kind's time on the chosen resources of each group and type. Types differ in it by design."""
    team = peers.team(selection)
    is_gapless = np.bincount(team, ~_is_gapless(selection, cells)) == 0
    cells = cells.assign(team=team[cells["resource"]])[chosen[cells["resource"]]]
    spread = cells.groupby(["team", "kind"])["busy"].agg(["size", "sum", "min", "max"]).reset_index()
    members = np.bincount(team)[spread["team"]]
    return spread.assign(
        mean=spread["sum"] / members,
        min=spread["min"].where(spread["size"] == members, 0),
        is_gapless=is_gapless[spread["team"]],
    )


def _is_gapless(selection: Selection, cells: pd.DataFrame) -> Flags:
    count = len(selection.roster)
    low, high = selection.span
    first = np.full(count, high, float)
    last = np.full(count, low, float)
    np.minimum.at(first, selection.resource, selection.start)
    np.maximum.at(last, selection.resource, selection.end)
    life_ms = np.minimum(last, high) - np.maximum(first, low)
    return np.bincount(cells["resource"], cells["busy"], count) >= GAPLESS * life_ms
