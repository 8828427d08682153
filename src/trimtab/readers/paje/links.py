"""Pairing the starts and ends of Paje links into messages."""

import re
from collections import defaultdict, deque
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import Operation, call_named
from trimtab.model.trace import no_messages

_SIMGRID_KEY = r"^-?\d{1,9}_-?\d{1,9}_-?\d{1,10}_\d+$"  # sender, receiver, tag and a serial number
_WITH_NOBODY = r"^(-666_|\d+_(-1|-666)_)"  # MPI_PROC_NULL
_NO_MESSAGE = re.compile("migrat|topology", re.IGNORECASE)
_MOST = 0.5  # of the keys; a trace may hold other links beside SimGrid's
_ANY = -(2**40)  # no actor and no tag


class Inside(IntEnum):
    """The calls in which SimGrid writes a key of another form."""

    OTHER = 0
    SENDRECV = 1
    START = 2


def inside(kind: str) -> Inside:
    call = call_named(kind)
    if call.operation == Operation.EXCHANGE:
        return Inside.SENDRECV
    return Inside.START if call.name in ("start", "startall") else Inside.OTHER


class LinkEnds(NamedTuple):
    """The starts and the ends of links, in the file's order."""

    is_start: Flags
    resource: Ints
    time: Floats
    link_type: Ints
    key: pa.ChunkedArray
    call: Ints  # the Inside that is open on the resource

    def where(self, chosen: Flags) -> "LinkEnds":
        if chosen.all():
            return self
        return LinkEnds(
            self.is_start[chosen],
            self.resource[chosen],
            self.time[chosen],
            self.link_type[chosen],
            self.key.filter(chosen),
            self.call[chosen],
        )


class _Pairs(NamedTuple):
    start: Ints
    end: Ints


def carries_messages(link_type: str) -> bool:
    return not _NO_MESSAGE.search(link_type)


def has_simgrid_key(keys: pa.ChunkedArray) -> Flags:
    return pc.match_substring_regex(keys, _SIMGRID_KEY).to_numpy()


def messages_of(links: LinkEnds, resources: pd.Index) -> tuple[pd.DataFrame, int]:
    """Return the messages of Ranks, and the number of starts and ends that belong to none."""
    if not len(links.time):
        return no_messages(), 0
    keys = pc.dictionary_encode(links.key).combine_chunks().indices.to_numpy()
    pairs = _first_in_first_out(_number_combinations(keys, links.link_type), links.is_start)
    any_source = np.zeros(len(keys), bool)
    total = len(keys)
    has_unpaired = 2 * len(pairs.start) < total
    if has_unpaired and (is_simgrid := has_simgrid_key(links.key)).mean() > _MOST:
        # A persistent receive ends a link where it is started, and again where it completes.
        is_early_end = ~links.is_start & (links.call == Inside.START)
        is_void = pc.match_substring_regex(links.key, _WITH_NOBODY).to_numpy()
        is_void = np.where(links.call == Inside.START, is_early_end, is_void)
        total -= int(is_void.sum())
        links = links.where(is_simgrid & ~is_void)
        pairs, any_source = _simgrid_pairs(links)
    order = np.argsort(pairs.start)
    start = pairs.start[order]
    end = pairs.end[order]
    columns = {
        "sender": pd.Categorical.from_codes(links.resource[start], resources),
        "receiver": pd.Categorical.from_codes(links.resource[end], resources),
        "send_ms": links.time[start],
        "receive_ms": links.time[end],
        "any_source": any_source[end],
    }
    return pd.DataFrame(columns), total - 2 * len(start)


def _number_combinations(*columns: Ints) -> Ints:
    """Return a number for each combination of values."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, values = pd.factorize(column)
        if len(values) > 1:
            numbers = pd.factorize(numbers * len(values) + codes)[0]
    return numbers


def _first_in_first_out(channel: Ints, is_start: Flags) -> _Pairs:
    """Pair each channel's n-th start with its n-th end."""
    order = np.argsort(2 * channel + ~is_start, kind="stable")
    sizes = np.bincount(channel)
    starts = np.bincount(channel[is_start], minlength=len(sizes))
    paired = np.minimum(starts, sizes - starts)
    nth = np.arange(paired.sum()) - np.repeat(np.cumsum(paired) - paired, paired)
    at = np.repeat(np.cumsum(sizes) - sizes, paired) + nth
    return _Pairs(order[at], order[at + np.repeat(starts, paired)])


