"""Which resources are compared with each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import COLLECTIVES, Library, call_named
from trimtab.studies.imbalance.steps.groups import brief_helpers, by_work
from trimtab.studies.imbalance.steps.selection import GPU, Selection, device_of
from trimtab.studies.imbalance.steps.slicing import Sliced, lost_by_step
from trimtab.studies.imbalance.steps.straggler import NEGLIGIBLE_LOSS


@dataclass(frozen=True)
class Peers:
    """The group of resources that the figures are for."""

    resource_type: str | None  # None if resources of any type may be peers
    kind: str | None  # what the group spends most time on; None if no resource is set apart by its work
    group: Ints  # by resource: 0 for this group, then the others by their loss; -1 for one of another type, or brief
    is_brief: Flags  # by resource
    names: pd.Index
    utilization: Floats  # steps by peers
    lost_ms: Floats  # by step

    @property
    def is_peer(self) -> Flags:
        return self.group == 0

    def team(self, selection: Selection) -> Ints:
        """Return a number for each resource, which those of one group and one type share."""
        return pd.factorize(self.group * (selection.resource_type.max() + 1) + selection.resource_type)[0]


def peers_in(selection: Selection, cells: pd.DataFrame, sliced: Sliced, has_ranks: bool, by_kinds: bool) -> Peers:
    """Choose whom to compare: if `by_kinds`, the group that loses most. `cells` has kind, resource and busy."""
    busy_ms = np.bincount(cells["resource"], cells["busy"], len(selection.roster)).astype(float)
    types = selection.roster["resource_type"]
    resource_type = _compared_type(types, busy_ms) if has_ranks else None
    is_of_type = np.ones(len(types), bool) if resource_type is None else types.eq(resource_type).to_numpy()
    group = np.where(is_of_type, 0, -1)
    is_brief = np.zeros(len(types), bool)
    if by_kinds:
        is_alone = _exchanges(selection, is_of_type) if has_ranks else np.zeros(len(types), bool)
        # A program picks the stream for each kernel, so streams are no pool that work falls to by chance.
        is_pool = not (has_ranks and types[is_of_type].eq(GPU).all())
        if not is_pool and len(set(map(device_of, selection.roster.index[is_of_type]))) == 1:
            is_alone = is_of_type
        with_peers = cells[(is_of_type & ~is_alone)[cells["resource"]]]
        found = by_work(selection, with_peers, is_pool)
        if is_pool:
            is_brief = brief_helpers(selection, with_peers, found)
        found[is_alone] = len(found) + np.arange(is_alone.sum())
        is_compared = is_of_type & ~is_brief
        group[is_brief] = -1
        group[is_compared] = _numbered_by_loss(found, is_compared, busy_ms, sliced)
    is_peer = group == 0
    kind = None
    if group.max() > 0 or is_brief.any():
        kind = selection.kinds[cells[is_peer[cells["resource"]]].groupby("kind")["busy"].sum().idxmax()]
    utilization = sliced.utilization if is_peer.all() else sliced.utilization[:, is_peer]
    names = selection.roster.index[is_peer]
    return Peers(resource_type, kind, group, is_brief, names, utilization, lost_by_step(utilization, sliced.widths))


def _compared_type(types: pd.Series, busy_ms: Floats) -> str | None:
    """Return the type to compare in a rank with a GPU. Its threads feed its streams, and need not be as busy."""
    if types.nunique() == 1 or not types.eq(GPU).any():
        return None
    by_type = pd.Series(busy_ms).groupby(types.to_numpy()).sum()
    return GPU if by_type[GPU] > 0 else str(by_type.idxmax())


def _exchanges(selection: Selection, is_of_type: Flags) -> Flags:
    """Flag a rank's resources that make collective calls, if several do. Their time is set by other ranks."""
    calls = [call_named(kind) for kind in selection.kinds]
    is_exchange = np.array([call.operation in COLLECTIVES or call.library == Library.NCCL for call in calls], bool)
    is_exchange &= np.array([call.library != Library.PROFILER for call in calls], bool)
    found = is_of_type & (np.bincount(selection.resource[is_exchange[selection.kind]], minlength=len(is_of_type)) > 0)
    return found & (found.sum() > 1)


def _numbered_by_loss(group: Ints, chosen: Flags, busy_ms: Floats, sliced: Sliced) -> Ints:
    """Number the groups of the chosen resources, the costliest first. Those that lose nothing go by busy time."""
    resources = np.flatnonzero(chosen)
    code = pd.factorize(group[chosen])[0]
    if not code.any():
        return code
    members = np.split(resources[np.argsort(code, kind="stable")], np.cumsum(np.bincount(code))[:-1])
    lost_ms = np.array([lost_by_step(sliced.utilization[:, own], sliced.widths).sum() for own in members])
    lost_ms[lost_ms <= NEGLIGIBLE_LOSS * sliced.widths.sum()] = 0
    order = np.lexsort((-np.bincount(code, busy_ms[chosen]), -lost_ms))
    return np.argsort(order)[code]
