"""Writing a trace's rows, its messages and what else is known of it.

A batch's rows of one series on one resource form a cell. A row is stored with its cell in place of those words.
If every row ends where the next begins, the batch has no end_ms.
"""

import math
from collections.abc import Iterable
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from trimtab.model.arrays import Floats, Ints, code_type, lane_order
from trimtab.model.long_trace import ALWAYS, STANDS_FOR, Span
from trimtab.model.trace import Ranks, Rerun, Tasks
from trimtab.readers.columnar.batches import write_batch, write_frame, write_left_out
from trimtab.readers.columnar.excerpts import excerpt_of
from trimtab.support.jit import kernel
from trimtab.support.lanes import first_at_or_after
from trimtab.support.progress import progress
from trimtab.support.room import free_disk, require_disk

OF_A_SERIES = ["kind", "role", "communicator"]
RECEIVERS_TIMES = ["receive_ms", "posted_ms", "probed_ms"]
SENDERS_TIMES = ["send_ms", "send_done_ms"]
ABOUT = "about.json"
RESOURCES = "ranked"
STORED_BYTES = 10
"""For a row, at the least."""
_ROWS_FOR_A_MESSAGE = 6
"""A send, a receive and a wait, each after some work."""


class About(BaseModel):
    """The keys after the first four are those of `Ranks`."""

    origin_ms: int
    notes: list[str]
    has_only_calls: bool
    rank_of_root: dict[str, str] | None = None
    """If the stored rows name a root in other words."""
    missing: list[str] = []
    copies: int = 0
    clock_error_ms: float | None = None
    counts_kernel: bool = True
    reruns: list[Rerun] = []
    is_old_conversion: bool = False
    untimed_polls_ms: float = 0.0
    untimed_bursts_ms: float = 0.0


OF_RANKS = [field.name for field in fields(Ranks) if field.name in About.model_fields]


class Piece(NamedTuple):
    tasks: Tasks
    left_out: pd.DataFrame = pd.DataFrame({"count": []})
    """As `write_left_out` takes it."""


def write_rows(pieces: Iterable[Piece], expected_rows: int, folder: Path, wanted: Span) -> None:
    """Write the rows of each piece, and whatever its table of resources says."""
    if wanted == ALWAYS:
        require_disk(folder, STORED_BYTES * expected_rows, f"keeping {expected_rows:,} rows in columns")
    to_read = expected_rows
    with progress("reading", expected_rows) as advance:
        for number, (piece, left_out) in enumerate(pieces):
            rows = piece.rows
            if wanted != ALWAYS and left_out.empty and STANDS_FOR not in rows:
                rows, left_out = _thinned(rows, (wanted[0] - piece.origin_ms, wanted[1] - piece.origin_ms))
            read = len(rows) + left_out["count"].sum()
            _require_room(rows, to_read / max(1, read), folder)
            to_read -= read
            write_left_out(left_out, folder, "rows", number)
            _write_piece(rows, left_out, folder, number)
            resources = piece.resources.reset_index(names="resource").assign(origin_ms=piece.origin_ms)
            write_frame(resources, folder, "resources", number)
            advance(read)


def _require_room(rows: pd.DataFrame, pieces_to_come: float, folder: Path) -> None:
    """Stop before the disk is full. How many rows lie in a range is not known until they are read."""
    size = rows.memory_usage().sum()
    if size > free_disk(folder):
        require_disk(folder, size * max(1, pieces_to_come), "keeping the remaining rows, at this rate,")


def _codes_of_a_series(rows: pd.DataFrame) -> list[Ints]:
    names = rows.columns.intersection(OF_A_SERIES)
    return [rows[name].to_numpy() if name == "role" else rows[name].array.codes for name in names]


def _thinned(rows: pd.DataFrame, wanted: Span) -> tuple[pd.DataFrame, pd.DataFrame]:
    lane, start, end = rows["resource"].array, rows["start_ms"].to_numpy(), rows["end_ms"].to_numpy()
    excerpt = excerpt_of(lane.codes, lane.categories, _codes_of_a_series(rows), start, end, wanted)
    return rows.take(excerpt.rows).assign(**{STANDS_FOR: excerpt.stands_for}), excerpt.left_out


def _at_edges(lane: pd.Categorical, start: Floats, stretches: pd.DataFrame) -> Ints:
    """Return the first rows after these stretches begin and end. A block's rows are taken to be evenly spread."""
    if stretches.empty:
        return np.empty(0, int)
    asked = np.tile(stretches["lane"].array.set_categories(lane.categories).codes, 2)
    return first_at_or_after(lane.codes, start, asked, np.append(stretches["start"], stretches["end"])).clip(0)


def _in_order(rows: pd.DataFrame, lane: Ints, start: Floats) -> pd.DataFrame:
    is_sorted = ((lane[1:] > lane[:-1]) | ((lane[1:] == lane[:-1]) & (start[1:] >= start[:-1]))).all()
    return rows if is_sorted else rows.take(lane_order(lane, start))


