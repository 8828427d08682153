"""A workload's stall share, for a study that builds on a CPI study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from trimtab.analysis.counts.groups import group_keys
from trimtab.analysis.counts.runs import is_disturbed, texts
from trimtab.errors import InputError
from trimtab.model.result import Result

_SOURCES = {"slopes": "cpi_slope", "projected": "stall_share"}
"""The tables that hold a share, best first, and the column of each."""


def fitted_share(study: Result, workload: str, where: Mapping[str, str]) -> tuple[float, str]:
    """Return a workload's stall share, clipped to 0..1, and its basis. A projection serves if nothing was fitted."""
    for name, column in _SOURCES.items():
        if name not in study.tables:
            continue
        rows = _rows_with_labels(study.tables[name].dropna(subset=column), {"workload": workload, **where})
        if rows.empty:
            continue
        _require_one_group(rows, group_keys(study), workload)
        row = rows.iloc[0]
        basis = row["basis"]
        if row.get("frequency") == "requested":
            basis += " at unverified frequencies"
        return float(np.clip(row[column], 0, 1)), basis
    labels = "".join(f", {label} {value}" for label, value in where.items())
    raise InputError(
        f"stall_share: the CPI study has no slope for the workload {workload!r}{labels}; "
        "that takes runs of it at several frequencies"
    )


def _rows_with_labels(rows: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Return the rows with these labels. They are of quiet runs, unless the labels ask for an antagonist."""
    if "antagonist" not in labels:
        rows = rows[~is_disturbed(rows)]
    for label, value in labels.items():
        rows = rows[texts(rows, label).str.lower() == value.lower()]
    return rows


def _require_one_group(rows: pd.DataFrame, keys: list[str], workload: str) -> None:
    groups = rows[[key for key in keys if key in rows]].drop_duplicates()
    differing = [key for key in groups if groups[key].nunique(dropna=False) > 1]
    if differing:
        raise InputError(f"stall_share: {workload} has {len(groups)} slopes; choose with where: {', '.join(differing)}")
