"""Which communicator each process's handles stand for, and who its members are."""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Ints
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.frames import nearest, picked, with_columns
from trimtab.readers.recording.job import RecordedJob
from trimtab.readers.recording.streams import numbers_in

UNKNOWN = -1
_Runs = tuple[tuple[int, int, int], ...]


class _Groups(NamedTuple):
    """As numbers of lists of members. The two are the same, except in an intercommunicator."""

    local: int
    remote: int


class Communicators:
    """All members make a communicator together. So each has the same nth one with these members and this parent."""

    def __init__(self, job: RecordedJob) -> None:
        self._job = job
        self._lists: dict[bytes, int] = {}
        self._groups_in = cache(self._split)
        runs = job.streams.runs_before(Record.COMMUNICATOR)
        made = job.in_calls(Record.COMMUNICATOR).sort_values(["end", "position"])
        numbers: dict[object, int] = {}
        earlier: Counter[object] = Counter()
        current: dict[tuple[int, int], tuple[int, _Groups]] = {}
        unknown = (UNKNOWN, _Groups(UNKNOWN, UNKNOWN))
        rows = []
        for row, rank, handle, parent, local, end in made[["rank", "comm", "parent", "local", "end"]].itertuples():
            number, groups = current.get((rank, parent), unknown)
            if row in runs:
                groups = self._groups_in(runs[row], local)
            if groups.local != UNKNOWN:
                kind = (frozenset(groups), number)
                number = numbers.setdefault((kind, earlier[rank, kind]), len(numbers))
                earlier[rank, kind] += 1
            current[rank, handle] = number, groups
            # A call that frees a handle still uses it.
            rows.append((rank, handle, end + (number == UNKNOWN), number, *groups))
        self._handles = pd.DataFrame(rows, columns=["rank", "comm", "time", "number", *_Groups._fields], dtype=int)
        members = [np.frombuffer(packed, int) for packed in self._lists]
        self._sizes = np.array([*map(len, members), 0])
        self._firsts = np.cumsum(self._sizes) - self._sizes
        self._members = np.concatenate([*members, [UNKNOWN]])

    def _split(self, runs: _Runs, local: int) -> _Groups:
        self._job.streams.require(local > 0 and sum(count for *_, count in runs) <= local + self._job.size * 64)
        members = numbers_in(runs)
        self._job.streams.require((members >= UNKNOWN) & (members < self._job.size))
        groups = (members[:local], members[local:] if local < len(members) else members)
        return _Groups(*(self._lists.setdefault(group.tobytes(), len(self._lists)) for group in groups))

    def resolved(self, uses: pd.DataFrame) -> pd.DataFrame:
        """Return records that have a handle in `comm`, with its number there instead, and `local` and `remote`."""
        found = nearest(uses, "end", self._handles, ["rank", "comm"], "backward")
        groups = {name: picked(self._handles[name], found) for name in _Groups._fields}
        return with_columns(uses, comm=picked(self._handles["number"], found), **groups)

    def world_ranks(self, group: pd.Series | Ints, member: pd.Series | Ints) -> Ints:
        group, member = np.asarray(group), np.asarray(member)
        is_known: Flags = (member >= 0) & (member < self._sizes[group])
        return self._members[np.where(is_known, self._firsts[group] + member, -1)]

    def member_numbers(self, group: pd.Series, world_rank: pd.Series) -> Ints:
        """Return each world rank's number in its group."""
        if group.empty:
            return np.empty(0, int)
        lists = np.repeat(np.arange(len(self._sizes)), self._sizes)
        numbers = pd.Series(np.arange(len(lists)) - self._firsts[lists], [lists, self._members[:-1]])
        asked = pd.MultiIndex.from_arrays([group, world_rank])
        return numbers[~numbers.index.duplicated()].reindex(asked, fill_value=UNKNOWN).to_numpy()
