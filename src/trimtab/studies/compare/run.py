"""Runs side by side."""

from collections.abc import Mapping

import pandas as pd

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.compare.options import Compare
from trimtab.studies.imbalance.analysis import WHOLE_RUN


def run(options: Compare, runs: Mapping[str, Result]) -> Result:
    for name, result in runs.items():
        if result.study != "imbalance":
            raise InputError(f"{name}: not a result of `trimtab imbalance` on a task trace")
    columns = ["resources", "step_ms", *WHOLE_RUN, "straggler_pattern"]
    tables = {
        "runs": pd.DataFrame(
            {"run": name} | {key: result.summary[key] for key in columns} for name, result in runs.items()
        )
    }
    for table in ("metrics", "kinds"):
        frames = [
            result.tables[table].assign(run=name)[["run", *result.tables[table]]] for name, result in runs.items()
        ]
        tables[table] = pd.concat(frames, ignore_index=True)
    unequal = tables["runs"]["step_ms"].nunique() > 1
    return Result(
        "compare", tables, notes=["The runs use different steps, so only their whole-run figures compare."] * unequal
    )
