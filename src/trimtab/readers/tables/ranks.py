"""The ranks of a Tasks table, and the table of messages beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.model.calls import Library
from trimtab.model.trace import Ranks, Role, Tasks, no_messages
from trimtab.readers.ranks import calls_of, of_ranks, resources_with
from trimtab.readers.tables.headers import closest_header, missing_columns
from trimtab.readers.tables.schemas import MESSAGES, REQUEST_COLUMNS
from trimtab.readers.tables.source import TableSource
from trimtab.readers.tables.table import InputTable, read_table
from trimtab.support.homes import without_places
from trimtab.support.names import listed

_PEERS = ("sender", "receiver")


@dataclass(frozen=True)
class Converted:
    """The facts in a converted trace's summary that its tables cannot hold."""

    is_of_workers: bool = False
    unmatched_messages: int = 0
    missing_ranks: Sequence[str] = ()
    copied_ranks: int = 0
    clock_error_ms: float | None = None
    counts_kernel: bool = True
    is_old: bool = False
    untimed_polls_ms: float = 0.0
    untimed_bursts_ms: float = 0.0
    notes: Sequence[str] = ()
    """Those on the original, such as that its functions' times are estimates."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Those of `Ranks`, which lie beside the tasks."""


def with_ranks(tasks: Tasks, table: InputTable | None, has_nodes: bool, converted: Converted) -> Tasks:
    """Return the tasks with their ranks and messages. `tasks.rows` may still have the column rank."""
    notes = [*converted.notes, *tasks.notes]
    stated = _stated_ranks(tasks.rows, notes)
    rows = tasks.rows.drop(columns="rank", errors="ignore")
    if stated is not None:
        of_resource = stated
    elif converted.is_of_workers and table is None:
        of_resource = pd.Series([], dtype="str")
    else:
        of_resource = _evident_ranks(rows, tasks.resources["node"] if has_nodes else None, table)
    present = set(of_resource)
    ranks = Ranks(
        of_resource,
        no_messages(),
        converted.unmatched_messages,
        [rank for rank in converted.missing_ranks if rank not in present],  # its rows may have been added since
        converted.copied_ranks,
        converted.clock_error_ms,
        converted.counts_kernel,
        tables=dict(converted.tables),
        is_old_conversion=converted.is_old and table is None,
        untimed_polls_ms=converted.untimed_polls_ms,
        untimed_bursts_ms=converted.untimed_bursts_ms,
    )
    if table is not None:
        ranks = _ranks_with_messages(ranks, table, rows, notes)
    if of_resource.empty:
        return replace(tasks, rows=rows.drop(columns=["communicator", "root"], errors="ignore"), notes=notes)
    if "root" in rows:
        rows["root"] = roots_as_ranks(rows["root"].array, of_resource, notes)
    tasks = replace(tasks, rows=rows, notes=notes, ranks=ranks)
    has_only_calls = not (rows["role"] == Role.BUSY).any()
    return of_ranks(tasks, ranks) if has_only_calls else tasks


def _stated_ranks(rows: pd.DataFrame, notes: list[str]) -> pd.Series | None:
    if "rank" not in rows:
        return None
    ranks = rows[["resource", "rank"]].drop_duplicates().dropna().astype("str").set_index("resource")["rank"]
    if ranks.index.has_duplicates:  # the column may mean something else, such as a matrix's rank
        notes.append(f"The column rank is not used, since {ranks.index[ranks.index.duplicated()][0]} has several.")
        return None
    return ranks


def _evident_ranks(rows: pd.DataFrame, nodes: pd.Series | None, messages: InputTable | None) -> pd.Series:
    """Infer ranks from calls and messages. gloo and NCCL call from another resource of the rank's node."""
    names = resources_with(rows, calls_of(rows, Library.MPI))
    if names.empty:
        names = resources_with(rows, calls_of(rows, Library.GLOO, Library.NCCL))
        if len(names) and nodes is not None:
            return nodes
    if messages is not None:
        resources = rows["resource"].cat.categories
        for peer in _PEERS:
            found = _positions_among(messages.rows[peer].cat.categories, resources)
            names = names.union(resources[found[found >= 0]].unique())
    return pd.Series(names, names)


def _positions_among(words: pd.Index, names: pd.Index) -> Ints:
    """Return each word's position among the names, or -1. pandas writes 3 as 3.0 in a column with empty cells."""
    exact = names.get_indexer(words)
    return np.where(exact >= 0, exact, names.get_indexer(words.str.removesuffix(".0")))