def _simgrid_pairs(links: LinkEnds) -> tuple[_Pairs, Flags]:
    """Pair starts and ends as MPI does. SimGrid's keys match only where both sides name the same actors and tag."""
    numbers = pc.cast(pc.list_flatten(pc.split_pattern(links.key, "_")), pa.int64()).to_numpy().reshape(-1, 4)
    sender, receiver, tag, _ = numbers.T
    any_source = ~links.is_start & (sender < 0)
    any_tag = (tag < 0) & ~np.isin(tag, tag[links.is_start])  # a collective's own messages have negative tags too
    tag = np.where(any_tag, _ANY, tag)

    def paired(source: Ints, target: Ints) -> _Pairs:
        return _as_mpi_matches(links, np.where(any_source, _ANY, source), target, tag)

    pairs = paired(*_actors(links, sender, receiver))
    if 2 * len(pairs.start) < len(tag) and (links.call != Inside.OTHER).any():
        # Older releases name the peer's own actor in every call.
        pairs = max(pairs, paired(sender, receiver), key=lambda found: len(found.start))
    return pairs, any_source


def _actors(links: LinkEnds, sender: Ints, receiver: Ints) -> tuple[Ints, Ints]:
    """Return senders and receivers as actors.

    Actors count from 1. MPI_Sendrecv names its peer by world rank, and MPI_Start names the actor after its peer.
    """
    is_exchange = links.call == Inside.SENDRECV
    sender = sender + (is_exchange & ~links.is_start)
    receiver = receiver + (is_exchange & links.is_start)
    is_started = links.is_start & (links.call == Inside.START)
    last_actor = np.where(links.is_start, sender, receiver).max(initial=0)
    return sender, np.where(is_started, np.where(receiver < 0, last_actor, receiver - 1), receiver)


def _as_mpi_matches(links: LinkEnds, sender: Ints, receiver: Ints, tag: Ints) -> _Pairs:
    is_wild = ~links.is_start & ((sender == _ANY) | (tag == _ANY))
    has_choice = np.isin(receiver, receiver[is_wild])
    fixed = np.flatnonzero(~has_choice)
    pairs = _first_in_first_out(_number_combinations(sender[fixed], receiver[fixed], tag[fixed]), links.is_start[fixed])
    chosen = _oldest_that_fits(links, np.flatnonzero(has_choice), np.column_stack([sender, receiver, tag]))
    return _Pairs(np.append(fixed[pairs.start], chosen.start), np.append(fixed[pairs.end], chosen.end))


def _oldest_that_fits(links: LinkEnds, chosen: Ints, envelopes: Ints) -> _Pairs:
    """Pair each end in turn with the oldest start left for it. Age is by the file's order: clocks may differ."""
    starts = chosen[links.is_start[chosen]]
    ends = chosen[~links.is_start[chosen]]
    queues: dict[tuple[int, ...], deque[int]] = defaultdict(deque)
    for start, (sender, receiver, tag) in zip(starts.tolist(), envelopes[starts].tolist(), strict=True):
        for source in (sender, _ANY):
            queues[source, receiver, tag].append(start)
            if tag >= 0:
                queues[source, receiver, _ANY].append(start)
    end_of: dict[int, int] = {}
    for end, envelope in zip(ends.tolist(), envelopes[ends].tolist(), strict=True):
        queue = queues[tuple(envelope)]
        while queue and queue[0] in end_of:
            queue.popleft()
        if queue and (queue[0] < end or links.time[queue[0]] <= links.time[end]):
            end_of[queue.popleft()] = end
    return _Pairs(np.array(list(end_of), int), np.array(list(end_of.values()), int))
