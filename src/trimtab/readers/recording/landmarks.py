"""What lets a reader begin in the middle of a thread's file, and decode only the excerpt that a range of time needs.

The file is divided into segments, between which no request is open. Calls and messages are matched by how many like
them came before, so each segment's are counted. A series is the calls at one site on one communicator, or one side
of a channel. Its first and last member are in the skeleton, and stand for those that an excerpt leaves out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.readers.recording.decoding import AT, CALL, POSITION, Tables, decoded, field, states_before
from trimtab.readers.recording.format import ANY, Record
from trimtab.readers.recording.frames import nearest
from trimtab.readers.recording.thinning import (
    Content,
    first_and_last,
    outlined_records,
    renumbered,
    telling_calls,
)
from trimtab.support.grouping import numbers_for

MOST_SEGMENTS = 256
FEWEST_CALLS = 256
"""In a segment. It also has as many calls as the file has series, which keeps the counts smaller than the file."""
NEAR_CALLS = 400
"""At least so many are kept on each side of a range. The cuts are sought there."""
_FEWEST_SEGMENTS = 4
_POSTS = (Record.ISEND, Record.IRECEIVE)
_HARD_TO_FOLLOW = (Record.START, Record.CANCELLED, Record.FREED, Record.MATCHED, Record.ICOLLECTIVE)
_TIMED = (Record.BLOCKED, Record.DELAY, Record.PAUSE)
_COMM, _PEER, _TAG = 2, 3, 4
"""Rows of the tables of messages."""


class Landmarks(NamedTuple):
    skeleton: Tables
    states: Ints
    """A column for the start of each segment, and one for the end: the decoder's state."""
    times: Ints
    """For each of those, when the call before it ends and the next one starts."""
    series: Ints
    """The positions of each one's first and last member."""
    counts: Ints
    """By segment and series, the members that are not in the skeleton."""
    pooled: Ints

    @property
    def starts(self) -> Ints:
        return self.times[1]