def roots_as_ranks(roots: pd.Categorical, of_resource: pd.Series, notes: list[str]) -> pd.Categorical:
    """Return the rank of each root, which may be named as a rank or as one of its resources."""
    ranks = pd.Index(of_resource.unique())
    as_rank = _positions_among(roots.categories, ranks)
    as_resource = np.append(ranks.get_indexer(of_resource), -1)[_positions_among(roots.categories, of_resource.index)]
    found = np.where(as_rank >= 0, as_rank, as_resource)
    if (found < 0).any():
        notes.append(f"These roots name no rank of the trace, and are not used: {listed(roots.categories[found < 0])}.")
    return pd.Categorical.from_codes(np.append(found, -1)[roots.codes], ranks)


def read_messages(source: TableSource, origin_ms: int, notes: list[str]) -> InputTable | None:
    if isinstance(source, Path) and not is_a_table_of_messages(source, notes):
        return None
    table = read_table(source, MESSAGES, may_have_no_rows=True, origin=origin_ms)
    return table if len(table.rows) else None


def is_a_table_of_messages(path: Path, notes: list[str]) -> bool:
    """Tell whether to read the file. One with none of the columns is taken for something else, such as a log."""
    try:
        lacking = missing_columns(closest_header(path, MESSAGES), MESSAGES)
    except InputError as error:
        if path.suffix.lower() != ".txt" and path.stat().st_size:
            raise
        notes.append(f"No messages were read: {error}.")
        return False
    if len(lacking) == sum(column.required for column in MESSAGES):
        notes.append(f"{path.name} is not read: it has none of the columns {', '.join(lacking)}.")
        return False
    if lacking:
        raise InputError(
            f"{path}: no column named {' or '.join(lacking)}; if these are not the tasks' messages, rename the file"
        )
    return True


def _ranks_with_messages(ranks: Ranks, table: InputTable, rows: pd.DataFrame, notes: list[str]) -> Ranks:
    """Add the messages. One that lacks a side, or whose peer is not in the trace, counts as unmatched."""
    messages, absent, joins_ranks = resolved_messages(ranks.of_resource, table, rows)
    if absent and not joins_ranks:
        raise InputError(
            f"{table.path}: no message joins two ranks; it names {listed([*absent])}, "
            f"but the tasks have {listed(rows['resource'].cat.categories)}"
        )
    if absent:
        notes.append(
            f"{without_places(str(table.path))} names peers that are no rank of the tasks: {listed([*absent])}."
        )
    if len(messages) and not messages["send_ms"].between(rows["start_ms"].min(), rows["end_ms"].max()).any():
        raise InputError(f"{table.path}: no message is sent while the tasks run; give both tables one origin and unit")
    unmatched = ranks.unmatched_messages + len(table.rows) - len(messages)
    return replace(ranks, messages=messages, unmatched_messages=unmatched)


def resolved_messages(
    of_resource: pd.Series, table: InputTable, rows: pd.DataFrame
) -> tuple[pd.DataFrame, set[str], bool]:
    """Return the whole messages, the peers that are no rank, and whether any message joins two ranks."""
    resources = of_resource.index
    speakers = _speakers(of_resource, rows)
    position = np.append(resources.get_indexer(speakers), -1)
    peers = {}
    absent: set[str] = set()
    for peer in _PEERS:
        words = table.rows[peer].array
        found = np.append(_positions_among(words.categories, speakers.index), -1)
        absent.update(words.categories[found[:-1] < 0])
        peers[peer] = position[found][words.codes]
        table.refuse(
            table.rows[peer].isin(set(of_resource) - set(speakers.index)),
            f"the {peer} is a rank with several resources; name the resource",
        )
    is_placed = (peers["sender"] >= 0) & (peers["receiver"] >= 0)
    times = table.rows[["send_ms", "receive_ms"]]
    is_whole = is_placed & times.notna().all(axis=1).to_numpy()
    messages = pd.DataFrame({peer: pd.Categorical.from_codes(codes, resources) for peer, codes in peers.items()})
    messages[times.columns] = times
    messages["any_source"] = table.rows["any_source"].eq(True) if "any_source" in table.rows else False
    for name in table.rows.columns.intersection([column.name for column in REQUEST_COLUMNS]):
        messages[name] = table.rows[name]
    return messages[is_whole].reset_index(drop=True), absent, bool(is_placed.any())


def _speakers(of_resource: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Return the resource for each name: itself, or a rank's only resource, or its only one that calls MPI."""
    callers = of_resource[of_resource.index.isin(resources_with(rows, calls_of(rows, Library.MPI)))]
    choices = [pd.Series(of_resource.index, of_resource.index)]
    for candidates in (of_resource, callers):
        alone = candidates.drop_duplicates(keep=False)
        choices.append(pd.Series(alone.index, alone.to_numpy()))
    speakers = pd.concat(choices)
    return speakers[~speakers.index.duplicated()]
