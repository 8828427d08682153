"""Runs as the CPI study takes them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from trimtab.model.series import CountSeries


@dataclass(frozen=True)
class Runs:
    counts: pd.DataFrame
    """The Counts table. It has no row where nothing could be measured."""
    samples: pd.DataFrame | None = None
    """time_s, cpi, ref_cpi and cpu_use of each interval, for the runs that its `record` column names."""
    campaigns: list[dict[str, Any]] = field(default_factory=list)
    """For each node type that was measured, the part of its plan that says where and how."""
    notes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """The columns of `counts` that hold a scan's parameters, as text; empty where a workload has no such parameter.

    Runs that differ in one of them are different workloads, and are never pooled.
    """
    watched: list[CountSeries] = field(default_factory=list)
    """The intervals of those runs that were only watched: nobody set their clock or disturbed them on purpose."""
    metrics: list[str] = field(default_factory=list)
    """The columns of `counts` that hold what the program reported."""
    recordings: dict[str, Path] = field(default_factory=dict)
    """The recording of each run that has one, by its `record`."""
