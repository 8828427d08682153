"""A name for each group of runs."""

from collections.abc import Sequence

import pandas as pd

from trimtab.studies.cpi.runs import is_disturbed


def group_names(table: pd.DataFrame, keys: Sequence[str], whole: pd.DataFrame, apart: Sequence[str] = ()) -> pd.Series:
    """A name for each row: its workload, then those of its labels that vary in `whole`."""
    varying = [
        key for key in keys if key in table and key not in apart and (key == "workload" or whole[key].nunique() > 1)
    ]
    parts = []
    for key in sorted(varying, key=lambda key: key != "workload"):
        values = table[key].astype("str").fillna("")
        if key == "antagonist":
            parts.append(
                values.mask(values.str.lower().isin(["true", "yes", "1"]), "antagonist").where(is_disturbed(table), "")
            )
        else:
            parts.append(values.mask(values.str.fullmatch(r"[\d.]+") & (key != "workload"), f"{key} " + values))
    names = [", ".join(filter(None, row)) or "quiet" for row in zip(*parts, strict=True)] if parts else "all"
    return pd.Series(names, table.index, "str")
