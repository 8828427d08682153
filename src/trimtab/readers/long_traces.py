"""Choosing between reading a trace of tasks whole and storing it in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from trimtab.model.calls import Library
from trimtab.model.long_trace import ALWAYS, BYTES_FOR_A_ROW, MOST_ROWS_WHOLE, Shard, Span
from trimtab.model.trace import Tasks
from trimtab.readers.columnar.batches import ROWS_AT_ONCE
from trimtab.readers.columnar.reading import ColumnarTrace
from trimtab.readers.columnar.writing import Piece, write_about, write_messages, write_rows
from trimtab.readers.ranks import calls_of
from trimtab.readers.reader import Reader, ReadOptions
from trimtab.readers.traces import read_trace, refuse_other_options
from trimtab.readers.uses import Use, read_for
from trimtab.storage.window_files import WindowFiles
from trimtab.support.room import require_memory


@dataclass(frozen=True)
class TraceFiles:
    """A `LongSource`. The first shard reads all of a format that cannot be read in pieces."""

    reader: Reader
    path: Path
    options: ReadOptions

    @cached_property
    def tasks(self) -> Tasks:
        tasks = read_trace(self.reader, self.path, self.options)
        if not isinstance(tasks, Tasks):
            raise self.reader.too_large_error(self.path)
        return tasks

    @property
    def is_long(self) -> bool:
        if pieces := self.reader.in_pieces:
            with read_for(Use.TASKS, self.path):
                return pieces.expected_rows(self.path) > MOST_ROWS_WHOLE
        rows = self.tasks.rows
        return len(rows) > MOST_ROWS_WHOLE and bool(calls_of(rows, Library.MPI).any())

    def store_rows(self, shard: Shard, folder: Path, wanted: Span = ALWAYS, threads: int = 1) -> None:
        folder.mkdir(exist_ok=True)
        refuse_other_options(self.reader, self.path, self.options)
        if pieces := self.reader.in_pieces:
            with read_for(Use.TASKS, self.path):
                pieces.store_rows(self.path, shard, folder, wanted, threads)
        elif not shard.number:
            tasks = self.tasks
            parts = (tasks.rows[first : first + ROWS_AT_ONCE] for first in range(0, len(tasks.rows), ROWS_AT_ONCE))
            write_rows((Piece(replace(tasks, rows=rows)) for rows in parts), len(tasks.rows), folder, wanted)
            write_messages([(tasks.ranks.messages, tasks.ranks.unmatched_messages)] if tasks.ranks else [], folder)
            write_about(tasks, folder)

    def store_messages(self, shard: Shard, of_rows: Sequence[Path], folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        if pieces := self.reader.in_pieces:
            pieces.store_messages(self.path, shard, of_rows, folder)

    def opened(self, folders: Sequence[Path]) -> ColumnarTrace:
        return ColumnarTrace(folders)

    def window_store(self, folders: Sequence[Path]) -> WindowFiles:
        folders[0].mkdir(exist_ok=True)
        return WindowFiles(folders)

    def scratch(self) -> Path:
        assert self.options.scratch
        return self.options.scratch()

    def discard(self, folders: Sequence[Path]) -> None:
        for file in [file for folder in folders for file in folder.iterdir()]:
            file.unlink()

    def whole(self, rows: int, why: str) -> Tasks:
        what = f"{self.path}: {why}, so it is analysed whole. With {rows:,} rows, that"
        require_memory(BYTES_FOR_A_ROW * rows, what, "use a larger machine, or a shorter trace")
        return self.tasks
