"""Collecting the calls of all streams, and putting them in order."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Floats, Ints, lane_order
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.rows import RankRows


class Place(IntEnum):
    """The order of calls that start at one time on a main stream."""

    BEGIN = 0
    LAUNCH = 1
    INSTANT_CALL = 2
    CALL = 3
    UNSEEN = 4
    END = 5


class _Block(NamedTuple):
    stream: Ints
    rank: Ints
    start: Floats
    end: Floats
    row: Ints
    place: Ints  # orders the calls of a stream that start at one time


class CallsBuilder:
    """Collects calls in any order. `add` returns the numbers by which they are known until `finish`."""

    def __init__(self, rows: RankRows) -> None:
        self.rows = rows
        self.blocks: list[_Block] = []
        self.count = 0
        self.sources = [np.empty(0, int)]
        self.targets = [np.empty(0, int)]
        self.parts = np.empty(0, int)
        self.owners = np.empty(0, int)
        self.waits = np.empty(0, int)
        self.posts = np.empty(0, int)

    def add(self, stream: Ints, rank: Ints, start: Floats, end: Floats, place: Ints | int, row: Ints | int) -> Ints:
        size = len(stream)
        self.blocks.append(_Block(stream, rank, start, end, np.broadcast_to(row, size), np.broadcast_to(place, size)))
        self.count += size
        return np.arange(self.count - size, self.count)

    def link(self, sources: Ints, targets: Ints) -> None:
        self.sources.append(sources)
        self.targets.append(targets)

    def finish(self) -> Calls:
        joined = _Block._make(np.concatenate(column) for column in zip(*self.blocks, strict=True))
        order = lane_order(joined.stream, joined.start, joined.place)
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        owner = np.arange(len(order), dtype=np.int32)
        owner[position[self.parts]] = position[self.owners]
        post = np.arange(len(order), dtype=np.int32)
        post[position[self.waits]] = position[self.posts]
        return Calls(
            rows=self.rows,
            stream=joined.stream[order].astype(np.int32),
            rank=joined.rank[order].astype(np.int32),
            start=joined.start[order],
            end=joined.end[order],
            row=joined.row[order],
            owner=owner,
            post=post,
            is_unseen=((joined.place == Place.UNSEEN) & (joined.stream < len(self.rows.names)))[order],
            inner_source=position[np.concatenate(self.sources)],
            inner_target=position[np.concatenate(self.targets)],
        )


def times_in_span(rows: RankRows, chosen: Ints) -> tuple[Floats, Floats]:
    rank = rows.rank[chosen].astype(np.intp)
    begin, end = (bound[rank] for bound in rows.span)
    return np.minimum(np.maximum(rows.start[chosen], begin), end), np.minimum(np.maximum(rows.end[chosen], begin), end)
