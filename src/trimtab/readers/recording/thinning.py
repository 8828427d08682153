"""Keeping only some of a file's records: its outline, or the excerpt that a range of time needs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.readers.columnar.batches import NEAR_SHARE
from trimtab.readers.recording.decoding import Tables, field
from trimtab.readers.recording.format import ANY, Record
from trimtab.readers.recording.frames import nearest, numbers_for
from trimtab.support.jit import kernel

OUTLINED = {
    *(Record.TEXT, Record.PROCESS, Record.THREAD, Record.MODULE, Record.SITE, Record.COMMUNICATOR),
    *(Record.OFFSET, Record.THREAD_TIME, Record.RUN, Record.CALL, Record.READING, Record.SAMPLE, Record.BLOCKED),
}
NEAR_CALLS = 1000
"""So many are kept on each side of a range, or NEAR_SHARE of all if that is more. The cuts are sought there."""
_POSTS = {Record.SEND: Record.ISEND, Record.RECEIVE: Record.IRECEIVE}
_HARD_TO_FOLLOW = [Record.START, Record.CANCELLED, Record.FREED, Record.MATCHED, Record.ICOLLECTIVE]
_POSITION, _CALL, _COMM, _PEER, _TAG = range(5)
"""The rows of a table. Only those of messages have the last three."""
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
        modules_before = np.searchsorted(tables[Record.MODULE][_POSITION], table[_POSITION])
        kept[record] = np.flatnonzero(~pd.DataFrame(table[-addresses:].T).assign(of=modules_before).duplicated())
    described = np.append(tables[Record.PROCESS][_POSITION], tables[Record.COMMUNICATOR][_POSITION])
    kept[Record.RUN] = np.flatnonzero(np.isin(followers(tables[Record.RUN][_POSITION]), described))
    fewer = tables | {record: tables[record][:, own] for record, own in kept.items()}
    return Thinned(_with_calls(fewer, _telling_calls(tables)))


def excerpt(tables: Tables, low: int, high: int) -> Thinned:
    """Keep the calls from `low` up to `high` and those near, and what says how the whole run goes.

    That is the collectives, which are matched by their turns, and the calls around samples, which name the work.
    """
    start, end = field(tables, Record.CALL, "start"), field(tables, Record.CALL, "end")
    completions = _completions(tables)
    if not len(start) or (completions < 0).any() or any(tables[record].size for record in _HARD_TO_FOLLOW):
        return Thinned(tables)
    near = max(NEAR_CALLS, int(NEAR_SHARE * len(start)))
    low, high = _with_no_open_request(tables, completions, max(low - near, 0), min(high + near, len(start)))
    folded, stands_for = _folded(tables, completions, low, high)
    after_events = [np.searchsorted(start, field(tables, *event), side="right") for event in _EVENTS.items()]
    with_work = np.concatenate([_telling_calls(tables), *after_events])
    alone = [folded[record][_CALL] for record in (Record.COLLECTIVE, Record.PROBE, *_POSTS)]
    is_kept = np.zeros(len(start), bool)
    is_kept[low:high] = True
    is_kept[np.concatenate([with_work, with_work - 1, *alone]).clip(0, len(start) - 1)] = True
    first, past = np.searchsorted(field(tables, Record.READING, "time"), [start[low], end[high - 1]])
    folded[Record.READING] = tables[Record.READING][:, max(first - 1, 0) : past + 1]
    before = [start[0], start[low], np.count_nonzero(~is_kept[:low])]
    after = [end[high - 1], end[-1], np.count_nonzero(~is_kept[high:])]
    left_out = np.array([before, after])[[low > 0, high < len(start)]]
    return Thinned(_with_calls(folded, np.flatnonzero(is_kept)), left_out, stands_for)


def _completions(tables: Tables) -> Ints:
    """Return the DONE record of each ISEND and then of each IRECEIVE, or -1. One for no peer has only a DONE."""
    *posts, done = (
        pd.DataFrame({"request": field(tables, record, "request"), "time": tables[record][_POSITION]}, copy=False)
        for record in (*_POSTS.values(), Record.DONE)
    )
    return nearest(pd.concat(posts), "time", done, ["request"], "forward")


def _with_no_open_request(tables: Tables, completions: Ints, low: int, high: int) -> tuple[int, int]:
    """Move these two apart until no request is open before either call."""
    calls = tables[Record.CALL].shape[1]
    posted = np.concatenate([tables[post][_CALL] for post in _POSTS.values()])
    done = tables[Record.DONE][_CALL].take(completions)
    is_quiet = np.cumsum(np.bincount(posted, minlength=calls + 1) - np.bincount(done, minlength=calls + 1))[:calls] == 0
    quiet = np.concatenate([[0], np.flatnonzero(is_quiet) + 1, [calls]])
    return int(quiet[np.searchsorted(quiet, low, side="right") - 1]), int(quiet[np.searchsorted(quiet, high)])


def _folded(tables: Tables, completions: Ints, low: int, high: int) -> tuple[Tables, Ints]:
    """Let a channel's last send, receive or probe before these calls stand for all of them, and likewise after."""
    fewer = dict(tables)
    for record in (*_POSTS, *_POSTS.values(), Record.DONE, Record.PROBE):
        fewer[record] = tables[record][:, slice(*np.searchsorted(tables[record][_CALL], [low, high]))]
    as_blocking = [
        *((record, tables[record]) for record in (*_POSTS, Record.PROBE)),
        (Record.SEND, tables[Record.ISEND][:-1]),
        (Record.RECEIVE, _as_receives(tables, completions[tables[Record.ISEND].shape[1] :])),
    ]
    stands_for = [_NONE[:, :2]]
    for record, table in as_blocking:
        first, past = np.searchsorted(table[_CALL], [low, high])
        for far in (side for side in (table[:, :first], table[:, past:]) if side.size):
            # A handle may mean another communicator after each is made.
            made = np.searchsorted(tables[Record.COMMUNICATOR][_CALL], far[_CALL], side="right")
            channel = numbers_for([made, far[_COMM], far[_PEER], far[_TAG]])
            last = _first_and_last(channel, channel.max() + 1)[1::2]
            both = np.append(fewer[record], far[:, last], axis=1)
            fewer[record] = both[:, np.argsort(both[_POSITION])]
            stands_for.append(np.column_stack([far[_POSITION, last], np.bincount(channel)[channel[last]]]))
    return fewer, np.concatenate(stands_for)


def _as_receives(tables: Tables, completions: Ints) -> Ints:
    """Return the IRECEIVE records as RECEIVE records, with the source and tag that they turned out to have."""
    receives = tables[Record.IRECEIVE].copy()
    receives[-1] = receives[_PEER] == ANY
    for row, name in ((_PEER, "peer"), (_TAG, "tag")):
        is_open = receives[row] == ANY
        receives[row, is_open] = field(tables, Record.DONE, name)[completions[is_open]]
    return receives


def _telling_calls(tables: Tables) -> Ints:
    """Return each site's first and last call, and those that make communicators."""
    site = field(tables, Record.CALL, "site")
    made = tables[Record.COMMUNICATOR][_CALL]
    return np.union1d(_first_and_last(site, tables[Record.SITE].shape[1]), made[made < len(site)])


def _with_calls(tables: Tables, calls: Ints) -> Tables:
    thinned = {record: table[:, calls] if record == Record.CALL else table.copy() for record, table in tables.items()}
    for record, table in thinned.items():
        if table.size and record not in (Record.TEXT, Record.CALL):
            table[_CALL] = np.searchsorted(calls, table[_CALL])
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
