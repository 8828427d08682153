"""What each part of a CPI study takes and gives. run.py composes the parts."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from trimtab.analysis.counts.runs import in_sweep

CpiName = Literal["cycles", "ref-cycles"]
Watch = Literal[CpiName, "depends", "undecided"]


@dataclass(frozen=True)
class GroupedRuns:
    runs: pd.DataFrame  # as `assess` gives them
    keys: list[str]  # the columns that make a group

    @property
    def valid(self) -> pd.DataFrame:
        return self.runs[self.runs["valid"]]

    @property
    def sweep(self) -> pd.DataFrame:
        """Return the runs, valid or not, that are there to compare CPIs across frequencies."""
        return self.runs[in_sweep(self.runs) & (self.runs["basis"] != "timed")]

    @property
    def valid_sweep(self) -> pd.DataFrame:
        sweep = self.sweep
        return sweep[sweep["valid"]]


@dataclass(frozen=True)
class CpiPart:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    watch: Watch = "undecided"  # its answer to the study's question
    notes: list[str] = field(default_factory=list)