def _write_piece(rows: pd.DataFrame, left_out: pd.DataFrame, folder: Path, number: int) -> None:
    rows = _in_order(rows, rows["resource"].array.codes, rows["start_ms"].to_numpy()).reset_index(drop=True)
    start, end = rows["start_ms"].to_numpy(), rows["end_ms"].to_numpy()
    words = ["resource", *rows.columns.intersection(OF_A_SERIES)]
    codes = _codes_of_a_series(rows)
    sizes = [int(own.max()) + 2 for own in codes]
    series = np.zeros(len(rows), code_type(math.prod(sizes)))
    for own, size in zip(codes, sizes, strict=True):
        series *= size
        series += own + 1
    if math.prod(sizes) > len(rows):
        series = pd.factorize(series)[0]
    cell, turn, count, first, last, last_to_end = _cells(
        rows["resource"].array.codes, series, int(series.max()) + 1, end
    )
    if STANDS_FOR in rows:
        turn, count = _weighted_turns(cell, rows.pop(STANDS_FOR).to_numpy(np.int64, copy=True), len(count))
    cells = rows[words].take(first).assign(count=count, start=start[first], last_start=start[last])
    write_frame(cells, folder, "cells", number)
    write_frame(rows.take(np.union1d(first, last_to_end)), folder, "outline", number)
    lane = rows["resource"].array.codes
    has_no_gaps = ((end[:-1] == start[1:]) | (lane[:-1] != lane[1:])).all()
    others = {name: rows[name] for name in rows.columns.drop([*words, "end_ms"] if has_no_gaps else words)}
    stored = pd.DataFrame({**others, "cell": cell, "turn": turn}, copy=False)
    breaks = _at_edges(rows["resource"].array, start, left_out)
    write_batch(stored, rows["resource"].array, start, end, folder, "rows", number, breaks)


@kernel
def _cells(resource: Ints, series: Ints, kinds: int, end: Floats) -> tuple[Ints, Ints, Ints, Ints, Ints, Ints]:
    """Return each row's cell and its turn there; and by cell the count, the first and last row, and the last to end."""
    cell = np.empty(len(series), np.int32)
    turn = np.empty(len(series), np.int32)
    of_cell = np.empty((len(series), 4), np.int32)  # hardly any of it is touched
    open_cell = np.full(kinds, -1)
    cells = 0
    first_of_resource = 0
    for row in range(len(series)):
        if row and resource[row] != resource[row - 1]:
            first_of_resource = cells
        own = open_cell[np.uint32(series[row])]
        if own < first_of_resource:
            own = open_cell[series[row]] = cells
            cells += 1
            of_cell[own, 0] = 0
            of_cell[own, 1] = of_cell[own, 3] = row
        at = np.uint32(own)
        if end[row] >= end[np.uint32(of_cell[at, 3])]:
            of_cell[at, 3] = row
        cell[row] = own
        turn[row] = of_cell[at, 0]
        of_cell[at, 0] += 1
        of_cell[at, 2] = row
    return cell, turn, of_cell[:cells, 0].astype(np.int64), of_cell[:cells, 1], of_cell[:cells, 2], of_cell[:cells, 3]


@kernel
def _weighted_turns(cell: Ints, stands_for: Ints, cells: int) -> tuple[Ints, Ints]:
    turn = np.empty(len(cell), np.int64)
    count = np.zeros(cells, np.int64)
    for row in range(len(cell)):
        turn[row] = count[cell[row]]
        count[cell[row]] += stands_for[row]
    return turn, count


def write_messages(pieces: Iterable[tuple[pd.DataFrame, int]], folder: Path) -> None:
    """Write each piece: some messages of Ranks, and how many others were unmatched."""
    unmatched = 0
    for number, (messages, lost) in enumerate(pieces):
        unmatched += lost
        if len(messages):
            lane = messages["receiver"].array
            write_by_lane(messages, lane, *times_of(messages), folder, "messages", number, _ROWS_FOR_A_MESSAGE)
    write_frame(pd.DataFrame({"messages": [unmatched]}), folder, "unmatched")


def times_of(messages: pd.DataFrame) -> tuple[Floats, Floats]:
    """Return the earliest and the latest time of each message, or of each side of one."""
    times = [messages[name].to_numpy() for name in messages.columns.intersection(SENDERS_TIMES + RECEIVERS_TIMES)]
    return reduce(np.fmin, times), reduce(np.fmax, times)


def write_by_lane(
    rows: pd.DataFrame,
    lane: pd.Categorical,
    start: Floats,
    end: Floats,
    folder: Path,
    name: str,
    number: int,
    rows_for_each: int = 1,
) -> None:
    require_disk(folder, rows.memory_usage().sum(), f"keeping {len(rows):,} more messages")
    order = lane_order(lane.codes, start)
    if (np.diff(order) < 0).any():
        rows, lane, start, end = rows.take(order), lane[order], start[order], end[order]
    write_batch(rows, lane, start, end, folder, name, number, rows_for_each=rows_for_each)


def write_about(
    tasks: Tasks, folder: Path, has_only_calls: bool = False, rank_of_root: dict[str, str] | None = None
) -> None:
    """Write all of the tasks but their rows and messages."""
    ranks = tasks.ranks or Ranks(pd.Series([], dtype="str"))
    of_ranks = {name: getattr(ranks, name) for name in OF_RANKS}
    about = About(
        origin_ms=tasks.origin_ms,
        notes=list(tasks.notes),
        has_only_calls=has_only_calls,
        rank_of_root=rank_of_root,
        **of_ranks,
    )
    (folder / ABOUT).write_text(about.model_dump_json(), encoding="utf-8")
    if len(tasks.resources):
        write_frame(tasks.resources.assign(rank=ranks.of_resource).reset_index(names="resource"), folder, RESOURCES)
    for name, table in ranks.tables.items():
        write_frame(table, folder, f"about.{name}")
