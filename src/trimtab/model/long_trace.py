"""A trace of tasks that is too long to hold in memory, and is read a stretch at a time."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.model.trace import Tasks

MOST_ROWS_WHOLE = 2_000_000
BYTES_FOR_A_ROW = 200
"""The least memory that analysing a row takes."""
STANDS_FOR = "stands_for"
"""A column of an excerpt: how many rows of its series each counts as."""

Value = TypeVar("Value", bound=tuple[object, ...])


Span = tuple[float, float]
ALWAYS: Span = (-math.inf, math.inf)


class LeftOutError(Exception):
    """Some rows are needed that were not stored, since they lie far from the time that was wanted."""

    def __init__(self, margin_ms: float = math.inf) -> None:
        """It is worth trying again with so much more time on each side."""
        self.margin_ms = margin_ms


class Shard(NamedTuple):
    number: int = 0
    of: int = 1
    is_a_job: bool = True
    """A job keeps the files that it has read, for the others and for a rerun. A lone process deletes them."""

    def share(self, count: int) -> range:
        return range(count * self.number // self.of, count * (self.number + 1) // self.of)


ALL = Shard(is_a_job=False)


class WindowStore(Protocol):
    """Keeps named tuples of arrays out of memory, by number."""

    def put(self, number: int, value: tuple[object, ...]) -> None: ...

    def get(self, number: int, kind: type[Value]) -> Value: ...

    def numbers(self) -> list[int]: ...

    def require_room(self, size_bytes: float) -> None: ...


class LongTrace(Protocol):
    """Times are on each resource's own clock. Arrays by resource follow the categories of the outline's rows."""

    @property
    def outline(self) -> Tasks:
        """The first and the last row of each series on each resource, with all about the ranks but their messages.

        A series is the rows of one kind and communicator.
        """

    @property
    def series(self) -> pd.DataFrame:
        """resource, series, kind and communicator, as numbers; the `count` of rows; and whether each `is_in_order`."""

    @property
    def rows(self) -> int: ...

    @property
    def messages(self) -> int: ...

    def row_times(self, shift_ms: Floats) -> tuple[Floats, Floats]:
        """Return some times, less each resource's shift, and about how many rows begin before each."""

    def between(self, low: Floats, high: Floats, numbered: bool = False) -> Tasks:
        """Return what happens on each resource after `low` and up to `high`, with the messages that touch that.

        If `numbered`, rows have their `series`, and their `turn` in it.
        """

    def delete_before(self, ms: float) -> None:
        """Free the disk of what ends before this time. It must not be asked for again."""


@runtime_checkable
class LongSource(Protocol):
    """A trace's files, and the steps that make a `LongTrace` of them. Each shard of a step can be a job of its own."""

    def store_rows(self, shard: Shard, folder: Path, wanted: Span = ALWAYS, threads: int = 1) -> None: ...

    def store_messages(self, shard: Shard, of_rows: Sequence[Path], folder: Path) -> None: ...

    def opened(self, folders: Sequence[Path]) -> LongTrace: ...

    def window_store(self, folders: Sequence[Path]) -> WindowStore:
        """Return one that holds what is in these folders, and adds to the first."""

    def scratch(self) -> Path:
        """Make a folder that lasts as long as the trace is in use."""

    def discard(self, folders: Sequence[Path]) -> None:
        """Empty folders that `scratch` made."""

    def whole(self, rows: int, why: str) -> Tasks:
        """Read it into memory, or refuse if that many rows cannot fit."""
