"""A trace of tasks as the plain tables that `trimtab convert` writes."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

import pandas as pd

from trimtab.model.result import Result
from trimtab.model.trace import Role, Tasks
from trimtab.readers.columnar.reading import ColumnarTrace
from trimtab.readers.tables.cells import Column
from trimtab.readers.tables.schemas import MESSAGES, TASKS


def tasks_as_tables(tasks: Tasks) -> Result:
    messages = [tasks.ranks.messages] if tasks.ranks else []
    return _in_portions(tasks, iter([tasks.rows]), iter(messages), len(tasks.rows), sum(map(len, messages)))


def long_trace_as_tables(trace: ColumnarTrace) -> Result:
    return _in_portions(trace.outline, trace.all_rows(), trace.all_messages(), trace.rows, trace.messages)


def _in_portions(
    tasks: Tasks, rows: Iterator[pd.DataFrame], messages: Iterator[pd.DataFrame], row_count: int, message_count: int
) -> Result:
    portions = {"tasks": (_described(own, tasks) for own in rows)}
    summary: dict[str, object] = {"table": "tasks", "rows": row_count, "resources": len(tasks.resources), "ranks": 0}
    if ranks := tasks.ranks:
        if message_count:
            portions["messages"] = (_with_absolute_times(own, MESSAGES, tasks.origin_ms) for own in messages)
        summary["ranks"] = ranks.of_resource.nunique()
        summary["messages"] = message_count
        summary["unmatched_messages"] = ranks.unmatched_messages
        summary["missing_ranks"] = list(ranks.missing)
        if ranks.is_old_conversion:
            summary["is_old_conversion"] = True
        if ranks.untimed_polls_ms or ranks.untimed_bursts_ms:
            summary |= {"untimed_polls_ms": ranks.untimed_polls_ms, "untimed_bursts_ms": ranks.untimed_bursts_ms}
        if ranks.copies:
            summary["copied_ranks"] = ranks.copies
        if ranks.clock_error_ms is not None:
            summary["clock_error_ms"] = ranks.clock_error_ms
        if "cycles" in tasks.rows:
            summary["counts_kernel"] = ranks.counts_kernel
    tables = {name: next(own) for name, own in portions.items()} | dict(ranks.tables if ranks else {})
    return Result("convert", tables, summary, list(tasks.notes), more_rows=dict(portions))


def _described(rows: pd.DataFrame, tasks: Tasks) -> pd.DataFrame:
    rows = rows.assign(role=pd.Categorical.from_codes(rows["role"], [role.name.lower() for role in Role]))
    for name in tasks.resources:
        rows[name] = rows["resource"].map(tasks.resources[name])
    first = ["resource", "start_ms", "end_ms", "kind", "resource_type", "node", "role"]
    others = [name for name in rows if name not in first]
    rows = _with_absolute_times(rows[first + others], TASKS, tasks.origin_ms)
    return rows.assign(rank=rows["resource"].map(tasks.ranks.of_resource)) if tasks.ranks else rows


def _with_absolute_times(table: pd.DataFrame, columns: Sequence[Column], origin_ms: int) -> pd.DataFrame:
    """Add the origin to the times, as text, since a double cannot hold an epoch time to the nanosecond."""
    if not origin_ms:
        return table
    times = table.columns.intersection([column.name for column in columns if column.kind == "time"])
    return table.assign(**{name: [str(origin_ms + Decimal(f"{time:.9f}")) for time in table[name]] for name in times})
