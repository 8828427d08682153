"""The public Python API: each command as a function that returns its tables. See docs/python-api.md."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from trimtab.balancers.arrays import trim
from trimtab.balancers.plug_ins import BalancingProblem, NamedFunction, UsersFunction
from trimtab.errors import InputError, TrimtabError
from trimtab.execute import Places, execute
from trimtab.measure.receipts import Receipt, measured_anew
from trimtab.measure.settings.options import Campaign, Clocks
from trimtab.model.result import Result
from trimtab.publish import findings_of, write_report
from trimtab.readers import counts as counts_table
from trimtab.readers import traces
from trimtab.readers.tables.loads_as_tables import loads_as_tables
from trimtab.readers.tables.source import SUMMARY_ATTRIBUTE
from trimtab.readers.tables.tasks_as_tables import tasks_as_tables
from trimtab.studies import study_named, study_names
from trimtab.support.options import InMemory

__all__ = [
    "BalancingProblem",
    "InputError",
    "Result",
    "TrimtabError",
    "balance",
    "compare",
    "cpi",
    "findings",
    "imbalance",
    "read_counts",
    "read_loads",
    "read_task_tables",
    "read_tasks",
    "replay",
    "report",
    "run",
    "trim",
]

Table: TypeAlias = str | Path | pd.DataFrame
Tables: TypeAlias = Table | Mapping[str, pd.DataFrame]


def run(study: str, /, *, threads: int | None = None, records: str | Path | None = None, **options: Any) -> Result:
    """Run any study, with the options of its config section. One that measures keeps raw records in `records`."""
    if study not in study_names():
        raise InputError(f"unknown study {study!r}; choose from {', '.join(study_names())}")
    if threads is not None and threads < 1:
        raise InputError(f"{study}: threads must be 1 or more")
    given = {name: _as_option(value, name) for name, value in options.items()}
    checked = study_named(study).options.checked(given, study)

    def receipts(settings: Campaign | Clocks) -> list[Receipt]:
        if records is None:
            raise InputError(f"{study}: measuring needs `records`, a folder for the raw records")
        return [measured_anew(Path(records), settings)]

    return execute(study_named(study), checked, Places(receipts=receipts, threads=threads))


def _as_option(value: object, option: str) -> object:
    """Return a value in a config's plain types, with each data frame, result and function as an `InMemory`."""
    match value:
        case os.PathLike():
            return os.fspath(value)
        case np.generic() | np.ndarray():
            return value.tolist()
        case pd.DataFrame():
            return InMemory(f"the data frame {option}", value)
        case Result():
            return InMemory(f"{value.study} result", value)
        case Mapping():
            return _mapping_as_option(value, option)
        case list() | tuple() | range():
            return _list_as_option(value, option)
    return InMemory(f"the function {option}", value) if callable(value) else value


def _list_as_option(items: Iterable[object], option: str) -> list[object]:
    values: list[object] = []
    for item in items:
        value = _as_option(item, option)
        # Named things join the list that they are in.
        values += value if isinstance(item, Mapping) and isinstance(value, list) else [value]
    names: set[str] = set()
    for at, value in enumerate(values):
        if isinstance(value, InMemory):
            name = f"{value.name} {len(names) + 1}" if value.name in names else value.name
            values[at] = InMemory(name, value.value)
            names.add(name)
    return values


def _mapping_as_option(value: Mapping[Any, Any], option: str) -> object:
    items = value.values()
    if any(isinstance(item, pd.DataFrame) for item in items):  # the tables of one trace
        tables = {str(name): table for name, table in value.items() if table is not None}
        if not all(isinstance(table, pd.DataFrame) for table in tables.values()):
            raise InputError(f"{option}: if one table is a data frame, all must be")
        return InMemory(f"the data frames {option}", tables)
    if value and all(isinstance(item, Result) for item in items):
        return [InMemory(str(name), result) for name, result in value.items()]
    if value and all(callable(item) for item in items):
        return [InMemory(str(name), NamedFunction(str(name), function)) for name, function in value.items()]
    return {key: _as_option(item, option) for key, item in value.items()}


def cpi(counts: Table | Sequence[Table], *, by: Sequence[str] | None = None, **options: Any) -> Result:
    return run("cpi", counts=counts, by=by, **options)


def balance(trace: Tables, strategy: str | UsersFunction, **options: Any) -> Result:
    return run("balance", trace=trace, strategy=strategy, **options)


def replay(trace: Tables, **options: Any) -> Result:
    return run("replay", trace=trace, **options)


def imbalance(trace: Tables, **options: Any) -> Result:
    return run("imbalance", trace=trace, **options)


def compare(runs: Mapping[str, Result] | Sequence[Result | str | Path], **options: Any) -> Result:
    return run("compare", runs=runs, **options)


def findings(result: Result) -> list[str]:
    """Return the sentences that the command prints."""
    return findings_of(result)


def report(results: Mapping[str, Result], out: str | Path, *, title: str = "trimtab report") -> None:
    """Write the figures of these results, by name, and their page."""
    write_report(list(results.items()), Path(out), title)


def read_counts(file: str | Path) -> pd.DataFrame:
    """Read a Counts table, or perf stat's output as one."""
    return counts_table.read_runs([(Path(file), {})]).counts


def read_loads(trace: str | Path, *, format: str | None = None) -> dict[str, pd.DataFrame]:
    """Read the tables objects and pes; comm if the trace has messages, and phases if it has wall times."""
    converted = loads_as_tables(traces.read_loads(Path(trace), format))
    return _frames(converted, ["objects", "pes", "comm", "phases"], ["unit", "may_be_charm"])


def read_tasks(
    trace: str | Path, *, format: str | None = None, time_unit: str | None = None, state_type: str | None = None
) -> pd.DataFrame:
    """Read the Tasks table alone. `read_task_tables` gives the messages too."""
    return read_task_tables(trace, format=format, time_unit=time_unit, state_type=state_type)["tasks"]


def read_task_tables(
    trace: str | Path, *, format: str | None = None, time_unit: str | None = None, state_type: str | None = None
) -> dict[str, pd.DataFrame]:
    """Read the tables tasks and, if the trace has any, messages."""
    converted = tasks_as_tables(traces.read_tasks(Path(trace), format, time_unit, state_type))
    lacks = ["unmatched_messages", "missing_ranks", "copied_ranks", "counts_kernel"]
    return _frames(converted, ["tasks", "messages"], lacks)


def _frames(converted: Result, names: Sequence[str], facts: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return a trace's tables. The first carries the facts that no column holds, and that stay true after an edit."""
    tables = {name: converted.tables[name] for name in names if name in converted.tables}
    tables[names[0]].attrs[SUMMARY_ATTRIBUTE] = {
        key: converted.summary[key] for key in facts if key in converted.summary
    }
    return tables
