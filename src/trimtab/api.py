"""The public Python API: each command as a function that returns its tables. See docs/python-api.md."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from trimtab.balancers.arrays import trim
from trimtab.balancers.names import in_memory
from trimtab.balancers.plug_ins import BalancingProblem, NamedFunction, UsersFunction
from trimtab.errors import InputError, TrimtabError
from trimtab.execute import Places, execute
from trimtab.measure.receipts import Receipt, measured_anew
from trimtab.measure.settings.options import Campaign, Clocks
from trimtab.model.result import Result
from trimtab.publish import findings_of, write_report
from trimtab.readers import counts as counts_table
from trimtab.readers import traces
from trimtab.readers.tables.loads import loads_as_tables
from trimtab.readers.tables.tasks import tasks_as_tables
from trimtab.studies import needs, study_named, study_names
from trimtab.studies.cluster.options import Alibaba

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
    """Any study, with the options of its section in the config. One that measures keeps raw records in `records`."""
    if study not in study_names():
        raise InputError(f"unknown study {study!r}; choose from {', '.join(study_names())}")
    if threads is not None and threads < 1:
        raise InputError(f"{study}: threads must be 1 or more")
    stand_ins = _StandIns()
    given = {name: stand_ins.text_for(value, name) for name, value in options.items()}
    checked = study_named(study).options.checked(given, study)
    if isinstance(checked, Alibaba) and checked.replay:
        raise InputError(f"{study}: in the workflow its replay is a study of its own; give the trace to replay()")
    for need in study_named(study).needs(checked).values():
        stand_ins.check_kinds(need)
        stand_ins.check_reading_options(need)

    def receipts(settings: Campaign | Clocks) -> list[Receipt]:
        if records is None:
            raise InputError(f"{study}: measuring needs `records`, a folder for the raw records")
        return [measured_anew(Path(records), settings)]

    places = Places(receipts=receipts, in_memory=stand_ins.values, threads=threads)
    return execute(study_named(study), checked, places)


class _StandIns:
    """Options hold text. Each data frame, result or function among them gets a text that stands for it."""

    def __init__(self) -> None:
        self.values: dict[str, object] = {}

    def text_for(self, value: object, option: str) -> object:
        match value:
            case os.PathLike():
                return os.fspath(value)
            case np.generic() | np.ndarray():
                return value.tolist()
            case pd.DataFrame():
                return self._kept(value, f"the data frame {option}")
            case Result():
                return self._kept(value, f"{value.study} result")
            case Mapping():
                return self._text_for_mapping(value, option)
            case list() | tuple() | range():
                return self._texts_for(value, option)
        if callable(value):
            text = in_memory(id(value))
            self.values[text] = value
            return text
        return value

    def _texts_for(self, items: Iterable[object], option: str) -> list[object]:
        texts: list[object] = []
        for item in items:
            text = self.text_for(item, option)
            if isinstance(item, Mapping) and isinstance(text, list):  # named things join the list that they are in
                texts.extend(text)
            else:
                texts.append(text)
        return texts

    def _text_for_mapping(self, value: Mapping[Any, Any], option: str) -> object:
        items = value.values()
        if any(isinstance(item, pd.DataFrame) for item in items):  # the tables of one trace
            tables = {str(name): table for name, table in value.items() if table is not None}
            if not all(isinstance(table, pd.DataFrame) for table in tables.values()):
                raise InputError(f"{option}: if one table is a data frame, all must be")
            return self._kept(tables, f"the data frames {option}")
        if value and all(isinstance(item, Result) for item in items):  # results by name
            return [self._kept(result, str(name)) for name, result in value.items()]
        if value and all(callable(item) for item in items):  # balancers by name
            return [self.text_for(NamedFunction(str(name), function), option) for name, function in value.items()]
        return {key: self.text_for(item, option) for key, item in value.items()}

    def _kept(self, value: object, text: str) -> str:
        if text in self.values:
            text = f"{text} {len(self.values) + 1}"
        self.values[text] = value
        return text

    def check_kinds(self, need: needs.Need) -> None:
        """As text, a function or a result passes for a file's name, so the options cannot refuse it."""
        tables = (pd.DataFrame, Mapping) if isinstance(need, needs.LoadsTrace | needs.TaskTrace) else pd.DataFrame
        for option, source in need.sources():
            self._require(str(source), tables, f"{option} must be a path or a data frame")
        if isinstance(need, needs.Results):
            for name in need.names:
                self._require(name, Result, f"a result of {need.study}, or its folder, is needed")

    def check_reading_options(self, need: needs.Need) -> None:
        """A data frame passes through no reader, so these would be ignored."""
        if not isinstance(need, needs.LoadsTrace | needs.TaskTrace) or str(need.source) not in self.values:
            return
        has_paje_options = isinstance(need, needs.TaskTrace) and (need.time_unit or need.state_type)
        if need.format or has_paje_options:
            raise InputError("format, time_unit and state_type apply to files, but the trace is a data frame")

    def _require(self, text: str, kinds: type | tuple[type, ...], message: str) -> None:
        if text in self.values and not isinstance(self.values[text], kinds):
            raise InputError(f"{message}, but a {type(self.values[text]).__name__} was given")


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
    """The sentences that the command prints."""
    return findings_of(result)


def report(results: Mapping[str, Result], out: str | Path, *, title: str = "trimtab report") -> None:
    """Write the figures of these results, by name, and their page."""
    write_report(list(results.items()), Path(out), title)


def read_counts(file: str | Path) -> pd.DataFrame:
    """A Counts table, or perf stat's output as one."""
    return counts_table.read_runs([(Path(file), {})]).counts


def read_loads(trace: str | Path, *, format: str | None = None) -> dict[str, pd.DataFrame]:
    """The tables objects, pes and, if the trace has messages, comm."""
    return loads_as_tables(traces.read_loads(Path(trace), format)).tables


def read_tasks(
    trace: str | Path, *, format: str | None = None, time_unit: str | None = None, state_type: str | None = None
) -> pd.DataFrame:
    """The Tasks table alone. `read_task_tables` gives the messages too."""
    return read_task_tables(trace, format=format, time_unit=time_unit, state_type=state_type)["tasks"]


def read_task_tables(
    trace: str | Path, *, format: str | None = None, time_unit: str | None = None, state_type: str | None = None
) -> dict[str, pd.DataFrame]:
    """The tables tasks and, if the trace has any, messages."""
    return tasks_as_tables(traces.read_tasks(Path(trace), format, time_unit, state_type)).tables
