"""Which resources, kinds and times of a trace are analysed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.trace import Role, Tasks
from trimtab.names import listed, natural_key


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
    span: tuple[float, float]
    origin_ms: int
    notes: list[str]

    @property
    def resource_type(self) -> Ints:
        return pd.factorize(self.roster["resource_type"], sort=True)[0]


def select(
    tasks: Tasks,
    roster: pd.DataFrame | None = None,
    busy: Sequence[str] = (),
    idle: Sequence[str] = (),
    from_ms: float | None = None,
    to_ms: float | None = None,
) -> Selection:
    rows, notes = tasks.rows, list(tasks.notes)
    kinds, kind = rows["kind"].cat.categories, rows["kind"].cat.codes.to_numpy()
    role = rows["role"].to_numpy()
    real = role != Role.ANNOTATION
    if busy:
        # Busy kinds keep the time of other work nested in them; waiting still takes its own away.
        role = np.where(
            _matching(kinds, busy, "busy")[kind], Role.BUSY, np.where(role == Role.IDLE, role, Role.ANNOTATION)
        )
    if idle:
        role = np.where(_matching(kinds, idle, "idle")[kind], Role.IDLE, role)
    real |= role == Role.BUSY
    names, codes = rows["resource"].cat.categories, rows["resource"].cat.codes.to_numpy()
    seen = tasks.resources.loc[names[np.bincount(codes[real], minlength=len(names)) > 0]]
    members = seen if roster is None else _completed(roster, seen, notes)
    members = members.loc[sorted(members.index, key=natural_key)]
    resource = members.index.get_indexer(names).astype(np.int32)[codes]
    real &= resource >= 0
    kept: Any = (resource >= 0) & (role != Role.ANNOTATION)
    if not (role[kept] == Role.BUSY).any():
        raise InputError(f"no task counts as busy; name the busy kinds with --busy. The trace has: {listed(kinds)}")
    passed_over = kinds[np.bincount(kind[role != Role.BUSY], minlength=len(kinds)) > 0]
    if len(passed_over):
        counted = kinds[np.bincount(kind[role == Role.BUSY], minlength=len(kinds)) > 0]
        notes.append(f"Counted as busy: {listed(counted)}. Not counted: {listed(passed_over)}.")
    start, end = rows["start_ms"].to_numpy(), rows["end_ms"].to_numpy()
    first, last = start.min(where=real, initial=np.inf), end.max(where=real, initial=-np.inf)
    span = _span(float(first), float(last), tasks.origin_ms, from_ms, to_ms)
    kept = slice(None) if kept.all() else kept
    stated = rows["duration_ms"].to_numpy()[kept] if "duration_ms" in rows else None
    columns = resource[kept], kind[kept].astype(np.int32), start[kept], end[kept]
    return Selection(members, kinds, *columns, stated, role[kept] == Role.BUSY, span, tasks.origin_ms, notes)


def _matching(kinds: pd.Index, patterns: Sequence[str], option: str) -> Flags:
    matched = np.zeros(len(kinds), bool)
    for pattern in patterns:
        hits = np.array([kind == pattern or fnmatchcase(kind.casefold(), pattern.casefold()) for kind in kinds])
        if not hits.any():
            raise InputError(f"the {option} pattern {pattern!r} matches no task kind. The trace has: {listed(kinds)}")
        matched |= hits
    return matched


def _completed(roster: pd.DataFrame, seen: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The user's roster, with the types and nodes that it leaves out taken from the trace."""
    absent, outside = roster.index.difference(seen.index), seen.index.difference(roster.index)
    if len(absent) == len(roster):
        raise InputError(f"the roster names no resource of the trace, which has: {listed(seen.index)}")
    members = roster.reindex(columns=seen.columns).astype(object).fillna(seen).fillna({"node": "0"})
    types = set(seen["resource_type"])
    for name in members.index[members["resource_type"].isna()]:
        named = [kind for kind in types if len(types) == 1 or kind == re.sub(r"[\d_]", "", name)]
        if not named:
            raise InputError(f"the roster's {name} ran no task, so its type is unknown; add a resource_type column")
        members.loc[name, "resource_type"] = named[0]
    notes.append(f"The roster has {len(roster):,} resources, of which {len(roster) - len(absent):,} are in the trace.")
    notes += [f"In the roster but not in the trace, so idle throughout: {listed(absent)}."] * bool(len(absent))
    notes += [f"Not in the roster, so their tasks are left out: {listed(outside)}."] * bool(len(outside))
    return members.astype("str")


def _span(first: float, last: float, origin: int, from_ms: float | None, to_ms: float | None) -> tuple[float, float]:
    if any(limit is not None and np.isnan(limit) for limit in (from_ms, to_ms)):
        raise InputError("the time range must be given in numbers")
    low, high = max(first, max(0.0, from_ms or 0.0) - origin), min(last, np.inf if to_ms is None else to_ms - origin)
    if not low < high:
        raise InputError(
            f"no time is left to analyse: the tasks run from {origin + first:.15g} to {origin + last:.15g} ms, "
            "and only time after 0 and inside the chosen range counts"
        )
    return low, high
