"""What a study gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass
class Result:
    """What a command writes: a CSV file for each table, and `summary.json`."""

    study: str
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any] = field(default_factory=dict)
    """As in the JSON. A study's `summary.py` gives its keys their types."""
    notes: list[str] = field(default_factory=list)
    folders: dict[str, Callable[[Path], None]] = field(default_factory=dict)
    """Further folders that belong to it, by name, each with the function that writes it."""
