"""Keeping only some of a file's records: its outline, or the excerpt that a range of time needs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.readers.recording.decoding import Tables, field
from trimtab.readers.recording.format import ANY, Record
from trimtab.readers.recording.frames import numbers_for
from trimtab.support.jit import kernel

OUTLINED = {
    *(Record.TEXT, Record.PROCESS, Record.THREAD, Record.MODULE, Record.SITE, Record.COMMUNICATOR),
    *(Record.OFFSET, Record.THREAD_TIME, Record.RUN, Record.CALL, Record.READING, Record.SAMPLE, Record.BLOCKED),
}
NEAR_CALLS = 1000
"""So many are kept on each side of a range. The cuts are sought there."""
_POSTS = {Record.SEND: Record.ISEND, Record.RECEIVE: Record.IRECEIVE}
_HARD_TO_FOLLOW = [Record.START, Record.CANCELLED, Record.FREED, Record.PROBE, Record.MATCHED, Record.ICOLLECTIVE]
_EVENTS = {Record.SAMPLE: "time", Record.BLOCKED: "start", Record.DELAY: "start", Record.PAUSE: "start"}
_NONE = np.empty((0, 3), int)


class Thinned(NamedTuple):
    """A record's `call` counts the calls that are kept, but a call's own stays as it was."""

    tables: Tables
    left_out: Ints = _NONE
    """A row for each stretch that is not whole: its start and end, and the number of calls that it lacks."""
    stands_for: Ints = _NONE[:, :2]
    """A row for each message's side that stands for several: its position, and their number."""


def outline(tables: Tables) -> Thinned:
    """Keep the first and last call at each site and reading, and each address once."""
    kept = {}
    readings = tables[Record.READING].shape[1]
    kept[Record.READING] = np.unique([0, readings - 1])[:readings]
    for record, addresses in ((Record.SAMPLE, 1), (Record.BLOCKED, 2)):
        table = tables[record]
        modules_before = np.searchsorted(tables[Record.MODULE][0], table[0])
        kept[record] = np.flatnonzero(~pd.DataFrame(table[-addresses:].T).assign(of=modules_before).duplicated())
    described = np.append(tables[Record.PROCESS][0], tables[Record.COMMUNICATOR][0])
    kept[Record.RUN] = np.flatnonzero(np.isin(followers(tables[Record.RUN][0]), described))
    fewer = tables | {record: tables[record][:, own] for record, own in kept.items()}
    return Thinned(_with_calls(fewer, _telling_calls(tables)))


def excerpt(tables: Tables, low: int, high: int) -> Thinned:
    """Keep the calls from `low` up to `high` and those near, and what says how the whole run goes.

    That is the collectives, which are matched by their turns, and the calls around samples, which name the work.
    """
    start, end = field(tables, Record.CALL, "start"), field(tables, Record.CALL, "end")
    if not len(start) or not _is_easy_to_follow(tables):
        return Thinned(tables)
    low, high = _with_no_open_request(tables, max(low - NEAR_CALLS, 0), min(high + NEAR_CALLS, len(start)))
    folded, stands_for = _folded(tables, low, high)
    after_events = [np.searchsorted(start, field(tables, *event), side="right") for event in _EVENTS.items()]
    with_work = np.concatenate([_telling_calls(tables), *after_events])
    alone = [folded[record][1] for record in (Record.COLLECTIVE, *_POSTS)]
    is_kept = np.zeros(len(start), bool)
    is_kept[low:high] = True
    is_kept[np.concatenate([with_work, with_work - 1, *alone]).clip(0, len(start) - 1)] = True
    first, past = np.searchsorted(field(tables, Record.READING, "time"), [start[low], end[high - 1]])
    folded[Record.READING] = tables[Record.READING][:, max(first - 1, 0) : past + 1]
    before = [start[0], start[low], np.count_nonzero(~is_kept[:low])]
    after = [end[high - 1], end[-1], np.count_nonzero(~is_kept[high:])]
    left_out = np.array([before, after])[[low > 0, high < len(start)]]
    return Thinned(_with_calls(folded, np.flatnonzero(is_kept)), left_out, stands_for)


