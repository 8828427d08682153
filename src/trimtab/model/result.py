"""What a study gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import pandas as pd

Keys = TypeVar("Keys", bound=Mapping[str, object], covariant=True)


@dataclass
class Result:
    """What a command writes: a CSV file for each table, and `summary.json`."""

    study: str
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any] = field(default_factory=dict)
    """As in the JSON. A study's `stored.py` names the type of its keys."""
    notes: list[str] = field(default_factory=list)
    folders: dict[str, Callable[[Path], object]] = field(default_factory=dict)
    """Further folders that belong to it, by name, each with the function that writes it."""
    more_rows: dict[str, Iterable[pd.DataFrame]] = field(default_factory=dict)
    """The rest of a table that is too long to hold, which writing the result uses up."""

    def filled_in(self, keys: Mapping[str, object], /, **columns: Mapping[str, object]) -> "Result":
        """Return a copy with those of these keys, and of each named table's columns, that it lacks."""
        tables = {
            name: table.assign(**{key: value for key, value in columns.get(name, {}).items() if key not in table})
            for name, table in self.tables.items()
        }
        return Result(self.study, tables, {**keys, **self.summary}, self.notes, self.folders)


@dataclass(frozen=True)
class Part(Generic[Keys]):
    """What one analysis adds to a result."""

    summary: Keys
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()
    folders: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)


def composed(study: str, *parts: Part[Mapping[str, object]]) -> Result:
    """Join the parts. Each key and table has one writer, so no part can contradict another's."""
    result = Result(study, {})
    for part in parts:
        if twice := (result.summary.keys() & part.summary.keys()) | (result.tables.keys() & part.tables.keys()):
            raise ValueError(f"two parts of {study} write {', '.join(sorted(twice))}")
        result.summary |= part.summary
        result.tables |= part.tables
        result.notes += part.notes
        result.folders |= part.folders
    return result
