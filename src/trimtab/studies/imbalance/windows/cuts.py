"""Where a run can be cut, so that no call on one side waits for a call on the other.

A cut is the end of a call on each rank. Calls that belong together lie on one side: those of a collective, and those
of a message. Messages may cross a collective at which all ranks meet, since none can hold anybody up beyond it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints, lane_order, lane_time_keys
from trimtab.model.calls import COLLECTIVES, Operation
from trimtab.studies.imbalance.causes.model.dependencies import largest_in_each
from trimtab.studies.imbalance.causes.model.messages import RECEIVING
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.support.lanes import first_at_or_after

CANDIDATES = 12
_TIMES = {"sender": ["send_ms", "send_done_ms"], "receiver": ["receive_ms", "posted_ms", "probed_ms"]}


class _Links(NamedTuple):
    """Sets of calls that belong together. Some also have a call before the probe, or after it."""

    link: Ints
    call: Ints
    has_begun: Flags
    goes_on: Flags


class CutSearch:
    """A short stretch of numbered rows. A cut is given as the number of the first call after it, by rank."""

    def __init__(self, rows: RankRows, series: pd.DataFrame) -> None:
        assert rows.stretch
        self._rows = rows
        self._low, self._high = rows.stretch.low, rows.stretch.high
        begin, end = rows.of_the_run.span
        self._has_ended = end <= self._low
        row = np.flatnonzero(rows.is_direct_call & ~self._has_ended[rows.rank])
        self._row = row = row[lane_order(rows.rank[row], rows.start[row])]
        self._rank, self._start = rows.rank[row], rows.start[row]
        self._end = np.maximum.accumulate(lane_time_keys(self._rank, rows.end[row])).imag
        self._first = np.searchsorted(self._rank, np.arange(len(rows.names)))
        self._work_after = np.where(np.diff(self._rank, append=-1) == 0, np.roll(self._start, -1) - self._end, 0)
        self._operation = rows.operation[row]
        may_wait = np.isin(self._operation, (*RECEIVING, Operation.SEND, *COLLECTIVES))
        is_poll = np.array([call.is_poll for call in rows.call_of_kind], bool)[rows.kind[row]]
        is_in_the_run = (begin[self._rank] < self._end) & (self._end < end[self._rank])
        is_place = may_wait & (~is_poll | rows.ranks.is_exact) & is_in_the_run
        self._places = np.flatnonzero(is_place & ((self._work_after > 0) | self._next_only_waits()))
        self._calls = rows.tasks.rows[["series", "turn"]].take(row).assign(rank=self._rank).reset_index(drop=True)
        self._totals = series
        known = pd.Index(series["series"] * len(rows.resources) + series["resource"])
        self._own_series = known.get_indexer(self._calls["series"] * len(rows.resources) + rows.resource[row])

    def _next_only_waits(self) -> Flags:
        """Flag the calls whose end no message of the next call can share, even if that follows at once."""
        if "posted_ms" in self._rows.ranks.messages:
            return np.zeros(len(self._row), bool)
        only_waits = np.isin(self._operation, (Operation.RECEIVE, Operation.WAIT, Operation.WAIT_ALL, *COLLECTIVES))
        return np.roll(only_waits & (self._end > self._start), -1) & (np.diff(self._rank, append=-1) == 0)

    def cut(self) -> Floats | None:
        """Return the times of the best cut, by rank. One between two steps of the program leaves its rounds whole."""
        collectives, messages = self._collectives(), self._messages()
        meetings = self._meetings()
        for links in ([collectives, messages], [collectives]):
            for cut in meetings:
                if (closed := self._closed(cut, links)) is not None and np.array_equal(closed, cut):
                    return self._times(cut)
        for links in ([collectives, messages, self._alike()], [collectives, messages]):
            if cuts := self._successive(links):
                return self._times(max(cuts, key=lambda cut: self._work_after[cut[~self._has_ended] - 1].min()))
        return None

    def _times(self, cut: Ints) -> Floats:
        return np.where(self._has_ended, self._low, self._end.take(cut - 1, mode="clip"))

    def _meetings(self) -> list[Ints]:
        """Return the cuts just after collectives of all ranks."""
        rows = self._rows
        synchronises = np.array([call.must_synchronise for call in rows.call_of_kind], bool)[rows.kind[self._row]]
        calls = self._calls.iloc[self._places[synchronises[self._places]]]
        calls = calls[calls.groupby(["series", "turn"])["rank"].transform("size") == len(rows.names)]
        cuts = calls.sort_values(["series", "turn", "rank"]).index.to_numpy().reshape(-1, len(rows.names)) + 1
        return list(cuts[np.argsort(cuts[:, 0])][:CANDIDATES])

    def _successive(self, links: list[_Links]) -> list[Ints]:
        cuts: list[Ints] = []
        cut: Ints = self._first + 1
        while len(cuts) < CANDIDATES and (closed := self._closed(cut, links)) is not None:
            cuts.append(closed)
            cut = closed.copy()
            cut[np.where(self._has_ended, np.inf, self._start[cut.clip(max=len(self._row) - 1)]).argmin()] += 1
        return cuts

    def _closed(self, cut: Ints, all_links: list[_Links]) -> Ints | None:
        """Return the first cut from this one on that parts no link; None if it lies beyond the probe."""
        ranks = np.arange(len(cut))
        while True:
            place = np.append(self._places, len(self._row))[np.searchsorted(self._places, cut - 1)]
            if ((np.append(self._rank, -1)[place] != ranks) & ~self._has_ended).any() or self._has_ended.all():
                return None
            cut = np.where(self._has_ended, cut, place + 1)
            needed = cut.copy()
            for link, call, has_begun, goes_on in all_links:
                is_before = has_begun.copy()
                is_before[link[call < cut[self._rank[call]]]] = True
                if (is_before & goes_on).any():
                    return None
                np.maximum.at(needed, self._rank[call[is_before[link]]], call[is_before[link]] + 1)
            if np.array_equal(needed, cut):
                return cut
            cut = needed

    def _by_turn(self, chosen: Flags, group: list[str], must_all_be_seen: bool) -> _Links:
        """Link the nth calls of each group of the ranks' series."""
        group_of = self._totals.groupby(group).ngroup().to_numpy()
        call = np.flatnonzero(chosen)
        own, turn = self._own_series[call], self._calls["turn"].to_numpy(float)[call]
        first, last = -largest_in_each(own, -turn, len(group_of)), largest_in_each(own, turn, len(group_of))
        is_seen = np.isfinite(first)
        groups = group_of.max() + 1
        first_on_all = largest_in_each(group_of[is_seen], first[is_seen], groups)[group_of[own]]
        last_on_all = -largest_in_each(group_of[is_seen], -last[is_seen], groups)[group_of[own]]
        lacks_members = (np.bincount(group_of, ~is_seen) > 0)[group_of[own]]
        link, keys = pd.factorize(turn.astype(np.int64) * groups + group_of[own])
        flags = np.zeros((2, len(keys)), bool)
        flags[:, link] = turn < first_on_all, (turn > last_on_all) | (must_all_be_seen & lacks_members)
        return _Links(link, call, *flags)

    def _alike(self) -> _Links:
        """Ranks that make a call equally often are most likely at one place of the program in their nth."""
        return self._by_turn(np.ones(len(self._row), bool), ["kind", "count"], must_all_be_seen=False)

    def _collectives(self) -> _Links:
        rows = self._rows
        link, call, has_begun, goes_on = self._by_turn(np.isin(self._operation, COLLECTIVES), ["series"], True)
        is_open = np.array([one.is_nonblocking for one in rows.call_of_kind], bool)[rows.kind[self._row[call]]]
        post, rank = call[is_open], self._rank[call[is_open]]
        if "completed_ms" in rows.tasks.rows:
            time = np.fmax(rows.tasks.rows["completed_ms"].to_numpy()[self._row[post]], self._start[post])
        else:
            waits = np.flatnonzero(np.isin(self._operation, (Operation.WAIT, Operation.WAIT_ALL)))
            wait = np.append(waits, -1)[np.searchsorted(waits, post)]
            time = np.where((wait >= 0) & (self._rank[wait] == rank), self._end[wait], np.inf)
        ends = self._at_times(link[is_open], rank, time, len(goes_on))
        return _Links(np.append(link, ends.link), np.append(call, ends.call), has_begun, goes_on | ends.goes_on)

    def _messages(self) -> _Links:
        rows = self._rows
        table = rows.ranks.messages
        sides = [(peer, name) for peer, names in _TIMES.items() for name in names if name in table]
        rank = np.concatenate([rows.rank_of_resource[table[peer].array.codes] for peer, _ in sides])
        time = np.concatenate([table[name].to_numpy(float) for _, name in sides])
        return self._at_times(np.tile(np.arange(len(table)), len(sides)), rank, time, len(table))

    def _at_times(self, link: Ints, rank: Ints, time: Floats, links: int) -> _Links:
        is_early, is_late = time <= self._low[rank], time > self._high[rank]
        inside = np.flatnonzero(~is_early & (time <= self._high[rank]))
        call = first_at_or_after(self._rank, self._end, rank[inside], time[inside])
        has_begun, goes_on = (np.bincount(link[flags], minlength=links) > 0 for flags in (is_early, is_late))
        return _Links(link[inside][call >= 0], call[call >= 0], has_begun, goes_on)
