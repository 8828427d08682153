"""Groups of resources that do the same kinds of work. Only resources of one group are compared.

- Two resources are peers if each spends SOME of its busy time on kinds that the other runs.
- A resource also joins a busier group that runs MOST of its work.
- Those that share no work stand apart if they keep running the same kinds, or have a start function.
- Any other resource joins the group that has most of its kinds, or else the largest.
- A brief thread that does other work than its group is not compared. `resources.csv` marks it `is_brief`.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Ints
from trimtab.studies.imbalance.steps.selection import Selection

MOST = 0.5
SOME = 0.05
"""A share of the busy time. Less is what any threads have in common, such as taking locks."""
FEWEST_REPEATS = 3
"""A kind that ran less often may have fallen to its worker by chance."""
BRIEF = 0.01
"""A share of the run."""
_NUMBER = re.compile(r"\d+")


@dataclass(eq=False)
class _Group:
    members: list[int]
    busy_ms: dict[int, float] = field(default_factory=dict)  # by kind
    total_ms: float = 0


def by_work(selection: Selection, cells: pd.DataFrame, is_pool: bool) -> Ints:
    """Return a group's number for each resource. `cells` has kind, resource and busy, for those that may have peers.

    If the resources may be a pool, they are set apart only on evidence, and one without any joins the likeliest group.
    """
    group = _linked(_by_family(selection, cells), len(selection.roster))
    if is_pool and (group != group[0]).any():
        group = _with_the_rest_joined(selection, group, _stands_apart(selection, cells, group))
    return group


def brief_helpers(selection: Selection, cells: pd.DataFrame, group: Ints) -> Flags:
    """Flag the resources that are seen only for a moment, waits included, and not at their group's work.

    Nothing shows that such a thread was there for the rest of the run, or could have taken any of that work.
    """
    count = len(group)
    first, last = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(first, selection.resource, selection.start)
    np.maximum.at(last, selection.resource, selection.end)
    is_momentary: Flags = last - first < BRIEF * selection.run_ms
    if not is_momentary.any():
        return is_momentary
    cells = _by_family(selection, cells)
    resource, busy_ms = cells["resource"].to_numpy(), cells["busy"]
    group_ms = busy_ms.groupby(group[resource]).transform("sum")
    is_aside = busy_ms.groupby([group[resource], cells["kind"]]).transform("sum") < SOME * group_ms
    is_mostly_aside = np.bincount(resource, busy_ms * is_aside, count) > MOST * np.bincount(resource, busy_ms, count)
    is_brief = is_mostly_aside & is_momentary
    # With a thread for each task, brief threads together are the ones that do the work.
    brief_ms = np.bincount(group[resource], busy_ms * is_brief[resource], group.max() + 1)
    return is_brief & (brief_ms < SOME * np.bincount(group[resource], busy_ms, group.max() + 1))[group]


def _by_family(selection: Selection, cells: pd.DataFrame) -> pd.DataFrame:
    """Join kinds that differ only in a number, such as chunk 3 and chunk 4. They are the same work."""
    family = pd.factorize(np.array([_NUMBER.sub("0", kind) for kind in selection.kinds], object))[0]
    return cells.assign(kind=family[cells["kind"]]).groupby(["resource", "kind"])["busy"].sum().reset_index()


def _linked(cells: pd.DataFrame, resources: int) -> Ints:
    """Group resources that share their work, the busiest first, so that a nearly idle one links no two groups."""
    number = np.arange(resources)
    total_ms = cells.groupby("resource")["busy"].sum()
    is_some = cells["busy"].to_numpy() >= SOME * total_ms[cells["resource"]].to_numpy()
    if np.bincount(cells["kind"][is_some], minlength=1).max() == len(total_ms):
        number[total_ms.index] = total_ms.index[:1].to_numpy()  # the usual case needs no loop
        return number
    work: dict[int, dict[int, float]] = defaultdict(dict)
    for resource, kind, busy_ms in zip(*(cells[name].to_list() for name in ("resource", "kind", "busy")), strict=True):
        work[resource][kind] = busy_ms
    groups_running: dict[int, dict[_Group, None]] = defaultdict(dict)  # ordered sets
    for resource in total_ms.sort_values(ascending=False, kind="stable").index:
        own = _Group([resource], work[resource], sum(work[resource].values()))
        first, *others = [*_sharing_work(own, groups_running), own]
        for other in others:
            first.members += other.members
            first.total_ms += other.total_ms
            for kind, busy_ms in other.busy_ms.items():
                first.busy_ms[kind] = first.busy_ms.get(kind, 0) + busy_ms
                groups_running[kind].pop(other, None)
        for joined in others or [own]:
            number[joined.members] = first.members[0]
            for kind in joined.busy_ms:
                groups_running[kind][first] = None
    return number


def _sharing_work(own: _Group, groups_running: dict[int, dict[_Group, None]]) -> list[_Group]:
    """Return the groups whose work `own` shares; failing that, the one that runs most of what `own` does."""
    of_own: dict[_Group, float] = defaultdict(float)
    of_theirs: dict[_Group, float] = defaultdict(float)
    matched: dict[_Group, float] = defaultdict(float)
    for kind, busy_ms in own.busy_ms.items():
        for group in groups_running[kind]:
            of_own[group] += busy_ms / own.total_ms
            of_theirs[group] += group.busy_ms[kind] / group.total_ms
            # One stray call of a function does not make it the group's work.
            matched[group] += min(busy_ms, group.busy_ms[kind] / SOME) / own.total_ms
    shared = [one for one in of_own if min(of_own[one], of_theirs[one]) >= SOME]
    shared.sort(key=of_own.__getitem__, reverse=True)
    likest = max(matched, key=matched.__getitem__, default=None)
    if len(shared) > 1:  # it takes real work to make two groups one
        shared = [one for one in shared if own.total_ms >= SOME * one.total_ms / len(one.members)] or shared[:1]
    return shared or ([likest] if likest and matched[likest] >= MOST else [])


def _stands_apart(selection: Selection, cells: pd.DataFrame, group: Ints) -> Flags:
    """Return whether each group keeps running the same kinds, or is one of threads with a start function."""
    kinds = len(selection.kinds)
    runs = pd.Series(group[selection.resource].astype(np.int64) * kinds + selection.kind).value_counts()
    of_cell = group[cells["resource"]]
    repeats = runs.reindex(of_cell.astype(np.int64) * kinds + cells["kind"].to_numpy()).to_numpy() >= FEWEST_REPEATS
    total_ms = np.bincount(of_cell, cells["busy"], len(group))
    is_steady = np.bincount(of_cell, cells["busy"] * repeats, len(group)) > MOST * total_ms
    return is_steady | ((np.bincount(group, _has_start_function(selection), len(group)) > 0) & (total_ms > 0))


def _has_start_function(selection: Selection) -> Flags:
    """Return whether one task spans most of the run on each resource, with other tasks inside it."""
    count = len(selection.roster)
    is_long = selection.busy & (selection.end - selection.start > MOST * selection.run_ms)
    start = np.full(count, np.inf)
    end = np.full(count, -np.inf)
    np.minimum.at(start, selection.resource[is_long], selection.start[is_long])
    np.maximum.at(end, selection.resource[is_long], selection.end[is_long])
    is_inside = (selection.start > start[selection.resource]) & (selection.end < end[selection.resource])
    return np.bincount(selection.resource[is_inside], minlength=count) > 0


def _with_the_rest_joined(selection: Selection, group: Ints, stands_apart: Flags) -> Ints:
    """Put each resource that showed no work of its own in the group with most of its kinds, waits included.

    A tie goes to the largest group of its type.
    """
    is_settled = stands_apart[group]
    if not is_settled.any():
        return np.zeros_like(group)
    if is_settled.all():
        return group
    kinds = len(selection.kinds)
    resource, kind = np.divmod(pd.unique(selection.resource.astype(np.int64) * kinds + selection.kind), kinds)
    groups_with: dict[int, set[int]] = defaultdict(set)
    kinds_of: dict[int, list[int]] = defaultdict(list)
    for one, its_kind in zip(resource.tolist(), kind.tolist(), strict=True):
        if is_settled[one]:
            groups_with[its_kind].add(group[one])
        else:
            kinds_of[one].append(its_kind)
    size = np.bincount(group[is_settled], minlength=len(group))
    largest = pd.Series(group[is_settled]).groupby(selection.resource_type[is_settled]).agg(lambda own: own.mode()[0])
    joined = group.copy()
    for one in np.flatnonzero(~is_settled).tolist():
        shared = Counter(other for its_kind in kinds_of[one] for other in groups_with[its_kind])
        ranked = [(count, size[other], other) for other, count in shared.items()]
        joined[one] = max(ranked)[-1] if ranked else largest.get(selection.resource_type[one], size.argmax())
    return joined
