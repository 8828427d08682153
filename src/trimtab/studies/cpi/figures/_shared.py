"""What the CPI figures share."""

import numpy as np
import pandas as pd

from trimtab.model.result import Result
from trimtab.report.style import CYCLES, REF_CYCLES
from trimtab.studies.cpi.names import group_names

METRICS = {"cpi": CYCLES, "ref_cpi": REF_CYCLES}


def _long(result: Result, table: pd.DataFrame, kept: list[str], apart: tuple[str, ...] = ()) -> pd.DataFrame:
    """A row for each CPI of each row, named by its group."""
    keys = [name for name in result.summary["by"] if name in table]
    named = table.assign(group=group_names(table, keys, result.tables["runs"], apart))
    columns = list(dict.fromkeys(["group", *keys, *kept, "basis"]))
    frames = [
        named[columns].assign(metric=label, value=table[name], margin=table.get(f"{name}_margin", np.nan))
        for name, label in METRICS.items()
    ]
    return pd.concat(frames, ignore_index=True).dropna(subset="value")


def basis_mark(rows: pd.DataFrame, _: Result) -> str:
    bases = set(rows["basis"])
    marks = {"estimated": "Estimated, not counted", "projected": "Projected by a model, not measured"}
    return "; ".join(mark for basis, mark in marks.items() if basis in bases)
