"""Runs side by side."""

from collections.abc import Mapping

import pandas as pd

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.compare.options import Compare
from trimtab.studies.imbalance.summary import WHOLE_RUN

_FROM_THE_SUMMARY = ["resources", "step_ms", *WHOLE_RUN, "straggler_pattern"]


def run(options: Compare, runs: Mapping[str, Result]) -> Result:
    for name, result in runs.items():
        if result.study != "imbalance":
            raise InputError(f"{name}: not a result of `trimtab imbalance` on a task trace")
    tables = {
        "runs": pd.DataFrame([_row(name, result) for name, result in runs.items()]),
        "metrics": _stacked(runs, "metrics"),
        "kinds": _stacked(runs, "kinds"),
    }
    notes = []
    if tables["runs"]["step_ms"].nunique() > 1:
        notes.append("The runs use different steps, so only their whole-run figures compare.")
    return Result("compare", tables, notes=notes)


def _row(name: str, result: Result) -> dict[str, object]:
    figures = {key: result.summary[key] for key in _FROM_THE_SUMMARY}
    return {"run": name, **figures}


def _stacked(runs: Mapping[str, Result], table: str) -> pd.DataFrame:
    """One table of all the runs, with the run's name as its first column."""
    by_run = {name: result.tables[table] for name, result in runs.items()}
    return pd.concat(by_run, names=["run"]).reset_index("run").reset_index(drop=True)
