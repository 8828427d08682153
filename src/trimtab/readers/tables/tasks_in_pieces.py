"""Reading a long Tasks table in batches. Shards take a Parquet file's row groups; the first takes all of a CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.errors import InputError
from trimtab.model.long_trace import ALWAYS, STANDS_FOR, LeftOutError, Shard, Span
from trimtab.model.trace import READINGS, Role, Tasks
from trimtab.readers.columnar.batches import files_of, read_frames
from trimtab.readers.columnar.excerpts import Excerpt, excerpt_of
from trimtab.readers.columnar.reading import outline_rows
from trimtab.readers.columnar.writing import OF_A_SERIES, Piece, write_about, write_messages, write_rows
from trimtab.readers.tables.parsing import as_one, expected_rows
from trimtab.readers.tables.ranks import is_a_table_of_messages, resolved_messages, roots_as_ranks, with_ranks
from trimtab.readers.tables.schemas import MESSAGES, TASKS
from trimtab.readers.tables.source import OR_RENAME
from trimtab.readers.tables.table import table_batches
from trimtab.readers.tables.tasks import beside, checked_tasks, tasks_file
from trimtab.support.ahead import one_ahead

_SAME_IN_A_SERIES = [*OF_A_SERIES, "rank", "node", "resource_type"]
"""With the last three, a resource that has two of one keeps a row with each, and is refused."""


def store_rows(path: Path, shard: Shard, folder: Path, wanted: Span, threads: int) -> None:
    file = tasks_file(path)

    left_out: list[pd.DataFrame] = []

    def thinned(batch: pa.Table, origin: int) -> pa.Table:
        excerpt = _excerpt(batch, (wanted[0] - origin, wanted[1] - origin))
        left_out.append(excerpt.left_out)
        return batch.take(excerpt.rows).append_column(STANDS_FOR, pa.array(excerpt.stands_for))

    def pieces() -> Iterator[Piece]:
        for table in table_batches(file, TASKS, shard, thinned=None if wanted == ALWAYS else thinned):
            stated = table.rows.columns.intersection(["resource_type", "node"])
            tasks = checked_tasks(table)
            resources = tasks.resources[stated].astype("str")
            if "rank" in tasks.rows:
                resources = resources.join(
                    tasks.rows[["resource", "rank"]].drop_duplicates().astype("str").set_index("resource")
                )
            tasks = replace(tasks, rows=tasks.rows.drop(columns="rank", errors="ignore"), resources=resources)
            yield Piece(tasks, pd.concat(left_out).astype({"lane": "category"})) if left_out else Piece(tasks)
            left_out.clear()

    try:
        # An excerpt leaves too little to write for a second core to pay.
        write_rows(one_ahead(pieces(), threads if wanted == ALWAYS else 1), expected_rows(file, shard), folder, wanted)
    except InputError:
        if wanted != ALWAYS:
            raise LeftOutError from None  # with all rows, the error names the right one
        raise


def _excerpt(batch: pa.Table, wanted: Span) -> Excerpt:
    amounts = [batch[name] for name in ("duration_ms", *READINGS) if name in batch.column_names]
    has_gaps = any(batch[name].null_count for name in ("resource", "start_ms", "end_ms"))
    if has_gaps or any((pc.min(cells).as_py() or 0) < 0 for cells in amounts):
        raise LeftOutError  # to be refused, wherever the row is
    columns = {name: as_one(batch[name]) for name in batch.column_names}
    lane = columns["resource"]
    words = [columns[name].indices.fill_null(-1).to_numpy() for name in _SAME_IN_A_SERIES if name in columns]
    start, end = columns["start_ms"].to_numpy(), columns["end_ms"].to_numpy()
    return excerpt_of(lane.indices.to_numpy(), pd.Index(lane.dictionary.to_pandas()), words, start, end, wanted)


def store_messages(path: Path, shard: Shard, of_rows: Sequence[Path], folder: Path) -> None:
    file = tasks_file(path)
    outline, has_nodes = _outline(file, of_rows)
    messages, converted = beside(file)
    first = None
    notes: list[str] = []
    if messages and is_a_table_of_messages(messages, notes):
        first = next(table_batches(messages, MESSAGES, origin=outline.origin_ms), None)
    has_only_calls = not (outline.rows["role"] == Role.BUSY).any()
    tasks = with_ranks(replace(outline, notes=notes), first, has_nodes, converted)

    def pieces() -> Iterator[tuple[pd.DataFrame, int]]:
        yield pd.DataFrame(), 0 if shard.number else converted.unmatched_messages
        if messages and first and tasks.ranks:
            for table in table_batches(messages, MESSAGES, shard, outline.origin_ms):
                resolved = resolved_messages(tasks.ranks.of_resource, table, tasks.rows)[0]
                yield resolved, len(table.rows) - len(resolved)

    write_messages(pieces(), folder)
    if not shard.number:
        write_about(tasks, folder, has_only_calls and tasks.ranks is not None, _rank_of_root(outline.rows, tasks))


def _rank_of_root(rows: pd.DataFrame, tasks: Tasks) -> dict[str, str] | None:
    if "root" not in rows or not tasks.ranks:
        return None
    words = rows["root"].cat.categories
    ranks = roots_as_ranks(pd.Categorical(words, words), tasks.ranks.of_resource, [])
    return pd.Series(ranks, words).dropna().to_dict()


def _outline(file: Path, folders: Sequence[Path]) -> tuple[Tasks, bool]:
    """Return the outline of the stored rows, with the column rank; and whether the table names nodes."""
    if not files_of(folders, "outline"):
        raise InputError(f"{file}: the table has a header but no rows")
    rows = outline_rows(folders)
    described = read_frames(folders, "resources")[0]
    resources = pd.DataFrame({"resource_type": "all", "node": "0"}, index=rows["resource"].cat.categories)
    for name in described.columns.intersection(resources.columns):
        own = described[["resource", name]].drop_duplicates().set_index("resource")[name]
        if len(odd := own.index[own.index.duplicated() | own.isna()]):
            raise InputError(f"{file}: not every row of {odd[0]} has one {name}; mend that or, {OR_RENAME}")
        resources[name] = own
    if "rank" in described:
        ranks = described[["resource", "rank"]].drop_duplicates().astype({"resource": rows["resource"].dtype})
        rows = rows.merge(ranks, how="left")
    return Tasks(rows, resources, int(described["origin_ms"].iloc[0])), "node" in described
