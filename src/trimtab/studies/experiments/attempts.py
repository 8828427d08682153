"""The tables of runs and of invalid attempts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.analysis.counts.runs import numbers
from trimtab.errors import InputError
from trimtab.measure.settings.commands import SIZES, TAKEN_COLUMNS
from trimtab.model.runs import Runs
from trimtab.studies.experiments.columns import NAME, ORDER, TIME, is_an_end, own_columns
from trimtab.studies.experiments.design import Design
from trimtab.support.names import nearest

_USAGE = (TIME, "cpu_s", "max_rss_bytes")
_COUNTS = ("instructions", "cycles", "ref_cycles")
_OF_THE_CLOCK = ("requested_ghz", "nominal_ghz", "running_pct")
_CIRCUMSTANCES = ("others_cpus", "host", "machine", "clock_level", "basis", "record")
_NOT_MEASURED = {"workload", "experiment", "events", "antagonist", "repeat", "attempt", "valid", "reason"}
_DERIVED = ("cpi", "ref_cpi", "achieved_ghz")


def with_free_names(runs: Runs, is_recorded: bool) -> Runs:
    """Rename the metrics whose names are taken. Those of a line of JSON are known only once the program has run."""
    own = {*own_columns(is_recorded, with_curves=False), *_DERIVED, "runs"}
    measures = {*own, *TAKEN_COLUMNS, *runs.counts.columns}
    renamed = {}
    for name in runs.metrics:
        if name in own or is_an_end(name, measures):
            new = name
            while new in measures or is_an_end(new, measures):
                new = f"reported_{new}"
            renamed[name] = new
    notes = [f"The results have a column {old} already, so the program's is {new}." for old, new in renamed.items()]
    metrics = [renamed.get(name, name) for name in runs.metrics]
    return replace(runs, counts=runs.counts.rename(columns=renamed), metrics=metrics, notes=[*runs.notes, *notes])


def measures_of(runs: Runs) -> pd.DataFrame:
    """Return what each attempt measured. A count that the host does not have gets no column."""
    counts = runs.counts
    first = list(dict.fromkeys([*_USAGE, *runs.metrics]))
    others = {*first, *runs.labels, *SIZES, *_COUNTS, *_OF_THE_CLOCK, *_CIRCUMSTANCES, *_NOT_MEASURED}
    further = [name for name in counts.select_dtypes("number") if name not in others]
    instructions, cycles, ref_cycles = (numbers(counts, name) for name in _COUNTS)
    derived = (cycles / instructions, ref_cycles / instructions, numbers(counts, "nominal_ghz") * cycles / ref_cycles)
    counted = counts.reindex(columns=[*(name for name in _COUNTS if name not in first), *further])
    counted = counted.assign(**dict(zip(_DERIVED, derived, strict=True))).dropna(axis="columns", how="all")
    return pd.concat([counts.reindex(columns=first), counted], axis="columns").astype(float)


def attempts_table(counts: pd.DataFrame, design: Design, measures: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each attempt, by variant and repeat. The index stays that of the counts."""
    settings = design.table.assign(**{NAME: design.names()}).iloc[design.of_attempt].set_axis(counts.index)
    circumstances = [name for name in _CIRCUMSTANCES if name in counts and name not in settings]
    table = pd.concat(
        [
            settings.drop(columns=NAME),
            counts["repeat"],
            measures,
            counts[["valid", "reason", "attempt"]],
            pd.Series(np.arange(len(counts)) + 1, counts.index, name=ORDER),
            settings[NAME],
            counts[circumstances],
        ],
        axis="columns",
    )
    return table.iloc[np.lexsort((counts["attempt"], counts["repeat"], design.of_attempt))]


def runs_table(attempts: pd.DataFrame, measured: Sequence[str]) -> pd.DataFrame:
    """Return a row for each run. One with no valid attempt has no measurement, so that none can enter a figure."""
    is_retried = attempts.duplicated([NAME, "repeat"], keep="last")
    runs = attempts[attempts["valid"] | ~is_retried].reset_index(drop=True)
    runs.loc[~runs["valid"], [name for name in (*measured, "others_cpus") if name in runs]] = np.nan
    return runs


def require_measure(key: str, name: str, valid: pd.DataFrame) -> None:
    known = valid.columns[valid.notna().any()].to_list()
    if name not in known:
        raise InputError(f"{key}: no run measured {name!r}; {nearest(name, known)}")