def _is_easy_to_follow(tables: Tables) -> bool:
    """Whether each record of a message names its channel, and each request is completed."""
    count = {record: table.shape[1] for record, table in tables.items()}
    has_wildcards = any((field(tables, Record.IRECEIVE, name) == ANY).any() for name in ("peer", "tag"))
    are_completed = count[Record.DONE] == sum(count[post] for post in _POSTS.values())
    return are_completed and not has_wildcards and not any(count[record] for record in _HARD_TO_FOLLOW)


def _with_no_open_request(tables: Tables, low: int, high: int) -> tuple[int, int]:
    """Move these two apart until no request is open before either call."""
    calls = tables[Record.CALL].shape[1]
    sent, posted, done = (np.bincount(tables[one][1], minlength=calls + 1) for one in (*_POSTS.values(), Record.DONE))
    quiet = np.flatnonzero(np.cumsum(sent + posted - done)[:calls] == 0) + 1
    return int(quiet[quiet <= low].max(initial=0)), int(quiet[quiet >= high].min(initial=calls))


def _folded(tables: Tables, low: int, high: int) -> tuple[Tables, Ints]:
    """Let a channel's last send or receive before these calls stand for all of them there, and likewise after."""
    fewer = dict(tables)
    for record in (*_POSTS, *_POSTS.values(), Record.DONE):
        fewer[record] = tables[record][:, slice(*np.searchsorted(tables[record][1], [low, high]))]
    stands_for = []
    # A handle may mean another communicator after each of these.
    edges = np.sort(np.append(tables[Record.COMMUNICATOR][1], high))
    for blocking, post in _POSTS.items():
        for table in (tables[blocking], tables[post][: len(tables[blocking])]):
            first, past = np.searchsorted(table[1], [low, high])
            for far in (table[:, :first], table[:, past:]):
                if far.shape[1]:
                    channel = numbers_for([np.searchsorted(edges, far[1], side="right"), *far[2:5]])
                    last = np.unique(_first_and_last(channel, channel.max() + 1)[1::2])
                    stand_ins = far[:, last]
                    stand_ins[-1] *= blocking == Record.SEND  # a post's request is no `any_source`
                    fewer[blocking] = np.append(fewer[blocking], stand_ins, axis=1)
                    stands_for.append(np.column_stack([stand_ins[0], np.bincount(channel)[channel[last]]]))
        fewer[blocking] = fewer[blocking][:, np.argsort(fewer[blocking][0])]
    return fewer, np.concatenate([_NONE[:, :2], *stands_for])


def _telling_calls(tables: Tables) -> Ints:
    """Return each site's first and last call, and those that make communicators."""
    site = field(tables, Record.CALL, "site")
    made = tables[Record.COMMUNICATOR][1]
    return np.union1d(_first_and_last(site, tables[Record.SITE].shape[1]), made[made < len(site)])


def _with_calls(tables: Tables, calls: Ints) -> Tables:
    thinned = {record: table[:, calls] if record == Record.CALL else table.copy() for record, table in tables.items()}
    for record, table in thinned.items():
        if table.size and record not in (Record.TEXT, Record.CALL):
            table[1] = np.searchsorted(calls, table[1])
    return thinned


@kernel
def _first_and_last(site: Ints, sites: int) -> Ints:
    """Return each site's first and last call. A site that the file does not name counts as one more."""
    found = np.full((sites + 1, 2), -1)
    for call in range(len(site)):
        own = site[call] if 0 <= site[call] < sites else sites
        if found[own, 0] < 0:
            found[own, 0] = call
        found[own, 1] = call
    return found.ravel()[found.ravel() >= 0]


def followers(position: Ints) -> Ints:
    """Return the position of the first other record after each of these RUN records."""
    is_last = np.diff(position, append=np.iinfo(np.int64).max) > 1
    return (position[is_last] + 1)[np.cumsum(is_last) - is_last]
