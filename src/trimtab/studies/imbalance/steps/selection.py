"""Which resources, kinds and times of a trace are analysed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import STEP
from trimtab.model.trace import Role, Tasks
from trimtab.studies.imbalance.steps.wait_names import OFF_THE_CPU, is_wait
from trimtab.support.names import listed, natural_key

GPU = "GPU"
"""The resource type that the readers give to a GPU's streams."""
_BY_TASK = ("resource", "kind", "start", "end", "stated_duration", "busy", "weight")
_START_UP = 0.05
"""StarPU puts its start-up before time 0. If a resource works there for a larger share of the run, 0 is no start."""


@dataclass(frozen=True)
class Selection:
    """The tasks that own time, as positions in `roster` and `kinds`. Times count from `origin_ms`."""

    roster: pd.DataFrame
    kinds: pd.Index
    resource: Ints
    kind: Ints
    start: Floats
    end: Floats
    stated_duration: Floats | None
    busy: Flags
    is_named_wait: Flags  # by kind: its name alone makes it waiting
    span: tuple[float, float]
    origin_ms: int
    notes: list[str]
    weight: Floats | None = None
    """How many tasks each counts as, if not one. Only the counts of tasks and their mean durations use it."""

    @cached_property
    def resource_type(self) -> Ints:
        """A number for each resource's type."""
        return pd.factorize(self.roster["resource_type"], sort=True)[0]

    @property
    def run_ms(self) -> float:
        first, last = self.span
        return last - first

    def only(self, chosen: Flags) -> "Selection":
        """Return the tasks of the chosen resources, over the same span."""
        kept = self.of_tasks(chosen[self.resource])
        resource = (np.cumsum(chosen, dtype=np.int32) - 1)[kept.resource]
        return replace(kept, roster=self.roster[chosen], resource=resource)

    def of_tasks(self, kept: Flags) -> "Selection":
        columns = {name: getattr(self, name) for name in _BY_TASK}
        return replace(self, **{name: values[kept] for name, values in columns.items() if values is not None})

    def counting_only_the_span(self) -> "Selection":
        return replace(self, weight=((self.end >= self.span[0]) & (self.start <= self.span[1])).astype(float))

    def of_rows(
        self, rows: pd.DataFrame, busy: Sequence[str], idle: Sequence[str], has_range: bool
    ) -> tuple["Selection", Flags | slice]:
        """Return the same selection among other rows of the trace, and which of them it keeps."""
        role = roles(rows, busy, idle)
        resource = self.roster.index.get_indexer(rows["resource"].cat.categories).astype(np.int32)
        resource = resource.take(rows["resource"].array.codes)
        owns_time = (resource >= 0) & (role != Role.ANNOTATION)
        kept = slice(None) if owns_time.all() else owns_time  # a slice copies nothing
        selection = replace(
            self,
            resource=resource[kept],
            kind=rows["kind"].array.codes[kept].astype(np.int32),
            start=rows["start_ms"].to_numpy()[kept],
            end=rows["end_ms"].to_numpy()[kept],
            stated_duration=None,
            busy=(role == Role.BUSY)[kept],
            weight=None,
        )
        return selection.counting_only_the_span() if has_range else selection, kept


def device_of(stream: str) -> str:
    """Return the GPU of a stream that is named DEVICE:STREAM. Any other name is a GPU's own."""
    return stream.rpartition(":")[0] or stream


def select(
    tasks: Tasks,
    roster: pd.DataFrame | None = None,
    busy: Sequence[str] = (),
    idle: Sequence[str] = (),
    from_ms: float | None = None,
    to_ms: float | None = None,
    of_workers: bool = False,
    never_before_zero: bool = False,
    is_an_outline: bool = False,
) -> Selection:
    """Choose what is analysed. Between workers, the functions in which threads wait are no work; to a rank they are."""
    rows = tasks.rows
    kinds = rows["kind"].cat.categories
    kind = rows["kind"].cat.codes.to_numpy()
    names = rows["resource"].cat.categories
    name = rows["resource"].cat.codes.to_numpy()
    compares_streams = tasks.ranks is not None and tasks.resources["resource_type"].eq(GPU).any()
    trace_role = _with_named_waits(rows) if of_workers and not compares_streams else rows["role"].to_numpy()
    role = roles(rows.assign(role=trace_role), busy, idle)
    is_named_wait = (trace_role == Role.IDLE) & (role == Role.IDLE) & (rows["role"].to_numpy() == Role.BUSY)
    if idle:
        is_named_wait &= ~_matching(rows["kind"], idle, "idle")
    # Annotations neither put a resource on the roster nor lengthen the run. Work that `busy` leaves out does.
    is_real = (rows["role"].to_numpy() != Role.ANNOTATION) | (role == Role.BUSY)

    notes = list(tasks.notes)
    members = tasks.resources.loc[_occurring(names, name[is_real])]
    if roster is not None:
        notes += _roster_notes(roster.index, members.index)
        members = _completed(roster, members)
    members = members.loc[sorted(members.index, key=natural_key)]
    resource = members.index.get_indexer(names).astype(np.int32)[name]
    is_member = resource >= 0

    is_busy = role == Role.BUSY
    if not (is_busy & is_member).any():
        raise InputError(f"no task counts as busy; name the busy kinds with --busy. The trace has: {listed(kinds)}")
    if not is_busy.all() and (busy or idle or not (tasks.ranks and tasks.ranks.is_exact)):
        counted = _occurring(kinds, kind[is_busy])
        passed_over = _occurring(kinds, kind[~is_busy])
        notes.append(f"Counted as busy: {listed(counted)}. Not counted: {listed(passed_over)}.")

    start = rows["start_ms"].to_numpy()
    end = rows["end_ms"].to_numpy()
    is_in_run = is_real & is_member
    if of_workers:  # as between ranks, a profiled step belongs to the run from its start
        is_in_run |= np.array([bool(STEP.fullmatch(one)) for one in kinds])[kind] & is_member
    first = float(start.min(where=is_in_run, initial=np.inf))
    last = float(end.max(where=is_in_run, initial=-np.inf))
    if from_ms is None:
        zero = -tasks.origin_ms
        is_early = is_busy & is_member & (start < zero)
        early_ms = np.bincount(resource[is_early], np.minimum(end[is_early], zero) - start[is_early]).max(initial=0)
        if is_an_outline:  # it lacks most of the work
            early_ms = zero - first
        from_ms = 0.0 if never_before_zero or early_ms <= _START_UP * max(0, last - zero) else -np.inf
    owns_time = is_member & (role != Role.ANNOTATION)
    kept = slice(None) if owns_time.all() else owns_time  # a slice copies nothing
    return Selection(
        roster=members,
        kinds=kinds,
        resource=resource[kept],
        kind=kind[kept].astype(np.int32),
        start=start[kept],
        end=end[kept],
        stated_duration=rows["duration_ms"].to_numpy()[kept] if "duration_ms" in rows else None,
        busy=is_busy[kept],
        is_named_wait=np.bincount(kind[is_named_wait], minlength=len(kinds)) > 0,
        span=_span(first, last, tasks.origin_ms, from_ms, to_ms),
        origin_ms=tasks.origin_ms,
        notes=notes,
    )