def landmarks_of(data: Ints, content: Content) -> Landmarks | None:
    """Return None for a file that has to be read whole."""
    tables = content.tables
    calls = tables[Record.CALL]
    start, end = field(tables, Record.CALL, "start"), field(tables, Record.CALL, "end")
    if len(start) < _FEWEST_SEGMENTS * FEWEST_CALLS or any(tables[record].size for record in _HARD_TO_FOLLOW):
        return None
    completions = _completions(tables)
    if (completions < 0).any():
        return None
    members = {Record.CALL: calls, **_as_blocking(tables, completions)}
    numbers = dict(_series(tables, members))
    outermost = {record: first_and_last(own, own.max(initial=0) + 1) for record, own in numbers.items()}
    series = np.concatenate([members[record][POSITION, own] for record, own in outermost.items()]).reshape(-1, 2).T
    length = max(FEWEST_CALLS, series.shape[1], -(-len(start) // MOST_SEGMENTS))
    bounds = _with_no_open_request(tables, completions, length)
    if len(bounds) <= _FEWEST_SEGMENTS:
        return None

    skeleton = outlined_records(tables) | {record: tables[record][:, :1] for record in (Record.DELAY, Record.PAUSE)}
    kept = {record: np.unique(own) for record, own in outermost.items()}
    needed = [*_naming_calls(skeleton), *(members[record][CALL, own] for record, own in kept.items())]
    is_kept = np.zeros(len(start), bool)
    is_kept[np.concatenate(needed).clip(0, len(start) - 1)] = True
    kept[Record.CALL] = np.flatnonzero(is_kept)
    counts = [_counts(members[one][CALL], numbers[one], kept[one], bounds) for one in members]
    states = states_before(data[: content.end], bounds[:-1]).T
    skeleton |= {record: members[record][:, own] for record, own in kept.items()}
    collectives, readings = tables[Record.COLLECTIVE], tables[Record.READING]
    skeleton[Record.COLLECTIVE] = collectives[:, is_kept.take(collectives[CALL], mode="clip")]
    after = np.searchsorted(readings[POSITION], states[POSITION])
    beside = np.union1d(after - 1, after)
    skeleton[Record.READING] = readings[:, beside[(beside >= 0) & (beside < readings.shape[1])]]
    times = np.array([end.take(bounds - 1, mode="clip"), start.take(bounds, mode="clip")])
    return Landmarks(skeleton, states, times, series, np.hstack(counts), _pooled_samples(tables))


def excerpt(data: Ints, landmarks: Landmarks, first: int, past: int) -> Content:
    """Return the segments from `first` up to `past`, those near them, and the skeleton of the others."""
    skeleton, states, (ends, starts), series, counts, pooled = landmarks
    bounds = states[CALL]
    low = max(0, int(bounds.searchsorted(bounds[first] - NEAR_CALLS, side="right")) - 1)
    high = min(len(counts), int(bounds.searchsorted(bounds[past] + NEAR_CALLS)))
    near, *_ = decoded(data[: states[AT, high]], states[:, low], Record)
    edges = states[POSITION, [low, high]]
    tables = {}
    for record, far in skeleton.items():
        before, after = far[POSITION].searchsorted(edges) if far.size else (0, 0)
        tables[record] = np.concatenate([far[:, :before], near[record], far[:, after:]], axis=1)
    kept_before, kept_up_to = skeleton[Record.CALL][CALL].searchsorted(bounds[[low, high]])
    kept_after = skeleton[Record.CALL].shape[1] - kept_up_to
    left_out = np.array(
        [
            [starts[0], starts[low], bounds[low] - kept_before],
            [ends[high], ends[-1], bounds[-1] - bounds[high] - kept_after],
        ]
    )[[low > 0, high < len(counts)]]
    none = np.zeros(series.shape[1], int)
    lacking = np.hstack([[series[0], none, counts[:low].sum(axis=0)], [series[1], counts[high:].sum(axis=0), none]])
    records, end = states[[POSITION, AT], -1].tolist()
    return Content(renumbered(tables), records, end, left_out.T, lacking[:, lacking[1:].any(axis=0)], pooled)


def _completions(tables: Tables) -> Ints:
    """Return the DONE record of each ISEND and then of each IRECEIVE, or -1. One for no peer has only a DONE."""
    *posts, done = (
        pd.DataFrame({"request": field(tables, record, "request"), "time": tables[record][POSITION]}, copy=False)
        for record in (*_POSTS, Record.DONE)
    )
    return nearest(pd.concat(posts), "time", done, ["request"], "forward")


def _with_no_open_request(tables: Tables, completions: Ints, length: int) -> Ints:
    """Return such calls, about so many apart, with the first and the one past the last."""
    calls = tables[Record.CALL].shape[1]
    posted = np.concatenate([tables[post][CALL] for post in _POSTS])
    done = tables[Record.DONE][CALL].take(completions)
    is_quiet = np.cumsum(np.bincount(posted, minlength=calls + 1) - np.bincount(done, minlength=calls + 1))[:calls] == 0
    quiet = np.concatenate([[0], np.flatnonzero(is_quiet) + 1, [calls]])
    return np.union1d(quiet[np.searchsorted(quiet, np.arange(0, calls, length))], [calls])


def _as_blocking(tables: Tables, completions: Ints) -> Tables:
    """Return all sends as SEND records, and all receives as RECEIVE records with the source and tag that they got."""
    receives = tables[Record.IRECEIVE].copy()
    done = completions[tables[Record.ISEND].shape[1] :]
    receives[-1] = receives[_PEER] == ANY
    for row, name in ((_PEER, "peer"), (_TAG, "tag")):
        is_open = receives[row] == ANY
        receives[row, is_open] = field(tables, Record.DONE, name)[done[is_open]]
    sides = {}
    for record, posts in {Record.SEND: tables[Record.ISEND][:-1], Record.RECEIVE: receives}.items():
        both = np.append(tables[record], posts, axis=1)
        is_mixed = tables[record].size and posts.size
        sides[record] = both[:, np.argsort(both[POSITION], kind="stable")] if is_mixed else both
    return sides


def _series(tables: Tables, members: Tables) -> Iterator[tuple[Record, Ints]]:
    """Number the series of each kind. A handle may mean another communicator after each is made."""

    def communicator(table: Ints) -> list[Ints]:
        return [np.searchsorted(tables[Record.COMMUNICATOR][CALL], table[CALL], side="right"), table[_COMM]]

    site, collectives = field(tables, Record.CALL, "site"), tables[Record.COLLECTIVE]
    of_call = np.full(len(site) + 1, -1)
    of_call[collectives[CALL]] = numbers_for(communicator(collectives))
    yield Record.CALL, numbers_for([site, of_call[:-1]])
    for side in (Record.SEND, Record.RECEIVE):
        yield side, numbers_for([*communicator(members[side]), members[side][_PEER], members[side][_TAG]])


def _naming_calls(outlined: Tables) -> list[Ints]:
    """Return the outline's calls, and those around a stretch of each sort, so that every kind of work is known."""
    site = field(outlined, Record.CALL, "site")
    pair = numbers_for([site[:-1], site[1:]])
    after = np.concatenate([first_and_last(pair, pair.max() + 1)[::2] + 1, *(outlined[one][CALL] for one in _TIMED)])
    return [telling_calls(outlined), after - 1, after]


def _counts(call: Ints, series: Ints, kept: Ints, bounds: Ints) -> Ints:
    is_used = np.bincount(series) > 0
    segments, size = len(bounds) - 1, np.count_nonzero(is_used)
    in_each = np.diff(np.searchsorted(call, bounds[:-1]), append=len(call))
    cell = np.repeat(np.arange(segments) * size, in_each) + (np.cumsum(is_used) - 1).take(series)
    every, in_the_skeleton = (np.bincount(own, minlength=segments * size) for own in (cell, cell[kept]))
    return (every - in_the_skeleton).reshape(segments, size)


def _pooled_samples(tables: Tables) -> Ints:
    """Count the samples that lie between two calls, and outside what was timed there."""
    site, call_start, call_end = (field(tables, Record.CALL, name) for name in ("site", "start", "end"))

    def next_call(start: Ints, end: Ints) -> Ints:
        """Return 0 for what lies in no stretch."""
        call = np.searchsorted(call_end[:-1], start, side="right")
        return np.where(end <= call_start[call], call, 0)

    timed = np.hstack([[field(tables, record, "start"), field(tables, record, "end")] for record in _TIMED])
    timed = timed[:, next_call(*timed) > 0]
    began, ended = timed[:, np.argsort(timed[0])]
    position, _, time, address = tables[Record.SAMPLE]
    timed_until = np.append(np.iinfo(int).min, np.maximum.accumulate(ended))[np.searchsorted(began, time, side="right")]
    call = np.where(time > timed_until, next_call(time, time), 0)
    samples = np.array([position, address, site[call - 1], site[call]])[:, call > 0]
    modules_before = np.searchsorted(tables[Record.MODULE][POSITION], samples[POSITION])
    _, first, count = np.unique(numbers_for([modules_before, *samples[1:]]), return_index=True, return_counts=True)
    return np.vstack([samples[:, first], count])
