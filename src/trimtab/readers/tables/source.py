"""Where a table comes from: a file, or a data frame in its place."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

import pandas as pd

from trimtab.readers.tables import csv_text
from trimtab.readers.tables.csv_text import CsvHeader

OR_RENAME = "if the column means something else, rename it"
SUMMARY_ATTRIBUTE = "trimtab"
"""The key of a data frame's `attrs` that holds what a converted trace keeps in its summary."""


@dataclass(frozen=True)
class Frame:
    """A data frame in place of a file. `name` stands for it in messages."""

    name: str
    rows: pd.DataFrame

    def __str__(self) -> str:
        return self.name

    @property
    def summary(self) -> Mapping[str, Any]:
        return self.rows.attrs.get(SUMMARY_ATTRIBUTE, {})


TableSource = Path | Frame


def is_text(path: TableSource) -> TypeGuard[Path]:
    return isinstance(path, Path) and path.suffix.lower() != ".parquet"


def place_of_row(path: TableSource, header: CsvHeader, row: int) -> str:
    line = csv_text.line_of_row(path, header, row) if is_text(path) else None
    return f"{path}, line {line}" if line else f"{path}, row {row + 1}"