def _occurring(names: pd.Index, positions: Ints) -> pd.Index:
    return names[np.bincount(positions, minlength=len(names)) > 0]


def _with_named_waits(rows: pd.DataFrame) -> Ints:
    """Return each task's role, with those that are named as waits idle, unless no work would be left."""
    kinds = rows["kind"].cat.categories
    by_name = [
        Role.ANNOTATION if OFF_THE_CPU.fullmatch(one) else Role.IDLE if is_wait(one) else Role.BUSY for one in kinds
    ]
    stated = rows["role"].to_numpy()
    role = np.where(stated == Role.BUSY, np.array(by_name, np.int8)[rows["kind"].cat.codes.to_numpy()], stated)
    return role if (role == Role.BUSY).any() else stated


def roles(rows: pd.DataFrame, busy: Sequence[str], idle: Sequence[str]) -> Ints:
    """Return each task's role, once the user's patterns are applied."""
    role = rows["role"].to_numpy(copy=True)
    if busy:
        # Busy kinds keep the time of other work nested in them; waiting still takes its own away.
        role[role == Role.BUSY] = Role.ANNOTATION
        role[_matching(rows["kind"], busy, "busy")] = Role.BUSY
    if idle:
        role[_matching(rows["kind"], idle, "idle")] = Role.IDLE
    return role


def _matching(kind_of_task: pd.Series, patterns: Sequence[str], option: str) -> Flags:
    kinds = kind_of_task.cat.categories
    matched = np.zeros(len(kinds), bool)
    for pattern in patterns:
        hits = np.array([kind == pattern or fnmatchcase(kind.casefold(), pattern.casefold()) for kind in kinds])
        if not hits.any():
            raise InputError(f"the {option} pattern {pattern!r} matches no task kind. The trace has: {listed(kinds)}")
        matched |= hits
    return matched[kind_of_task.cat.codes.to_numpy()]


def _completed(roster: pd.DataFrame, seen: pd.DataFrame) -> pd.DataFrame:
    """Return the user's roster, with the types and nodes that it leaves out taken from the trace."""
    if not roster.index.isin(seen.index).any():
        raise InputError(f"the roster names no resource of the trace, which has: {listed(seen.index)}")
    members = roster.reindex(columns=seen.columns).astype(object).fillna(seen).fillna({"node": "0", "name": ""})
    types = set(seen["resource_type"])
    for name in members.index[members["resource_type"].isna()]:
        members.loc[name, "resource_type"] = _type_of_unseen(name, types)
    return members.astype("str")


def _type_of_unseen(name: str, types: set[str]) -> str:
    """Return the trace's only type, or the one in the name, as CUDA is in 1_CUDA0_0."""
    if len(types) == 1:
        return next(iter(types))
    in_the_name = re.sub(r"[\d_]", "", name)
    if in_the_name not in types:
        raise InputError(f"the roster's {name} ran no task, so its type is unknown; add a resource_type column")
    return in_the_name


def _roster_notes(roster: pd.Index, seen: pd.Index) -> list[str]:
    absent = roster.difference(seen)
    outside = seen.difference(roster)
    notes = [f"The roster has {len(roster):,} resources, of which {len(roster) - len(absent):,} are in the trace."]
    if len(absent):
        notes.append(f"In the roster but not in the trace, so idle throughout: {listed(absent)}.")
    if len(outside):
        notes.append(f"Not in the roster, so their tasks are left out: {listed(outside)}.")
    return notes


def _span(first: float, last: float, origin: int, from_ms: float, to_ms: float | None) -> tuple[float, float]:
    """Return the tasks' span, cut to the user's range. The range does not count from `origin`."""
    asked_high = np.inf if to_ms is None else to_ms
    if np.isnan(from_ms) or np.isnan(asked_high):
        raise InputError("the time range must be given in numbers")
    low = max(first, from_ms - origin)
    high = min(last, asked_high - origin)
    if not low < high:
        raise InputError(
            f"no time is left to analyse: the tasks run from {origin + first:.15g} to {origin + last:.15g} ms, "
            "and only time inside the chosen range counts"
        )
    return low, high
