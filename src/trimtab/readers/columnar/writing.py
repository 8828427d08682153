"""Writing a trace's rows, its messages and what else is known of it.

A batch's rows of one series on one resource form a cell. A row is stored with its cell in place of those words.
"""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from trimtab.model.arrays import Floats, Ints
from trimtab.model.trace import Ranks, Rerun, Tasks
from trimtab.readers.columnar.batches import by_lane_and_time, write_batch, write_frame
from trimtab.support.jit import kernel
from trimtab.support.progress import progress
from trimtab.support.room import require_disk

OF_A_SERIES = ["kind", "role", "communicator"]
RECEIVERS_TIMES = ["receive_ms", "posted_ms", "probed_ms"]
SENDERS_TIMES = ["send_ms", "send_done_ms"]
ABOUT = "about.json"
STORED_BYTES = 24
"""For a row, at the least."""


class About(BaseModel):
    """The keys after the first three are those of `Ranks`."""

    origin_ms: int
    notes: list[str]
    has_only_calls: bool
    missing: list[str] = []
    copies: int = 0
    clock_error_ms: float | None = None
    counts_kernel: bool = True
    reruns: list[Rerun] = []
    is_old_conversion: bool = False
    untimed_polls_ms: float = 0.0
    untimed_bursts_ms: float = 0.0


OF_RANKS = [field.name for field in fields(Ranks) if field.name in About.model_fields]


def write_rows(pieces: Iterable[tuple[pd.DataFrame, pd.DataFrame]], expected_rows: int, folder: Path) -> None:
    """Write each piece: some rows of Tasks, and whatever table says most about their resources."""
    require_disk(folder, STORED_BYTES * expected_rows, f"keeping {expected_rows:,} rows in columns")
    with progress("reading", expected_rows) as advance:
        for number, (rows, resources) in enumerate(pieces):
            _write_piece(rows, folder, number)
            write_frame(resources, folder, "resources", number)
            advance(len(rows))


def _write_piece(rows: pd.DataFrame, folder: Path, number: int) -> None:
    order = by_lane_and_time(rows["resource"].array.codes, rows["start_ms"].to_numpy())
    rows = rows if order is None else rows.take(order)
    start, end = rows["start_ms"].to_numpy(), rows["end_ms"].to_numpy()
    words = ["resource", *rows.columns.intersection(OF_A_SERIES)]
    key = np.zeros(len(rows), np.int64)
    for name in words:
        codes = rows[name].to_numpy() if name == "role" else rows[name].array.codes
        key *= int(codes.max()) + 2
        key += codes
    cell, keys = pd.factorize(key, size_hint=1024)
    turn, count, first, last, last_to_end = _turns(cell, len(keys), end)
    cells = rows[words].take(first).assign(count=count, start=start[first], last_start=start[last])
    write_frame(cells, folder, "cells", number)
    write_frame(rows.take(np.union1d(first, last_to_end)), folder, "outline", number)
    stored = rows.drop(columns=words).assign(cell=cell.astype(np.int32), turn=turn)
    write_batch(stored, rows["resource"].array, start, end, folder, "rows", number)


@kernel
def _turns(cell: Ints, cells: int, end: Floats) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """Return each row's turn in its cell; and by cell the count, the first and last row, and the last one to end."""
    turn = np.empty(len(cell), np.int32)
    count = np.zeros(cells, np.int64)
    first = np.zeros(cells, np.int64)
    last = np.zeros(cells, np.int64)
    last_to_end = np.zeros(cells, np.int64)
    for row in range(len(cell)):
        own = cell[row]
        turn[row] = count[own]
        if not count[own]:
            first[own] = last_to_end[own] = row
        elif end[row] >= end[last_to_end[own]]:
            last_to_end[own] = row
        last[own] = row
        count[own] += 1
    return turn, count, first, last, last_to_end


def write_messages(pieces: Iterable[tuple[pd.DataFrame, int]], folder: Path) -> None:
    """Write each piece: some messages of Ranks, and how many others were unmatched."""
    unmatched = 0
    for number, (messages, lost) in enumerate(pieces):
        unmatched += lost
        if len(messages):
            times = [
                messages[name].to_numpy() for name in messages.columns.intersection(SENDERS_TIMES + RECEIVERS_TIMES)
            ]
            write_by_lane(
                messages,
                messages["receiver"].array,
                np.fmin.reduce(times),
                np.fmax.reduce(times),
                folder,
                "messages",
                number,
            )
    write_frame(pd.DataFrame({"messages": [unmatched]}), folder, "unmatched")


def write_by_lane(
    rows: pd.DataFrame, lane: pd.Categorical, start: Floats, end: Floats, folder: Path, name: str, number: int
) -> None:
    if (order := by_lane_and_time(lane.codes, start)) is not None:
        rows, lane, start, end = rows.take(order), lane[order], start[order], end[order]
    write_batch(rows, lane, start, end, folder, name, number)


def write_about(tasks: Tasks, folder: Path, has_only_calls: bool = False) -> None:
    """Write all of the tasks but their rows and messages."""
    ranks = tasks.ranks or Ranks(pd.Series([], dtype="str"))
    of_ranks = {name: getattr(ranks, name) for name in OF_RANKS}
    about = About(origin_ms=tasks.origin_ms, notes=list(tasks.notes), has_only_calls=has_only_calls, **of_ranks)
    (folder / ABOUT).write_text(about.model_dump_json(), encoding="utf-8")
    resources = tasks.resources.assign(rank=ranks.of_resource).reset_index(names="resource")
    for name, table in {**ranks.tables, "resources": resources}.items():
        write_frame(table, folder, f"about.{name}")
