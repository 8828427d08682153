"""The public Python API: each command as a function that returns its tables. See docs/python-api.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from trimtab.balancers.arrays import trim
from trimtab.balancers.names import in_memory
from trimtab.balancers.plug_ins import BalancingProblem, UsersFunction
from trimtab.errors import InputError, TrimtabError
from trimtab.execute import Places, execute
from trimtab.measure.receipts import measured_anew
from trimtab.model.result import Result
from trimtab.publish import findings_of, write_report
from trimtab.readers import counts as counts_table
from trimtab.readers import traces
from trimtab.readers.loads_table import loads_as_tables
from trimtab.readers.tasks_table import tasks_as_tables
from trimtab.studies import study_named, study_names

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
    "read_tasks",
    "replay",
    "report",
    "run",
    "trim",
]

Table: TypeAlias = str | Path | pd.DataFrame
LoadsTables: TypeAlias = Table | Mapping[str, pd.DataFrame]


def run(study: str, /, *, threads: int | None = None, records: str | Path | None = None, **options: Any) -> Result:
    """Any study, with the options of its section in the config. One that measures keeps raw records in `records`."""
    if study not in study_names():
        raise InputError(f"unknown study {study!r}; choose from {', '.join(study_names())}")
    stand_ins = _StandIns()
    given = {name: stand_ins.text_for(value, name) for name, value in options.items()}
    checked = study_named(study).options.checked(given, study)

    def receipts(settings: Any) -> list[Any]:
        if records is None:
            raise InputError(f"{study}: measuring needs `records`, a folder for the raw records")
        return [measured_anew(Path(records), settings)]

    places = Places(receipts=receipts, in_memory=stand_ins.values, threads=threads)
    return execute(study_named(study), checked, places)


class _StandIns:
    """Options hold text. Each data frame, result or function among them gets a text that stands for it."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}

    def text_for(self, value: Any, option: str) -> Any:
        if isinstance(value, Path):
            return str(value)
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, Mapping) and value and all(isinstance(item, Result) for item in value.values()):
            self.values |= {str(name): result for name, result in value.items()}
            return list(map(str, value))
        is_tables = isinstance(value, Mapping) and any(isinstance(item, pd.DataFrame) for item in value.values())
        if is_tables or isinstance(value, pd.DataFrame):
            return self._kept(value, f"the data frame {option}")
        if isinstance(value, Result):
            return self._kept(value, f"{value.study} result")
        if callable(value):
            self.values[in_memory(id(value))] = value
            return in_memory(id(value))
        if isinstance(value, Mapping):
            return {key: self.text_for(item, option) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [self.text_for(item, option) for item in value]
        return value

    def _kept(self, value: Any, text: str) -> str:
        if text in self.values:
            text = f"{text} {len(self.values) + 1}"
        self.values[text] = value
        return text


def cpi(counts: Table | Sequence[Table], *, by: Sequence[str] | None = None, **options: Any) -> Result:
    return run("cpi", counts=counts, by=by, **options)


def balance(trace: LoadsTables, strategy: str | UsersFunction, **options: Any) -> Result:
    return run("balance", trace=trace, strategy=strategy, **options)


def replay(trace: LoadsTables, **options: Any) -> Result:
    return run("replay", trace=trace, **options)


def imbalance(trace: Table, **options: Any) -> Result:
    return run("imbalance", trace=trace, **options)


def compare(runs: Mapping[str, Result] | Sequence[str | Path], **options: Any) -> Result:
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
    return tasks_as_tables(traces.read_tasks(Path(trace), format, time_unit, state_type)).tables["tasks"]
